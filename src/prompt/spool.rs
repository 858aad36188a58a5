//! The spool folder through which sessions and `aixgate approve` pass questions and answers. It lies
//! in the config folder, which no sandbox shows.
//!
//! A question is a file that its session keeps locked, so an unlocked one belongs to a dead session.
//! An answer is a symlink beside it, which can be made only once, so the first answer stands. Each
//! running `approve` keeps a shared lock on one more file, to show that someone is listening.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;
use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::{Answer, Question};
use crate::config::ConfigDir;

pub struct Spool {
    folder: PathBuf,
}

/// A session's question. Dropping it withdraws it.
pub struct Posted {
    path: PathBuf,
    _lock: File,
}

/// A question as `approve` finds it.
pub struct Waiting {
    path: PathBuf,
    pub question: Question,
}

impl Spool {
    pub fn open(config: &ConfigDir) -> Result<Self> {
        config.create()?;
        let folder = config.path().join("prompts");
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { folder })
    }

    /// Tells sessions that someone is there, for as long as the result is kept.
    pub fn register_listener(&self) -> io::Result<File> {
        let presence = self.presence()?;
        presence.lock_shared().map(|()| presence)
    }

    pub(super) fn has_listener(&self) -> bool {
        // Another session's check holds this lock for a moment too. That only delays a no until the next check.
        self.presence().is_ok_and(|file| file.try_lock().is_err())
    }

    fn presence(&self) -> io::Result<File> {
        File::create(self.folder.join("attended"))
    }

    pub(super) fn post(&self, question: &Question) -> io::Result<Posted> {
        let mut draft = NamedTempFile::new_in(&self.folder)?;
        draft.as_file().lock()?;
        draft.write_all(&serde_json::to_vec(question)?)?;
        // Such ids sort by time.
        let path = self.folder.join(format!("{}.json", SessionId::generate()));
        let _lock = draft.persist(&path)?;
        Ok(Posted { path, _lock })
    }

    /// The unanswered questions, oldest first. Those of sessions that were killed are cleared away.
    pub fn waiting(&self) -> io::Result<Vec<Waiting>> {
        let entries = fs::read_dir(&self.folder)?.flatten().map(|it| it.path());
        let mut paths: Vec<_> = entries
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
            .collect();
        paths.sort();
        let read = |path: PathBuf| {
            let question = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            Some(Waiting { path, question }).filter(Waiting::is_open)
        };
        Ok(paths.into_iter().filter_map(read).collect())
    }
}

impl Posted {
    pub fn answer(&self) -> Option<Answer> {
        Answer::parse(fs::read_link(answer_to(&self.path)).ok()?.to_str()?)
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        clear(&self.path);
    }
}

impl Waiting {
    pub fn is_open(&self) -> bool {
        let is_held = File::open(&self.path).is_ok_and(|file| file.try_lock_shared().is_err());
        if !is_held {
            clear(&self.path);
        }
        is_held && !answer_to(&self.path).is_symlink()
    }

    /// False if it came too late.
    pub fn answer(&self, answer: Answer) -> bool {
        self.is_open() && symlink(answer.word(), answer_to(&self.path)).is_ok()
    }
}

fn answer_to(question: &Path) -> PathBuf {
    question.with_extension("answer")
}

fn clear(question: &Path) {
    let _ = fs::remove_file(question);
    let _ = fs::remove_file(answer_to(question));
}
