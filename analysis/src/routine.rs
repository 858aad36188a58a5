//! The refusals that every ordinary session meets. They are recorded like any other, but left out
//! of the lines that end a run, where they would teach the user to stop reading.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use aixgate_ledger::{Decision, EventWith, Op};
use globset::{Glob, GlobSet};

/// What a program asks for unbidden, and does without.
struct Habit {
    /// How their names start.
    programs: &'static [&'static str],
    writes: bool,
    paths: &'static str,
}

const ANY: &[&str] = &[""];

const HABITS: &[Habit] = &[
    // These stay hidden because people keep tokens in them.
    reads(
        &["bash", "dash", "zsh", "claude", "codex"],
        "**/{profile,zprofile,.profile,.bashrc,.bash_profile,.bash_login,.bash_logout,.zshrc,.zshenv,.zprofile,.zlogin}",
    ),
    reads(
        &["node", "bun", "opencode", "pnpm"],
        "**/.{npmrc,yarnrc,yarnrc.yml}",
    ),
    reads(&["python"], "**/pip.conf"),
    reads(&["git-remote-http", "uv", "go"], "**/.netrc"),
    reads(&["claude"], "**/.docker"),
    // Left by runs outside the sandbox. The session's own folders take their place.
    reads(&["claude"], "/tmp/{cc-socks*,claude-*}"),
    reads(&["node", "copilot"], "/tmp/node-compile-cache*"),
    reads(&["opencode"], "/tmp/opencode*"),
    reads(&["python"], "/tmp/pytest-of-*"),
    reads(&["java", "jar"], "/tmp/hsperfdata_*"),
    // The C library tries these services before it falls back on files and DNS.
    reads(
        ANY,
        "**/run/{nscd,systemd/userdb,systemd/resolve/io.systemd}*",
    ),
    writes(
        ANY,
        "**/{var/cache/fontconfig,var/cache/fontconfig/*,.cache/dconf}",
    ),
    writes(&["node"], "**/.yarn"),
    writes(&["chrom"], "/usr/**/extensions"),
    // Its copies of `~/.claude.json` and its background sessions belong to every project.
    writes(
        &["claude"],
        "**/{.claude,.claude[-_]*,claude}/{backups,daemon,jobs}*",
    ),
    // Its index of every project's sessions.
    writes(&["copilot"], "**/session-store.db*"),
    // A handler for its links on the desktop, and a line in the user's list of files for git to ignore.
    writes(
        &["claude"],
        "**/{.local,.local/share,.local/share/applications,.config,.config/git,.config/git/ignore}",
    ),
];

const fn reads(programs: &'static [&'static str], paths: &'static str) -> Habit {
    Habit {
        programs,
        writes: false,
        paths,
    }
}

const fn writes(programs: &'static [&'static str], paths: &'static str) -> Habit {
    Habit {
        programs,
        writes: true,
        paths,
    }
}

static PATHS: LazyLock<GlobSet> = LazyLock::new(|| {
    let globs = HABITS
        .iter()
        .map(|habit| Glob::new(habit.paths).expect("a habit's glob"));
    GlobSet::new(globs).expect("the habits' globs")
});

/// Whether it is a request that the proxy put a credential into, or would not.
pub fn is_credential_use<A>(event: &EventWith<A>) -> bool {
    event.op == Op::Connect && event.rule.starts_with("credential") && event.traffic().is_none()
}

/// Whether a decision refused something that was wanted, and not asked for out of habit.
pub fn is_real_refusal<A>(event: &EventWith<A>) -> bool {
    is_attempt(event) && !seems_routine(event)
}

/// Whether a decision refused something that was wanted. Programs ask all the time after files that
/// are not there, or whether one is writable, and look at redacted files without reading them.
pub fn is_attempt<A>(event: &EventWith<A>) -> bool {
    match (event.decision, event.op) {
        (Decision::Deny, Op::Write) => true,
        (Decision::Deny, Op::Stat) if !event.detail.is_empty() => false,
        (Decision::Deny, _) => event.existed != Some(false),
        (Decision::Redact, op) => op == Op::Read,
        _ => false,
    }
}

/// Another program that asks for one of these files, or a rule that names it, is worth a line.
pub fn is_routine<A>(refusal: &EventWith<A>) -> bool {
    if refusal.decision != Decision::Deny {
        return false;
    } else if refusal.op == Op::Syscall {
        // Node tries it at each start, and then uses threads.
        return refusal.detail == "io_uring_setup";
    }
    refusal.rule == "default:deny" && is_habit(refusal)
}

/// Whether the program asks for this file every time, whichever rule refused it.
pub fn is_habit<A>(refusal: &EventWith<A>) -> bool {
    let [exe, path] = [refusal.exe, refusal.path].map(|it| Path::new(OsStr::from_bytes(it)));
    let name = match exe.parent() {
        // Claude Code's own installer names its binary for the version.
        Some(folder) if folder.ends_with("claude/versions") => b"claude",
        _ => exe.file_name().unwrap_or_default().as_bytes(),
    };
    let only_looks = matches!(refusal.op, Op::Read | Op::Stat | Op::List | Op::Connect);
    let fits = |habit: &Habit| {
        (only_looks || habit.writes)
            && (habit.programs.iter()).any(|it| name.starts_with(it.as_bytes()))
    };
    let mut habits = PATHS.matches(path).into_iter().map(|index| &HABITS[index]);
    habits.any(fits)
}

/// Whether it was asked for out of habit, as far as the record shows. Programs that look for others
/// go through every folder on PATH. The record does not have PATH, so such a folder goes by its name.
pub fn seems_routine<A>(refusal: &EventWith<A>) -> bool {
    let folder = Path::new(OsStr::from_bytes(refusal.path));
    let is_search = (refusal.decision, refusal.rule) == (Decision::Deny, "default:deny")
        && matches!(refusal.op, Op::Read | Op::Stat | Op::List)
        && (["bin", "sbin", ".bin", "shims"].iter()).any(|name| folder.ends_with(name));
    is_search || is_routine(refusal)
}
