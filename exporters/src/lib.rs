//! The ledger in the formats and transports of log systems.
#![forbid(unsafe_code)]
