//! What of one session a destination is to get, in order.

use std::cell::LazyCell;

use aixgate_analysis::notable::{Counts, Item, Notable};
use aixgate_ledger::{Body, Filter, Session, SessionInfo, State};
use jiff::Timestamp;

use crate::Result;
use crate::destination::{Level, Wanted};
use crate::format::{Event, Summary, for_each_event};

pub enum Part<'a> {
    Event(&'a Event<'a>),
    /// It comes before the record with this `seq`, or else after the last, and has this time.
    Summary(Summary, Option<u64>, Timestamp),
}

/// A reading of a session that can go on as the session grows.
#[derive(Default)]
pub struct Contents {
    /// It needs every record from the first on, also those that the destination has had.
    notable: Option<Box<Notable>>,
    /// The first record that `notable` has not seen.
    next_seq: u64,
}

impl Contents {
    /// Whether a new reading takes many earlier records to get to `from_seq`.
    pub fn must_read_far(wanted: &Wanted, from_seq: u64) -> bool {
        wanted.needs_analysis() && from_seq > 50_000
    }

    /// Gives `each` what the records from `from_seq` on yield, and returns the `seq` to go on from.
    /// After an error, this reading must not be used again.
    pub fn advance(
        &mut self,
        session: &Session,
        wanted: &Wanted,
        from_seq: u64,
        mut each: impl FnMut(Part) -> Result<()>,
    ) -> Result<u64> {
        let filter = &wanted.filter;
        if !wanted.needs_analysis() {
            let mut blocks = session.blocks(from_seq, filter)?;
            for block in &mut blocks {
                for_each_event(session, &block?.load()?, filter, |it| each(Part::Event(it)))?;
            }
            return Ok(blocks.next_seq());
        }
        if from_seq < self.next_seq {
            *self = Self::default();
        }
        let (header, session_id) = (session.header(), session.id().to_string());
        let notable =
            (self.notable).get_or_insert_with(|| Notable::new(header, session.id()).into());
        let mut blocks = session.blocks(self.next_seq, &Filter::default())?;
        for block in &mut blocks {
            let block = block?.load()?;
            let hashes = LazyCell::new(|| Vec::from_iter(block.hashes()));
            for (place, record) in block.records().enumerate() {
                let items = notable.add(&record);
                if record.seq < from_seq {
                    continue;
                }
                let event = match &record.body {
                    Body::Event(event) if filter.matches(record.micros, event) => Some(event),
                    _ => None,
                };
                let is_notable = matches!(items.last(), Some(Item::Event));
                for item in items {
                    if wanted.takes(&item, record.time(), event.is_some())
                        && let Some(summary) = Summary::of(item, header)
                    {
                        each(Part::Summary(summary, Some(record.seq), record.time()))?;
                    }
                }
                if let Some(event) = event.filter(|_| is_notable || wanted.level == Level::All) {
                    let of = (session, &*session_id);
                    Event::with(of, &record, event, hashes[place], |it| {
                        each(Part::Event(it))
                    })?;
                }
            }
        }
        self.next_seq = blocks.next_seq();
        Ok(self.next_seq.max(from_seq))
    }

    /// Gives `each` what is known only once a session has ended. The notable feed also has counts.
    pub fn conclude(
        self,
        (info, session): (&SessionInfo, &Session),
        wanted: &Wanted,
        mut each: impl FnMut(Part) -> Result<()>,
    ) -> Result<Option<Counts>> {
        let Some(notable) = self.notable.filter(|_| info.state != State::Open) else {
            return Ok(None);
        };
        let (items, counts) = notable.conclude();
        // A message that is sent again must have the same time.
        let time = info.ended.unwrap_or(info.started);
        for item in items {
            if wanted.takes(&item, time, wanted.takes_every_event())
                && let Some(summary) = Summary::of(item, session.header())
            {
                each(Part::Summary(summary, None, time))?;
            }
        }
        Ok((wanted.level == Level::Notable).then_some(counts))
    }
}
