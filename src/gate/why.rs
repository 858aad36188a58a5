//! What the command may learn about its own refusals, for `aixgate why`.
//!
//! No answer may depend on whether a hidden file exists. The events about a hidden file do depend on
//! that, in their path, their operation and their number, so they are not used. What is kept is the
//! first time that each hidden name was looked for, which is the same either way.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use aixgate_ledger::{Decision, Event, Op};
use serde::{Deserialize, Serialize};

use super::{Caller, FailedLogin, Gate, HostPath, Logins, citing, event, is_attempt, is_routine};
use crate::policy::{Access, Explanation, Kind, OnDeny};

const MOST_LISTED: usize = 10;
/// Past so many, further hidden names go unlisted. Forgetting one would tell whether it exists,
/// since the kernel asks again only about a name that does.
const MOST_NAMES: usize = 1 << 18;

/// One thing that was refused or masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    /// The operation, as the ledger names it.
    pub op: String,
    /// A path, a program, a host or a system call.
    pub subject: String,
    pub program: String,
    pub rule: String,
    pub source: String,
}

/// The newest come first.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Latest {
    pub refused: VecDeque<Refused>,
    /// Names that the policy hides, and that may or may not exist.
    pub hidden: VecDeque<Refused>,
    #[serde(default)]
    pub logins: Vec<FailedLogin>,
}

#[derive(Default)]
pub(super) struct Memory {
    latest: Latest,
    names: HashSet<u64>,
    pub logins: Logins,
}

/// "POST github.com:443/acme/shop.git/git-receive-pack", with why it failed if a source did. It is
/// empty unless the event is about a request with a credential.
pub fn request_line(event: &Event) -> String {
    let Some(request) = event.request() else {
        return String::new();
    };
    let (method, host, path) = (
        request.method,
        aixgate_ledger::text(event.target),
        request.path,
    );
    let cause = request.error.map(|cause| format!(", as {cause}"));
    format!("{method} {host}{path}{}", cause.unwrap_or_default())
}

impl Refused {
    pub fn of(event: &Event) -> Self {
        let request = request_line(event);
        let subject = match event.op {
            _ if !request.is_empty() => request.as_bytes(),
            Op::Syscall => event.detail.as_bytes(),
            Op::Connect if event.path.is_empty() => event.target,
            _ => event.path,
        };
        let program = event.exe.rsplit(|byte| *byte == b'/').next();
        Self {
            op: event.op.to_string(),
            subject: String::from_utf8_lossy(subject).into(),
            program: String::from_utf8_lossy(program.unwrap_or_default()).into(),
            rule: event.rule.into(),
            source: event.rule_source.into(),
        }
    }

    pub fn put_first_in(self, list: &mut VecDeque<Self>) {
        list.retain(|known| *known != self);
        list.push_front(self);
        list.truncate(MOST_LISTED);
    }
}

impl Gate {
    /// `None` if the policy keeps refusals quiet.
    pub fn latest_refusals(&self) -> Option<Latest> {
        let tells = self.policy.audit().on_deny != OnDeny::BlockSilently;
        let logins = self.failed_logins();
        tells.then(|| Latest {
            logins,
            ..self.why.lock().latest.clone()
        })
    }

    /// Those for which the credential is not on already.
    pub fn failed_logins(&self) -> Vec<FailedLogin> {
        let mut failed = self.why.lock().logins.failed.clone();
        failed.retain(|it| self.credentials().iter().all(|on| on.name != it.credential));
        failed
    }

    /// A backend calls this for every name that it finds missing, and for every one that it hides.
    pub fn looked_for(&self, by: &Caller, path: &HostPath) {
        let ruling = self.judge(path, Kind::File);
        // A folder on the way to a grant would show if it were there.
        let is_on_the_way =
            || ruling.read.is_default() && self.judge(path, Kind::Dir).access > Access::Hidden;
        if ruling.access > Access::Passage || is_on_the_way() {
            return;
        }
        let look = citing(ruling.read, event(by, Op::Stat, Decision::Deny, path));
        let mut memory = self.why.lock();
        let name = memory.names.hasher().hash_one(look.path);
        let is_new = memory.names.len() < MOST_NAMES && memory.names.insert(name);
        if is_new && !by.ours && !is_routine(&look) && !is_found_elsewhere(path) {
            Refused::of(&look).put_first_in(&mut memory.latest.hidden);
        }
    }

    /// Notes a recorded event, if it refuses something that the command can see.
    pub(super) fn remember(&self, event: &Event) {
        if (event.op, event.decision) == (Op::Exec, Decision::Allow) {
            let argv = event.argv.iter().map(Vec::as_slice);
            self.why.lock().logins.started(event.pid, argv);
        }
        if !is_attempt(event) || is_routine(event) {
            return;
        }
        let is_hidden = |path: &[u8]| {
            let path = Path::new(OsStr::from_bytes(path));
            path.is_absolute() && self.judge(&plain(path), Kind::File).access <= Access::Passage
        };
        // A `deny` rule also stops the move of a folder that holds a hidden file.
        let tells_of_hidden =
            event.rule.starts_with("deny:") || is_hidden(event.path) || is_hidden(event.target);
        // On macOS the kernel's own error already tells a hidden file from a missing one.
        if !tells_of_hidden || cfg!(target_os = "macos") {
            Refused::of(event).put_first_in(&mut self.why.lock().latest.refused);
        }
    }

    /// The verdict on a path as the command names it. It shows no more than the command can see.
    pub fn explain(&self, path: &Path, kind: Kind) -> Explanation {
        let path = plain(path);
        match self.in_own_tmp(&path) {
            None => self.policy.explain(&path, self.judge(&path, kind)),
            Some(real) => {
                let mut explained = self.policy.explain(&path, self.judge(&plain(&real), kind));
                let note = "this /tmp is the session's own; to see the host's entry of this name, the user must allow it";
                explained.notes = vec![note.into()];
                explained
            }
        }
    }

    /// Where a path lies that is in /tmp, unless the policy shows the host's entry of that name.
    fn in_own_tmp(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix("/tmp").ok()?;
        let top = plain(&Path::new("/tmp").join(rest.iter().next()?));
        let hides = |kind| self.judge(&top, kind).access == Access::Hidden;
        let scratch = self.policy.spec().session_tmp.as_ref()?;
        (cfg!(target_os = "linux") && hides(Kind::Dir) && hides(Kind::File))
            .then(|| scratch.join(rest))
    }
}

/// A shell tries each folder on PATH for every command, and some of those are partly hidden. GNU's
/// core utilities look for `/selinux`.
fn is_found_elsewhere(path: &Path) -> bool {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return false;
    };
    let all = std::env::var_os("PATH").unwrap_or_default();
    let is_systems = || {
        ["/usr/bin", "/bin"]
            .iter()
            .any(|it| Path::new(it).join(name).exists())
    };
    path == "/selinux" || std::env::split_paths(&all).any(|it| it == folder) && is_systems()
}

/// Only the names in `path`, so that whatever the command sends is a path that can be judged.
fn plain(path: &Path) -> HostPath {
    let names = path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(name),
        _ => None,
    });
    HostPath::root().descendant(names)
}
