//! One block, from its signed head to its records.

use std::ops::Range;
use std::sync::Arc;

use super::source::{Slot, Snapshot};
use crate::format::MAX_BLOCK;
use crate::format::head::Head;
use crate::format::record::{self, Chain, Decoder};
use crate::format::wire::take_item;
use crate::{Error, Hash, Record, Result, StoredEvent, Tally};

/// A block whose head is verified and whose body is not read yet. Any thread can load it.
pub struct BlockRef {
    pub(super) snapshot: Arc<dyn Snapshot>,
    pub(super) slot: Slot,
    pub(super) head: Head,
    pub(super) number: Option<u64>,
    pub(super) from_seq: u64,
}

/// Verified records.
pub struct Block {
    head: Head,
    records: Vec<u8>,
    /// How many records lie before the cursor.
    passed: usize,
}

impl BlockRef {
    /// The sequence numbers of the whole block.
    pub fn seqs(&self) -> Range<u64> {
        self.head.first_seq..self.head.end_seq()
    }

    pub fn tally(&self) -> &Tally {
        &self.head.tally
    }

    /// Reads the body, checks it against the signed head, and decompresses it.
    pub fn load(&self) -> Result<Block> {
        let body = self.body()?;
        if self.head.size > MAX_BLOCK {
            return Err(self.fault("the block is over the size limit"));
        }
        let records = zstd::bulk::decompress(&body, self.head.size).unwrap_or_default();
        if records.len() != self.head.size || count(&records) != Some(self.head.tally.records) {
            return Err(self.fault("the block does not hold what its head says"));
        }
        let passed = self.from_seq.saturating_sub(self.head.first_seq) as usize;
        Ok(Block {
            head: self.head.clone(),
            records,
            passed,
        })
    }

    pub(super) fn body(&self) -> Result<Vec<u8>> {
        let body = self
            .snapshot
            .body(&self.slot, self.head.end_seq())
            .map_err(|error| self.locate(error))?;
        if Hash::of(&body) != self.head.body {
            return Err(self.fault("the block's content is not what was signed"));
        }
        Ok(body)
    }

    /// Loads the block and works out again all that its head claims. `each` sees every record's
    /// sequence number and hash.
    /// Gives the number of gaps that the block records.
    pub(crate) fn audit(&self, mut each: impl FnMut(u64, Hash)) -> Result<u64> {
        let block = self.load()?;
        let (mut chain, mut tally) = (block.chain(), Tally::default());
        let mut gaps = 0;
        for record in record::split(&block.records) {
            gaps += u64::from(record::is_gap(record));
            each(chain.next_seq, chain.add(record));
            tally.add(&Tally::of(record));
        }
        if chain.hash != self.head.last || tally != self.head.tally {
            return Err(self.fault("the block does not hold what its head says"));
        }
        Ok(gaps)
    }

    pub(crate) fn fault(&self, reason: &str) -> Error {
        self.locate(Error::tampered(reason))
    }

    fn locate(&self, error: Error) -> Error {
        let last = self.head.end_seq() - 1;
        error
            .in_session(self.head.session)
            .in_block(self.number, self.head.first_seq, Some(last))
    }
}

fn count(mut records: &[u8]) -> Option<u64> {
    let mut count = 0;
    while !records.is_empty() {
        take_item(&mut records)?;
        count += 1;
    }
    Some(count)
}

impl Block {
    /// The records from the cursor on. They borrow from the block: nothing is copied.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut decoder = Decoder::default();
        (self.numbered()).map(move |(bytes, seq)| decoder.record(seq, bytes))
    }

    /// The events among [`Self::records`], each with its sequence number and time, and at less cost.
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = (u64, i64, StoredEvent<'_>)> {
        let mut decoder = Decoder::default();
        self.numbered().filter_map(move |(bytes, seq)| {
            let (micros, event) = decoder.event(bytes)?;
            Some((seq, micros, event))
        })
    }

    /// The sequence number of the first of [`Self::records`].
    pub fn first_seq(&self) -> u64 {
        self.head.first_seq + self.passed as u64
    }

    #[inline]
    fn numbered(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let seqs = self.head.first_seq..self.head.end_seq();
        record::split(&self.records).zip(seqs).skip(self.passed)
    }

    /// The hash of each of [`Self::records`]. Working them out costs more than decoding does.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        let mut chain = self.chain();
        record::split(&self.records)
            .map(move |record| chain.add(record))
            .skip(self.passed)
    }

    fn chain(&self) -> Chain {
        Chain::at(self.head.session, self.head.first_seq, self.head.previous)
    }
}
