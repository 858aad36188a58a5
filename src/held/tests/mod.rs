//! Runs are played here without a sandbox: a test sets the copies, and real git moves the branches.

mod approving;
mod copies;
mod reviewing;

use std::cell::RefCell;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;

use super::*;
use crate::guard::KeyRule;
use crate::repository::Watch;
use crate::repository::tests::Fixture;

const TASKS: &str = ".vscode/tasks.json";

/// Changes files directly, and remembers what was refused.
#[derive(Default)]
struct PlainHost(RefCell<Vec<PathBuf>>);

impl Host for PlainHost {
    fn put(&self, path: &Path, new: &Snapshot, _: &Origin, _: Reason) -> io::Result<()> {
        crate::nofollow::open_folder(path.parent().unwrap())?;
        match Snapshot::of(path).shape {
            Shape::Absent => {}
            Shape::Folder => fs::remove_dir(path)?,
            _ => fs::remove_file(path)?,
        }
        match new.shape {
            Shape::Absent => Ok(()),
            _ => new.make_at(path),
        }
    }

    fn refuse(&self, change: &Change) -> io::Result<()> {
        self.0.borrow_mut().push(change.path().into());
        Ok(())
    }
}

struct Run<'a> {
    fixture: &'a Fixture,
    session: SessionId,
    copies: Copies,
    watch: Watch,
}

struct Ended {
    status: Status,
    /// The names of what was recorded as held.
    refused: Vec<String>,
}

impl Fixture {
    /// `old` has `TASKS` with "old", and `main`, which is checked out, has it with "main".
    fn with_tasks() -> Self {
        let fixture = Self::new();
        fixture.sh(&format!(
            "mkdir .vscode; printf old >{TASKS}; echo A=old >.env; save; git branch old
            printf main >{TASKS}; echo A=main >.env; save"
        ));
        fixture
    }

    fn start(&self) -> Run<'_> {
        let session = SessionId::generate();
        Run {
            fixture: self,
            session,
            watch: self.watch(),
            copies: Copies::open(&self.config, Some(&self.project), session).unwrap(),
        }
    }

    fn held(&self) -> Project {
        Project::new(&self.config, Some(&self.project))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap_or("absent".into())
    }

    fn name(&self, path: &Path) -> String {
        let name = path.strip_prefix(&self.project).unwrap();
        name.to_string_lossy().into()
    }

    fn waiting(&self) -> Vec<String> {
        let proposals = self.held().proposals().unwrap();
        let mark = |it: &Proposal| if it.change.superseded { "!" } else { "" };
        let name = |it: &Proposal| self.name(it.path()) + mark(it);
        proposals.iter().map(name).collect()
    }

    /// The errors.
    fn accept(&self, proposals: &[Proposal]) -> Vec<String> {
        let proposals = Vec::from_iter(proposals);
        let outcomes = self.held().accept(&proposals, &PlainHost::default());
        let errors = outcomes.unwrap().into_iter().filter_map(|it| it.1.err());
        errors.map(|error| error.to_string()).collect()
    }

    fn accept_all(&self) {
        assert_eq!(self.accept(&self.held().proposals().unwrap()), [""; 0]);
    }
}

impl Run<'_> {
    /// As the built-in rules would have it.
    fn origin(&self, path: &Path) -> Origin {
        let text = path.to_string_lossy();
        let (rule, free) = match path.file_name().unwrap().to_str().unwrap_or_default() {
            "tasks.json" => ("protect:**/.vscode/tasks.json", None),
            ".env" => ("redact:**/.env", None),
            "config" => ("protect:**/.git/config", Some("user.name")),
            _ if text.contains(".git/hooks/") => ("protect:**/.git/hooks/*", None),
            _ if text.contains(".claude/hooks") => ("protect:**/.claude/hooks/**", None),
            _ => return self.copies.pointed_to(path).unwrap_or_default(),
        };
        Origin {
            rule: rule.into(),
            keys: Vec::from_iter(free.map(|key| KeyRule::Except(vec![key.into()]))),
            ..Origin::default()
        }
    }

    fn make(&self, name: impl AsRef<Path>, shape: Shape, content: &str) -> &Self {
        let path = self.fixture.project.join(name);
        let slot = match shape {
            Shape::Absent => Slot::Removed,
            _ => {
                let place = self.copies.new_place().unwrap();
                let mode = if shape == Shape::File { 0o644 } else { 0o755 };
                let content = content.into();
                Snapshot {
                    shape,
                    content,
                    mode,
                }
                .make_at(&place)
                .unwrap();
                Slot::Copy(place)
            }
        };
        self.copies.set(&path, slot, &self.origin(&path)).unwrap();
        self
    }

    fn write(&self, name: &str, content: &str) -> &Self {
        self.make(name, Shape::File, content)
    }

    fn append(&self, name: &str, content: &str) -> &Self {
        self.write(name, &(self.read(name) + content))
    }

    fn remove(&self, name: &str) -> &Self {
        self.make(name, Shape::Absent, "")
    }

    fn read(&self, name: &str) -> String {
        match self.copies.get(&self.fixture.project.join(name)) {
            None => self.fixture.read(name),
            Some(Slot::Removed) => "absent".into(),
            Some(Slot::Copy(copy)) => fs::read_to_string(copy).unwrap(),
        }
    }

    /// Commits content to the branch that is checked out, and leaves the host's file alone.
    fn commit(&self, name: &str, content: &str) {
        self.fixture.sh(&format!(
            "git update-index --add --cacheinfo 100644,$(printf {content} | git hash-object -w --stdin),{name}
            git commit -qm agent"
        ));
    }

    fn end(self) -> Ended {
        drop(self.watch);
        let host = PlainHost::default();
        let status = settle(&self.fixture.held(), self.session, None, &host).unwrap();
        let is_meant = |it: &(PathBuf, String)| it.1.contains("uncommitted content");
        assert!(
            status.failures.iter().all(is_meant),
            "{:?}",
            status.failures
        );
        let refused = host.0.take();
        Ended {
            status,
            refused: refused.iter().map(|it| self.fixture.name(it)).collect(),
        }
    }
}

/// Plays a whole run, and returns what was recorded as held.
fn play(fixture: &Fixture, steps: impl FnOnce(&Run)) -> Vec<String> {
    let run = fixture.start();
    steps(&run);
    run.end().refused
}
