//! `aixgate review`

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::termios::{
    FlushArg, InputFlags, LocalFlags, OutputFlags, SetArg, tcflush, tcgetattr, tcsetattr,
};
use nix::unistd::{getpgrp, tcgetpgrp};

use super::say;
use crate::config::ConfigDir;
use crate::held::words::name;
use crate::held::{Project, Proposal, Status, groups};
use crate::session::held::{accept, recover};
use crate::text::printable;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Args {
    /// Name the held changes, and ask nothing
    #[arg(long)]
    list: bool,
    /// Put the held changes at and below each PATH into your files, without asking
    #[arg(long, value_name = "PATH", num_args = 1..)]
    accept: Vec<PathBuf>,
    /// Drop the held changes at and below each PATH, without asking
    #[arg(long, value_name = "PATH", num_args = 1..)]
    discard: Vec<PathBuf>,
}

/// One project with what waits in it.
type Waiting = (Project, Vec<Proposal>);

struct Review<'a> {
    config: &'a ConfigDir,
    /// Whether all that was asked for has been done.
    succeeded: bool,
}

impl Args {
    pub fn run(self) -> ExitCode {
        match self.review() {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(error) => super::failed(&error, 1),
        }
    }

    fn review(self) -> Result<bool> {
        ensure!(
            cfg!(target_os = "linux"),
            "on macOS a change to a protected file is refused and not held, so there is nothing to review"
        );
        ensure!(
            std::env::var_os("AIXGATE_ACTIVE").is_none(),
            "held changes are reviewed outside the sandbox; ask the user to run `aixgate review` after this run"
        );
        let config = ConfigDir::locate()?;
        let here = std::env::current_dir().context("cannot find the working folder")?;
        let named = self.accept.iter().chain(&self.discard);
        let named = Vec::from_iter(named.map(|path| spellings(&here, path)));
        let places = Vec::from_iter(named.iter().flatten().chain([&here]).cloned());
        let mut waiting = Vec::new();
        for project in Project::near(&config, &places)? {
            recover(&config, &project, &warning)?;
            let proposals = project.proposals()?;
            waiting.push((project, proposals));
        }
        let mut review = Review::new(&config);
        if !named.is_empty() {
            select(&mut waiting, &named)?;
        }
        if waiting.iter().all(|(_, proposals)| proposals.is_empty()) {
            say("no changes are held here");
        }
        for (project, proposals) in &waiting {
            let all = Vec::from_iter(proposals);
            if self.list {
                let listing: String = all.iter().map(|it| it.listing()).collect();
                project.note_shown(&all)?;
                io::stdout().write_all(listing.as_bytes())?;
            } else if !self.accept.is_empty() {
                review.accept_unasked(project, &all)?;
            } else if !self.discard.is_empty() {
                review.discard(project, &all)?;
            } else if !review.ask_about(project, proposals)? {
                break;
            }
        }
        waiting.iter().try_for_each(|(project, _)| warn(project))?;
        Ok(review.succeeded)
    }
}

/// Offers the review as a run ends, if the user is there to answer.
pub fn offer(status: &Status) -> Result<()> {
    let Some(project) = status.project.as_ref().filter(|_| !status.held.is_empty()) else {
        return Ok(());
    };
    let is_in_foreground = tcgetpgrp(io::stdin()) == Ok(getpgrp());
    if !(is_in_foreground && io::stdout().is_terminal() && io::stderr().is_terminal()) {
        return Ok(());
    }
    // Signals were held back for the command. Now Ctrl-C leaves the review.
    let stopping = [
        Signal::SIGINT,
        Signal::SIGQUIT,
        Signal::SIGHUP,
        Signal::SIGTERM,
    ];
    SigSet::from_iter(stopping).thread_unblock()?;
    // The command may have left the terminal raw, hiding text, or set to another character set.
    let mut modes = tcgetattr(io::stdin())?;
    modes.local_flags |= LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG;
    modes.input_flags |= InputFlags::ICRNL;
    modes.output_flags |= OutputFlags::OPOST | OutputFlags::ONLCR;
    tcsetattr(io::stdin(), SetArg::TCSANOW, &modes)?;
    write!(io::stdout(), "\x1b[0m\x1b(B\x0f\x1b[?7h")?;
    if matches!(
        ask("Review them now? [Y/n] ")?.as_deref(),
        Some("" | "y" | "yes")
    ) {
        Review::new(&ConfigDir::locate()?).ask_about(project, &project.proposals()?)?;
        warn(project)?;
    }
    Ok(())
}

impl<'a> Review<'a> {
    fn new(config: &'a ConfigDir) -> Self {
        Self {
            config,
            succeeded: true,
        }
    }

