//! The latest events, and those that come after them.

use std::collections::{BTreeMap, HashMap};

use aixgate_ledger::{BlockRef, SessionId, SessionInfo, State};

use crate::{Events, Opened, Row, Selection, Value};

/// A place in every session, beyond which nothing has been handed out.
#[derive(Default)]
pub struct Tail {
    cursors: HashMap<SessionId, Cursor>,
}

enum Cursor {
    At(Opened, u64),
    Finished,
}

impl Tail {
    /// The last `count` events so far, oldest first, and the place after them.
    pub fn last(selection: &Selection, count: usize) -> (Vec<Vec<Value<'static>>>, Self) {
        let mut tail = Self::default();
        let mut kept = Latest {
            count,
            rows: BTreeMap::new(),
        };
        for info in selection.sessions().iter().rev() {
            if info
                .ended
                .is_some_and(|ended| !kept.wants(ended.as_microsecond()))
            {
                tail.cursors.insert(info.id, Cursor::Finished);
            } else if let Some((opened, blocks)) = tail.advance(selection, info) {
                for block in blocks.iter().rev() {
                    kept.add(selection, &opened, block);
                }
            }
        }
        (kept.rows.into_values().collect(), tail)
    }

    /// Hands each event that came since the last call to `each`, one session after another.
    pub fn read<E>(
        &mut self,
        selection: &Selection,
        mut each: impl FnMut(&[Value]) -> Result<(), E>,
    ) -> Result<(), E> {
        for info in selection.sessions() {
            let Some((opened, blocks)) = self.advance(selection, &info) else {
                continue;
            };
            for block in blocks
                .iter()
                .filter_map(|block| selection.tolerate(block.load()))
            {
                let events = Events::new(&opened, block);
                events
                    .rows(selection.filter())
                    .try_for_each(|row| each(&row.values()))?;
            }
        }
        Ok(())
    }

    /// Moves a session's cursor to its end, and gives the blocks that it passed.
    fn advance(
        &mut self,
        selection: &Selection,
        info: &SessionInfo,
    ) -> Option<(Opened, Vec<BlockRef>)> {
        let (opened, seq) = match self.cursors.insert(info.id, Cursor::Finished) {
            Some(Cursor::Finished) => return None,
            Some(Cursor::At(opened, seq)) => (opened, seq),
            None => (selection.open(info)?, 0),
        };
        let mut walk = selection.tolerate(opened.session.blocks(seq, selection.filter()))?;
        let mut whole = true;
        let mut blocks = Vec::new();
        for block in walk.by_ref() {
            whole &= block.is_ok();
            blocks.extend(selection.tolerate(block));
        }
        if whole && info.state == State::Open {
            self.cursors
                .insert(info.id, Cursor::At(opened.clone(), walk.next_seq()));
        }
        Some((opened, blocks))
    }
}

struct Latest {
    count: usize,
    rows: BTreeMap<(i64, SessionId, u64), Vec<Value<'static>>>,
}

impl Latest {
    fn wants(&self, micros: i64) -> bool {
        self.rows.len() < self.count
            || self
                .rows
                .keys()
                .next()
                .is_some_and(|oldest| micros >= oldest.0)
    }

    fn add(&mut self, selection: &Selection, opened: &Opened, block: &BlockRef) {
        let loaded = self.wants(block.tally().latest).then(|| block.load());
        let Some(block) = loaded.and_then(|block| selection.tolerate(block)) else {
            return;
        };
        let events = Events::new(opened, block);
        let rows: Vec<_> = events.rows(selection.filter()).collect();
        for row in rows.iter().rev() {
            if self.wants(row.micros) {
                let values = row.values().into_iter().map(Value::into_owned).collect();
                self.rows
                    .insert((row.micros, opened.session.id(), row.seq), values);
            }
            if self.rows.len() > self.count {
                self.rows.pop_first();
            }
        }
    }
}
