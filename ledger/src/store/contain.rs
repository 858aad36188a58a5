//! Turns whatever redb does with a damaged file into an error.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use crate::{Error, Result};

/// The version of its file format that our redb writes.
const FILE_VERSION: u8 = 3;

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would become an error. A program's panic hook can ask this, and
/// keep quiet about such a panic.
pub fn is_containing_panics() -> bool {
    CONTAINED.get()
}

/// Runs calls into redb. Its checksums catch accidents, but a forged file can still make it panic.
pub fn contained<T>(
    action: &'static str,
    path: &Path,
    calls: impl FnOnce() -> Result<T, redb::Error>,
) -> Result<T> {
    let outer = CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(calls));
    CONTAINED.set(outer);

    let damaged = |cause: &dyn std::fmt::Display| {
        Error::tampered(format!("{} is damaged ({cause})", path.display()))
    };
    let failed = |cause| Error::Io {
        action,
        path: path.to_owned(),
        cause,
    };
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(redb::Error::Io(cause))) => match cause.kind() {
            ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof => {
                Err(damaged(&cause))
            }
            _ => Err(failed(cause)),
        },
        Ok(Err(
            cause @ (redb::Error::DatabaseAlreadyOpen
            | redb::Error::LockProtocolMismatch
            | redb::Error::PreviousIo
            | redb::Error::Unsupported),
        )) => Err(failed(io::Error::other(cause.to_string()))),
        Ok(Err(cause)) => Err(match other_version(path) {
            Some(version) => Error::Invalid(format!(
                "{} is in version {version} of redb's file format, and this release reads only \
                 version {FILE_VERSION}; use the release of aixgate that wrote it",
                path.display()
            )),
            None => damaged(&cause),
        }),
        Err(_) => Err(damaged(&"its pages contradict each other")),
    }
}

/// The file's format version, if that is not ours. redb states it at the start of each of its two
/// commit slots. A file whose slots disagree, or that states no likely version, is damaged.
fn other_version(path: &Path) -> Option<u8> {
    const SLOTS: [usize; 2] = [64, 192];
    let mut header = [0; 256];
    File::open(path).ok()?.read_exact_at(&mut header, 0).ok()?;
    let [version, again] = SLOTS.map(|at| header[at]);
    let is_whole = header.starts_with(b"redb") && version == again && (1..32).contains(&version);
    (is_whole && version != FILE_VERSION).then_some(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_the_store_is_a_finding() {
        let outcome: Result<()> = contained("read", Path::new("x.redb"), || panic!("bad page"));
        assert!(matches!(outcome, Err(Error::Tampered(_))));
    }
}
