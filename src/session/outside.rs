//! A recorded session for changes that the user asks aixgate itself to make, outside any sandbox.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path};
use std::sync::Arc;

use aixgate_ledger::{
    Change, Event, Layer, Ledger, Op, Outcome, SessionId, SessionWriter, WriterOptions,
};
use anyhow::{Context, Result};

use super::header;
use super::shipping::Shipping;
use crate::config::{ConfigDir, Settings};
use crate::files::{Journal, Version};
use crate::gate::{Caller, Gate, HostPath, Observer, Writable};
use crate::kept::Keeping;

pub struct Outside {
    pub id: SessionId,
    pub gate: Arc<Gate>,
    pub journal: Journal,
    /// This process.
    pub caller: Caller,
    /// Such as `user:undo`.
    rule: String,
    project: std::path::PathBuf,
    keeping: Option<Arc<Keeping>>,
    shipping: Shipping,
}

struct Unobserved;

impl Observer for Unobserved {
    fn decided(&self, _: &Event) {}
    fn changed(&self, _: &Change) {}
}

impl Outside {
    /// `arguments` are aixgate's own, from the name of its command on. The project's policy says
    /// how the session is recorded, and decides nothing.
    pub fn begin(config: &ConfigDir, project: &Path, arguments: &[OsString]) -> Result<Self> {
        let (id, settings) = (SessionId::generate(), Settings::load(config)?);
        let resolved = super::policy_in(config, project)?;
        let argv = [&["aixgate".into()], arguments].concat();
        let mut header = header::of_command((&argv, project), &resolved, &[]);
        header.layers = vec![Layer {
            name: header::OUTSIDE.into(),
            enforced: false,
            detail: "the user ran this command of aixgate's, outside any sandbox".into(),
        }];
        let keeping = Keeping::start(config, id, &settings, &resolved, None)?;
        let options = WriterOptions {
            mirror: (resolved.policy.audit().log.clone()).map(|path| settings.mirror(path)),
            on_failure: None,
        };
        let gate = Arc::new(Gate::new(resolved.policy, Vec::new(), Arc::new(Unobserved)));
        let journal = Journal::new(gate.clone(), resolved.project)?.keeping(keeping.clone());
        let ledger = Ledger::open(config.path()).and_then(|it| it.begin(id, header, options));
        gate.record_to(ledger.context("nothing was changed, as it could not be recorded")?);
        let command = arguments.first().cloned().unwrap_or_default();
        Ok(Self {
            id,
            gate,
            journal,
            caller: Caller {
                pid: std::process::id(),
                exe: std::env::current_exe().unwrap_or_default(),
                ours: false,
            },
            rule: format!("user:{}", command.display()),
            project: project.into(),
            keeping,
            shipping: Shipping::start(config, &settings),
        })
    }

    /// Seals the session. `warn` hears of what could not be kept or shipped.
    pub fn end(self, status: i32, warn: &dyn Fn(&str)) -> Result<()> {
        let gaps = self
            .keeping
            .iter()
            .flat_map(|it| it.end().lines(&self.project));
        gaps.for_each(|line| warn(&line));
        let seal = |ledger: &SessionWriter| {
            ledger.seal(Outcome {
                status,
                error: None,
            })
        };
        let sealed = self.gate.ledger().map(seal).transpose();
        self.shipping.finish(warn);
        sealed
            .map(drop)
            .context("the changes could not all be recorded")
    }

    pub fn put(&self, path: &Path, version: Version) -> io::Result<()> {
        let request = match version {
            Version::Absent => (Op::Unlink, ""),
            Version::File { .. } => (Op::Write, ""),
            Version::Symlink(_) => (Op::Write, "symlink"),
            Version::Folder { .. } => (Op::Write, "mkdir"),
        };
        self.change(request, [path], |[it]| {
            self.journal.put(&self.caller, it, version)
        })
    }

    /// The new name must be free.
    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change((Op::Rename, ""), [from, to], |[from, to]| {
            self.journal.put_elsewhere(&self.caller, (from, to))
        })
    }

    pub fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change((Op::Write, "link"), [to, from], |[to, from]| {
            self.journal.put_link(&self.caller, (from, to))
        })
    }

    pub fn make_node(&self, path: &Path, st_mode: u32) -> io::Result<()> {
        self.change((Op::Write, "mknod"), [path], |[it]| {
            self.journal.put_node(&self.caller, it, st_mode)
        })
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.change((Op::Write, "chmod"), [path], |[it]| {
            self.journal.put_mode(&self.caller, it, mode)
        })
    }

    fn change<const N: usize>(
        &self,
        (op, detail): (Op, &str),
        paths: [&Path; N],
        change: impl FnOnce(&[Writable; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        let is_canonical = |path: &&Path| {
            path.is_absolute() && path.components().all(|it| it != Component::ParentDir)
        };
        if !paths.iter().all(is_canonical) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let paths = paths.map(|path| HostPath::root().descendant(path.iter().skip(1)));
        let request = (op, &*self.rule, detail);
        change(
            &self
                .gate
                .at_users_request(&self.caller, request, paths.each_ref())?,
        )
    }
}
