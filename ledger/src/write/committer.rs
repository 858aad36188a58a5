//! The thread that does all of a running session's I/O.

use std::sync::Arc;

use super::Ledger;
use super::blocks::SessionFile;
use super::host::Host;
use super::mirror::SessionMirror;
use super::queue::{Batch, Ending, Queue};
use crate::format::entry::Fact;
use crate::store::lock::Lock;
use crate::store::{Reserve, folder};
use crate::{Error, Outcome, Result};

pub struct Committer {
    pub ledger: Ledger,
    pub file: SessionFile,
    pub mirror: Option<SessionMirror>,
    pub reserve: Arc<Reserve>,
    /// Tells other processes that the session is running.
    pub alive: Lock,
}

impl Committer {
    /// Commits until the session ends. `stop` is called as soon as events are refused, and perhaps
    /// again. `host` has just named the session. Closing it takes flushes that the command need
    /// not wait for.
    pub fn run(mut self, host: Host, queue: &Queue, mut stop: impl FnMut()) -> Result<()> {
        let path = self.file.path();
        let started = host.close().and_then(|()| folder::sync_parent(path));
        let ended = started.and_then(|()| self.commit_all(queue, &mut stop));
        let (ending, mirrored) = ended.inspect_err(|error| {
            queue.close(error.to_string());
            stop();
        })?;
        match ending {
            Ending::Seal(outcome) => self.seal(&outcome).and(mirrored),
            Ending::Abandon => mirrored,
        }
    }

    /// Gives the ending that was asked for, and whether the mirror has everything.
    fn commit_all(
        &mut self,
        queue: &Queue,
        mut stop: impl FnMut(),
    ) -> Result<(Ending, Result<()>)> {
        let mut batch = Batch::default();
        let mut mirrored = Ok(());
        loop {
            // Asked first, so that the batch holds all that came before the pause.
            let pausing = queue.is_pause_wanted();
            let ending = queue.take(&mut batch);
            self.commit(&batch)?;
            // A broken mirror stops the session, but the ledger is sound and can still be sealed.
            if let Some(Err(error)) = self.mirror.as_mut().map(SessionMirror::flush) {
                queue.refuse(error.to_string());
                stop();
                self.mirror = None;
                mirrored = Err(error);
            }
            match ending {
                Some(ending) => return Ok((ending, mirrored)),
                None if self.reserve.shortage().is_some() => stop(),
                None => {}
            }
            if pausing {
                queue.hold_still();
            }
        }
    }

    fn commit(&mut self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        for (record, hash) in batch.iter() {
            let seq = self.file.add(record, hash)?;
            if let Some(mirror) = &mut self.mirror {
                mirror.add(seq, hash, record);
            }
        }
        self.file.commit()
    }

    fn seal(self, outcome: &Outcome) -> Result<()> {
        let id = self.file.id();
        let pin = self.file.end(outcome)?;
        let mut host = Host::lock(&self.ledger)?;
        self.reserve.release();
        if !host.is_unended(id)? {
            return Err(Error::Stopped(format!(
                "cannot seal session {id}: the ledger's files were changed while it ran"
            )));
        }
        host.append(&[Fact::Closed(id, pin)])?;
        // On a disk that is still full, the next session or prune does this.
        let _ = host.refill_reserve();
        drop(self.alive);
        folder::remove(&self.ledger.folder.session_lock(id))?;
        host.close()
    }
}
