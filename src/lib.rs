//! aixgate runs a command behind a policy and records every decision in a signed ledger.

pub mod cli;
mod config;
mod doctor;
mod gate;
mod guard;
mod policy;
mod redact;
mod report;
mod resolve;
mod sandbox;
mod session;
mod text;
mod yaml;
