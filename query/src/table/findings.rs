//! `findings`: what calls for a person's attention, as `audit show` and the SIEM tell it.

use aixgate_analysis::Analysis;
use aixgate_analysis::findings::Finding;
use jiff::Timestamp;

use super::Opened;
use crate::{Selection, Value};

pub struct FindingRow {
    session_id: String,
    finding: Finding,
    /// The title of its step.
    command: Option<String>,
}

impl FindingRow {
    /// Those of a session that began within the selection's times, and match its path.
    pub fn read(selection: &Selection, opened: &Opened) -> Vec<Self> {
        let mut analysis = Analysis::new(opened.session.header(), opened.session.id());
        opened.walk(selection, |record| drop(analysis.add(record)));
        analysis.conclude();
        let filter = selection.filter();
        let is_wanted = |finding: &Finding| {
            let time = Timestamp::from_microsecond(finding.micros).unwrap_or_default();
            !finding.is_incidental
                && super::overlaps(filter, time, Some(time))
                && (filter.path.as_ref()).is_none_or(|it| it.matches(finding.subject.as_bytes()))
        };
        let row = |finding: Finding| Self {
            session_id: opened.id.clone(),
            command: finding.step.map(|it| analysis.steps.get(it).title()),
            finding,
        };
        let findings = analysis.findings.all.into_iter();
        findings.filter(is_wanted).map(row).collect()
    }
}

columns! { FindingRow, |row|
    ts: Time = Value::Time(row.finding.micros),
    session_id: Text = row.session_id.as_str(),
    seq: Int = row.finding.seq,
    kind: Text = row.finding.kind.as_str(),
    effect: Text = row.finding.effect.as_str(),
    path: Text = row.finding.path(),
    target: Text = row.finding.address(),
    times: Int = row.finding.times,
    step: Int = row.finding.step,
    command: Text = row.command.as_deref(),
    pid: Int = row.finding.pid,
    exe: Text = row.finding.exe.as_str(),
}
