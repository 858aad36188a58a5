#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| aixgate_ledger::fuzzing::records(data));
