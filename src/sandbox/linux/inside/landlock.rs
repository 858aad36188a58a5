//! Landlock: the kernel's own upper bound, should the view be got round.
//!
//! Its rules hang on the view's folders, so they allow nothing that is reached another way.

use std::fmt;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use nix::fcntl::{FcntlArg, fcntl};
use serde::{Deserialize, Serialize};

use crate::sandbox::linux::error::{SetupError, Step};
use crate::sandbox::linux::plan::Plan;
use crate::sandbox::linux::sys;

/// Makes aixgate use no more of Landlock than an older kernel has. It is announced like one.
const CAP_VARIABLE: &str = "AIXGATE_LANDLOCK_ABI";

/// The version of Landlock in use.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Abi(i32);

impl Abi {
    pub fn probe() -> Result<Self, SetupError> {
        let kernel = sys::landlock_version().map_err(|cause| Step::Landlock.failed(cause))?;
        let cap = match std::env::var(CAP_VARIABLE).map(|cap| cap.parse()) {
            Ok(Ok(cap @ 1..)) => cap,
            Ok(_) => return Err(Step::Landlock.failed(format!("{CAP_VARIABLE} must be 1 or more"))),
            Err(_) => i32::MAX,
        };
        Ok(Self(kernel.min(cap).min(ABI::V10 as i32)))
    }

    /// ABI 1 forbids every move between folders, which no real work can do without.
    pub fn limits_files(self) -> bool {
        self.0 >= 2
    }

    pub fn scopes(self) -> bool {
        self.0 >= 6
    }

    pub fn shortfall(self) -> Option<String> {
        let missing = match (self.limits_files(), self.scopes()) {
            (_, true) => return None,
            (true, false) => {
                "no scopes (Linux 6.12), so namespaces alone confine signals and abstract sockets"
            }
            (false, false) => {
                "no usable file rules (Linux 5.19) and no scopes, so the view and namespaces stand alone"
            }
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
    if !plan.landlock.limits_files() {
        return Ok(());
    }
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
