//! For `fuzz/`: the decoders that a forged file reaches only with a good signature.

use crate::format::entry::Entry;
use crate::format::record::{self, Decoder};
use crate::{Anchor, Body, PublicKey, Tally};

pub fn records(data: &[u8]) {
    let _ = Entry::decode(data);
    let (mut tally, mut events) = (Tally::default(), Decoder::default());
    for bytes in std::iter::once(data).chain(record::split(data)) {
        tally.add(&Tally::of(bytes));
        let record = Decoder::default().record(0, bytes);
        let _ = record.time();
        let is_event = matches!(record.body, Body::Event(_));
        assert_eq!(events.event(bytes).is_some(), is_event);
        if let Body::Event(event) = record.body {
            assert!(event.argv.iter().map(<[u8]>::len).sum::<usize>() <= bytes.len());
        }
    }
    let text = String::from_utf8_lossy(data);
    let _ = (Anchor::parse_all(&text), text.parse::<PublicKey>());
    let _ = crate::Statement::check(&text);
}
