//! What can go wrong while the sandbox is set up, and what the user can do about it.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Step {
    Start,
    Namespaces,
    Network,
    FuseDevice,
    View,
    Proc,
    Mounts,
    WorkingFolder,
    Privileges,
    Landlock,
    Seccomp,
    Tracing,
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{}: {cause}\n{}", step.failure(), step.cure())]
pub struct SetupError {
    step: Step,
    cause: String,
}

impl SetupError {
    /// Whether the machine lacks something that only the view needs.
    pub fn is_the_views_alone(&self) -> bool {
        use Step::*;
        matches!(
            self.step,
            Namespaces | Network | FuseDevice | View | Proc | Mounts
        )
    }

    /// The first line, without the cure.
    pub fn cause(&self) -> String {
        format!("{}: {}", self.step.failure(), self.cause)
    }
}

impl Step {
    pub fn failed(self, cause: impl Display) -> SetupError {
        SetupError {
            step: self,
            cause: format!("{cause:#}"),
        }
    }

    fn failure(self) -> &'static str {
        match self {
            Self::Start => "cannot start the sandbox's processes",
            Self::Namespaces => "cannot create a user namespace",
            Self::Network => {
                "cannot give the sandbox a network of its own, as `network` in the policy asks"
            }
            Self::FuseDevice => "cannot open /dev/fuse",
            Self::View => "cannot mount the FUSE view",
            Self::Proc => "cannot get a /proc for the sandbox",
            Self::Mounts => "cannot build the sandbox's mounts",
            Self::WorkingFolder => "cannot enter the working folder in the sandbox",
            Self::Privileges => "cannot give up privileges",
            Self::Landlock => "cannot use Landlock",
            Self::Seccomp => "cannot install the seccomp filter",
            Self::Tracing => "cannot trace the command, which is how its system calls are checked",
        }
    }

    fn cure(self) -> &'static str {
        match self {
            Self::Start => "Check the limits on processes and open files (`ulimit -a`).",
            Self::Namespaces => {
                "Allow unprivileged user namespaces: `sudo sysctl user.max_user_namespaces=15000`, \
                 and on Ubuntu 24.04 or later `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.\n\
                 A container needs `--security-opt seccomp=unconfined`. `aixgate doctor` gives the commands for this machine."
            }
            Self::Network => "Run `sudo sysctl user.max_net_namespaces=15000`.",
            Self::FuseDevice => {
                "Run `sudo modprobe fuse && sudo chmod 666 /dev/fuse`. A container needs `--device /dev/fuse`."
            }
            Self::View | Self::Mounts => {
                "Linux 5.15 or later is needed, and a security module must not forbid mounts in a user \
                 namespace. A container needs `--security-opt apparmor=unconfined`."
            }
            Self::Proc => {
                "/proc must be mounted, with no part of it masked. \
                 A container needs `--security-opt systempaths=unconfined`."
            }
            Self::WorkingFolder => {
                "The policy hides it. Start in the project, or allow the folder with --project or --allow-read."
            }
            Self::Privileges | Self::Seccomp => {
                "The kernel needs CONFIG_SECCOMP_FILTER, and no outer sandbox may forbid seccomp \
                 or hold a seccomp listener of its own. Run aixgate outside it.\n\
                 WSL holds one under `networkingMode=mirrored`; `aixgate doctor` gives the remedy."
            }
            Self::Landlock => {
                "Unset AIXGATE_LANDLOCK_ABI, and do not run aixgate under 16 layers of Landlock."
            }
            Self::Tracing => {
                "Set kernel.yama.ptrace_scope to 2 or less (for the broker, 1 or less), and do not run aixgate under `strace -f` or a debugger."
            }
        }
    }
}
