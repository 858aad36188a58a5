//! Shipping: every event reaches each destination at least once, from a cursor kept on disk.

mod background;
mod backlog;
mod contents;
mod delivery;
mod digests;
mod feed;
mod outbox;
mod pace;
mod store;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use aixgate_ledger::{Ledger, Reader, SessionId, State};
use jiff::Timestamp;

pub use background::Background;
pub use backlog::{Lag, lag, unshipped};
pub use store::{Rejected, Rejection, hand_over};

use crate::destination::Level;
use crate::transport::{self, Transport};
use crate::{Destination, Error, Result};
use contents::Contents;
use digests::Signer;
use feed::Feed;
use outbox::{Batch, Outbox};
use pace::{Backoff, Delay, Pace};
use store::{Cursor, Mark, Store, Turn};

/// How often a follower looks for new events.
const POLL: Delay = Delay {
    length: Duration::from_secs(1),
    is_asked: false,
};
/// How often a head goes out while no session begins or ends.
const HEAD_INTERVAL: Duration = Duration::from_secs(60);

/// Who signs the heads.
#[derive(Debug, Clone)]
pub struct Origin {
    pub host: String,
    pub user: String,
}

/// What came of shipping all that was due.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Events that the destination took.
    pub delivered: u64,
    /// Messages that it rejected. [`Shipper::rejected`] names them.
    pub rejected: u64,
    /// Why parts of the ledger could not be sent. The rest was.
    pub faults: Vec<String>,
    /// Why it rejected a digest, without which its copy cannot be checked.
    pub digest_refusal: Option<String>,
    /// Why it rejected a finding, where it had asked only for events.
    pub finding_refusal: Option<String>,
    /// Why shipping stopped short.
    pub error: Option<Error>,
}

/// Sends one config folder's ledger to one destination. Any number of them may run at once:
/// they take turns.
pub struct Shipper {
    destination: Destination,
    origin: Origin,
    config_dir: PathBuf,
    store: Store,
    reader: Option<Reader>,
    /// Dropped after a failure, so that a token or certificate that was renewed is read again.
    transport: Option<Box<dyn Transport>>,
    head_taken: Option<Instant>,
    /// How far each running session has been read, so that the next pass need not start over.
    contents: HashMap<SessionId, Contents>,
}

#[derive(Clone, Copy, PartialEq)]
enum Load {
    /// What is due, with more passes to come.
    Due,
    /// What is due, and a digest whether one is due or not.
    Last,
    Rejected,
}

impl Shipper {
    /// Opens nothing yet.
    pub fn new(config_dir: &Path, destination: Destination, origin: Origin) -> Self {
        Self {
            store: Store::new(config_dir, &destination),
            destination,
            origin,
            config_dir: config_dir.to_owned(),
            reader: None,
            transport: None,
            head_taken: None,
            contents: HashMap::new(),
        }
    }

    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Sends all that is due now. A receiver that fails is given some seconds to recover.
    pub fn ship(&mut self) -> Report {
        self.head_taken = None;
        self.pass(Load::Last, &mut Pace::default())
    }

    /// Ships for ever, and tells `each` of every attempt.
    pub fn follow(&mut self, each: impl FnMut(&Self, Report)) {
        self.follow_at(&mut Pace::default(), each);
    }

    pub fn rejected(&self) -> Result<Rejected> {
        self.store.rejected()
    }

    /// Offers the rejected messages once more.
    pub fn retry_rejected(&mut self) -> Report {
        self.pass(Load::Rejected, &mut Pace::default())
    }

    /// Gives up on the rejected messages, and tells how many they were.
    pub fn forget_rejected(&self) -> Result<u64> {
        let turn = self.store.take_turn()?;
        let count = self.rejected()?.count;
        self.store.set_rejections(&[], &turn).map(|()| count)
    }

    fn follow_at(&mut self, pace: &mut Pace, mut each: impl FnMut(&Self, Report)) {
        let mut backoff = Backoff::new();
        loop {
            let is_last = pace.is_finishing;
            let report = self.pass(if is_last { Load::Last } else { Load::Due }, pace);
            let delay = match &report.error {
                None => None,
                Some(Error::Undelivered(failure)) => Some(backoff.between_passes(failure.wait)),
                Some(_) => Some(backoff.between_passes(None)),
            };
            each(self, report);
            let goes_on = match delay {
                Some(delay) => pace.wait(delay),
                None => {
                    backoff = Backoff::new();
                    // A pass that began before the call to finish may have missed the last events.
                    pace.wait(POLL) || !is_last
                }
            };
            if !goes_on {
                return;
            }
        }
    }

    fn pass(&mut self, load: Load, pace: &mut Pace) -> Report {
        let mut report = Report::default();
        let mut in_turn = || {
            let turn = self.store.take_turn()?;
            let mut cursor = self.store.cursor()?;
            let sent = self.send(load, &turn, &mut cursor, pace, &mut report);
            let error = sent.as_ref().err().map(ToString::to_string);
            if cursor.error == error {
                return sent;
            }
            cursor.error = error;
            sent.and(self.store.save(&cursor, &turn))
        };
        report.error = in_turn().err();
        if report.error.is_some() {
            (self.transport, self.head_taken) = (None, None);
        }
        // To a reader of the old ledger, one that took its place looks broken.
        self.reader.take_if(|reader| reader.finding().is_some());
        report
    }

