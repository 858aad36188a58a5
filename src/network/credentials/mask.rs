//! Masking the secrets that a server sends back. A mask has its secret's length, so the lengths
//! that a message states stay true.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use hyper::body::Bytes;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter secret turns up in downloads by chance, and masking it would ruin them.
const SHORTEST: usize = 8;
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Default)]
pub struct Mask {
    needles: Arc<Vec<Finder<'static>>>,
    /// The end of what has come so far, if it could be the start of a secret.
    held: Vec<u8>,
}

impl Mask {
    pub fn is_empty(&self) -> bool {
        self.needles.is_empty()
    }

    /// As it is, and as JSON, a URL and base64 spell it.
    pub fn add_secret(&mut self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        let json = serde_json::Value::from(secret).to_string();
        let json = &json[1..json.len() - 1];
        let in_url = utf8_percent_encode(secret, ESCAPED_IN_URLS).to_string();
        for spelling in [secret, json, &json.replace('/', r"\/"), &in_url] {
            self.add(spelling.as_bytes());
        }
        // Within longer text, its base64 depends on where it starts in a group of three bytes. The
        // characters at each end have bits of its neighbours too, and are left out.
        for before in 0..3 {
            let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(before) + secret);
            let (start, end) = ((before * 8).div_ceil(6), (before + secret.len()) * 8 / 6);
            self.add(&encoded.as_bytes()[start..end]);
        }
    }

    /// A secret that is too short to mask alone is masked within the header that it was sent in.
    pub fn add_header(&mut self, secret: &str, value: &[u8]) {
        if secret.len() < SHORTEST && value.len() >= SHORTEST {
            self.add(value);
        }
    }

    fn add(&mut self, needle: &[u8]) {
        if self.needles.iter().all(|known| known.needle() != needle) {
            Arc::make_mut(&mut self.needles).push(Finder::new(needle).into_owned());
        }
    }

    /// `None` if there is nothing in it to mask.
    pub fn whole(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked = None;
        for needle in self.needles.iter() {
            for at in needle.find_iter(text) {
                let masked: &mut Vec<u8> = masked.get_or_insert_with(|| text.into());
                masked[at..][..needle.needle().len()].fill(b'*');
            }
        }
        masked
    }

    /// What may be passed on, now that a stream's next piece has come.
    pub fn next(&mut self, mut piece: Bytes) -> Bytes {
        if !self.held.is_empty() {
            self.held.extend_from_slice(&piece);
            piece = std::mem::take(&mut self.held).into();
        }
        let mut piece = self.whole(&piece).map_or(piece, Bytes::from);
        let started = |needle: &Finder| {
            let needle = needle.needle();
            let from = piece.len().saturating_sub(needle.len() - 1);
            let mut starts = memchr::memchr_iter(needle[0], &piece[from..]).map(|at| from + at);
            starts.find(|at| needle.starts_with(&piece[*at..]))
        };
        if let Some(start) = self.needles.iter().filter_map(started).min() {
            self.held = piece.split_off(start).into();
        }
        piece
    }

    pub fn holds_some(&self) -> bool {
        !self.held.is_empty()
    }

    /// What was held back when the stream ended.
    pub fn rest(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    const SECRET: &str = "sk-s/sk-secret+1";

    fn mask() -> Mask {
        let mut mask = Mask::default();
        mask.add_secret(SECRET);
        mask
    }

    #[test]
    fn a_stream_is_masked_alike_wherever_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let part = |_| {
                random
                    .choice([SECRET, "sk-s/", "s", " x\n", &SECRET[..15]])
                    .unwrap()
            };
            let text: String = (0..8).map(part).collect();
            let (mut mask, mut rest, mut output) = (mask(), text.as_bytes(), Vec::new());
            while !rest.is_empty() {
                let piece = rest
                    .split_off(..random.usize(1..=rest.len().min(24)))
                    .unwrap();
                output.extend(mask.next(Bytes::copy_from_slice(piece)));
            }
            output.extend(mask.rest());
            let expected = text.replace(SECRET, &"*".repeat(SECRET.len()));
            assert_eq!(String::from_utf8(output).unwrap(), expected);
        }
    }

    #[test]
    fn a_piece_that_starts_no_secret_is_passed_on_at_once() {
        assert_eq!(mask().next("data: sk-s\n\n".into()), "data: sk-s\n\n");
    }

    #[test]
    fn its_usual_encodings_are_masked_too() {
        let in_basic =
            ["a", "ab", "abc"].map(|it| BASE64_STANDARD.encode(format!("{it}:{SECRET}")));
        let others = [r"sk-s\/sk-secret+1", "sk-s%2Fsk-secret%2B1"];
        for spelling in in_basic.iter().map(String::as_str).chain(others) {
            let masked = mask().whole(spelling.as_bytes()).unwrap();
            assert!(masked.iter().filter(|it| **it == b'*').count() > SECRET.len());
        }
    }
}
