//! Which files with a secret's name hold only what git has committed.
//!
//! The agent can read committed content from history, and replacing it loses nothing. So the gate
//! lets git work on such a file, and others read it with its secret values masked.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::host::Host;
use super::private::LARGEST_WHOLE;
use super::{Identity, Located, Stamp, Stat, if_present};
use crate::gate::{HostPath, Secret, SecretSource};
use crate::held::{Copies, Slot};
use crate::redact;
use crate::repository::{Committed, Standing};

const MOST_REMEMBERED: usize = 10_000;

pub struct TrackedSecrets {
    host: Arc<Host>,
    copies: Arc<Copies>,
    committed: Committed,
    /// An answer stands for as long as the content does. Otherwise a commit or a reset would make
    /// a file vanish in the middle of git's work.
    known: Mutex<HashMap<PathBuf, Known>>,
    /// The files whose content was found in a commit. They stay committed when `git mv` moves their folder.
    in_history: Mutex<HashSet<(Identity, blake3::Hash)>>,
}

#[derive(Clone, Copy)]
struct Known {
    state: (Identity, Stamp),
    content: blake3::Hash,
    secret: Secret,
}

impl TrackedSecrets {
    pub fn new(host: Arc<Host>, copies: Arc<Copies>, committed: Committed) -> Self {
        Self {
            host,
            copies,
            committed,
            known: Mutex::default(),
            in_history: Mutex::default(),
        }
    }

    /// Whether these very bytes, read from `path`, are no secret from git. Times advance in steps, so
    /// a file can have changed since the gate was told of it.
    pub fn are_known_to_git(&self, path: &HostPath, file: &Located, content: &[u8]) -> bool {
        let version = (file.stat.identity(), blake3::hash(content));
        self.standing(path, content, version) == Standing::Committed
    }

    fn standing(
        &self,
        path: &HostPath,
        content: &[u8],
        version: (Identity, blake3::Hash),
    ) -> Standing {
        if self.in_history.lock().contains(&version) {
            return Standing::Committed;
        }
        let standing = self.committed.standing(path, content);
        let mut in_history = self.in_history.lock();
        if standing == Standing::Committed && in_history.len() < MOST_REMEMBERED {
            in_history.insert(version);
        }
        standing
    }

    fn look(&self, path: &HostPath) -> std::io::Result<Secret> {
        let (file, is_private) = match self.copies.get(path) {
            Some(Slot::Removed) => return Ok(Secret::Committed { masked: false }),
            Some(Slot::Copy(copy)) => match self.host.locate(&copy)? {
                file if file.stat.is_file() => (file, true),
                _ => return Ok(Secret::Committed { masked: false }),
            },
            None => match if_present(self.host.locate(path))? {
                Some(file) => (file, false),
                None => return Ok(Secret::Missing),
            },
        };
        let state = (file.stat.identity(), file.stat.stamp());
        let known = self.known.lock().get(&**path).copied();
        if let Some(known) = known.filter(|it| it.state == state && !is_private) {
            return Ok(known.secret);
        }
        let bytes = file.content(LARGEST_WHOLE)?;
        let content = blake3::hash(&bytes);
        let committed = || {
            let name = path.file_name().unwrap_or_default();
            let masked = file.stat.is_file() && redact::mask(name, &bytes).is_some();
            Secret::Committed { masked }
        };
        let secret = match known.filter(|it| it.content == content) {
            // A private copy holds only what was written inside.
            _ if is_private => committed(),
            Some(known) => known.secret,
            None => match self.standing(path, &bytes, (state.0, content)) {
                Standing::Committed => committed(),
                Standing::Changed => Secret::Changed,
                Standing::Untracked => Secret::Untracked,
            },
        };
        let mut all = self.known.lock();
        if all.len() == MOST_REMEMBERED {
            all.clear();
        }
        if !is_private {
            let known = Known {
                state,
                content,
                secret,
            };
            all.insert(path.to_path_buf(), known);
        }
        Ok(secret)
    }
}

impl SecretSource for TrackedSecrets {
    fn secret(&self, path: &HostPath) -> Secret {
        self.look(path).unwrap_or(Secret::Untracked)
    }
}
