//! The thread that does all of a running session's I/O.

use super::Ledger;
use super::blocks::SessionFile;
use super::host::Host;
use super::mirror::SessionMirror;
use super::queue::{Batch, Ending, Queue};
use crate::format::entry::Fact;
use crate::store::folder;
use crate::store::lock::Lock;
use crate::{Error, Outcome, Result};

pub struct Committer {
    pub ledger: Ledger,
    pub file: SessionFile,
    pub mirror: Option<SessionMirror>,
    /// Tells other processes that the session is running.
    pub alive: Lock,
}

impl Committer {
    /// Commits until the session ends. `stop` is told as soon as something cannot be written.
    /// `host` has just named the session. Closing it takes flushes that the command need not wait for.
    pub fn run(mut self, host: Host, queue: &Queue, mut stop: impl FnMut(&Error)) -> Result<()> {
        host.close().inspect_err(&mut stop)?;
        let path = self.ledger.folder.session(self.file.id());
        folder::sync_parent(&path).inspect_err(&mut stop)?;
        let mut batch = Batch::default();
        let mut mirrored = Ok(());
        loop {
            // Asked first, so that the batch holds all that came before the pause.
            let pausing = queue.is_pause_wanted();
            let ending = queue.take(&mut batch);
            self.commit(&batch).inspect_err(&mut stop)?;
            // A broken mirror stops the session, but the ledger is sound and can still be sealed.
            if let Some(Err(error)) = self.mirror.as_mut().map(SessionMirror::flush) {
                stop(&error);
                self.mirror = None;
                mirrored = Err(error);
            }
            match ending {
                Some(Ending::Seal(outcome)) => return self.seal(&outcome).and(mirrored),
                Some(Ending::Abandon) => return mirrored,
                None if pausing => queue.hold_still(),
                None => {}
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
        if !host.is_unended(id)? {
            return Err(Error::Stopped(format!(
                "cannot seal session {id}: the ledger's files were changed while it ran"
            )));
        }
        host.append(&[Fact::Closed(id, pin)])?;
        drop(self.alive);
        folder::remove(&self.ledger.folder.session_lock(id))?;
        host.close()
    }
}
