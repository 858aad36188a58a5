//! The refusals that every ordinary session meets. They are recorded like any other, but left out
//! of the lines that end a run, where they would teach the user to stop reading.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::{Event, Op};

/// Programs, by the start of their names, and how the paths end that they ask for unbidden.
/// Most of these files stay hidden because people keep tokens in them.
const HABITS: &[(&[&str], &[&str])] = &[
    (
        &["bash", "dash", "zsh"],
        &[
            "etc/profile",
            "zprofile",
            ".profile",
            ".bash_profile",
            ".bash_login",
            ".bash_logout",
            ".bashrc",
            ".zshenv",
            ".zprofile",
            ".zshrc",
            ".zlogin",
        ],
    ),
    (&["claude", "codex"], &[".bashrc", ".zshrc"]),
    (&["node", "bun", "opencode", "pnpm"], &[".npmrc", ".yarnrc"]),
    (&["python"], &["pip/pip.conf", ".pip/pip.conf"]),
    // The C library tries these services before it falls back on files and DNS.
    (
        &[""],
        &[
            "run/nscd/socket",
            "run/systemd/userdb",
            "run/systemd/resolve/io.systemd.Resolve",
        ],
    ),
];

/// Any other program that asks for one of these files, or a rule that names it, is worth a line.
pub fn is_routine(refusal: &Event) -> bool {
    let [exe, path] = [refusal.exe, refusal.path].map(|it| Path::new(OsStr::from_bytes(it)));
    // Claude Code's own installer names its binary for the version.
    let name = match exe.parent() {
        Some(folder) if folder.ends_with("claude/versions") => b"claude",
        _ => exe.file_name().unwrap_or_default().as_bytes(),
    };
    let is_one_of = |programs: &[&str]| programs.iter().any(|it| name.starts_with(it.as_bytes()));
    match refusal.op {
        // Node tries it at each start, and then uses threads.
        Op::Syscall => refusal.detail == "io_uring_setup",
        Op::Read | Op::Stat | Op::List | Op::Connect if refusal.rule == "default:deny" => {
            HABITS.iter().any(|(programs, ends)| {
                is_one_of(programs) && ends.iter().any(|end| path.ends_with(end))
            })
        }
        _ => false,
    }
}
