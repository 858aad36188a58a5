//! Setting up either backend, as far as a command that waits for the word to run.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::unistd::Pid;

use super::broker::{Broker, Network};
use super::calls::{self, Serving};
use super::channel::{Helper, Order};
use super::error::{SetupError, Step};
use super::inside::landlock::Abi;
use super::monitor::Monitor;
use super::origins::Origins;
use super::plan::Plan;
use super::process::{Callers, Thread};
use super::tracing::Tracing;
use super::view::View;
use crate::files::{self, Files};
use crate::gate::Gate;
use crate::network::Proxy;
use crate::policy::Backend;
use crate::sandbox::{Job, notes};

pub struct Started {
    pub monitor: Monitor,
    pub backend: Serving,
    pub calls: calls::Workers,
    pub proxy: Option<Proxy>,
    pub command: Pid,
    pub plan: Plan,
}

/// Also says why the view was not taken, if it was tried.
pub fn start(
    monitor: Result<Monitor>,
    mut job: Job,
    gate: &Arc<Gate>,
    files: files::Setup,
) -> Result<(Started, Option<String>)> {
    let abi = Abi::probe()?;
    // The supervisor holds descriptors for the command, which is to keep the user's own limit.
    let (usual_limit, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    let files = Arc::new(Files::new(gate.clone(), files)?);
    let attempt = |backend, monitor: Result<Monitor>, job: &mut Job| {
        let start = Start::new(monitor?, abi, gate.clone(), files.clone())?;
        match backend {
            Backend::View => start.view(job),
            Backend::Broker => start.broker(job),
        }
    };
    let no_view = match attempt(job.backend.unwrap_or(Backend::View), monitor, &mut job) {
        Ok(started) => return Ok((started, None)),
        Err(error) => match error.downcast_ref::<SetupError>() {
            Some(lack) if job.backend.is_none() && lack.is_the_views_alone() => lack.cause(),
            _ => return Err(error),
        },
    };
    setrlimit(Resource::RLIMIT_NOFILE, usual_limit, most_files)?;
    let monitor = Monitor::spawn();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    let started = attempt(Backend::Broker, monitor, &mut job)
        .with_context(|| format!("neither backend can start\nThe view: {no_view}\nThe broker"))?;
    Ok((started, Some(no_view)))
}

/// What both backends start from.
struct Start {
    monitor: Monitor,
    abi: Abi,
    gate: Arc<Gate>,
    files: Arc<Files>,
    tracing: Arc<Tracing>,
    callers: Arc<Callers>,
    /// The tracer's ends of its channels.
    tracer_ends: Vec<OwnedFd>,
}

impl Start {
    fn new(monitor: Monitor, abi: Abi, gate: Arc<Gate>, files: Arc<Files>) -> Result<Self> {
        let (tracing, events, requests) = Tracing::new()?;
        let tracing = Arc::new(tracing);
        Ok(Self {
            callers: Arc::new(Callers::new(monitor.id(), tracing.clone())),
            tracer_ends: vec![events, requests],
            monitor,
            abi,
            gate,
            files,
            tracing,
        })
    }

    fn view(mut self, job: &mut Job) -> Result<Started> {
        let (gate, callers) = (self.gate.clone(), self.callers.clone());
        let (helper, helper_end) = Helper::new()?;
        let (read_ahead, read_ahead_end) = UnixDatagram::pair()?;
        let view = View::new(job, gate.clone(), self.files.clone(), callers.clone())?;
        let plan = Plan::for_view(job, &view, self.abi, gate.filters_network())?;
        self.begin(&plan, vec![helper_end, read_ahead_end.into()])?;

        let for_proxy = plan
            .own_network
            .then(|| self.monitor.next_step())
            .transpose()?;
        let device = self.monitor.next_step()?;
        view.serve(device, helper.clone(), read_ahead)
            .map_err(|cause| Step::View.failed(cause))?;
        let for_notes = self.monitor.next_step()?;
        // Only from here on is it certain that this backend is the one.
        notes::serve(for_notes.into(), gate.clone(), move |stream| {
            let peer = getsockopt(stream, PeerCredentials)?;
            Ok(callers.of(Thread(peer.pid() as u32)))
        })?;
        let origins = Origins::new(plan.own_network.then(|| helper.clone()));
        let start = |setup| Proxy::start(setup, for_proxy.map(Into::into), gate, origins.clone());
        let proxy = job.proxy.take().map(start).transpose()?;

        let (listener, command) = self.await_command()?;
        if let Some(listener) = listener {
            calls::unix_sockets::serve(listener, helper)?;
        }
        self.finish(Serving::View(view, origins), plan, proxy, command)
    }

    fn broker(mut self, job: &mut Job) -> Result<Started> {
        let gate = self.gate.clone();
        let broker = Broker::new(
            job,
            self.abi,
            gate.clone(),
            self.files.clone(),
            self.callers.clone(),
        )?;
        let cwd = broker.starting_folder(&job.cwd);
        let cwd = cwd.map_err(|cause| {
            Step::WorkingFolder.failed(format!("{}: {cause}", job.cwd.display()))
        })?;
        let plan = Plan::for_broker(job, self.abi, &cwd)?;
        self.begin(&plan, Vec::new())?;

        broker.serve_notes()?;
        let for_proxy = gate
            .filters_network()
            .then(|| broker.listen_for_proxy())
            .transpose()?;
        let start = |setup| Proxy::start(setup, for_proxy, gate, Network(broker.clone()));
        let proxy = job.proxy.take().map(start).transpose()?;

        let (listener, command) = self.await_command()?;
        // Everything rests on reading the command's memory, which Yama or a container can forbid.
        if let Err(cause @ (nix::Error::EPERM | nix::Error::ENOSYS)) =
            Thread(command.as_raw() as u32).read(0, &mut [0])
        {
            return Err(Step::Tracing
                .failed(format!("reading its memory: {cause}"))
                .into());
        }
        broker.serve(listener.context("the sandbox sent no listener")?)?;
        self.finish(Serving::Broker(broker), plan, proxy, command)
    }

    /// `for_helpers` are the monitor's ends of the view's channels.
    fn begin(&mut self, plan: &Plan, for_helpers: Vec<OwnedFd>) -> Result<()> {
        let stdin = std::io::stdin().as_fd().try_clone_to_owned()?;
        let mut handed = vec![plan.to_file()?.into(), stdin];
        handed.append(&mut self.tracer_ends);
        handed.extend(for_helpers);
        let handed = Vec::from_iter(handed.iter().map(OwnedFd::as_fd));
        Ok(self.monitor.control.send(&Order::Begin, &handed)?)
    }

    /// Gives the seccomp listener, if the command's process has made one, and that process.
    fn await_command(&self) -> Result<(Option<OwnedFd>, Pid)> {
        let (listener, command) = self.monitor.next_report()?;
        (self.tracing.attach(Thread(command.as_raw() as u32)))
            .map_err(|cause| Step::Tracing.failed(cause))?;
        Ok((listener, command))
    }

    fn finish(
        self,
        backend: Serving,
        plan: Plan,
        proxy: Option<Proxy>,
        command: Pid,
    ) -> Result<Started> {
        Ok(Started {
            calls: calls::Workers::start(&self.tracing, backend.clone(), self.gate, self.callers)?,
            monitor: self.monitor,
            backend,
            proxy,
            command,
            plan,
        })
    }
}
