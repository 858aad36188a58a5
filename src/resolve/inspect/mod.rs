//! Working on a policy without running anything, for the `policy` commands and `init`.

pub mod amend;
pub mod check;
pub mod explain;
pub mod starter;
