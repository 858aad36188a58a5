//! The ledger that the tests keep from the first release, and what must hold for any forgery of it.

use std::path::Path;
use std::sync::LazyLock;

use aixgate_ledger::{Filter, Hash, Ledger, Reader, Result, State, Verdict, VerifyOptions, verify};

pub const CONFIG: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../ledger/tests/fixtures/v1/config"
);

static GENUINE: LazyLock<Vec<Hash>> = LazyLock::new(|| records(CONFIG.as_ref()).unwrap());

/// Reading it does not panic, and if it verifies, it can be read and holds nothing new.
pub fn check(forgery: &Path) {
    let options = VerifyOptions {
        key: Ledger::stored_key(CONFIG.as_ref()).unwrap(),
        allow_pruned_before: Some("3000-01-01T00:00:00Z".parse().unwrap()),
        ..VerifyOptions::default()
    };
    let read = records(forgery);
    if verify(forgery, &options).is_ok_and(|report| report.verdict == Verdict::Intact) {
        assert!(read.unwrap().iter().all(|hash| GENUINE.contains(hash)));
    }
}

fn records(ledger: &Path) -> Result<Vec<Hash>> {
    let (all, mut hashes) = (Filter::default(), Vec::new());
    let sessions = Reader::open(ledger)?.sessions(&all);
    for session in sessions.iter().filter(|it| it.state != State::Pruned) {
        for block in session.open()?.blocks(0, &all)? {
            hashes.extend(block?.load()?.hashes());
        }
    }
    Ok(hashes)
}
