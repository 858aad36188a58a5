//! Telling people what a session did.

pub mod summary;
