//! The few lines that end a run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::{Decision, Op};

use super::tally::Refusal;
use super::words::plain_count as count;
use crate::session::Ended;
use crate::text::printable;

const MOST_REFUSALS: usize = 5;
const MOST_NAMES: usize = 4;
const LONGEST_SUBJECT: usize = 160;

pub fn summary(ended: &Ended) -> String {
    let Ended { id, tally, .. } = ended;
    let changes = tally.changes();
    let mut lines = vec![format!(
        "{}{} changed{}, {} run",
        if tally.overflowed { "over " } else { "" },
        count(changes.count(), "file"),
        changes.breakdown(),
        count(tally.commands, "command"),
    )];
    let changed = changes.files().map(|it| OsStr::new(&it.name));
    lines.extend(names(changed).map(|names| format!("changed: {names}")));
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
    let logins = ended.failed_logins.iter().filter(|_| !ended.hides_refusals);
    lines.extend(logins.map(super::why::failed_login));
    lines.extend(
        ended
            .leftovers
            .iter()
            .map(|path| format!("files left in /tmp are in {}", printable(path))),
    );
    lines.extend(
        ended
            .kept
            .iter()
            .flat_map(|it| it.lines(*id, &tally.history)),
    );
    if tally.has_gaps {
        lines.push(
            "the system log dropped reports, so the record has gaps; the policy held all the same"
                .into(),
        );
    }
    lines.extend(ended.held.waiting_lines());
    lines.push(format!("more: aixgate audit show {id}"));
    lines.join("\n")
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
