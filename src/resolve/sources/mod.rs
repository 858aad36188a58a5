//! Where a policy comes from: which files are in force, what they extend, and the built-in profiles.

pub mod chain;
pub mod choose;
pub mod profiles;
pub mod trust;
