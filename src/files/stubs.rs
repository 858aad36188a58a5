//! What a file reads as where that is not its own content: a stub, or the content with values masked.

use std::io;

use super::private::LARGEST_WHOLE;
use super::{Files, Located, Stat};
use crate::gate::{Caller, HostPath};
use crate::policy::{Access, Kind};
use crate::redact;

/// The size of the stub for something that has no content to go by.
const BARE_STUB: u64 = 64;

impl Files {
    /// What a redacted name reads as.
    pub(super) fn stub(&self, path: &HostPath, kind: Kind) -> Vec<u8> {
        let real = match kind {
            Kind::Symlink => self.resolve(path).map(|found| found.path),
            _ => Some(path.clone()),
        };
        let locate = |real: HostPath| {
            self.locate(self.gate.inspect(&real, Kind::File).ok()?.path())
                .ok()
        };
        let Some(file) = real.and_then(locate).filter(|it| it.stat.is_file()) else {
            return redact::opaque(BARE_STUB);
        };
        match file.content(redact::MAX_INPUT) {
            Ok(content) => {
                let is_set = |name: &str| self.variables.contains(name);
                redact::stub(path.file_name().unwrap_or_default(), &content, &is_set)
            }
            Err(_) => redact::opaque(file.stat.st_size as u64),
        }
    }

    /// What `by` reads from a file in which the policy masks values, and whether that is git's own
    /// view of a file that others see masked. git would take masks for a change, and could commit them.
    pub(super) fn masked(
        &self,
        by: &Caller,
        path: &HostPath,
        file: &Located,
    ) -> io::Result<(Vec<u8>, bool)> {
        let content = file.content(LARGEST_WHOLE)?;
        let is_known_to_git = || self.secrets.are_known_to_git(path, file, &content);
        // The secret's private copy holds only what git, or the agent, wrote there.
        let is_secret = self.gate.has_secret_name(path, Kind::File);
        let is_own_copy = is_secret && self.copy_of(path).is_some();
        if is_secret && !is_own_copy && !is_known_to_git() {
            return Ok((self.stub(path, Kind::File), false));
        }
        // A program that has saved the file again has saved its masks too.
        if by.is_git()
            && let Some(committed) = self.committed_under_copy(path)
        {
            let masked =
                (self.gate.mask(path, &content)).filter(|_| !is_secret && !is_known_to_git());
            let saved = masked.unwrap_or(content);
            return Ok((self.gate.unmask(path, &committed, &saved), true));
        }
        Ok(match self.gate.mask(path, &content) {
            Some(_) if by.is_git() && (is_secret || is_known_to_git()) => (content, true),
            Some(masked) => (masked, false),
            None => (content, false),
        })
    }

    /// The host's content of a file that has a private copy, if that is no secret from git.
    fn committed_under_copy(&self, path: &HostPath) -> Option<Vec<u8>> {
        self.copy_of(path)?;
        let file = self.host.locate(path).ok().filter(|it| it.stat.is_file())?;
        let content = file.content(LARGEST_WHOLE).ok()?;
        (self.secrets.are_known_to_git(path, &file, &content)).then_some(content)
    }

    /// Whether a file would read just the same under a name that is free, and so can keep its values.
    pub(super) fn stays_masked(&self, from: &HostPath, to: &HostPath, file: &Located) -> bool {
        let is_masked = |path| self.is_writable_with_masks(path) && self.copies.get(path).is_none();
        let is_alike =
            |content: Vec<u8>| self.gate.mask(from, &content) == self.gate.mask(to, &content);
        file.stat.is_file()
            && is_masked(from)
            && is_masked(to)
            && file.content(LARGEST_WHOLE).is_ok_and(is_alike)
    }

    pub(super) fn is_committed_secret(
        &self,
        path: &HostPath,
        file: &Located,
        content: &[u8],
    ) -> bool {
        self.gate.has_secret_name(path, Kind::File)
            && self.secrets.are_known_to_git(path, file, content)
    }

    /// The content of a file, or the text of a symlink, as `by` could read it.
    pub(super) fn visible_content(
        &self,
        by: &Caller,
        path: &HostPath,
        file: &Located,
    ) -> io::Result<Vec<u8>> {
        let kind = file.stat.kind();
        let permit = self.gate.inspect(path, kind)?;
        match kind {
            Kind::Dir => Ok(Vec::new()),
            _ if permit.redacted() => Err(io::ErrorKind::PermissionDenied.into()),
            Kind::File if permit.masked() => Ok(self.masked(by, path, file)?.0),
            _ => file.content(LARGEST_WHOLE),
        }
    }

    /// Whether a file that could otherwise be changed in place has values that are masked inside.
    pub(super) fn has_masked_values(&self, path: &HostPath, kind: Kind) -> bool {
        kind == Kind::File
            && self.reads_with_masks(path)
            && self.gate.access(path, kind) >= Access::Checked
            && self
                .locate(path)
                .is_ok_and(|file| match file.content(LARGEST_WHOLE) {
                    Ok(content) => self.gate.mask(path, &content).is_some(),
                    Err(_) => file.stat.is_file(),
                })
    }

    /// Whether a replacement of `file` would drop one of those values for good. `new` is `saved`
    /// with values put back, so the answer does not tell whether a guess at one was right. A file
    /// with guarded keys is left to its check.
    pub(super) fn would_drop_a_value(
        &self,
        (path, file): (&HostPath, &Located),
        (new, saved): (&[u8], &[u8]),
    ) -> bool {
        let drops = |old: Vec<u8>| {
            let is_dropped = |it: Vec<u8>| redact::drops_a_value((&old, &it), (new, saved));
            self.gate.mask(path, &old).is_some_and(is_dropped)
                && !self.secrets.are_known_to_git(path, file, &old)
        };
        file.stat.is_file()
            && self.is_writable_with_masks(path)
            && file.content(LARGEST_WHOLE).ok().is_none_or(drops)
    }

    fn is_writable_with_masks(&self, path: &HostPath) -> bool {
        self.gate.access(path, Kind::File) == Access::Write && self.reads_with_masks(path)
    }

    /// Whether the policy masks the values of a file at `path`, should it have any.
    fn reads_with_masks(&self, path: &HostPath) -> bool {
        (self.gate.inspect(path, Kind::File)).is_ok_and(|it| it.masked())
    }
}
