//! The Linux sandbox.
//!
//! ```text
//! supervisor     this process: outside, with the user's own ids; serves the view, decides, records
//! └─ monitor     a fresh copy of the binary, in new namespaces; traces the command   (inside::monitor)
//!    └─ init     process 1 of a new PID namespace; builds the mounts, reaps          (inside::init)
//!       └─ the command, under Landlock and seccomp                                   (inside::command)
//! ```

mod calls;
mod channel;
mod error;
mod inside;
mod job_control;
mod origins;
mod plan;
mod process;
mod programs;
mod sys;
mod tracing;
mod view;

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;

use aixgate_ledger::Layer;
use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::unistd::Pid;

pub use inside::enter_if_inside;
pub use job_control::end_if_interrupted;

use self::channel::{Channel, Helper, Order, Received, Report};
use self::error::Step;
use self::inside::landlock::Abi;
use self::job_control::{JobControl, Signals};
use self::origins::Origins;
use self::plan::Plan;
use self::process::{Callers, Thread};
use self::tracing::Tracing;
use self::view::View;
use super::{Coverage, Exit, Job, Sandbox};
use crate::files::{self, Files};
use crate::gate::Gate;
use crate::network::Proxy;

pub struct LinuxSandbox {
    monitor: Monitor,
    gate: Arc<Gate>,
    view: Arc<View>,
    calls: calls::Workers,
    proxy: Option<Proxy>,
    signals: Signals,
    command: Pid,
}

/// The sandbox's outermost process. It ends last, so waiting for it waits for them all.
struct Monitor {
    process: Child,
    control: Arc<Channel>,
}

impl Sandbox for LinuxSandbox {
    type Files = files::Setup;

    fn prepare(mut job: Job, gate: Arc<Gate>, files: files::Setup) -> Result<(Self, Coverage)> {
        let abi = Abi::probe()?;
        let signals = Signals::take_over()?;
        let monitor = Monitor::spawn()?;
        // The view holds a descriptor for each file that is open inside. The monitor, started
        // already, passes the user's own limit on to the command.
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;

        let (helper, helper_end) = Helper::new()?;
        let (read_ahead, read_ahead_end) = UnixDatagram::pair()?;
        let (tracing, trace_events, trace_requests) = Tracing::new()?;
        let tracing = Arc::new(tracing);
        let callers = Arc::new(Callers::new(monitor.process.id(), tracing.clone()));
        let files = Files::new(gate.clone(), files)?;
        let view = View::new(&job, gate.clone(), files, callers.clone())?;
        let plan = Plan::new(&job, &view, abi, gate.filters_network())?;
        let stdin = std::io::stdin();
        let handed = [
            plan.to_file()?.into(),
            stdin.as_fd().try_clone_to_owned()?,
            helper_end,
            read_ahead_end.into(),
            trace_events,
            trace_requests,
        ];
        monitor
            .control
            .send(&Order::Begin, &handed.each_ref().map(OwnedFd::as_fd))?;
        drop(handed);

        let origins = Origins::new(plan.own_network.then(|| helper.clone()));
        let listener = plan.own_network.then(|| monitor.next_step()).transpose()?;
        let start = |setup| {
            Proxy::start(
                setup,
                listener.map(Into::into),
                gate.clone(),
                origins.clone(),
            )
        };
        let proxy = job.proxy.take().map(start).transpose()?;
        let device = monitor.next_step()?;
        view.serve(device, helper.clone(), read_ahead)
            .map_err(|cause| Step::View.failed(cause))?;
        let notes = monitor.next_step()?;
        let peers = callers.clone();
        super::notes::serve(notes.into(), gate.clone(), move |stream| {
            let peer = getsockopt(stream, PeerCredentials)?;
            Ok(peers.of(Thread(peer.pid() as u32)))
        })?;
        let (listener, command) = monitor.next_report()?;
        (tracing.attach(Thread(command.as_raw() as u32)))
            .map_err(|cause| Step::Tracing.failed(cause))?;
        if let Some(listener) = listener {
            calls::unix_sockets::serve(listener, helper)?;
        }
        let calls = calls::Workers::start(&tracing, view.clone(), gate.clone(), callers, origins)?;
        Ok((
            Self {
                monitor,
                gate,
                view,
                calls,
                proxy,
                signals,
                command,
            },
            coverage(&plan),
        ))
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
        self.view.end();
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

impl Monitor {
    /// A new program image, so that nothing inside holds this process's memory or environment.
    fn spawn() -> Result<Self> {
        let (control, far_end) = Channel::pair()?;
        let process = Command::new("/proc/self/exe")
            .arg0(inside::NAME)
            .env_clear()
            .current_dir("/")
            .stdin(far_end)
            .process_group(0)
            .spawn()
            .map_err(|cause| Step::Proc.failed(cause))?;
        Ok(Self {
            process,
            control: Arc::new(control),
        })
    }

    /// Waits for a stage of the set-up that makes a descriptor.
    fn next_step(&self) -> Result<OwnedFd> {
        self.next_report()?
            .0
            .context("the sandbox sent no descriptor")
    }

    /// Waits for a stage of the set-up, and gives any descriptor it made and the process it ran in.
    fn next_report(&self) -> Result<(Option<OwnedFd>, Pid)> {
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

fn coverage(plan: &Plan) -> Coverage {
    let abi = plan.landlock;
    let layer = |name: &str, enforced, detail: &str| Layer {
        name: name.into(),
        enforced,
        detail: detail.into(),
    };
    let version = format!("ABI {abi}");
    let abstract_sockets = if abi.scopes() {
        "Landlock scope"
    } else {
        "made in a network namespace of their own"
    };
    let mut layers = vec![
        layer("namespaces", true, "user, mount, PID, IPC"),
        layer("view", true, "FUSE, as the root"),
        layer("landlock-files", abi.limits_files(), &version),
        layer("landlock-scopes", abi.scopes(), &version),
        layer("abstract-sockets", true, abstract_sockets),
        layer(
            "seccomp",
            true,
            "refusals, exec and connect go to the supervisor",
        ),
        layer("exec-confirmation", true, "ptrace, after loading"),
    ];
    if plan.own_network {
        layers.push(layer(
            "network",
            true,
            "a namespace of its own, and a proxy",
        ));
    }
    let mut unrecorded: Vec<String> = plan.direct().map(|it| it.display().to_string()).collect();
    unrecorded.extend(["/proc", "/dev", "refusals by Landlock"].map(String::from));
    Coverage {
        layers,
        unrecorded,
        warnings: abi.shortfall().into_iter().collect(),
    }
}
