//! Walking a session's heads: each is signed, follows the one before, and the last is the pinned one.

use std::sync::Arc;

use super::BlockRef;
use super::source::{Slot, Snapshot, Stored};
use crate::format::entry::Pin;
use crate::format::head::Head;
use crate::{Error, Filter, Hash, PublicKey, Result, SessionId, Tally};

/// What the host chain vouches for.
#[derive(Clone, Copy)]
pub struct Expected {
    pub id: SessionId,
    pub key: PublicKey,
    pub pin: Option<Pin>,
}

/// The blocks of one commit of a session, in order. It ends after the first error.
pub struct Blocks {
    snapshot: Arc<dyn Snapshot>,
    expected: Expected,
    from_seq: u64,
    filter: Filter,
    upcoming: Option<Slot>,
    done: bool,
    /// The upcoming block's place, which is only known on a walk from the start.
    number: Option<u64>,
    /// Where the upcoming block must start, and the hash that it must follow, if that is known.
    seq: u64,
    hash: Option<Hash>,
    tally: Tally,
}

impl Blocks {
    pub(super) fn new(
        stored: Arc<dyn Stored>,
        expected: Expected,
        from_seq: u64,
        filter: Filter,
    ) -> Result<Self> {
        let in_session = |error: Error| error.in_session(expected.id);
        let snapshot = stored.snapshot().map_err(in_session)?;
        let upcoming = snapshot.seek(from_seq).map_err(in_session)?;
        let seq = upcoming
            .as_ref()
            .map(|slot| slot.label)
            .filter(|&label| label <= from_seq)
            .unwrap_or(0);
        Ok(Self {
            snapshot,
            expected,
            from_seq,
            filter,
            upcoming,
            done: false,
            number: (seq == 0).then_some(0),
            seq,
            hash: (seq == 0).then(Hash::default),
            tally: Tally::default(),
        })
    }

    /// The cursor: the sequence number after all blocks given or skipped so far.
    pub fn next_seq(&self) -> u64 {
        self.seq.max(self.from_seq)
    }

    /// The pin for the blocks walked so far.
    pub(crate) fn seen(&self) -> Pin {
        Pin {
            records: self.seq,
            hash: self.hash.unwrap_or_default(),
            earliest: self.tally.earliest,
            latest: self.tally.latest,
        }
    }

    fn step(&mut self) -> Result<Option<BlockRef>> {
        while let Some(slot) = self.upcoming.take() {
            self.upcoming = self.snapshot.after(&slot)?;
            let head = self.check(&slot)?;
            let number = self.number;
            self.number = number.map(|number| number + 1);
            self.seq = head.end_seq();
            self.hash = Some(head.last);
            self.tally.add(&head.tally);
            if self.seq > self.from_seq && self.filter.may_match(&head.tally) {
                let (snapshot, from_seq) = (self.snapshot.clone(), self.from_seq);
                return Ok(Some(BlockRef {
                    snapshot,
                    slot,
                    head,
                    number,
                    from_seq,
                }));
            }
        }
        self.check_end().map(|()| None)
    }

    fn check(&self, slot: &Slot) -> Result<Head> {
        let pinned = self.expected.pin.map(|pin| pin.records);
        let fault = |reason: &str, end: Option<u64>| {
            let last = end.filter(|&end| end > self.seq).map(|end| end - 1);
            Err(Error::tampered(reason).in_block(self.number, self.seq, last))
        };
        if slot.label > self.seq {
            return fault("the block is missing or out of place", Some(slot.label));
        }
        let end = self.upcoming.as_ref().map(|next| next.label).or(pinned);
        let Some(head) = Head::open(&slot.head, &self.expected.key) else {
            return fault("the block is not signed by this session's key", end);
        };
        if head.session != self.expected.id || head.first_seq != self.seq || slot.label != self.seq
        {
            return fault("the block belongs elsewhere", end);
        }
        if self.hash.is_some_and(|hash| hash != head.previous) {
            return fault(
                "the block does not follow from the one before",
                Some(head.end_seq()),
            );
        }
        match self.expected.pin {
            Some(pin) if head.end_seq() > pin.records => fault(
                "the block goes past the session's recorded end",
                Some(head.end_seq()),
            ),
            Some(pin) if head.end_seq() == pin.records && head.last != pin.hash => fault(
                "the session does not end as the host chain recorded",
                Some(head.end_seq()),
            ),
            _ => Ok(head),
        }
    }

    fn check_end(&self) -> Result<()> {
        // Even a session with no recorded end had its header before the host chain named it.
        let records = self.expected.pin.map_or(1, |pin| pin.records);
        if self.seq < records {
            let cut = Error::tampered("the end of the session was cut off");
            return Err(cut.in_block(self.number, self.seq, Some(records - 1)));
        }
        if self.number.is_some() && self.expected.pin.is_some_and(|pin| pin != self.seen()) {
            return Err(Error::tampered(
                "the session's times are not those that the host chain recorded",
            ));
        }
        Ok(())
    }
}

impl Iterator for Blocks {
    type Item = Result<BlockRef>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.done {
            return None;
        }
        let step = self
            .step()
            .map_err(|error| error.in_session(self.expected.id));
        self.done = !matches!(step, Ok(Some(_)));
        step.transpose()
    }
}
