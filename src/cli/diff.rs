//! `aixgate diff`

use std::io::{BufWriter, IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use aixgate_ledger::{Header, SessionInfo};
use anyhow::{Result, ensure};

use super::{failed, say};
use crate::config::ConfigDir;
use crate::kept::patch::{Binary, Patch, lines};
use crate::kept::{self, Changes, Row, choose, ends, git_folder, shown};
use crate::report::words::{clip, command_line, count};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix or `last` [default: this project's latest session]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Show only how many lines changed in each file
    #[arg(long)]
    stat: bool,
    /// Only these files and folders, which may lie outside the project
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> ExitCode {
        self.diff()
            .map_or_else(|error| failed(&error, 1), |()| ExitCode::SUCCESS)
    }

    fn diff(self) -> Result<()> {
        let config = ConfigDir::locate()?;
        let info = choose::session_to_show(&choose::ledger(&config)?, self.session.as_deref())?;
        let changes = Changes::read(&config, &info, None)?;
        choose::ensure_kept(&changes)?;
        let project = &changes.project;
        let paths = self.paths.iter().map(|it| choose::absolute(it, project));
        let paths = paths.collect::<Result<Vec<_>>>()?;
        let is_named =
            |path: &Path| paths.is_empty() || paths.iter().any(|it| path.starts_with(it));
        let is_shown = |path: &Path| {
            let mut tops = paths
                .iter()
                .chain([project])
                .filter(|it| path.starts_with(it));
            let repository = git_folder(path);
            !changes.left_out.has(path)
                && tops.any(|top| repository.is_none_or(|it| top.starts_with(it)))
        };
        let mut rows = changes.history.net_with_carried();
        let elsewhere = rows.iter().filter(|row| {
            let is_missed = |it: &Path| !it.starts_with(project) && git_folder(it).is_none();
            paths.is_empty() && changes.is_covered(row) && ends(row).all(is_missed)
        });
        let elsewhere: Vec<_> = elsewhere.map(|row| printable(row.path())).collect();
        rows = rows
            .into_iter()
            .filter(|row| ends(row).any(is_named))
            .filter_map(|row| within(row, is_shown))
            .collect();

        let mut missing: Vec<_> = (changes
            .unlisted
            .iter()
            .filter(|it| is_named(it) && is_shown(it)))
        .map(|it| {
            format!(
                "{}: what was in it when it was renamed was not kept",
                shown(it, project)
            )
        })
        .collect();
        let is_terminal = stdout().is_terminal();
        let binary = if is_terminal || self.stat {
            Binary::Named
        } else {
            Binary::Encoded
        };
        let mut patches = rows
            .iter()
            .filter_map(
                |row| match Patch::of(&changes.contents, row, project, binary) {
                    Ok(patch) => (!patch.text.is_empty()).then_some((row, patch)),
                    Err(error) => {
                        missing.push(format!("{}: {error:#}", shown(row.path(), project)));
                        None
                    }
                },
            )
            .peekable();
        if patches.peek().is_some() {
            paged(is_terminal, |out| match (self.stat, is_terminal) {
                (true, _) => write_stat(out, patches, project),
                (_, true) => patches.try_for_each(|(_, patch)| write_for_terminal(out, &patch)),
                _ => patches.try_for_each(|(_, patch)| out.write_all(&patch.text)),
            })?;
        } else {
            let which = if paths.is_empty() {
                "file"
            } else {
                "such file"
            };
            let session = describe(&info, &changes.header);
            say(&format!(
                "no {which} changed in session {session}\n{}",
                choose::EARLIER
            ));
        }
        if let Some(first) = elsewhere.first() {
            let number = count(elsewhere.len() as u64, "path");
            say(&format!(
                "{number} outside the project changed too, such as {first}; name a path to see it"
            ));
        }
        ensure!(
            missing.is_empty(),
            "the patch leaves out:\n{}",
            missing.join("\n")
        );
        Ok(())
    }
}

/// A session in one line.
pub fn describe(info: &SessionInfo, header: &Header) -> String {
    let command = printable(command_line(&header.command));
    format!("{}, {:.0}: {}", info.id, info.started, clip(&command, 72))
}

/// What was moved across the edge of what is shown looks deleted, or new.
fn within(mut row: Row, is_shown: impl Fn(&Path) -> bool) -> Option<Row> {
    for (path, state) in [
        (&mut row.old_path, &mut row.before),
        (&mut row.new_path, &mut row.after),
    ] {
        if path.take_if(|it| !is_shown(it)).is_some() {
            *state = crate::history::State::Absent;
        }
    }
    (row.old_path != row.new_path || row.old_path.is_some()).then_some(row)
}

fn paged(
    is_terminal: bool,
    write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let mut pager = Command::new("less");
    if let Some(line) = std::env::var_os("PAGER") {
        pager = Command::new("/bin/sh");
        pager
            .arg("-c")
            .arg(if line.is_empty() { "cat".into() } else { line });
    }
    // As under git, less passes colours through, and ends at once if all fits on the screen.
    pager.env("LESS", std::env::var_os("LESS").unwrap_or("FRX".into()));
    let mut pager = is_terminal
        .then(|| pager.stdin(Stdio::piped()).spawn().ok())
        .flatten();
    let mut out: BufWriter<Box<dyn Write>> =
        BufWriter::new(match pager.as_mut().and_then(|it| it.stdin.take()) {
            Some(input) => Box::new(input),
            None => Box::new(stdout().lock()),
        });
    let written = write(&mut out).and_then(|()| out.flush());
    drop(out);
    pager.map(|mut it| it.wait()).transpose()?;
    Ok(written?)
}

/// The agent wrote these lines, so nothing in them may reach the terminal as a control.
fn write_for_terminal(out: &mut dyn Write, patch: &Patch) -> std::io::Result<()> {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
        && std::env::var_os("TERM").is_none_or(|it| it != "dumb");
    let mut in_hunks = false;
    for line in lines(&patch.text) {
        in_hunks = line.starts_with(b"@@") || in_hunks && !line.starts_with(b"diff ");
        let colour = match line.first() {
            _ if !has_colour => None,
            _ if !in_hunks => Some(1),
            Some(b'@') => Some(36),
            Some(b'+') => Some(32),
            Some(b'-') => Some(31),
            _ => None,
        };
        let text = printable_with_tabs(line);
        match colour {
            Some(code) => writeln!(out, "\x1b[{code}m{text}\x1b[m")?,
            None => writeln!(out, "{text}")?,
        }
    }
    Ok(())
}

/// One line of a file, without its line feed.
pub fn printable_with_tabs(line: &[u8]) -> String {
    let cells = line
        .strip_suffix(b"\n")
        .unwrap_or(line)
        .split(|&byte| byte == b'\t');
    Vec::from_iter(cells.map(|it| printable(kept::path(it)))).join("\t")
}

fn write_stat<'a>(
    out: &mut dyn Write,
    patches: impl Iterator<Item = (&'a Row, Patch)>,
    project: &Path,
) -> std::io::Result<()> {
    let summed = patches.map(|(row, patch)| {
        let mut names: Vec<_> = ends(row).map(|it| shown(it, project)).collect();
        names.dedup();
        (
            names.join(" => "),
            patch.added_lines,
            patch.removed_lines,
            patch.is_binary,
        )
    });
    let files: Vec<_> = summed.collect();
    let width = files
        .iter()
        .map(|it| it.0.chars().count())
        .max()
        .unwrap_or(0)
        .min(60);
    for (name, added, removed, is_binary) in &files {
        match is_binary {
            true => writeln!(out, " {name:width$} | binary")?,
            false => writeln!(out, " {name:width$} | +{added} -{removed}")?,
        }
    }
    let (added, removed) = files
        .iter()
        .fold((0, 0), |sum, it| (sum.0 + it.1 as u64, sum.1 + it.2 as u64));
    let [files, added, removed] = [
        (files.len() as u64, "file"),
        (added, "insertion"),
        (removed, "deletion"),
    ]
    .map(|(n, noun)| count(n, noun));
    writeln!(out, " {files} changed, {added}(+), {removed}(-)")
}
