//! Turning the ledger into messages, in the order that the cursor counts them.

use std::collections::{BTreeSet, HashSet};

use aixgate_analysis::notable::Counts;
use aixgate_ledger::{self as ledger, Filter, Header, Ledger, Reader, Session, SessionInfo, State};
use jiff::Timestamp;

use super::backlog::{Due, find};
use super::contents::{Contents, Part};
use super::digests::{Signed, policy_of};
use super::outbox::Outbox;
use super::store::Mark;
use super::{Origin, Rejection};
use crate::destination::{Level, Wanted};
use crate::format::{About, Ending, Notice};
use crate::transport::Message;
use crate::{Destination, Error, Result};

pub struct Feed<'a> {
    pub destination: &'a Destination,
    pub origin: &'a Origin,
    pub ledger: &'a Ledger,
    pub reader: &'a Reader,
}

impl Feed<'_> {
    /// Heads that differ only in their time of signing have the same id.
    pub fn head(&self) -> ledger::Result<Message> {
        let anchor = self.ledger.head()?.to_string();
        let mut state = blake3::Hasher::new();
        let text = anchor.lines().take_while(|line| !line.is_empty());
        for line in text.filter(|line| !line.starts_with("time ")) {
            state.update(line.as_bytes());
        }
        let id = format!("head:{:.32}", state.finalize().to_hex());
        let notice = self.notice(id, Timestamp::now(), About::Head(anchor));
        Ok(Message::of_notice(&notice, self.destination))
    }

    pub fn digest(&self, signed: &Signed) -> Message {
        let time = Timestamp::from_second(signed.time).unwrap_or_default();
        let about = About::Digest(signed.statement.clone());
        Message::of_notice(
            &self.notice(signed.id.clone(), time, about),
            self.destination,
        )
    }

    /// Tells of each erased session once, whatever the filter, since the receiver may have to
    /// erase its own copy.
    pub fn erasures(&self, outbox: &mut Outbox) -> Result<()> {
        let mut untold: Vec<_> = self.reader.erased().collect();
        untold.retain(|id| !outbox.cursor.erased.contains(&id.to_string()));
        for info in untold.into_iter().filter_map(|id| find(self.reader, id)) {
            let Some(time) = info.erased else { continue };
            let detail = format!("it was erased on request at {time:.0}");
            let notice = self.ending(&info, Ending::Erased, None, detail);
            let has_had_it = !self.destination.wanted.starts_after(&info);
            outbox.add(Mark::Erased(info.id), has_had_it.then_some(notice))?;
        }
        Ok(())
    }

    /// A session that cannot be read stays due, and does not hold up the others.
    /// `contents` is how far an earlier call has read it.
    pub fn session(
        &self,
        due: &Due,
        contents: &mut Option<Contents>,
        outbox: &mut Outbox,
    ) -> Result<()> {
        let info = &due.info;
        if due.is_new {
            outbox.add(Mark::Begun(info.id), None)?;
        }
        let Err(error) = self.rest_of(due, contents, outbox) else {
            return Ok(());
        };
        let Error::Ledger(error) = error else {
            return Err(error);
        };
        outbox.report.faults.push(error.to_string());
        match error {
            ledger::Error::Tampered(finding)
                if !outbox.cursor.damaged.contains(&info.id.to_string()) =>
            {
                let notice = self.ending(
                    info,
                    Ending::In(State::Tampered),
                    None,
                    finding.in_own_session(),
                );
                outbox.add(Mark::Damaged(info.id), Some(notice))
            }
            _ => Ok(()),
        }
    }

    fn rest_of(
        &self,
        due: &Due,
        contents: &mut Option<Contents>,
        outbox: &mut Outbox,
    ) -> Result<()> {
        let (info, wanted) = (&due.info, &self.destination.wanted);
        let mut reading = contents.take().unwrap_or_default();
        let done = Mark::Done(info.id);
        if info.erased.is_some() || wanted.starts_after(info) {
            return outbox.add(done, None);
        }
        if info.state == State::Pruned {
            let detail = "it was pruned before all of it was shipped".into();
            let notice = self.ending(info, Ending::In(info.state), None, detail);
            return outbox.add(done, Some(notice));
        }
        let session = info.open()?;
        if !wanted.filter.matches_header(session.header()) {
            return outbox.add(done, None);
        }
        let mut send = |part: Part| {
            let mark = match &part {
                Part::Event(event) => Mark::At(info.id, event.seq() + 1),
                Part::Summary(_, Some(seq), _) => Mark::At(info.id, *seq),
                Part::Summary(_, None, _) => Mark::Nowhere,
            };
            outbox.add(mark, Some(self.message(info, &session, part)))
        };
        let next_seq = reading.advance(&session, wanted, due.from_seq, &mut send)?;
        if info.state == State::Open {
            *contents = Some(reading);
            return outbox.add(Mark::At(info.id, next_seq), None);
        }
        let counts = reading.conclude((info, &session), wanted, &mut send)?;
        // Whoever wants only some events does not want to hear that all went well.
        let is_told = info.state != State::Sealed || counts.is_some() || wanted.takes_every_event();
        let whole = Some((&session, counts));
        let notice =
            is_told.then(|| self.ending(info, Ending::In(info.state), whole, String::new()));
        outbox.add(Mark::Ended(info.id, policy_of(session.header())), notice)
    }

    fn message(&self, info: &SessionInfo, session: &Session, part: Part) -> Message {
        let (summary, seq, time) = match part {
            Part::Event(event) => return Message::of_event(event, self.destination),
            Part::Summary(summary, seq, time) => (summary, seq, time),
        };
        let header = session.header();
        let id = format!("{}:{}", info.id, summary.name);
        let unsealed = Some(info.state).filter(|&it| seq.is_none() && it != State::Sealed);
        let about = About::Summary {
            id: info.id,
            profile: header.profile.clone(),
            agent_cmd: header.agent_cmd.clone(),
            unsealed,
            summary,
        };
        // Like the end of such a session, it is news when it is found.
        let time = unsealed.map_or(time, |_| Timestamp::now());
        self.of_session(self.notice(id, time, about), Some(header))
    }

    /// Gives `each` every message that a session can have been sent as, under any filter.
    fn all_of(
        &self,
        info: &SessionInfo,
        mut each: impl FnMut(Message) -> Result<()>,
    ) -> Result<()> {
        let session = info.open()?;
        let own = self.destination.wanted.level;
        let other = if own == Level::All {
            Level::Notable
        } else {
            Level::All
        };
        for level in [own, other] {
            let wanted = Wanted {
                level,
                filter: Filter::default(),
                has_findings: true,
            };
            let mut reading = Contents::default();
            let mut send = |part: Part| each(self.message(info, &session, part));
            reading.advance(&session, &wanted, 0, &mut send)?;
            let counts = reading.conclude((info, &session), &wanted, &mut send)?;
            let whole = Some((&session, counts));
            each(self.ending(info, Ending::In(info.state), whole, String::new()))?;
        }
        Ok(())
    }

    /// Sends rejected messages again, and gives the rejections whose sessions cannot be read.
    /// An old head is not among either: the present one says more.
    pub fn again(
        &self,
        mut rejections: Vec<Rejection>,
        outbox: &mut Outbox,
    ) -> Result<Vec<Rejection>> {
        let mut ids: HashSet<_> = rejections.iter().flat_map(|it| &it.ids).collect();
        let sessions: BTreeSet<_> = rejections.iter().flat_map(Rejection::sessions).collect();
        let mut unread = sessions.clone();
        for info in sessions.into_iter().filter_map(|id| find(self.reader, id)) {
            let sent = self.all_of(&info, |message| match ids.remove(&message.id) {
                true => outbox.add(Mark::Nowhere, Some(message)),
                false => Ok(()),
            });
            match sent {
                Ok(()) => drop(unread.remove(&info.id)),
                Err(Error::Ledger(error)) => outbox.report.faults.push(error.to_string()),
                Err(error) => return Err(error),
            }
        }
        rejections.retain(|it| it.sessions().any(|id| unread.contains(&id)));
        Ok(rejections)
    }

    fn ending(
        &self,
        info: &SessionInfo,
        state: Ending,
        whole: Option<(&Session, Option<Counts>)>,
        detail: String,
    ) -> Message {
        let session = whole.map(|it| it.0);
        let header = session.map(Session::header);
        let outcome = session.and_then(|session| session.outcome().ok()?);
        let of_policy = |key: &str| {
            header
                .and_then(|it| it.policy[key].as_str())
                .unwrap_or_default()
                .into()
        };
        let about = About::Session {
            id: info.id,
            state,
            profile: header.map(|it| it.profile.clone()).unwrap_or_default(),
            agent_cmd: header.map(|it| it.agent_cmd.clone()).unwrap_or_default(),
            profile_source: of_policy("profile_source"),
            managed_policy: of_policy("managed_policy"),
            exit_status: outcome.as_ref().map(|it| it.status),
            detail: outcome.and_then(|it| it.error).unwrap_or(detail),
            counts: whole.and_then(|it| it.1),
        };
        // Anything else is news when it is found, and alerts look only at the recent past.
        let time = info.ended.filter(|_| state == Ending::In(State::Sealed));
        let notice = self.notice(
            format!("{}:{}", info.id, state.as_str()),
            time.unwrap_or_else(Timestamp::now),
            about,
        );
        self.of_session(notice, header)
    }

    /// A session's messages name the user and host that it ran as.
    fn of_session(&self, mut notice: Notice, header: Option<&Header>) -> Message {
        if let Some(header) = header {
            (notice.host, notice.user) = (header.host.clone(), header.user.clone());
        }
        Message::of_notice(&notice, self.destination)
    }

    fn notice(&self, id: String, time: Timestamp, about: About) -> Notice {
        Notice {
            id,
            time,
            host: self.origin.host.clone(),
            user: self.origin.user.clone(),
            ledger: self.reader.key().map(|key| key.name()).unwrap_or_default(),
            about,
        }
    }
}
