//! The files of a ledger are too large to be an input, so an input is a list of changes to them.
#![no_main]

mod evidence;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A database is mostly zeros, so a change goes only to a stretch of this size that has more.
const STRETCH: usize = 32;

struct Genuine {
    name: PathBuf,
    bytes: Vec<u8>,
    places: Vec<usize>,
}

static FILES: LazyLock<Vec<Genuine>> = LazyLock::new(|| {
    let ledger = Path::new(evidence::CONFIG).join("ledger");
    let sessions = fs::read_dir(ledger.join("sessions")).unwrap();
    let mut files: Vec<_> = sessions.map(|entry| entry.unwrap().path()).collect();
    files.push(ledger.join("host.redb"));
    files.sort();
    let read = |file: &PathBuf| {
        let bytes = fs::read(file).unwrap();
        let used = Vec::from_iter(bytes.chunks(STRETCH).map(|it| it.iter().any(|b| *b != 0)));
        Genuine {
            name: file.strip_prefix(&ledger).unwrap().into(),
            places: (0..bytes.len()).filter(|at| used[at / STRETCH]).collect(),
            bytes,
        }
    };
    files.iter().map(read).collect()
});

libfuzzer_sys::fuzz_target!(|changes: &[u8]| {
    let forgery = tempfile::tempdir().unwrap();
    fs::create_dir(forgery.path().join("sessions")).unwrap();
    for (number, file) in FILES.iter().enumerate() {
        let mut bytes = file.bytes.clone();
        for &[which, high, low, byte] in changes.as_chunks().0 {
            if usize::from(which) % FILES.len() == number {
                let place = usize::from(u16::from_be_bytes([high, low])) % file.places.len();
                bytes[file.places[place]] = byte;
            }
        }
        fs::write(forgery.path().join(&file.name), bytes).unwrap();
    }
    evidence::check(forgery.path());
});
