//! `aixgate undo`

use std::io::{BufRead, Write, stdin, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::diff::describe;
use super::say;
use crate::config::ConfigDir;
use crate::kept::{choose, ends, shown};
use crate::report::words::count;
use crate::text::printable;
use crate::undo::{Guard, Plan, Request, Target};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix or `last` [default: this project's latest session]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Go back to just before this step, as `audit show` numbers them
    #[arg(long, value_name = "STEP")]
    from: Option<u32>,
    /// Show the whole plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> ExitCode {
        match self.undo() {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(error) => {
                say(&format!("{error:#}"));
                ExitCode::FAILURE
            }
        }
    }

    /// Whether all that was asked for is done.
    fn undo(self) -> Result<bool> {
        let config = ConfigDir::locate()?;
        let Self {
            session,
            from,
            paths,
            ..
        } = self;
        let is_default = session.is_none();
        let target = Target::find(
            &config,
            &Request {
                session,
                from,
                paths,
            },
        )?;
        let (changes, project) = (&target.changes, &target.changes.project);
        let resolved = crate::session::policy_in(&config, project)?;
        resolved
            .warnings
            .iter()
            .for_each(|it| say(&format!("warning: {it}")));
        let guard = Guard::new(&resolved.policy, &target);
        let plan = with_progress("checking", |progress| Plan::new(&target, &guard, progress));
        for path in &target.paths {
            let name = shown(path, project);
            let mut items = plan
                .items
                .iter()
                .filter(|it| ends(&it.row).any(|end| end.starts_with(path)))
                .peekable();
            ensure!(
                items.peek().is_some(),
                "session {} has no change to {name} left to undo",
                changes.id
            );
            ensure!(
                items.any(|it| it.is_undone() || changes.is_covered(&it.row)),
                "{name} is on the list of what is not kept, so it cannot be put back"
            );
        }

        let mut lines = vec![format!(
            "Session {}",
            describe(&target.info, &changes.header)
        )];
        let step = changes.first_step.iter();
        lines.extend(step.map(|it| {
            format!(
                "Back to before step {}: {}",
                it.number,
                printable(it.title())
            )
        }));
        lines.extend(plan.lines(changes, self.dry_run));
        lines.extend(plan.notes(changes));
        let mut left: Vec<_> = plan
            .conflicts()
            .map(|(path, why)| (path.to_owned(), why.to_owned()))
            .collect();
        let name = |(path, why): &(PathBuf, String)| format!("{}: {why}", shown(path, project));
        lines.extend(left.iter().map(|it| format!("  leave    {}", name(it))));
        if plan.count() == 0 && left.is_empty() {
            lines.push("There is nothing to undo.".into());
            lines.extend(is_default.then(|| format!("{}.", choose::EARLIER)));
        }
        // A closed pipe must not stop an undo that was asked for with --yes.
        let _ = writeln!(stdout(), "{}", lines.join("\n"));
        if self.dry_run {
            return Ok(true);
        }
        if plan.count() > 0 {
            ensure!(
                self.yes || is_confirmed(plan.count()),
                "nothing was changed; answer y, or pass --yes"
            );
            left.extend(carry_out(&config, &plan, &target, &guard)?);
        }
        if !left.is_empty() {
            let names: Vec<_> = left.iter().map(name).collect();
            say(&format!(
                "{} not put back:\n{}\n`aixgate diff --session {} PATH` shows what the session did to one",
                count(left.len() as u64, "path"),
                names.join("\n"),
                changes.id
            ));
        }
        Ok(left.is_empty())
    }
}

fn is_confirmed(changes: usize) -> bool {
    let _ = write!(stdout(), "Undo {}? [y/N] ", count(changes as u64, "change"))
        .and_then(|()| stdout().flush());
    let answer = stdin().lock().lines().next().and_then(Result::ok);
    if answer.is_none() {
        let _ = writeln!(stdout());
    }
    answer.is_some_and(|it| matches!(&*it.trim().to_lowercase(), "y" | "yes"))
}

#[cfg(target_os = "linux")]
fn carry_out(
    config: &ConfigDir,
    plan: &Plan,
    target: &Target,
    guard: &Guard,
) -> Result<Vec<(PathBuf, String)>> {
    let changes = &target.changes;
    let mut arguments = vec![
        "undo".into(),
        "--session".into(),
        changes.id.to_string().into(),
    ];
    if let Some(step) = &changes.first_step {
        arguments.extend(["--from".into(), step.number.to_string().into()]);
    }
    arguments.extend(target.paths.iter().map(Into::into));
    let session = crate::session::Outside::begin(config, &changes.project, &arguments)?;
    // A branch may come back to a commit of the agent's, which must not pass for the user's own.
    let repositories = plan
        .items
        .iter()
        .filter(|it| it.is_undone())
        .filter_map(|it| crate::kept::git_folder(it.row.path()));
    let repositories = std::collections::BTreeSet::from_iter(repositories.map(ToOwned::to_owned));
    let _watch = crate::repository::Watch::begin(
        config,
        Some(&changes.project),
        &Vec::from_iter(repositories),
        session.id,
    )?;
    let failures = with_progress("undoing", |progress| {
        crate::undo::apply::apply(plan, target, guard, &session, progress)
    });
    let (id, is_whole) = (
        session.id,
        failures.is_empty() && plan.conflicts().next().is_none(),
    );
    session.end((!is_whole).into(), &|warning| say(warning))?;
    let done = if is_whole { "Done" } else { "Done in part" };
    let _ = writeln!(
        stdout(),
        "{done}. To take this back: aixgate undo --session {id}"
    );
    Ok(failures)
}

#[cfg(not(target_os = "linux"))]
fn carry_out(_: &ConfigDir, _: &Plan, _: &Target, _: &Guard) -> Result<Vec<(PathBuf, String)>> {
    anyhow::bail!("on macOS aixgate keeps no contents, so it cannot undo")
}

/// Shows a bar on a terminal, for work that is large enough to take a while.
fn with_progress<T>(verb: &'static str, work: impl FnOnce(&dyn Fn(usize, usize)) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {human_pos} of {human_len} {wide_bar}");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let bar = bar.with_message(verb);
    let outcome = work(&|done, total| {
        if total >= 200 && done % 50 == 0 {
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
        }
    });
    bar.finish_and_clear();
    outcome
}
