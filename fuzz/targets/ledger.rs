//! The files of a ledger are too large to be an input, so an input is a list of changes to them.
#![no_main]

mod evidence;

use std::fs;
use std::path::Path;

libfuzzer_sys::fuzz_target!(|changes: Vec<(u8, u32, u8)>| {
    let genuine = Path::new(evidence::CONFIG).join("ledger");
    let sessions = fs::read_dir(genuine.join("sessions")).unwrap();
    let mut files: Vec<_> = sessions.map(|entry| entry.unwrap().path()).collect();
    files.push(genuine.join("host.redb"));
    files.sort();

    let forgery = tempfile::tempdir().unwrap();
    fs::create_dir(forgery.path().join("sessions")).unwrap();
    for (number, file) in files.iter().enumerate() {
        let mut bytes = fs::read(file).unwrap();
        for &(which, place, byte) in &changes {
            if usize::from(which) % files.len() == number {
                let place = place as usize % bytes.len();
                bytes[place] = byte;
            }
        }
        let name = file.strip_prefix(&genuine).unwrap();
        fs::write(forgery.path().join(name), bytes).unwrap();
    }
    evidence::check(forgery.path());
});
