//! What the user has allowed while the session runs.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::sys::signal::kill;
use nix::unistd::Pid;
use parking_lot::RwLock;

use crate::config::Leave;
use crate::policy::{Access, Kind, Rule};
use crate::prompt::Answer;

/// A program looks at a file before and after it opens it, and "once" covers that.
const MOMENT: Duration = Duration::from_secs(5);

static RULES: LazyLock<[Rule; 4]> = LazyLock::new(|| {
    let answers = [Answer::No, Answer::Once, Answer::Session, Answer::Always];
    answers.map(|answer| Rule::new("prompt", answer.word(), "user"))
});

pub fn rule_of(answer: Answer) -> &'static Rule {
    &RULES[answer as usize]
}

#[derive(Default)]
pub struct Grants(RwLock<Vec<Grant>>);

struct Grant {
    path: PathBuf,
    kind: Kind,
    leave: Leave,
    answer: Answer,
    /// These matter only to "once".
    asker: Pid,
    since: Instant,
    opened: bool,
}

impl Grant {
    fn gives(&self, path: &Path, kind: Kind) -> Access {
        let is_same = self.path == path && (self.kind == Kind::Dir) == (kind == Kind::Dir);
        match self.leave {
            Leave::Write if is_same => Access::Write,
            Leave::Read if is_same => Access::Read,
            Leave::ReadFolder if path.starts_with(&self.path) => Access::Read,
            _ if kind == Kind::Dir && self.path.starts_with(path) => Access::Passage,
            _ => Access::Hidden,
        }
    }

    fn lasts(&self) -> bool {
        self.answer != Answer::Once
    }

    fn holds(&self) -> bool {
        // What one program has deleted, the next may be about to put back.
        let is_in_use =
            || self.opened && self.leave == Leave::Write || kill(self.asker, None).is_ok();
        self.lasts() || self.since.elapsed() < MOMENT && is_in_use()
    }
}

impl Grants {
    pub fn add(&self, path: &Path, kind: Kind, leave: Leave, answer: Answer, asker: u32) {
        let mut grants = self.0.write();
        grants.retain(Grant::holds);
        grants.push(Grant {
            path: path.into(),
            kind,
            leave,
            answer,
            asker: Pid::from_raw(asker as i32),
            since: Instant::now(),
            opened: false,
        });
    }

    /// The most that any grant gives, or with `lasting` any but those for once.
    pub fn strongest(
        &self,
        path: &Path,
        kind: Kind,
        lasting: bool,
    ) -> Option<(Access, &'static Rule)> {
        let grants = self.0.read();
        let given = grants.iter().map(|grant| (grant.gives(path, kind), grant));
        given
            .filter(|(access, it)| {
                *access > Access::Hidden && (it.lasts() || !lasting && it.holds())
            })
            .max_by_key(|(access, grant)| (*access, grant.lasts()))
            .map(|(access, grant)| (access, rule_of(grant.answer)))
    }

    /// Takes the one open or deletion that this process was allowed, or else that another was. False if none is left.
    pub fn use_up(&self, path: &Path, kind: Kind, needed: Access, by: u32) -> bool {
        let mut grants = self.0.write();
        let usable = |it: &&mut Grant| !it.opened && it.gives(path, kind) >= needed && it.holds();
        let is_own = |it: &&mut Grant| it.asker.as_raw() as u32 == by;
        let Some(grant) = grants.iter_mut().filter(usable).max_by_key(is_own) else {
            return false;
        };
        grant.opened = !grant.lasts() && grant.leave != Leave::ReadFolder;
        true
    }
}
