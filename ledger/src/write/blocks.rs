//! A session's file: records become hashed, compressed, signed blocks.
//!
//! A commit every few milliseconds gives blocks too small to compress. So small blocks are only
//! provisional: once they add up to a full one, that takes their place. The chain runs through
//! records, not blocks, and so is the same either way.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ed25519_dalek::SigningKey;
use redb::{CompactionMode, Database};
use zstd::bulk::Compressor;

use crate::error::Context;
use crate::format::entry::Pin;
use crate::format::head::Head;
use crate::format::record::{self, Chain};
use crate::format::wire::put_item;
use crate::format::{MAX_RECORD, now};
use crate::store::{BODIES, Draft, HEADS, Reserve, contained, folder};
use crate::{Error, Hash, Header, Outcome, PublicKey, Result, SessionId, Tally, key};

/// A block is full at this many bytes of records.
pub const FULL_BLOCK: usize = 1 << 20;
const COMPRESSION_LEVEL: i32 = 1;
/// redb rounds a value's room up to a power of two, so a body is stored in pieces that just fit.
const PIECE: usize = (16 << 10) - 64;
/// Compacting takes a dozen flushes, and closing alone shrinks a smaller file nearly as much.
const WORTH_COMPACTING: u64 = 160 << 10;

pub struct SessionFile {
    database: Database,
    path: PathBuf,
    /// Never leaves memory, so nobody can sign for the session once its process is gone.
    key: SigningKey,
    compressor: Compressor<'static>,
    chain: Chain,
    /// The records since the last full block.
    records: Vec<u8>,
    /// All of `records`.
    growing: Span,
    /// Those of `records` that are in no block yet.
    fresh: Span,
    /// Blocks for the next commit: sequence numbers, head and body.
    ready: Vec<(Range<u64>, Vec<u8>, Vec<u8>)>,
    total: Tally,
}

/// The records from some point to the end of the chain.
#[derive(Clone, Copy, Default)]
struct Span {
    offset: usize,
    previous: Hash,
    tally: Tally,
}

impl SessionFile {
    /// The file is durable on return. The header gets a block of its own, which makes it cheap to read.
    pub fn create(
        path: &Path,
        id: SessionId,
        header: &Header,
        reserve: Arc<Reserve>,
    ) -> Result<Self> {
        let mut record = Vec::new();
        record::put_header(&mut record, now(), header);
        check_size(&record)?;
        let (draft, database) = Draft::create(path, reserve)?;
        let mut file = Self {
            database,
            path: path.to_owned(),
            key: key::generate()?,
            compressor: Compressor::new(COMPRESSION_LEVEL).cannot("write", path)?,
            chain: Chain::at(id, 0, Hash::default()),
            records: Vec::new(),
            growing: Span::default(),
            fresh: Span::default(),
            ready: Vec::new(),
            total: Tally::default(),
        };
        file.add(&record, file.chain().add(&record))?;
        file.finish_block()?;
        file.commit()?;
        draft.finish()?;
        folder::sync_parent(path)?;
        Ok(file)
    }

    pub fn id(&self) -> SessionId {
        self.chain.session
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey::of(&self.key)
    }

    pub fn move_to(&mut self, path: &Path) -> Result<()> {
        folder::rename(&self.path, path)?;
        self.path = path.to_owned();
        Ok(())
    }

    /// The place in the chain after the last record added.
    pub fn chain(&self) -> Chain {
        Chain::at(self.id(), self.chain.next_seq, self.chain.hash)
    }

    /// Adds the chain's next record to the next commit, and gives its sequence number.
    pub fn add(&mut self, record: &[u8], hash: Hash) -> Result<u64> {
        let seq = self.chain.next_seq;
        (self.chain.next_seq, self.chain.hash) = (seq + 1, hash);
        let tally = Tally::of(record);
        for sum in [
            &mut self.growing.tally,
            &mut self.fresh.tally,
            &mut self.total,
        ] {
            sum.add(&tally);
        }
        put_item(&mut self.records, record);
        if self.records.len() >= FULL_BLOCK {
            self.finish_block()?;
        }
        Ok(seq)
    }

    fn finish_block(&mut self) -> Result<()> {
        self.make_block(self.growing)?;
        self.records.clear();
        self.records.shrink_to(2 * FULL_BLOCK);
        self.growing = self.empty_span();
        self.fresh = self.growing;
        Ok(())
    }

    fn empty_span(&self) -> Span {
        Span {
            offset: self.records.len(),
            previous: self.chain.hash,
            tally: Tally::default(),
        }
    }

    fn make_block(&mut self, span: Span) -> Result<()> {
        let records = &self.records[span.offset..];
        if records.is_empty() {
            return Ok(());
        }
        let body = self
            .compressor
            .compress(records)
            .cannot("write", &self.path)?;
        let head = Head {
            session: self.chain.session,
            first_seq: self.chain.next_seq - span.tally.records,
            previous: span.previous,
            last: self.chain.hash,
            body: Hash::of(&body),
            size: records.len(),
            tally: span.tally,
        };
        let seqs = head.first_seq..head.end_seq();
        self.ready.push((seqs, head.sign(&self.key), body));
        Ok(())
    }

    /// Makes everything added so far durable.
    pub fn commit(&mut self) -> Result<()> {
        self.make_block(self.fresh)?;
        self.fresh = self.empty_span();
        let blocks = std::mem::take(&mut self.ready);
        contained("write", &self.path, || {
            let transaction = self.database.begin_write()?;
            {
                let mut heads = transaction.open_table(HEADS)?;
                let mut bodies = transaction.open_table(BODIES)?;
                for (seqs, head, body) in blocks {
                    for table in [&mut heads, &mut bodies] {
                        table.retain_in(seqs.start.., |_, _| false)?;
                    }
                    heads.insert(seqs.start, &head[..])?;
                    let size = PIECE.max(body.len().div_ceil(seqs.clone().count()));
                    for (key, piece) in seqs.zip(body.chunks(size)) {
                        bodies.insert(key, piece)?;
                    }
                }
            }
            Ok(transaction.commit()?)
        })
    }

    /// Writes the last record, in a block of its own, and closes the file for good.
    pub fn end(mut self, outcome: &Outcome) -> Result<Pin> {
        let mut record = Vec::new();
        record::put_end(&mut record, now(), outcome);
        check_size(&record)?;
        self.finish_block()?;
        self.add(&record, self.chain().add(&record))?;
        self.commit()?;
        // Everything is durable. A reader or a full disk can prevent these steps, at a cost in space only.
        let mut database = self.database;
        let _ = contained("write", &self.path, || {
            if self.path.metadata()?.len() > WORTH_COMPACTING {
                database.compact(CompactionMode::Balanced)?;
            }
            Ok(database.close()?)
        });
        Ok(Pin {
            records: self.total.records,
            hash: self.chain.hash,
            earliest: self.total.earliest,
            latest: self.total.latest,
        })
    }
}

pub fn check_size(record: &[u8]) -> Result<()> {
    if record.len() > MAX_RECORD {
        let (size, limit) = (record.len(), MAX_RECORD >> 20);
        return Err(Error::Invalid(format!(
            "cannot record {size} bytes at once; the limit is {limit} MiB"
        )));
    }
    Ok(())
}
