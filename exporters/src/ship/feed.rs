//! Turning the ledger into messages, in the order that the cursor counts them.

use std::collections::{BTreeSet, HashSet};

use aixgate_ledger::{self as ledger, Filter, Ledger, Reader, Session, SessionInfo, State};
use jiff::Timestamp;

use super::backlog::{Due, find};
use super::digests::{Signed, policy_of};
use super::outbox::Outbox;
use super::store::Mark;
use super::{Origin, Rejection};
use crate::format::{About, Ending, Notice, for_each_event};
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
            outbox.add(Mark::Erased(info.id), Some(notice))?;
        }
        Ok(())
    }

    /// A session that cannot be read stays due, and does not hold up the others.
    pub fn session(&self, due: &Due, outbox: &mut Outbox) -> Result<()> {
        let info = &due.info;
        if due.is_new {
            outbox.add(Mark::Begun(info.id), None)?;
        }
        let Err(error) = self.rest_of(due, outbox) else {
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

    fn rest_of(&self, due: &Due, outbox: &mut Outbox) -> Result<()> {
        let (info, filter) = (&due.info, &self.destination.filter);
        let done = Mark::Done(info.id);
        if info.erased.is_some() {
            return outbox.add(done, None);
        }
        if info.state == State::Pruned {
            let detail = "it was pruned before all of it was shipped".into();
            return outbox.add(
                done,
                Some(self.ending(info, Ending::In(info.state), None, detail)),
            );
        }
        let session = info.open()?;
        if !filter.matches_header(session.header()) {
            return outbox.add(done, None);
        }
        let next_seq = self.events(&session, due.from_seq, filter, |seq, message| {
            outbox.add(Mark::At(info.id, seq + 1), Some(message))
        })?;
        let takes_all = !filter.denied_only && filter.op.is_none() && filter.path.is_none();
        if info.state != State::Open {
            outbox.add(Mark::Policy(policy_of(session.header())), None)?;
        }
        match info.state {
            State::Open => outbox.add(Mark::At(info.id, next_seq), None),
            // Whoever wants only some events does not want to hear that all went well.
            State::Sealed if !takes_all => outbox.add(done, None),
            state => outbox.add(
                done,
                Some(self.ending(info, Ending::In(state), Some(&session), String::new())),
            ),
        }
    }

    /// Gives the `seq` to go on from.
    fn events(
        &self,
        session: &Session,
        from_seq: u64,
        filter: &Filter,
        mut each: impl FnMut(u64, Message) -> Result<()>,
    ) -> Result<u64> {
        let mut blocks = session.blocks(from_seq, filter)?;
        for block in &mut blocks {
            for_each_event(session, &block?.load()?, filter, |event| {
                each(event.seq(), Message::of_event(event, self.destination))
            })?;
        }
        Ok(blocks.next_seq())
    }

    /// Sends rejected messages again, and gives the rejections whose sessions cannot be read.
    /// An old head is not among either: the present one says more.
    pub fn again(
        &self,
        mut rejections: Vec<Rejection>,
        outbox: &mut Outbox,
    ) -> Result<Vec<Rejection>> {
        let ids: HashSet<_> = rejections.iter().flat_map(|it| &it.ids).collect();
        let sessions: BTreeSet<_> = rejections.iter().flat_map(Rejection::sessions).collect();
        let mut unread = sessions.clone();
        for info in sessions.into_iter().filter_map(|id| find(self.reader, id)) {
            let mut offer = |message: Message| match ids.contains(&message.id) {
                true => outbox.add(Mark::Nowhere, Some(message)),
                false => Ok(()),
            };
            let sent = info.open().map_err(Error::from).and_then(|session| {
                self.events(&session, 0, &Filter::default(), |_, message| offer(message))?;
                offer(self.ending(&info, Ending::In(info.state), Some(&session), String::new()))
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
        session: Option<&Session>,
        detail: String,
    ) -> Message {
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
        };
        // Anything else is news when it is found, and alerts look only at the recent past.
        let time = info.ended.filter(|_| state == Ending::In(State::Sealed));
        let mut notice = self.notice(
            format!("{}:{}", info.id, state.as_str()),
            time.unwrap_or_else(Timestamp::now),
            about,
        );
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
