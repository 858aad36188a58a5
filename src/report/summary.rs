//! The few lines that end a run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::{Decision, Op};

use super::words::plain_count as count;
use crate::gate::{Changed, Refusal, Tally};
use crate::session::Ended;
use crate::text::printable;

const MOST_REFUSALS: usize = 5;
const MOST_NAMES: usize = 4;
const LONGEST_SUBJECT: usize = 160;

pub fn summary(ended: &Ended) -> String {
    let Ended { id, tally, .. } = ended;
    let mut lines = vec![format!(
        "{} changed, {} run",
        files_changed(tally),
        count(tally.commands, "command"),
    )];
    lines.extend(names(tally.changed_in_project.paths()).map(|names| format!("changed: {names}")));
    let shown = tally.refusals.iter().filter(|_| !ended.hides_refusals);
    let mut refusals: Vec<_> = shown.collect();
    // What a rule names comes before what merely nothing allows, and an attempt before a look.
    refusals.sort_by_key(|it| (it.rule.starts_with("default"), it.op == Op::Stat));
    lines.extend(refusals.iter().take(MOST_REFUSALS).copied().map(refusal));
    if let more @ 1.. = refusals.len().saturating_sub(MOST_REFUSALS) {
        lines.push(format!("and {more} more refused or redacted"));
    }
    if refusals.iter().any(|it| it.rule.starts_with("protect:")) {
        lines.push(
            "protected files run later, outside the sandbox: make such a change yourself, outside it".into(),
        );
    }
    let left = tally.left_by_git.iter().map(|path| path.as_os_str());
    if let Some(names) = names(left).filter(|_| !ended.hides_refusals) {
        lines.push(format!(
            "git could not update {names}: if it switched or merged all the same, check new commits, and run `git restore FILE` outside"
        ));
    }
    if let Some(name) = tally
        .hidden_from_git
        .as_ref()
        .filter(|_| !ended.hides_refusals)
    {
        lines.push(format!(
            "if git tracks {}, it took it for deleted: check new commits, and run `git update-index --skip-worktree` on it outside",
            shortened(name.as_os_str())
        ));
    }
    lines.extend(
        ended
            .leftovers
            .iter()
            .map(|path| format!("files left in /tmp are in {}", printable(path))),
    );
    lines.push(format!("more: aixgate audit show {id}"));
    lines.join("\n")
}

fn files_changed(tally: &Tally) -> String {
    let files = |changed: &Changed| {
        let over = if changed.overflowed { "over " } else { "" };
        format!("{over}{}", count(changed.paths().len() as u64, "file"))
    };
    let (project, elsewhere) = (&tally.changed_in_project, &tally.changed_elsewhere);
    match elsewhere.paths().len() {
        0 => files(project),
        _ => format!(
            "{} (and {} outside the working tree)",
            files(project),
            files(elsewhere)
        ),
    }
}

fn names<'a>(mut paths: impl Iterator<Item = &'a OsStr>) -> Option<String> {
    let names: Vec<_> = paths.by_ref().take(MOST_NAMES).map(shortened).collect();
    let rest = if paths.next().is_some() { ", …" } else { "" };
    (!names.is_empty()).then(|| names.join(", ") + rest)
}

fn shortened(text: &OsStr) -> String {
    let mut text = printable(text);
    if text.len() > LONGEST_SUBJECT {
        text.replace_range(text.floor_char_boundary(LONGEST_SUBJECT).., "…");
    }
    text
}

fn refusal(refusal: &Refusal) -> String {
    let verdict = if refusal.decision == Decision::Redact {
        "redacted"
    } else {
        "refused"
    };
    let subject = shortened(OsStr::from_bytes(&refusal.subject));
    let op = if refusal.op == Op::Stat {
        "look at".into()
    } else {
        refusal.op.to_string()
    };
    let times = if refusal.times > 1 {
        format!(", {} times", refusal.times)
    } else {
        String::new()
    };
    format!(
        "{verdict}: {op} {subject} ({}{times})",
        printable(&refusal.rule)
    )
}
