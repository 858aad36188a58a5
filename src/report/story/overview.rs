//! What opens a story: who ran what and when, and how far the record can be relied on.

use aixgate_ledger::{State, Verdict};
use jiff::{SignedDuration, Timestamp};

use super::{Checked, Story};
use crate::report::words::{command_line, count};

/// Where the key that the check rests on came from.
pub enum KeyOrigin {
    /// The file that the reader named.
    Given(String),
    Machine,
    /// The ledger or bundle that was checked.
    Evidence,
}

/// How far the record can be relied on.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Whole,
    /// What is there holds, but it may not be all, or the key proves little.
    Qualified,
    Broken,
}

impl Checked {
    /// Whose key the check rests on, and its name.
    pub fn whose_key(&self) -> String {
        let name = self.report.key.map(|key| format!(" ({})", key.name()));
        let name = name.unwrap_or_default();
        match &self.key {
            KeyOrigin::Given(file) => format!("the one given in {file}{name}"),
            KeyOrigin::Machine => format!("this machine's own{name}; --key takes the enrolled one"),
            KeyOrigin::Evidence => format!(
                "the evidence's own{name}, which anyone could make up; give the enrolled key with --key"
            ),
        }
    }
}

impl Story {
    /// Labels and their values.
    pub(super) fn overview(&self) -> Vec<(&'static str, String)> {
        let Self { header, info, .. } = self;
        let millis = self
            .tally
            .latest
            .saturating_sub(info.started.as_microsecond())
            .max(0)
            / 1000;
        let lasted = SignedDuration::from_millis(if millis < 10_000 {
            millis
        } else {
            millis / 1000 * 1000
        });
        let end = match (&self.outcome, info.state) {
            (Some(outcome), _) => format!("exit status {}", outcome.status),
            (None, State::Open) => "still running".into(),
            (None, _) => "no end recorded".into(),
        };
        let file = header.policy["profile_source"].as_str();
        let file = file.filter(|source| !source.starts_with("builtin:"));
        let file = file.map(|it| format!(" from {it}")).unwrap_or_default();
        let mut facts = vec![
            ("command", command_line(&header.command)),
            ("ran", format!("{:.0} for {lasted:#}, {end}", info.started)),
            (
                "by",
                format!(
                    "{} on {}, profile {}{file}",
                    header.user, header.host, header.profile
                ),
            ),
            header
                .project
                .clone()
                .map_or(("in", header.cwd.clone()), |project| ("project", project)),
        ];
        facts.extend(
            self.outcome
                .iter()
                .filter_map(|it| Some(("error", it.error.clone()?))),
        );
        facts.extend(
            header
                .warnings
                .iter()
                .map(|warning| ("warning", warning.clone())),
        );
        let missing = header
            .layers
            .iter()
            .filter(|it| !it.enforced && !crate::session::is_outside(header));
        facts.extend(missing.map(|layer| {
            (
                "warning",
                format!("{} was not in force: {}", layer.name, layer.detail),
            )
        }));
        facts
    }

    /// Never more than this check has shown.
    pub(super) fn verification(&self) -> (Standing, String) {
        let Checked { report, key } = &self.checked;
        let session = report.sessions.iter().find(|it| it.id == self.info.id);
        let finding = session
            .and_then(|it| it.finding.as_ref())
            .or(report.findings.first());
        if let Some(finding) = finding {
            let word = report.other_key.map_or("TAMPERED", |_| "WRONG KEY");
            let reason = finding.in_own_session();
            return (Standing::Broken, format!("{word}: {reason}"));
        } else if let Some(why) = session.and_then(|it| it.unchecked.as_ref()) {
            return (Standing::Broken, format!("could not be checked: {why}"));
        } else if report.verdict != Verdict::Intact {
            return (Standing::Broken, "could not be checked".into());
        }
        let mut events = count(self.tally.events, "event");
        let gaps = session.map_or(0, |it| it.gaps);
        if gaps > 0 {
            events += &format!(
                ", and {} where the system log dropped some",
                count(gaps, "gap")
            );
        }
        let (word, standing) = match key {
            KeyOrigin::Evidence => ("self-consistent", Standing::Qualified),
            _ if gaps > 0 => ("verified", Standing::Qualified),
            _ => ("verified", Standing::Whole),
        };
        match self.info.state {
            State::Sealed => (standing, format!("{word}: intact and sealed, {events}")),
            State::Open => (
                Standing::Qualified,
                format!("{word} so far: intact and still open, {events}"),
            ),
            _ => (
                Standing::Qualified,
                format!(
                    "{word} in part: {events} intact, but it was abandoned and its end is unproven"
                ),
            ),
        }
    }

    /// What a reader should not conclude from silence.
    pub(super) fn blind_spots(&self) -> Vec<String> {
        let mut spots = self.header.unrecorded.clone();
        if self.tally.skipped > 0 {
            spots.push(format!(
                "{}, by `on_allow: none`",
                count(self.tally.skipped, "allowed event")
            ));
        }
        spots
    }

    pub(super) fn routine(&self) -> String {
        format!(
            "{} allowed; {}, out of habit or for absent files",
            count(self.reads, "routine read"),
            count(self.probes, "refused probe")
        )
    }
}

/// The time of day in UTC, with so many digits after the seconds.
pub fn clock(micros: i64, digits: usize) -> String {
    let time = Timestamp::from_microsecond(micros).unwrap_or_default();
    format!(
        "{:.digits$}",
        jiff::tz::Offset::UTC.to_datetime(time).time()
    )
}
