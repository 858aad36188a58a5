//! The view is a faithful file system, also when others use the same files.

mod ahead;
mod crowd;
mod editor;
mod limits;
mod locks;
mod model;
mod operations;
mod record;
mod requests;
mod suites;
