//! Turns whatever redb does with a damaged file into an error.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs calls into redb. Its checksums catch accidents, but a forged file can still make it panic.
pub fn contained<T>(
    action: &'static str,
    path: &Path,
    calls: impl FnOnce() -> Result<T, redb::Error>,
) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    if !std::thread::panicking() {
        QUIET_HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !CONTAINED.get() {
                    report(info);
                }
            }));
        });
    }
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
        Ok(Err(cause)) => Err(damaged(&cause)),
        Err(_) => Err(damaged(&"its pages contradict each other")),
    }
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