    fn send(
        &mut self,
        load: Load,
        turn: &Turn,
        cursor: &mut Cursor,
        pace: &mut Pace,
        report: &mut Report,
    ) -> Result<()> {
        let transport = match &mut self.transport {
            Some(transport) => transport,
            none => none.insert(transport::open(&self.destination)?),
        };
        let began = Timestamp::now().as_second();
        let ledger = Ledger::open(&self.config_dir)?;
        let reader = match &mut self.reader {
            Some(reader) => reader.refresh().map(|()| reader)?,
            none => none.insert(Reader::open(&self.config_dir.join("ledger"))?),
        };
        let feed = Feed {
            destination: &self.destination,
            origin: &self.origin,
            ledger: &ledger,
            reader,
        };
        match (self.destination.has_digests, reader.key()) {
            (true, Some(key)) => {
                let has_history = cursor.delivered_at.is_some();
                let digests = cursor.digests.get_or_insert_default();
                digests.follow(key.name(), has_history);
            }
            _ => cursor.digests = None,
        }
        let mut outbox = Outbox {
            transport: &**transport,
            probe: &|| feed.head().ok(),
            signer: Signer {
                ledger: &ledger,
                reader,
                origin: &self.origin,
                successor: (reader.key()).and_then(|key| store::successor(&self.config_dir, key)),
                max_message_size: self.destination.max_message_size,
            },
            carrier: &|signed| feed.digest(signed),
            store: &self.store,
            turn,
            cursor,
            pace,
            report,
            batch: Batch::default(),
            rejections: None,
            are_findings_optional: self.destination.wanted.level == Level::All,
        };
        if load == Load::Rejected {
            return send_rejected(&feed, &mut outbox);
        }
        let is_whole = send_due(&feed, &mut outbox, &mut self.head_taken, &mut self.contents)?;
        // Digests come last, so that trouble with them holds up no event.
        outbox.send_unsent_digests()?;
        let digests = outbox.cursor.digests.as_ref();
        if load == Load::Last || digests.is_some_and(|it| it.is_due(began)) {
            let is_caught_up = is_whole && outbox.report.faults.is_empty();
            outbox.send_digests(is_caught_up.then_some(began))?;
        }
        Ok(())
    }
}

/// Tells whether it looked at every session that was due.
fn send_due(
    feed: &Feed,
    outbox: &mut Outbox,
    head_taken: &mut Option<Instant>,
    contents: &mut HashMap<SessionId, Contents>,
) -> Result<bool> {
    let due = backlog::due(feed.reader, outbox.cursor);
    let is_news = |due: &backlog::Due| {
        let is_known = outbox.cursor.damaged.contains(&due.info.id.to_string());
        due.is_new || (due.info.state != State::Open && !is_known)
    };
    if let Some(finding) = feed.reader.finding() {
        outbox.report.faults.push(finding.to_string());
    } else if due.iter().any(is_news) || head_taken.is_none_or(|at| at.elapsed() >= HEAD_INTERVAL) {
        // The head goes first, so that no backlog keeps the ledger from being anchored.
        *head_taken = Some(Instant::now());
        match feed.head() {
            Ok(head) if head.id == outbox.cursor.head => {}
            Ok(head) => outbox.add(Mark::Head(head.id.clone()), Some(head))?,
            Err(error) => outbox.report.faults.push(error.to_string()),
        }
    }
    let (mut earlier, mut is_whole) = (std::mem::take(contents), true);
    for due in &due {
        let mut reading = earlier.remove(&due.info.id);
        // A run that is ending has no time to catch up with a long one, which has its own shipper.
        if outbox.pace.is_finishing
            && due.info.state == State::Open
            && reading.is_none()
            && Contents::must_read_far(&feed.destination.wanted, due.from_seq)
        {
            is_whole = false;
            continue;
        }
        feed.session(due, &mut reading, outbox)?;
        contents.extend(reading.map(|it| (due.info.id, it)));
    }
    feed.erasures(outbox)?;
    outbox.flush().map(|()| is_whole)
}

/// The list is replaced only at the end, so an interruption loses nothing from it.
fn send_rejected(feed: &Feed, outbox: &mut Outbox) -> Result<()> {
    let rejections = outbox.store.rejections()?;
    if rejections
        .iter()
        .any(|it| it.ids.contains(&outbox.cursor.head))
    {
        outbox.add(Mark::Head(String::new()), None)?;
    }
    outbox.rejections = Some(Vec::new());
    let mut left = feed.again(rejections, outbox)?;
    outbox.flush()?;
    left.extend(outbox.rejections.take().into_iter().flatten());
    outbox.store.set_rejections(&left, outbox.turn)
}
