//! A fleet's report for an auditor: one page that loads nothing and runs nothing.

use std::collections::BTreeMap;

use aixgate_exporters::{FleetReport, Machine, Standing};
use jiff::Timestamp;

use super::{Fleet, summary};
use crate::text::printable;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Records of AI agents: fleet report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
div { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3em .8em .3em 0; border-bottom: 1px solid #ccc }
tr { break-inside: avoid }
</style>
<h1>Records of AI agents: fleet report</h1>
"#;

const METHOD: &str = "<h2>How this was checked</h2>
<p>Each machine follows the messages that it sends with signed digests. A digest lists those messages and names the
digest before it. The messages in the export were compared with the digests, and the digests with the keys that were
collected when each machine was enrolled.</p>
<p><b>Intact</b>: every listed message is there, unchanged, and no other. <b>Rewritten</b>: a message was changed or
made up, or the machine signed two histories. <b>Replaced</b>: the machine now signs with a key that is not enrolled.
<b>Missing messages</b>: some that were sent are not in the export. <b>Silent</b>: it has not been heard from.
<b>Unknown</b>: some or all of its messages cannot be checked.</p>
<p>This does not show agents that were run without aixgate, events that a filter kept from being sent, or anything about a
machine whose keys were stolen. This page is not signed: to confirm it, run <code>aixgate audit fleet</code> on the
same export and keys.</p>
";

pub fn page(report: &FleetReport, asked: &Fleet) -> String {
    let machines = || report.machines.iter();
    let verdict = match report.status {
        Standing::Intact => "Every machine's record is whole.",
        status if status.is_tampering() => "Some records were changed, replaced or lost.",
        _ => "Some records could not be checked.",
    };
    let period = format!(
        "From {} to {}. A machine is silent after {:#} without a digest. Times are in UTC.",
        asked
            .since
            .map_or("the start of the export".into(), |it| time(Some(it))),
        time(Some(asked.until.unwrap_or_else(Timestamp::now))),
        asked.silent_after
    );
    let mut page = format!(
        "{HEAD}<p><b>{verdict}</b> {}</p>\n<p>{}</p>\n",
        escape(&summary(report)),
        escape(&period)
    );
    let problems = machines().flat_map(|machine| {
        let problems = machine.problems.iter();
        problems.map(|it| {
            [
                machine.name.clone(),
                it.status.to_string(),
                time(it.since),
                it.detail.clone(),
            ]
        })
    });
    page += &table(
        "Faults in the record",
        ["Machine", "Fault", "Since", "Detail"],
        problems,
    );
    let findings = machines().flat_map(|machine| {
        let kinds = machine.findings.iter();
        kinds.map(|(kind, count)| [machine.name.clone(), kind.clone(), count.to_string()])
    });
    page += &table(
        "Findings on what agents did",
        ["Machine", "Kind", "Findings"],
        findings,
    );
    let notes =
        machines().flat_map(|it| it.notes.iter().map(|note| [it.name.clone(), note.clone()]));
    page += &table(
        "Past gaps, handovers and unsealed or erased sessions",
        ["Machine", "Note"],
        notes,
    );
    let columns = [
        "Machine",
        "Key",
        "Status",
        "Since",
        "Last digest",
        "Messages as signed",
    ];
    page += &table("Machines", columns, machines().map(standing));
    page += &table(
        "Policies in force",
        ["Profile and hash", "Sessions", "Machines"],
        policies(report),
    );
    let kept = machines().filter(|it| it.last_digest.is_some());
    let kept = kept.map(|it| {
        [
            it.name.clone(),
            time(it.oldest_kept),
            it.pruned_sessions.to_string(),
        ]
    });
    page += &table(
        "Retention on the machines",
        ["Machine", "Oldest session kept", "Sessions pruned"],
        kept,
    );
    page + METHOD
}

fn standing(machine: &Machine) -> [String; 6] {
    [
        machine.name.clone(),
        machine.ledger.clone().unwrap_or_default(),
        machine.status.to_string(),
        time(machine.since),
        time(machine.last_digest),
        machine.messages.to_string(),
    ]
}

fn policies(report: &FleetReport) -> impl Iterator<Item = [String; 3]> {
    let mut uses: BTreeMap<&str, (u64, Vec<&str>)> = BTreeMap::new();
    for machine in &report.machines {
        for (policy, &sessions) in &machine.policies {
            let (count, names) = uses.entry(policy).or_default();
            *count = count.saturating_add(sessions);
            names.push(&machine.name);
        }
    }
    let uses = uses.into_iter();
    uses.map(|(policy, (count, names))| [policy.into(), count.to_string(), names.join(", ")])
}

fn table<const N: usize>(
    title: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let row = |cells: [String; N]| {
        format!(
            "<tr>{}\n",
            cells.map(|it| format!("<td>{}", escape(&it))).concat()
        )
    };
    match &*rows.map(row).collect::<String>() {
        "" => format!("<h2>{title}</h2>\n<p>None.</p>\n"),
        rows => {
            let head = columns.map(|it| format!("<th>{it}")).concat();
            format!("<h2>{title}</h2>\n<div><table>\n<tr>{head}\n{rows}</table></div>\n")
        }
    }
}

fn time(time: Option<Timestamp>) -> String {
    time.map(|it| it.strftime("%F %T").to_string())
        .unwrap_or_default()
}

/// For text between tags. Machines choose their own names.
fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
