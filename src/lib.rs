//! aixgate runs a command behind a policy and records every decision in a signed ledger.

pub mod cli;
mod config;
mod guard;
mod redact;
mod text;
