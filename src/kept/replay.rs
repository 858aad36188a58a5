//! A session's changes in order: those in the ledger and, after a kill, those that only its pack has.

use aixgate_ledger::{Body, Change, Filter, Record, Session};
use anyhow::Result;

use super::contents::Log;
use super::pack::{self, Logged};

pub enum Replayed<'a> {
    Record(&'a Record<'a>),
    /// Made in the last moments before a kill, which the ledger lacks.
    Unsigned(Logged<'a>),
    /// Under way at the kill. A file that was being written has no content after.
    Unfinished(Logged<'a>),
    /// See [`pack::SEEN`].
    Seen(Change<'a>),
}

/// Fails if any part of the session's record is damaged or tampered with.
pub(super) fn replay(session: &Session, log: &Log, mut each: impl FnMut(Replayed)) -> Result<()> {
    let frames = log.frames.iter();
    let mut frames = frames
        .filter_map(|(kind, body)| Some((*kind, Logged::take(body)?)))
        .peekable();
    let replayed = |kind, logged| match kind {
        pack::RECORDED => Replayed::Unsigned(logged),
        pack::INTENT => Replayed::Unfinished(logged),
        _ => Replayed::Seen(logged.change),
    };
    let mut changes = 0;
    for block in session.blocks(0, &Filter::default())? {
        for record in block?.load()?.records() {
            if let Body::Change(_) = record.body {
                while let Some((kind, logged)) = frames.next_if(|(_, it)| it.ordinal <= changes) {
                    if kind != pack::RECORDED {
                        each(replayed(kind, logged));
                    }
                }
                changes += 1;
            }
            each(Replayed::Record(&record));
        }
    }
    frames.for_each(|(kind, logged)| each(replayed(kind, logged)));
    Ok(())
}
