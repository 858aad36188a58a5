//! The last steps, taken by the process that becomes the command.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, chdir, execvpe, setpgid};

use super::{landlock, seccomp};
use crate::policy::Backend;
use crate::sandbox::linux::channel::{Channel, Report};
use crate::sandbox::linux::error::{SetupError, Step};
use crate::sandbox::linux::plan::Plan;
use crate::sandbox::linux::sys;

pub fn run(plan: &Plan, control: &Channel, mut go: PipeReader) -> Result<(), SetupError> {
    let failed = |cause: io::Error| Step::Start.failed(cause);
    become_a_job().map_err(|errno| failed(errno.into()))?;
    let cwd = Path::new(&plan.cwd);
    chdir(cwd)
        .map_err(|cause| Step::WorkingFolder.failed(format!("{}: {cause}", cwd.display())))?;

    give_up_privileges(plan).map_err(|cause| Step::Privileges.failed(cause))?;
    landlock::restrict(plan).map_err(|cause| Step::Landlock.failed(cause))?;
    let listener = seccomp::install(plan).map_err(|cause| Step::Seccomp.failed(cause))?;
    let handed = Vec::from_iter(listener.as_ref().map(AsFd::as_fd));
    control.send(&Report::Done, &handed).map_err(failed)?;
    drop(listener);

    // The supervisor gives the word once this process is traced and the session is in the ledger.
    go.read_exact(&mut [0]).map_err(failed)?;
    let Err(errno) = exec(plan);
    control
        .send(&Report::NotRun(errno as i32), &[])
        .map_err(failed)
}

fn give_up_privileges(plan: &Plan) -> nix::Result<()> {
    /// With it, root can enter and run what the supervisor lets it see of other users' files. The
    /// kernel opens no other file for the command.
    const DAC_OVERRIDE: u32 = 1 << 1;
    match plan.backend {
        Backend::View => sys::irrevocably_drop_capabilities()?,
        Backend::Broker => sys::keep_only_capabilities(DAC_OVERRIDE)?,
    }
    if plan.backend == Backend::Broker && !plan.landlock.is_present() {
        // The kernel writes a core file without a system call, and only Landlock would stop it.
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    }
    prctl::set_no_new_privs()
}

/// A process group of its own, and signals as a shell would leave them.
fn become_a_job() -> nix::Result<()> {
    setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    sys::restore_default(Signal::SIGPIPE)?;
    SigSet::empty().thread_set_mask()
}

fn exec(plan: &Plan) -> nix::Result<Infallible> {
    let c_string = |parts: &[&OsStr]| {
        CString::new(parts.join(OsStr::new("=")).as_bytes()).map_err(|_| Errno::EINVAL)
    };
    let argv: nix::Result<Vec<_>> = plan.argv.iter().map(|arg| c_string(&[arg])).collect();
    let env: nix::Result<Vec<_>> = plan
        .env
        .iter()
        .map(|(key, it)| c_string(&[key, it]))
        .collect();
    // Searches nothing, as the path is absolute, but runs a script that has no `#!` line.
    execvpe(&c_string(&[&plan.program])?, &argv?, &env?)
}
