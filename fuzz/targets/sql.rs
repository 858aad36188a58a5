#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| drop(aixgate_query::fuzzing::sql(text)));
