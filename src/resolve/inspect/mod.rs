//! Looking at a policy without running anything, for `policy check`, `policy explain` and `init`.

pub mod check;
pub mod explain;
pub mod starter;
