//! aixgate runs a command behind a policy and records every decision in a signed ledger.

pub mod cli;
mod config;
mod guard;
pub mod policy;
mod redact;
pub mod resolve;
mod text;
mod yaml;
