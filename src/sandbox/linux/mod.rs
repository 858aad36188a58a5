//! The Linux sandbox.
//!
//! ```text
//! supervisor     this process: outside, with the user's own ids; serves the view, decides, records
//! └─ monitor     a fresh copy of the binary, in new namespaces; traces the command   (inside::monitor)
//!    └─ init     process 1 of a new PID namespace; builds the mounts, reaps          (inside::init)
//!       └─ the command, under Landlock and seccomp                                   (inside::command)
//! ```
//!
//! That is the view. The `broker` has the same processes, with no namespace and no mount.

mod address;
mod broker;
mod calls;
mod channel;
mod coverage;
mod error;
mod inside;
mod job_control;
mod listener;
mod monitor;
mod origins;
mod plan;
mod process;
mod programs;
mod start;
mod sys;
mod tracing;
mod view;
mod volume;
mod workers;

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::unistd::Pid;

pub use inside::enter_if_inside;
pub use job_control::end_if_interrupted;

use self::calls::Serving;
use self::channel::{Order, Report};
use self::job_control::{JobControl, Signals};
use self::monitor::Monitor;
use super::{Coverage, Exit, Job, Sandbox};
use crate::files;
use crate::gate::Gate;
use crate::network::Proxy;

pub struct LinuxSandbox {
    monitor: Monitor,
    gate: Arc<Gate>,
    backend: Serving,
    calls: calls::Workers,
    proxy: Option<Proxy>,
    signals: Signals,
    command: Pid,
}

impl Sandbox for LinuxSandbox {
    type Files = files::Setup;
    type HeadStart = Result<Monitor>;

    /// Loading the binary again takes milliseconds, which another core has to spare.
    fn head_start() -> Result<Monitor> {
        Monitor::spawn()
    }

    fn prepare(
        monitor: Result<Monitor>,
        job: Job,
        gate: Arc<Gate>,
        files: files::Setup,
    ) -> Result<(Self, Coverage)> {
        let signals = Signals::take_over()?;
        let (started, no_view) = start::start(monitor, job, &gate, files)?;
        let coverage = coverage::coverage(&started.plan, &gate, no_view);
        let sandbox = Self {
            monitor: started.monitor,
            gate,
            backend: started.backend,
            calls: started.calls,
            proxy: started.proxy,
            signals,
            command: started.command,
        };
        Ok((sandbox, coverage))
    }

    fn terminator(&self) -> Box<dyn Fn() + Send + Sync> {
        let control = self.monitor.control.clone();
        Box::new(move || control.hang_up())
    }

    fn run(self) -> Result<Exit> {
        let exit = self.wait_for_command();
        drop(self.monitor);
        drop(self.proxy);
        self.gate.await_questions();
        self.calls.finish();
        self.backend.end();
        exit
    }
}

impl LinuxSandbox {
    fn wait_for_command(&self) -> Result<Exit> {
        let control = &self.monitor.control;
        let mut job = JobControl::start(self.command, control, &self.gate);
        control.send(&Order::Run, &[])?;
        let mut failure = None;
        loop {
            while let Some(signal) = self.signals.wait_beside(control.as_fd())? {
                job.pass_on(&signal);
            }
            match control.receive()?.map(|received| received.message) {
                Some(Report::Stopped(signal)) => job.command_stopped(signal),
                Some(Report::NotRun(errno)) => failure = Some(Errno::from_raw(errno).into()),
                Some(Report::Exited(code)) => {
                    return Ok(failure.map_or(Exit::Code(code), Exit::NotRun));
                }
                Some(Report::Killed(signal)) => {
                    if i32::from(signal) == libc::SIGINT {
                        job.command_interrupted();
                    }
                    return Ok(Exit::Signal(signal));
                }
                Some(Report::Failed(error)) => return Err(error.into()),
                Some(Report::Done) | None => bail!("the sandbox ended before its command did"),
            }
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().name(name.into());
    thread.spawn(work).map(drop)
}
