//! The few lines that end a run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::{Decision, Op};

use crate::gate::Refusal;
use crate::session::Ended;
use crate::text::printable;

const MOST_REFUSALS: usize = 5;
const LONGEST_SUBJECT: usize = 160;

pub fn summary(ended: &Ended) -> String {
    let Ended { id, tally, .. } = ended;
    let (changed, or_more) = tally.changed();
    let refusals = if ended.hides_refusals {
        &[][..]
    } else {
        &tally.refusals
    };
    let mut lines = vec![format!(
        "{}{} changed, {} run",
        if or_more { "over " } else { "" },
        count(changed as u64, "file"),
        count(tally.commands, "command"),
    )];
    lines.extend(refusals.iter().take(MOST_REFUSALS).map(refusal));
    if let more @ 1.. = refusals.len().saturating_sub(MOST_REFUSALS) {
        lines.push(format!("and {more} more refused or redacted"));
    }
    if refusals.iter().any(|it| it.rule.starts_with("protect:")) {
        lines.push(
            "protected files run later, outside the sandbox: make such a change yourself, outside it".into(),
        );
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

fn refusal(refusal: &Refusal) -> String {
    let verdict = if refusal.decision == Decision::Redact {
        "redacted"
    } else {
        "refused"
    };
    let mut subject = printable(OsStr::from_bytes(&refusal.subject));
    if subject.len() > LONGEST_SUBJECT {
        subject.replace_range(subject.floor_char_boundary(LONGEST_SUBJECT).., "…");
    }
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

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
