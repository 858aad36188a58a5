//! Opening a FIFO, which waits for its other end. The supervisor must be able to give that up.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, ppoll};

use super::descriptors::reopen;
use super::open::descriptor;
use super::request::{Outcome, Reply, Request};
use super::walk::Place;
use super::writers::set_status;
use crate::files::Located;
use crate::gate::{self, HostPath, Waiting};
use crate::policy::Kind;
use crate::sandbox::linux::sys;

impl Request<'_> {
    pub fn open_pipe(&self, place: Place, flags: OFlag) -> Outcome {
        let flags = flags & !OFlag::O_TRUNC;
        let is_quick = flags.intersects(OFlag::O_NONBLOCK | OFlag::O_RDWR);
        let (pipe, is_quick) = match place {
            Place::File(path, pipe) => self.permit_pipe(&path, flags).map(|()| (pipe, is_quick))?,
            // A pipe with no name has had its other end.
            Place::Nameless(pipe) => (pipe, true),
            Place::Missing(_) | Place::System(..) => return Err(Errno::EACCES.into()),
        };
        let finish = move |end: OwnedFd| set_status(&end, flags).map(|()| descriptor(end, flags));
        if is_quick {
            return finish(reopen(&pipe.fd, flags | OFlag::O_NONBLOCK)?);
        }
        Ok(Reply::Later(Box::new(move |request| {
            finish(request.wait_for_other_end(pipe, flags)?)
        })))
    }

    fn permit_pipe(&self, path: &HostPath, flags: OFlag) -> io::Result<()> {
        let gate = &self.broker.gate;
        let request =
            |op| gate::Request::new(&self.by, op, path, Kind::File).waiting(Waiting::ToUse);
        if flags.intersects(OFlag::O_ACCMODE) {
            gate.write_on_host(request(Op::Write))?;
        }
        // What passes through a pipe cannot be masked.
        if !flags.contains(OFlag::O_WRONLY) && gate.read(request(Op::Read))?.masked() {
            return Err(Errno::EACCES.into());
        }
        Ok(())
    }

    /// Only the kernel's own wait knows when the other end has been opened, so a thread waits in it.
    fn wait_for_other_end(&self, pipe: Located, flags: OFlag) -> io::Result<OwnedFd> {
        let (sender, opened) = std::sync::mpsc::channel();
        let open = move || drop(sender.send(reopen(&pipe.fd, flags)));
        let opener = std::thread::Builder::new().spawn(open)?;
        let waited = self.wait_until(|pause| Ok(opened.recv_timeout(pause).ok()));
        waited.unwrap_or_else(|_| {
            loop {
                sys::interrupt(&opener)?;
                if let Ok(outcome) = opened.recv_timeout(Duration::from_millis(1)) {
                    return outcome;
                }
            }
        })
    }
}

pub fn is_ready(file: &impl AsFd, events: PollFlags, patience: Duration) -> io::Result<bool> {
    let mut files = [PollFd::new(file.as_fd(), events)];
    match ppoll(&mut files, Some(patience.into()), None) {
        Err(Errno::EINTR) => Ok(false),
        count => Ok(count? > 0),
    }
}
