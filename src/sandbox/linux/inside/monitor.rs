//! The monitor makes the namespaces, mounts the view, starts init, traces the command, and clears up if
//! the supervisor dies. For the broker it makes no namespace and no mount.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, bail};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{Backlog, listen};
use nix::sys::stat::{major, minor, stat};
use nix::unistd::{Pid, dup2_stdin, getegid, geteuid};

use super::tracer::Tracer;
use super::{finish, helper, init, read_ahead};
use crate::policy::{Backend, PROXY};
use crate::sandbox::linux::channel::{Channel, Order, Received, Report};
use crate::sandbox::linux::error::{SetupError, Step};
use crate::sandbox::linux::plan::Plan;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::sys;

/// What the kernel sends when the supervisor's main thread ends.
const ORPHANED: Signal = Signal::SIGPWR;

pub fn main() -> ! {
    // Whatever the user's shell left open would be a way past the view.
    let control = sys::close_inherited()
        .map_err(io::Error::from)
        .and_then(|()| io::stdin().as_fd().try_clone_to_owned());
    let Ok(control) = control.map(Channel::from) else {
        std::process::exit(1)
    };
    finish(&control, run(&control))
}

fn run(control: &Channel) -> Result<(), SetupError> {
    let (plan, [trace_events, trace_requests], for_helpers) =
        take_orders(control).map_err(|cause| Step::Start.failed(cause))?;
    let (abort_switch, namespace) = match plan.backend {
        Backend::View => (prepare_view(&plan, control)?, libc::CLONE_NEWPID),
        Backend::Broker => (None, 0),
    };
    let awaited = SigSet::from(Signal::SIGCHLD) | ORPHANED;
    let started = (awaited.thread_block())
        .and_then(|()| prctl::set_pdeathsig(ORPHANED))
        // Yama lets a process read only its descendants, so no orphan may pass to the machine's init.
        .and_then(|()| prctl::set_child_subreaper(true))
        // Only now a PID namespace: requests carry ids from the namespace that made the mount.
        .and_then(|()| sys::fork_with(namespace));
    let Some(init) = started.map_err(|cause| Step::Start.failed(cause))? else {
        drop((trace_events, trace_requests, for_helpers, abort_switch));
        finish(control, init::run(&plan, control));
    };
    let tracer = Tracer::new(trace_events.into(), trace_requests.into(), plan.backend);
    let helpers = match <[OwnedFd; 2]>::try_from(for_helpers) {
        Ok([helper, folders]) => helper::serve(helper.into(), plan.own_network)
            .and_then(|()| read_ahead::serve(&folders.into())),
        // The broker needs none.
        Err(_) => Ok(()),
    };
    helpers
        .and_then(|()| wait_for_init(init, tracer, &awaited, (plan.backend, abort_switch)))
        .map_err(|cause| Step::Start.failed(cause))
}

/// Gives the switch that aborts the view, if there is one.
fn prepare_view(plan: &Plan, control: &Channel) -> Result<Option<File>, SetupError> {
    enter_namespaces().map_err(|cause| Step::Namespaces.failed(cause))?;
    if plan.own_network {
        enter_own_network(control).map_err(|cause| Step::Network.failed(cause))?;
    }
    // The kernel accepts only a device that was opened in the namespace of the mount.
    let device = OpenOptions::new().read(true).write(true).open("/dev/fuse");
    let device = device.map_err(|cause| Step::FuseDevice.failed(cause))?;
    let stage = Path::new(&plan.stage);
    mount_view(device, stage, control).map_err(|cause| Step::View.failed(cause))?;
    Ok(abort_switch(stage))
}

/// With the plan come the tracer's channels, and those of the view's helpers.
fn take_orders(control: &Channel) -> anyhow::Result<(Plan, [OwnedFd; 2], Vec<OwnedFd>)> {
    let Some(Received {
        message: Order::Begin,
        mut fds,
        ..
    }) = control.receive()?
    else {
        bail!("no plan came");
    };
    let for_helpers = fds.split_off(fds.len().min(4));
    let [plan, stdin, for_tracer @ ..] = <[OwnedFd; 4]>::try_from(fds)
        .ok()
        .context("a descriptor is missing")?;
    dup2_stdin(stdin)?;
    Ok((Plan::from_file(plan.into())?, for_tracer, for_helpers))
}

/// The user keeps their own ids, and no other id exists inside.
fn enter_namespaces() -> anyhow::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC)?;
    for (file, content) in [
        ("/proc/self/setgroups", "deny".into()),
        ("/proc/self/uid_map", format!("{uid} {uid} 1")),
        ("/proc/self/gid_map", format!("{gid} {gid} 1")),
    ] {
        fs::write(file, content).context(file)?;
    }
    // What the host mounts later must not turn up inside a direct folder.
    let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    mount(None::<&str>, "/", None::<&str>, private, None::<&str>).context("making / private")
}

/// It has a loopback and nothing else. The socket that the proxy listens on goes to the supervisor.
fn enter_own_network(control: &Channel) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    sys::raise_loopback()?;
    let listener = TcpListener::bind(PROXY)?;
    listen(&listener, Backlog::MAXCONN)?;
    control.send(&Report::Done, &[listener.as_fd()])
}

/// Gives the device away, so that the view ends with the supervisor.
fn mount_view(device: File, stage: &Path, control: &Channel) -> io::Result<()> {
    let (fd, uid, gid) = (device.as_raw_fd(), geteuid(), getegid());
    let options = format!("fd={fd},rootmode=40000,user_id={uid},group_id={gid}");
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(
        Some("aixgate"),
        stage,
        Some("fuse.aixgate"),
        flags,
        Some(options.as_str()),
    )?;
    control.send(&Report::Done, &[device.as_fd()])
}

fn abort_switch(stage: &Path) -> Option<File> {
    let device = stat(stage).ok()?.st_dev;
    let connection = major(device) << 20 | minor(device);
    OpenOptions::new()
        .write(true)
        .open(format!("/sys/fs/fuse/connections/{connection}/abort"))
        .ok()
}

/// Runs the tracer until init has ended.
fn wait_for_init(
    init: Pid,
    mut tracer: Tracer,
    awaited: &SigSet,
    (backend, mut abort_switch): (Backend, Option<File>),
) -> io::Result<()> {
    let signals = SignalFd::with_flags(awaited, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    loop {
        tracer.serve_until(signals.as_fd())?;
        if (signals.read_signal()?).is_some_and(|it| it.ssi_signo == ORPHANED as u32) {
            let _ = kill(init, Signal::SIGKILL);
            // A dying supervisor's thread can be waiting for a lock that a process inside holds
            // while it waits for the supervisor. Aborting the connection frees both. A forced
            // unmount does that on recent kernels, the switch wherever fusectl is mounted.
            let _ = abort_switch.as_mut().map(|switch| switch.write(b"1"));
            if backend == Backend::View {
                let _ = umount2("/", MntFlags::MNT_FORCE | MntFlags::MNT_DETACH);
            }
        }
        // One SIGCHLD can stand for many changes. All are collected before any thread is resumed, so
        // a thread that stops again at once cannot keep the others, or the supervisor, waiting.
        let next = || sys::wait_any(libc::WNOHANG | libc::__WALL).ok();
        let changes: Vec<_> = std::iter::from_fn(next)
            .take_while(|(pid, _)| pid.as_raw() != 0)
            .collect();
        for &(pid, status) in &changes {
            tracer.changed(Thread(pid.as_raw() as u32), status);
        }
        if changes.iter().any(|(pid, _)| *pid == init) {
            tracer.finish();
            return Ok(());
        }
    }
}
