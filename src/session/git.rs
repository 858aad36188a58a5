//! The `git` that a command finds on macOS, where a change to a protected file is refused and not held.
//!
//! git meets such a refusal halfway through a checkout, goes on, and leaves a tree that matches no
//! commit. So this wrapper asks the session first, and stops git before it has changed anything.
//! It runs inside the sandbox and is a courtesy: the kernel refuses the change either way.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use super::NOT_FOUND;
use crate::policy::Outcome;
use crate::sandbox::inquiry::Enclosing;
use crate::sandbox::search_path;
use crate::text::printable;

pub const COMMAND: &str = "git";
/// git's own options that take the next argument.
const OPTIONS_WITH_VALUE: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];
/// The same, among the options of the subcommands that are checked.
const FLAGS_WITH_VALUE: [&str; 9] = ["-b", "-B", "-c", "-C", "-m", "-F", "-s", "-X", "--orphan"];

/// In a process that was started as the wrapper, runs the real git.
pub fn wrap_if_asked() -> Option<ExitCode> {
    let mut argv = std::env::args_os();
    argv.next()
        .filter(|name| Path::new(name).ends_with(COMMAND))?;
    Some(wrap(&Vec::from_iter(argv)).unwrap_or_else(|error| {
        eprintln!("aixgate: cannot run git: {error}");
        NOT_FOUND.into()
    }))
}

fn wrap(args: &[OsString]) -> io::Result<ExitCode> {
    let mut start = 0;
    while let Some(option) = args.get(start).filter(|it| it.as_bytes().starts_with(b"-")) {
        start += 1 + usize::from(OPTIONS_WITH_VALUE.iter().any(|it| option == it));
    }
    let (options, rest) = args.split_at(start.min(args.len()));
    let git = Git {
        program: search_path::find_wrapped(COMMAND)?,
        options,
    };
    let words: Vec<_> = rest
        .iter()
        .map(|it| it.to_str().unwrap_or_default())
        .collect();
    if let Some((file, rule)) = git.first_refused(&words) {
        eprintln!(
            "aixgate: `git {}` would change {}, which {} refuses, so nothing was changed. Ask the user to run it outside the sandbox.",
            words[0],
            printable(file),
            printable(rule)
        );
        return Ok(ExitCode::FAILURE);
    }
    let mut command = git.command();
    // Noting a new branch's upstream would fail, after the branch is made and before it is checked out.
    if matches!(words.first(), Some(&("branch" | "checkout" | "switch"))) {
        command.args(["-c", "branch.autoSetupMerge=false"]);
    }
    Err(command.args(rest).exec())
}

struct Git<'a> {
    program: PathBuf,
    options: &'a [OsString],
}

impl Git<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.options);
        command
    }

    fn output(&self, args: &[&str]) -> Option<Vec<u8>> {
        let output = self
            .command()
            .args(args)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        output.status.success().then_some(output.stdout)
    }

    /// A file that the subcommand would change and may not, and the rule. `None` in doubt.
    fn first_refused(&self, words: &[&str]) -> Option<(PathBuf, String)> {
        let (subcommand, args) = words.split_first()?;
        let (session, range) = (Enclosing::find()?, self.range(subcommand, args)?);
        let top = self.output(&["rev-parse", "--show-toplevel"])?;
        let top = Path::new(OsStr::from_bytes(top.strip_suffix(b"\n")?));
        let diff = [
            "diff",
            "--name-only",
            "--no-renames",
            "--no-relative",
            "-z",
            &range,
            "--",
        ];
        let names = self.output(&diff)?;
        let mut names = names.split(|byte| *byte == 0).filter(|it| !it.is_empty());
        names.find_map(|name| {
            let name = Path::new(OsStr::from_bytes(name));
            let write = session.explain(&top.join(name)).ok()?.write;
            (write.decision != Outcome::Allow).then(|| (name.into(), write.rule))
        })
    }

    /// The commits whose difference the subcommand would write to the working tree.
    fn range(&self, subcommand: &str, args: &[&str]) -> Option<String> {
        let has = |flags: &[&str]| args.iter().any(|arg| flags.contains(arg));
        Some(match (subcommand, &operands(args)?[..]) {
            _ if has(&["--abort", "--continue", "--skip", "--quit", "--help", "-h"]) => {
                return None;
            }
            ("checkout" | "switch", [to]) => format!("HEAD..{}", self.commit(to)?),
            ("reset", [to]) if has(&["--hard", "--keep", "--merge"]) => format!("HEAD..{to}"),
            ("rebase", []) => "HEAD..@{upstream}".into(),
            ("rebase", [onto, ..]) => format!("HEAD..{onto}"),
            ("merge", []) => "HEAD...@{upstream}".into(),
            ("merge", [other]) => format!("HEAD...{}", self.commit(other)?),
            ("cherry-pick" | "revert", [range]) if range.contains("..") => (*range).into(),
            ("cherry-pick" | "revert", [commit]) => format!("{commit}^..{commit}"),
            ("pull", source) => {
                self.output(&[&["fetch", "--quiet"], source].concat())?;
                "HEAD...FETCH_HEAD".into()
            }
            _ => return None,
        })
    }

    /// As `checkout` takes a name, which may be that of a remote's branch.
    fn commit(&self, name: &str) -> Option<String> {
        let name = if name == "-" { "@{-1}" } else { name };
        let remotes = format!("refs/remotes/*/{name}");
        let ids = (self.output(&[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{name}^{{commit}}"),
        ]))
        .or_else(|| self.output(&["for-each-ref", "--format=%(objectname)", &remotes]))?;
        Some(String::from_utf8(ids).ok()?.lines().next()?.into())
    }
}

/// `None` if paths follow `--`, as the command is then about them and not about a whole commit.
fn operands<'a>(args: &[&'a str]) -> Option<Vec<&'a str>> {
    let (mut operands, mut args) = (Vec::new(), args.iter().copied());
    while let Some(arg) = args.next() {
        match arg {
            "--" if args.len() > 0 => return None,
            _ if FLAGS_WITH_VALUE.contains(&arg) => _ = args.next(),
            _ if arg.len() > 1 && arg.starts_with('-') => {}
            _ => operands.push(arg),
        }
    }
    Some(operands)
}
