//! Secret files whose content git has committed, and values that are masked in files that stay usable.

use std::sync::Arc;

use aixgate_ledger::Op;

use super::{Gate, HostPath, Request};
use crate::policy::{Access, Kind, Ruling};
use crate::redact;

/// What is known of a file that only a built-in rule for secrets restricts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secret {
    Missing,
    Untracked,
    /// git tracks it, but its content is in no commit.
    Changed,
    /// Its content is in a commit, or was written inside. `masked` if some value in it looks secret.
    Committed {
        masked: bool,
    },
}

/// Looks at the host and the repository, which the gate does not.
pub trait SecretSource: Send + Sync {
    fn secret(&self, path: &HostPath) -> Secret;
}

impl Gate {
    /// Until this is called, every secret counts as untracked.
    pub fn consult(&self, source: Arc<dyn SecretSource>) {
        self.secret_source.get_or_init(|| source);
    }

    /// Whether the policy would hide or redact the path if its content were not committed.
    pub fn has_secret_name(&self, path: &HostPath, kind: Kind) -> bool {
        (self.policy.judge_committed(path, kind, path.folds())).is_some()
    }

    /// What a file whose permit says `masked` reads as. `None` if it has nothing to mask.
    pub fn mask(&self, path: &HostPath, content: &[u8]) -> Option<Vec<u8>> {
        match self.has_secret_name(path, Kind::File) {
            true => redact::mask(path.file_name()?, content),
            false => self.policy.mask(path, content),
        }
    }

    /// `saved`, with those values of `original` put back that still read as they were masked.
    pub fn unmask(&self, path: &HostPath, original: &[u8], saved: &[u8]) -> Vec<u8> {
        match self.has_secret_name(path, Kind::File) {
            true => redact::unmask(path.file_name().unwrap_or_default(), original, saved),
            false => self.policy.unmask(path, original, saved),
        }
    }

    pub(super) fn secret(&self, path: &HostPath, kind: Kind) -> Option<Secret> {
        let source = self.secret_source.get()?;
        (self.has_secret_name(path, kind)).then(|| source.secret(path))
    }

    /// Relaxes the ruling on a secret that git tracks, so that it never looks deleted or changed.
    pub(super) fn with_committed<'p>(
        &'p self,
        usual: Ruling<'p>,
        path: &HostPath,
        kind: Kind,
    ) -> Ruling<'p> {
        // This spares nearly every other path a second look at the policy.
        let may_be_secret = usual.access <= Access::Read
            && std::ptr::eq(usual.read, usual.write)
            && !usual.read.is_default();
        match may_be_secret.then(|| self.secret(path, kind)).flatten() {
            Some(Secret::Committed { .. }) => self.holding(usual, path, kind),
            Some(Secret::Changed) => Ruling::by(Access::Stub, usual.read),
            _ => usual,
        }
    }

    /// Also holds the changes that would otherwise stop ordinary work half-way, and that lose nothing.
    pub(super) fn with_checkout<'p>(&'p self, usual: Ruling<'p>, request: &Request) -> Ruling<'p> {
        let Request { path, kind, .. } = *request;
        let is_git = || request.by.is_git();
        let secret = (usual.access < Access::Checked).then(|| self.secret(path, kind));
        let is_held = match secret.flatten() {
            // A checkout, or `cp .env.example .env`. Of a name that is hidden, and not a stub, this
            // would tell whether it exists.
            Some(Secret::Missing) => !request.existed && (is_git() || usual.access == Access::Stub),
            // A stash or a reset. The host's file stays, whatever becomes of the private copy.
            Some(Secret::Changed) => is_git() && request.op == Op::Unlink,
            _ => false,
        };
        match is_held {
            true => self.holding(usual, path, kind),
            false => usual,
        }
    }

    /// Reads are masked, and changes are held if nothing else forbids them.
    fn holding<'p>(&'p self, usual: Ruling<'p>, path: &HostPath, kind: Kind) -> Ruling<'p> {
        let otherwise = self.policy.judge_committed(path, kind, path.folds());
        Ruling {
            holds: otherwise.is_some_and(|it| it.access == Access::Write || it.holds),
            masks: true,
            ..Ruling::by(Access::Read, usual.read)
        }
    }
}
