//! Rehashing every record. Each head names the hash that its block starts from, so blocks can be
//! checked side by side.

use std::sync::{Mutex, PoisonError};
use std::thread;

use super::SessionReport;
use super::anchors::Marks;
use crate::{BlockRef, Error, Filter, Hash, Result, SessionInfo, State};

pub fn check(sessions: &[SessionInfo], marks: &Marks) -> Vec<SessionReport> {
    let marks_of = |place: usize| {
        marks
            .get(&sessions[place].id)
            .map_or(&[][..], Vec::as_slice)
    };
    let reports = Mutex::new(sessions.iter().map(blank).collect::<Vec<_>>());
    let kept = sessions
        .iter()
        .enumerate()
        .filter(|(_, info)| info.state != State::Pruned);
    let jobs =
        Mutex::new(kept.flat_map(|(place, info)| blocks(info).map(move |block| (place, block))));
    let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        while let Some((place, block)) = next_job() {
            let tally = block.and_then(|block| {
                audit(&block, marks_of(place)).map(|gaps| (*block.tally(), gaps))
            });
            let report = &mut reports.lock().unwrap_or_else(PoisonError::into_inner)[place];
            match tally {
                Ok((tally, gaps)) => {
                    report.gaps += gaps;
                    report.records += tally.records;
                    report.events += tally.events;
                    report.skipped = report.skipped.saturating_add(tally.skipped);
                }
                Err(error) => report.fail(error),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism()
            .map_or(1, usize::from)
            .min(16)
        {
            // Fewer threads are only slower.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });

    let mut reports = reports.into_inner().unwrap_or_else(PoisonError::into_inner);
    for (place, report) in reports.iter_mut().enumerate() {
        let whole =
            !matches!(report.state, State::Pruned | State::Tampered) && report.unchecked.is_none();
        if let Some(&(seq, _)) = marks_of(place)
            .last()
            .filter(|&&(seq, _)| whole && seq >= report.records)
        {
            let cut = Error::tampered(
                "rollback: an anchor saw these events, and they are gone. A bundle or copy that is older than the anchor looks the same",
            );
            report.fail(cut.in_block(None, report.records, Some(seq)));
        }
    }
    reports
}

fn blank(info: &SessionInfo) -> SessionReport {
    SessionReport {
        ended: info.ended,
        pinned: info.records.is_some(),
        ..SessionReport::new(info.id, info.state, Some(info.started))
    }
}

fn blocks(info: &SessionInfo) -> Box<dyn Iterator<Item = Result<BlockRef>> + Send> {
    match info
        .open()
        .and_then(|session| session.blocks(0, &Filter::default()))
    {
        Ok(blocks) => Box::new(blocks.chain(info.check_pages().err().map(Err))),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

fn audit(block: &BlockRef, marks: &[(u64, Hash)]) -> Result<u64> {
    let ahead = marks.partition_point(|&(seq, _)| seq < block.seqs().start);
    let mut marks = marks[ahead..].iter().peekable();
    let mut agrees = true;
    let gaps = block.audit(|seq, hash| {
        while let Some((_, seen)) = marks.next_if(|&&(marked, _)| marked == seq) {
            agrees &= *seen == hash;
        }
    })?;
    if !agrees {
        return Err(
            block.fault("history was rewritten: these are not the events that an anchor saw")
        );
    }
    Ok(gaps)
}
