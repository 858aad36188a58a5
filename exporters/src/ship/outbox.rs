//! Gathering messages into batches, and moving the cursor past those that are settled.

use jiff::Timestamp;

use super::delivery::Delivery;
use super::digests::{Signed, Signer};
use super::pace::Pace;
use super::store::{Cursor, Mark, Store, Turn};
use super::{Rejection, Report};
use crate::format::MessageKind;
use crate::transport::{Message, Transport};
use crate::{Error, Result};

const BATCH_STEPS: usize = 1000;
/// With envelopes, this stays below the 1 MB that Splunk and nginx take unless told otherwise.
const BATCH_BYTES: usize = 700_000;

pub struct Outbox<'a> {
    pub transport: &'a dyn Transport,
    pub probe: &'a dyn Fn() -> Option<Message>,
    pub signer: Signer<'a>,
    /// Gives the message that carries a digest.
    pub carrier: &'a dyn Fn(&Signed) -> Message,
    pub store: &'a Store,
    pub turn: &'a Turn,
    pub cursor: &'a mut Cursor,
    pub pace: &'a mut Pace,
    pub report: &'a mut Report,
    pub batch: Batch,
    /// For a caller that wants this run's rejections apart from the earlier ones.
    pub rejections: Option<Vec<Rejection>>,
    /// A receiver that was set up for events alone may turn findings down, and still works.
    pub are_findings_optional: bool,
}

/// Each step of the cursor, with the message that must be settled before it is taken.
#[derive(Default)]
pub struct Batch {
    steps: Vec<(Mark, Option<Message>)>,
    bytes: usize,
}

impl Outbox<'_> {
    pub fn add(&mut self, mark: Mark, message: Option<Message>) -> Result<()> {
        let bytes = message.as_ref().map_or(0, |message| message.body.len());
        if self.batch.steps.len() >= BATCH_STEPS || self.batch.bytes + bytes > BATCH_BYTES {
            self.flush()?;
            if self.cursor.digests.as_ref().is_some_and(|it| it.is_full()) {
                self.send_digests(None)?;
            }
        }
        self.batch.steps.push((mark, message));
        self.batch.bytes += bytes;
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let steps = std::mem::take(&mut self.batch).steps;
        let messages: Vec<_> = steps.iter().filter_map(|step| step.1.as_ref()).collect();
        let is_retry = self.rejections.is_some();
        let mut outcome = Delivery::run(self.transport, &messages, self.probe, is_retry, self.pace);
        if self.are_findings_optional {
            let findings = messages.iter().filter(|it| it.kind == MessageKind::Finding);
            let is_finding = |id: &String| findings.clone().any(|it| it.id == *id);
            let refused = (outcome.rejections).extract_if(.., |it| it.ids.iter().all(is_finding));
            if let Some(rejection) = refused.last() {
                self.report.finding_refusal = Some(rejection.reason);
            }
        }
        self.count(&messages[..outcome.settled], &outcome.rejections);
        // The cursor may pass a rejected event only once that is on record.
        if !outcome.rejections.is_empty() {
            self.store.add_rejections(&outcome.rejections, self.turn)?;
        }
        if let Some(rejections) = &mut self.rejections {
            rejections.extend(outcome.rejections);
        }

        let before = self.cursor.clone();
        if outcome.settled > 0 {
            self.cursor.delivered_at = Some(Timestamp::now().as_second());
            self.cursor.error = None;
        }
        let mut passed = 0;
        for (mark, message) in steps {
            passed += usize::from(message.is_some());
            if passed > outcome.settled {
                break;
            }
            self.cursor.advance(mark);
            // A rejected message is listed too, so that whoever checks the receiver's copy misses it.
            if let (Some(digests), Some(message)) = (&mut self.cursor.digests, &message) {
                digests.add(message);
            }
        }
        if *self.cursor != before {
            self.store.save(self.cursor, self.turn)?;
        }
        outcome
            .failure
            .map_or(Ok(()), |it| Err(Error::Undelivered(it)))
    }

    /// Signs digests of all that was sent so far, and sends them. `caught_up` is as in a digest.
    pub fn send_digests(&mut self, caught_up: Option<i64>) -> Result<()> {
        let Some(digests) = &mut self.cursor.digests else {
            return Ok(());
        };
        if let Err(error) = digests.sign(&self.signer, caught_up) {
            // Events matter more than their proof. Without the chain, the cursor does not grow.
            self.cursor.digests = None;
            let error = error.to_string();
            if !self.report.faults.contains(&error) {
                self.report.faults.push(error);
            }
        }
        self.store.save(self.cursor, self.turn)?;
        self.send_unsent_digests()
    }

    pub fn send_unsent_digests(&mut self) -> Result<()> {
        let Some(digests) = (self.cursor.digests.as_mut()).filter(|it| !it.unsent.is_empty())
        else {
            return Ok(());
        };
        let messages: Vec<_> = digests.unsent.iter().map(self.carrier).collect();
        let messages: Vec<_> = messages.iter().collect();
        let outcome = Delivery::run(self.transport, &messages, self.probe, false, self.pace);
        digests.unsent.drain(..outcome.settled);
        // A receiver that was set up for events alone may turn digests down, and still works.
        let rejection = outcome.rejections.into_iter().next();
        self.report.digest_refusal = rejection.map(|it| it.reason);
        self.store.save(self.cursor, self.turn)?;
        (outcome.failure).map_or(Ok(()), |it| Err(Error::Undelivered(it)))
    }

    fn count(&mut self, settled: &[&Message], rejections: &[Rejection]) {
        let rejected: u64 = rejections.iter().map(|it| it.count).sum();
        let is_rejected = |id| {
            rejections
                .iter()
                .any(|it| it.ids == std::slice::from_ref(id))
        };
        let (events, notices): (Vec<&Message>, _) =
            settled.iter().partition(|it| it.kind.counts_as_event());
        let notices_rejected = notices.iter().filter(|it| is_rejected(&it.id)).count() as u64;
        self.report.rejected += rejected;
        self.report.delivered += (events.len() as u64 + notices_rejected).saturating_sub(rejected);
    }
}
