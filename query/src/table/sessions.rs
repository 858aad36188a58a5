//! `sessions`: one row for each run.

use aixgate_ledger::{Error, Header, Layer, Outcome, Result, SessionInfo, State, Tally};

use crate::{Selection, Value};

/// What can no longer be read of a pruned or damaged session is `None`.
pub struct SessionRow {
    pub info: SessionInfo,
    pub header: Option<Header>,
    pub tally: Option<Tally>,
    pub outcome: Option<Outcome>,
}

impl SessionRow {
    /// `None` if the selection's filter leaves the session out. Only the first and the last block
    /// are decompressed: the counts come from the blocks' signed heads.
    pub fn read(selection: &Selection, info: &SessionInfo) -> Option<Self> {
        let mut row = Self {
            info: info.clone(),
            header: None,
            tally: None,
            outcome: None,
        };
        if info.state != State::Pruned {
            let filled = row.fill();
            if matches!(filled, Err(Error::Tampered(_))) {
                row.info.state = State::Tampered;
            }
            selection.tolerate(filled);
        }
        let filter = selection.filter();
        let wanted = super::overlaps(filter, info.started, info.ended)
            && (row.header.as_ref()).map_or(!filter.needs_header(), |it| filter.matches_header(it));
        wanted.then_some(row)
    }

    fn fill(&mut self) -> Result<()> {
        let session = self.info.open()?;
        self.header = Some(session.header().clone());
        self.tally = Some(session.tally()?);
        self.outcome = session.outcome()?;
        Ok(())
    }

    fn stated<'a, T>(&'a self, field: impl Fn(&'a Header) -> T) -> Option<T> {
        self.header.as_ref().map(field)
    }
}

/// "landlock-files: on (ABI 6)".
fn describe(layer: &Layer) -> Value<'static> {
    let state = if layer.enforced { "on" } else { "off" };
    match layer.detail.as_str() {
        "" => format!("{}: {state}", layer.name).into(),
        detail => format!("{}: {state} ({detail})", layer.name).into(),
    }
}

columns! { SessionRow, |row|
    session_id: Text = row.info.id.to_string(),
    started: Time = row.info.started,
    ended: Time = row.info.ended,
    state: Text = row.info.state.as_str(),
    status: Int = row.outcome.as_ref().map(|outcome| outcome.status),
    events: Int = row.tally.map(|tally| tally.events),
    refused: Int = row.tally.map(|tally| tally.refused),
    skipped: Int = row.tally.map(|tally| tally.skipped),
    profile: Text = row.stated(|header| header.profile.as_str()),
    agent_cmd: Text = row.stated(|header| header.agent_cmd.as_str()),
    argv: Words = row.stated(|header| header.command.as_slice()),
    project: Text = row.stated(|header| header.project.as_deref()),
    cwd: Text = row.stated(|header| header.cwd.as_str()),
    host: Text = row.stated(|header| header.host.as_str()),
    user: Text = row.stated(|header| header.user.as_str()),
    version: Text = row.stated(|header| header.version.as_str()),
    layers: Words = row.stated(|header| Value::List(header.layers.iter().map(describe).collect())),
    warnings: Words = row.stated(|header| header.warnings.as_slice()),
    unrecorded: Words = row.stated(|header| header.unrecorded.as_slice()),
    error: Text = row.outcome.as_ref().map(|outcome| outcome.error.as_deref()),
    profile_source: Text = row.stated(|header| header.policy["profile_source"].as_str()),
    managed_policy: Text = row.stated(|header| header.policy["managed_policy"].as_str()),
}
