//! The supervisor's handle on the sandbox's outermost process.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use nix::unistd::Pid;

use super::channel::{Channel, Received, Report};
use super::error::Step;
use super::inside;
use super::job_control::Signals;

/// The sandbox's outermost process. It ends last, so waiting for it waits for them all.
pub struct Monitor {
    process: Child,
    pub control: Arc<Channel>,
}

impl Monitor {
    /// A new program image, so that nothing inside holds this process's memory or environment.
    pub fn spawn() -> Result<Self> {
        let (control, far_end) = Channel::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(inside::NAME)
            .env_clear()
            .current_dir("/")
            .stdin(far_end)
            .process_group(0);
        let process = Signals::blocked_in(|| command.spawn());
        let process = process.map_err(|cause| Step::Proc.failed(cause))?;
        Ok(Self {
            process,
            control: Arc::new(control),
        })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Waits for a stage of the set-up that makes a descriptor.
    pub fn next_step(&self) -> Result<OwnedFd> {
        self.next_report()?
            .0
            .context("the sandbox sent no descriptor")
    }

    /// Waits for a stage of the set-up, and gives any descriptor it made and the process it ran in.
    pub fn next_report(&self) -> Result<(Option<OwnedFd>, Pid)> {
        match self.control.receive()? {
            Some(Received {
                message: Report::Done,
                mut fds,
                sender,
            }) => Ok((fds.pop(), sender)),
            Some(Received {
                message: Report::Failed(error),
                ..
            }) => Err(error.into()),
            _ => bail!("the sandbox ended while it was being set up"),
        }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.control.hang_up();
        // An unread message can hold the FUSE device, and the monitor cannot end while that is open.
        while let Ok(Some(_)) = self.control.receive::<Report>() {}
        let _ = self.process.wait();
    }
}
