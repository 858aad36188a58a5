//! Landlock: the kernel's own upper bound, should the backend be got round.
//!
//! Under the view, its rules hang on the view's folders, so they allow nothing that is reached another way.

use std::fmt;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use serde::{Deserialize, Serialize};

use crate::policy::Backend;
use crate::sandbox::linux::error::{SetupError, Step};
use crate::sandbox::linux::plan::Plan;
use crate::sandbox::linux::sys;

/// Makes aixgate use no more of Landlock than an older kernel has. It is announced like one.
const CAP_VARIABLE: &str = "AIXGATE_LANDLOCK_ABI";

/// The version of Landlock in use. 0 is none.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Abi(i32);

impl Abi {
    pub fn probe() -> Result<Self, SetupError> {
        let kernel = match sys::landlock_version() {
            // It is not built in, not turned on, or kept from this container.
            Err(Errno::ENOSYS | Errno::EOPNOTSUPP | Errno::EPERM) => 0,
            version => version.map_err(|cause| Step::Landlock.failed(cause))?,
        };
        let cap = match std::env::var(CAP_VARIABLE).map(|cap| cap.parse()) {
            Ok(Ok(cap @ 0..)) => cap,
            Ok(_) => return Err(Step::Landlock.failed(format!("{CAP_VARIABLE} must be 0 or more"))),
            Err(_) => i32::MAX,
        };
        Ok(Self(kernel.min(cap).min(ABI::V10 as i32)))
    }

    pub fn is_present(self) -> bool {
        self.0 >= 1
    }

    /// ABI 1 forbids every move between folders, which no real work can do without.
    pub fn limits_files(self) -> bool {
        self.0 >= 2
    }

    pub fn scopes(self) -> bool {
        self.0 >= 6
    }

    pub fn shortfall(self, backend: Backend) -> Option<String> {
        let missing = match (backend, self.0) {
            (Backend::View, 0) => {
                return Some(
                    "this kernel has no Landlock, so the view and namespaces stand alone".into(),
                );
            }
            (Backend::Broker, 0) => {
                return Some("this kernel has no Landlock, so the broker stands alone".into());
            }
            (Backend::View, 1) => {
                "no usable file rules (Linux 5.19) and no scopes, so the view and namespaces stand alone"
            }
            _ if self.scopes() => return None,
            (Backend::View, _) => {
                "no scopes (Linux 6.12), so namespaces alone confine signals and abstract sockets"
            }
            (Backend::Broker, _) => "no scopes (Linux 6.12), so the broker alone confines signals",
        };
        Some(format!("Landlock ABI {self} has {missing}"))
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn restrict(plan: &Plan) -> Result<()> {
    match plan.backend {
        Backend::View if plan.landlock.limits_files() => restrict_to_view(plan),
        Backend::Broker if plan.landlock.is_present() => restrict_to_running(plan),
        _ => Ok(()),
    }
}

/// Under the broker, the command has no file to open by itself but the programs that it runs.
fn restrict_to_running(plan: &Plan) -> Result<()> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::from(plan.landlock.0)))?;
    if plan.landlock.scopes() {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket | Scope::Signal)?;
    }
    let mut ruleset = ruleset.create()?;
    for path in plan.readable.iter().filter_map(|it| PathFd::new(it).ok()) {
        (&mut ruleset).add_rule(PathBeneath::new(
            path,
            AccessFs::Execute | AccessFs::ReadFile,
        ))?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

fn restrict_to_view(plan: &Plan) -> Result<()> {
    let abi = ABI::from(plan.landlock.0);
    // Servers that are started inside need no right to be reached, so only the host's get one.
    let sockets = AccessFs::from_all(abi) & AccessFs::ResolveUnix;
    let all = AccessFs::from_all(abi) & !sockets;
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(all | sockets)?;
    if plan.landlock.scopes() {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket | Scope::Signal)?;
    }
    let mut ruleset = ruleset.create()?;
    // The ancestors of what is allowed can be listed. A write that Landlock refused would never
    // reach the view, and so not the ledger, so within the view that is left to the gate.
    let read = AccessFs::from_read(abi);
    let everywhere = all & !read | AccessFs::ReadDir;
    (&mut ruleset).add_rule(PathBeneath::new(PathFd::new("/")?, everywhere))?;
    for folder in &plan.readable {
        (&mut ruleset).add_rule(PathBeneath::new(PathFd::new(folder)?, read))?;
    }
    for path in plan.sockets().filter(|_| !sockets.is_empty()) {
        (&mut ruleset).add_rule(PathBeneath::new(PathFd::new(path)?, sockets))?;
    }
    for stream in [
        io::stdin().as_fd(),
        io::stdout().as_fd(),
        io::stderr().as_fd(),
    ] {
        allow_reopening(&mut ruleset, stream, all)?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Lets `/dev/stdout` and its kin open a file or terminal of the host's, as it is open already.
fn allow_reopening(
    ruleset: &mut RulesetCreated,
    stream: BorrowedFd,
    all: BitFlags<AccessFs>,
) -> Result<()> {
    let (read, write) = (AccessFs::ReadFile, AccessFs::WriteFile | AccessFs::Truncate);
    let access = match fcntl(stream, FcntlArg::F_GETFL)? & libc::O_ACCMODE {
        libc::O_RDONLY => read.into(),
        libc::O_WRONLY => write,
        _ => write | read,
    };
    // This fails for pipes and sockets, which Landlock never restricts.
    let _ = ruleset.add_rule(PathBeneath::new(
        stream,
        (access | AccessFs::IoctlDev) & all,
    ));
    Ok(())
}
