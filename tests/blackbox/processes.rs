//! The processes that a test has started, as the host sees them.

use std::fs;

/// Each parent comes before its children.
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
    let lists = threads
        .flatten()
        .flatten()
        .map(|it| it.path().join("children"));
    let children: String = lists.flat_map(fs::read_to_string).collect();
    let children = children.split_whitespace().map(|it| it.parse().unwrap());
    children
        .flat_map(|child| [vec![child], descendants(child)].concat())
        .collect()
}

/// A zombie is not, though nothing may have collected it yet.
pub fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
