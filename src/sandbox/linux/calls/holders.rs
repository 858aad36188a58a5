//! Whose a unix socket is, where the view did not see it made: an abstract one, or one in a direct folder.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::sandbox::linux::process::Thread;

/// Whether the host lists a socket with a wanted name that no process in `member`'s sandbox holds.
pub fn held_outside(member: Thread, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let listed = table
        .split(|byte| *byte == b'\n')
        .filter_map(inode_and_name);
    let mut unclaimed: HashSet<PathBuf> = listed
        // A connection that is not yet accepted has no inode.
        .filter(|(inode, name)| *inode != "0" && is_wanted(name))
        .map(|(inode, _)| format!("socket:[{inode}]").into())
        .collect();
    if unclaimed.is_empty() {
        return false;
    }
    for process in fellows(member) {
        match fs::read_dir(process.proc("fd")) {
            Ok(open) => {
                for held in open.filter_map(|fd| fs::read_link(fd.ok()?.path()).ok()) {
                    unclaimed.remove(&held);
                }
            }
            // A process such as ssh-agent hides its descriptors, and may be the holder.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return false,
            Err(_) => {}
        }
    }
    // One that was closed meanwhile is nobody's.
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let mut listed = table
        .split(|byte| *byte == b'\n')
        .filter_map(inode_and_name);
    listed.any(|(inode, _)| unclaimed.contains(&PathBuf::from(format!("socket:[{inode}]"))))
}

fn inode_and_name(line: &[u8]) -> Option<(&str, &[u8])> {
    let (mut field, mut rest) = (line, line);
    for _ in 0..7 {
        let line = rest.trim_ascii_start();
        (field, rest) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    }
    Some((str::from_utf8(field).ok()?, &rest[1..]))
}

/// The processes of the same sandbox.
fn fellows(member: Thread) -> impl Iterator<Item = Thread> {
    let namespace = |process: Thread| process.link("ns/pid").ok();
    let own = namespace(member);
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Thread))
        .filter(move |process| namespace(*process) == own)
}
