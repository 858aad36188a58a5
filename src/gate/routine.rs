//! The refusals that every ordinary session meets, with what only a running session knows of them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use aixgate_analysis::routine;
pub use aixgate_analysis::routine::is_attempt;
use aixgate_ledger::{Decision, Event, Op};

pub fn is_routine(refusal: &Event) -> bool {
    routine::is_routine(refusal) || is_search_of_path(refusal)
}

/// Programs that look for others go through every folder on PATH, hidden or not.
fn is_search_of_path(refusal: &Event) -> bool {
    let folder = OsStr::from_bytes(refusal.path);
    (refusal.decision, refusal.rule) == (Decision::Deny, "default:deny")
        && matches!(refusal.op, Op::Read | Op::Stat | Op::List | Op::Connect)
        && std::env::var_os("PATH")
            .is_some_and(|all| std::env::split_paths(&all).any(|it| it == folder))
}
