//! What opens a story: who ran what and when, and how far the record can be relied on.

use aixgate_ledger::{State, Verdict};
use jiff::{SignedDuration, Timestamp};

use super::Story;
use crate::report::words::{command_line, count};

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
        let mut facts = vec![
            ("command", command_line(&header.command)),
            ("ran", format!("{:.0} for {lasted:#}, {end}", info.started)),
            (
                "by",
                format!(
                    "{} on {}, profile {}",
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
        let missing = header.layers.iter().filter(|layer| !layer.enforced);
        facts.extend(missing.map(|layer| {
            (
                "warning",
                format!("{} was not in force: {}", layer.name, layer.detail),
            )
        }));
        facts
    }

    /// Never more than this check has shown.
    pub(super) fn verification(&self) -> String {
        let session = self.report.sessions.iter().find(|it| it.id == self.info.id);
        let finding = session
            .and_then(|it| it.finding.as_ref())
            .or(self.report.findings.first());
        let events = count(self.tally.events, "event");
        match (
            finding,
            session.and_then(|it| it.unchecked.as_ref()),
            self.info.state,
        ) {
            (Some(finding), ..) => format!("TAMPERED: {}", finding.in_own_session()),
            (_, Some(why), _) => format!("not verified: {why}"),
            _ if self.report.verdict != Verdict::Intact => "not verified".into(),
            (.., State::Sealed) => format!("verified: intact and sealed, {events}"),
            (.., State::Open) => format!("verified so far: intact and still open, {events}"),
            _ => format!(
                "verified in part: {events} intact, but it was abandoned and its end is unproven"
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
            count(self.reads.events(), "routine read"),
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
