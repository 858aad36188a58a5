//! The one place where a request is decided and recorded.
//!
//! Enforcement code holds a [`Gate`] and no policy. The permits that host I/O needs come only from
//! the methods here, and each of those writes its event before it returns.
#![forbid(unsafe_code)]

mod asking;
mod changes;
mod credentials;
mod files;
mod grants;
mod held;
mod host_path;
mod logins;
mod network;
mod notes;
mod own;
mod processes;
mod questions;
#[cfg(any(target_os = "macos", test))]
mod reported;
mod routine;
mod secrets;
mod why;

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use aixgate_ledger::{Change, Decision, Event, Op, SessionWriter};
use nix::errno::Errno;
use parking_lot::RwLock;

pub use asking::{Ask, Waiting};
pub use changes::{Obstacle, Permit, Private, Writable};
pub use credentials::{Asked, CredentialUse, NoCredential};
pub use files::{Readable, Request, Revision};
pub use held::HELD;
pub use host_path::HostPath;
pub use logins::{FailedLogin, Logins};
pub use network::{Egress, NoEgress};
pub use notes::{LONGEST_NOTE, NoteRefused};
pub use processes::{Exec, Peer};
#[cfg(any(target_os = "macos", test))]
pub use reported::Reported;
pub use routine::{is_attempt, is_routine};
pub use secrets::{Secret, SecretSource};
pub use why::{Latest, Refused, request_line};

use self::asking::Asking;
use self::notes::Notes;
use crate::policy::{OnAllow, Policy, Rule};

/// The source of the rules that no policy can change.
const FIXED: &str = "builtin:sandbox";

/// The process that a request comes from.
#[derive(Debug, Default, Clone)]
pub struct Caller {
    /// As the host numbers it.
    pub pid: u32,
    pub exe: PathBuf,
    /// One of aixgate's own processes. They are held to the policy, but are not the agent, so what
    /// they ask is not recorded.
    pub ours: bool,
}

impl Caller {
    pub fn is_git(&self) -> bool {
        is_git(bytes(&self.exe))
    }
}

/// Hears of each decision and change as it is recorded. It is called on the request's own thread,
/// so it must be quick.
pub trait Observer: Send + Sync {
    fn decided(&self, event: &Event);
    fn changed(&self, change: &Change);
}

pub struct Gate {
    policy: Policy,
    /// Values that are masked wherever they turn up in arguments.
    secrets: Vec<OsString>,
    /// Empty while the sandbox is being set up, when nothing but aixgate runs in it.
    ledger: OnceLock<SessionWriter>,
    notes: RwLock<Notes>,
    observer: Arc<dyn Observer>,
    why: parking_lot::Mutex<why::Memory>,
    asking: Option<Asking>,
    secret_source: OnceLock<Arc<dyn SecretSource>>,
    /// Where the command finds the proxy, once there is one.
    proxy: OnceLock<SocketAddr>,
}

impl Gate {
    pub fn new(policy: Policy, secrets: Vec<OsString>, observer: Arc<dyn Observer>) -> Self {
        Self {
            policy,
            secrets,
            ledger: OnceLock::new(),
            notes: RwLock::default(),
            observer,
            why: Default::default(),
            asking: None,
            secret_source: OnceLock::new(),
            proxy: OnceLock::new(),
        }
    }

    /// Starts recording. The command must not run before this.
    pub fn record_to(&self, ledger: SessionWriter) -> &SessionWriter {
        self.ledger.get_or_init(|| ledger)
    }

    pub fn ledger(&self) -> Option<&SessionWriter> {
        self.ledger.get()
    }

    /// Runs `stop`, which suspends this process, with every event on disk and the ledger at rest.
    pub fn at_rest<T>(&self, stop: impl FnOnce() -> T) -> T {
        let _paused = self.ledger.get().map(SessionWriter::pause);
        stop()
    }

    /// Records what an allowed request came to. If the ledger has failed, the session is ending.
    pub fn changed(&self, change: &Change) {
        self.observer.changed(change);
        let _ = self.ledger.get().map(|ledger| ledger.record_change(change));
    }

    /// Fails once the ledger takes no more events. For changes that an earlier decision covers.
    pub fn ensure_recording(&self) -> io::Result<()> {
        match self.ledger.get().is_none_or(SessionWriter::is_recording) {
            true => Ok(()),
            false => Err(Errno::EIO.into()),
        }
    }

    pub fn process_ended(&self, pid: u32, status: Option<i32>) {
        self.why.lock().logins.ended(pid, status);
        let _ = self.ledger.get().map(|it| it.record_exit(pid, status));
    }

    /// Fails when the ledger does, so that nothing happens unrecorded.
    fn record(&self, by: &Caller, event: &Event) -> io::Result<()> {
        let Some(ledger) = self.ledger.get().filter(|_| !by.ours) else {
            return Ok(());
        };
        self.observer.decided(event);
        self.remember(event);
        let on_file = !matches!(event.op, Op::Exec | Op::Connect | Op::Syscall | Op::Note);
        let unwanted = matches!(self.policy.audit().on_allow, OnAllow::None);
        if unwanted && on_file && event.decision == Decision::Allow {
            ledger.skip_allowed();
            return self.ensure_recording();
        }
        let label = self.notes.read().label.clone();
        let event = Event {
            tool_call: label.as_deref().unwrap_or_default(),
            ..*event
        };
        ledger.record(&event).map_err(|_| Errno::EIO.into())
    }
}

fn is_git(program: &[u8]) -> bool {
    program.ends_with(b"/git")
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn event<'a>(by: &'a Caller, op: Op, decision: Decision, path: &'a Path) -> Event<'a> {
    Event {
        exe: bytes(&by.exe),
        ..Event::new(by.pid, op, decision, bytes(path))
    }
}

fn citing<'a>(rule: &'a Rule, event: Event<'a>) -> Event<'a> {
    Event {
        rule: rule.name(),
        rule_source: rule.source(),
        ..event
    }
}
