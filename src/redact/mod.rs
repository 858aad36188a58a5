//! Keeping secrets from the agent and out of the ledger. Nothing here does I/O.

#![forbid(unsafe_code)]

pub mod document;