    /// Returns whether the user wants to go on.
    fn ask_about(&mut self, project: &Project, proposals: &[Proposal]) -> Result<bool> {
        for group in groups(proposals) {
            let text: String = (group.iter().map(|it| it.description(project.root()))).collect();
            project.note_shown(&group)?;
            write!(io::stdout(), "\n{text}")?;
            // A long diff scrolls away, so the question says how much there was.
            let (subject, lines) = (name(group[0].path()), text.lines().count());
            let others = match group.len() {
                1 => String::new(),
                count => format!(" and the {} that it points to", count - 1),
            };
            let question = format!(
                "Accept {subject}{others} ({lines} lines above)? [y]es, [n]ot now, [d]iscard, [q]uit: "
            );
            loop {
                match ask(&question)?.as_deref() {
                    Some("y" | "yes") => self.accept(project, &group)?,
                    Some("d" | "discard") => self.discard(project, &group)?,
                    Some("" | "n" | "no") => {}
                    Some("q" | "quit") | None => return Ok(false),
                    Some(_) => continue,
                }
                break;
            }
        }
        Ok(true)
    }

    fn accept_unasked(&mut self, project: &Project, proposals: &[&Proposal]) -> Result<()> {
        let mut chosen = Vec::new();
        for proposal in proposals {
            // An older copy is no obstacle to accepting the one that took its place.
            let is_later = |it: &&Proposal| it.path() == proposal.path() && !it.change.superseded;
            match proposal.ensure_unsurprising() {
                Ok(()) => chosen.push(*proposal),
                Err(_) if proposal.change.superseded && proposals.iter().any(is_later) => {}
                Err(error) => self.refused(proposal.path(), &error),
            }
        }
        self.accept(project, &chosen)
    }

    fn accept(&mut self, project: &Project, proposals: &[&Proposal]) -> Result<()> {
        if proposals.is_empty() {
            return Ok(());
        }
        let mut accepted = String::new();
        for (path, outcome) in accept(self.config, project, proposals, &warning)? {
            match outcome {
                Ok(()) => accepted += &format!("accepted {}\n", name(&path)),
                Err(error) => self.refused(&path, &error),
            }
        }
        Ok(io::stdout().write_all(accepted.as_bytes())?)
    }

    fn discard(&self, project: &Project, proposals: &[&Proposal]) -> Result<()> {
        project.discard(proposals)?;
        let line = |it: &&Proposal| writeln!(io::stdout(), "discarded {}", name(it.path()));
        Ok(proposals.iter().try_for_each(line)?)
    }

    fn refused(&mut self, path: &Path, error: &anyhow::Error) {
        self.succeeded = false;
        say(&format!("{} was not accepted: {error:#}", name(path)));
    }
}

fn warn(project: &Project) -> Result<()> {
    project
        .status()?
        .warnings()
        .iter()
        .for_each(|it| warning(it));
    Ok(())
}

fn warning(text: &str) {
    say(&format!("warning: {text}"));
}

/// Keeps the changes at and below the named paths. A file at which nothing is held is a mistake.
fn select(waiting: &mut [Waiting], named: &[Vec<PathBuf>]) -> Result<()> {
    let covers = |spellings: &Vec<PathBuf>, it: &Proposal| {
        spellings.iter().any(|path| it.path().starts_with(path))
    };
    for spellings in named {
        let mut all = waiting.iter().flat_map(|(_, proposals)| proposals);
        ensure!(
            spellings[0].is_dir() || all.any(|it| covers(spellings, it)),
            "no change to {} is held; `aixgate review --list` names those that are",
            printable(&spellings[0])
        );
    }
    for (_, proposals) in waiting {
        proposals.retain(|it| named.iter().any(|spellings| covers(spellings, it)));
    }
    Ok(())
}

/// A held path may not exist yet, and may be a symlink itself or lie behind one.
fn spellings(here: &Path, path: &Path) -> Vec<PathBuf> {
    let mut spellings = crate::nofollow::spellings(here, path);
    if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
        let folders = crate::nofollow::spellings(here, folder);
        spellings.extend(folders.iter().map(|folder| folder.join(name)));
    }
    spellings
}

/// The answer in lower case. `None` at the end of the input.
fn ask(question: &str) -> Result<Option<String>> {
    // What was typed before the question is no answer to it.
    if io::stdin().is_terminal() {
        tcflush(io::stdin(), FlushArg::TCIFLUSH)?;
    }
    write!(io::stdout(), "{question}")?;
    io::stdout().flush()?;
    let mut answer = Vec::new();
    let has_answer = io::stdin().lock().read_until(b'\n', &mut answer)? > 0;
    if !has_answer || !io::stdin().is_terminal() {
        writeln!(io::stdout())?;
    }
    Ok(has_answer.then(|| String::from_utf8_lossy(&answer).trim().to_lowercase()))
}
