//! Anchors: the head of a ledger as a C2SP signed note, to be kept somewhere else.

use std::fmt::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey};

use crate::{Error, Hash, PublicKey, Result, SessionId};

const SIGNATURE_MARK: &str = "\u{2014} ";

/// A signed statement of how far a ledger had come. Its text is the note.
#[derive(Debug, Clone)]
pub struct Anchor {
    /// The name of the ledger's first key.
    pub(crate) origin: String,
    pub(crate) entries: u64,
    /// The hash of the last host entry.
    pub(crate) hash: Hash,
    /// For sessions that had no end yet: how many records there were, and the hash of the last.
    pub(crate) sessions: Vec<(SessionId, u64, Hash)>,
    text: String,
    /// The signature lines, without their mark.
    signatures: Vec<String>,
}

impl Anchor {
    /// When it says that it was made.
    pub(crate) fn time(&self) -> Option<jiff::Timestamp> {
        let mut lines = self.text.lines();
        lines.find_map(|line| line.strip_prefix("time ")?.parse().ok())
    }

    pub(crate) fn sign(
        key: &SigningKey,
        origin: String,
        (entries, hash): (u64, Hash),
        sessions: Vec<(SessionId, u64, Hash)>,
    ) -> Self {
        let mut text = format!("{origin}\n{entries}\n{}\n", BASE64_STANDARD.encode(hash.0));
        let _ = writeln!(text, "time {:.0}", jiff::Timestamp::now());
        for (id, records, hash) in &sessions {
            let _ = writeln!(
                text,
                "session {id} {records} {}",
                BASE64_STANDARD.encode(hash.0)
            );
        }
        let public = PublicKey::of(key);
        let signature = [&public.id()[..], &key.sign(text.as_bytes()).to_bytes()].concat();
        let signatures = vec![format!(
            "{} {}",
            public.name(),
            BASE64_STANDARD.encode(signature)
        )];
        Self {
            origin,
            entries,
            hash,
            sessions,
            text,
            signatures,
        }
    }

    /// Reads one note or several in a row. Line endings and space around lines do not matter.
    pub fn parse_all(file: &str) -> Result<Vec<Self>> {
        let invalid =
            || Error::Invalid("not an anchor: expected what `aixgate audit head` prints".into());
        let lines = file
            .split(['\n', '\r'])
            .map(|line| line.trim_start_matches('\u{feff}').trim());
        let mut lines = lines.filter(|line| !line.is_empty()).peekable();
        let mut anchors = Vec::new();
        while lines.peek().is_some() || anchors.is_empty() {
            let text: Vec<_> =
                std::iter::from_fn(|| lines.next_if(|line| !line.starts_with(SIGNATURE_MARK)))
                    .collect();
            let signatures =
                std::iter::from_fn(|| lines.next_if(|line| line.starts_with(SIGNATURE_MARK)));
            let signatures = signatures
                .map(|line| line[SIGNATURE_MARK.len()..].to_owned())
                .collect();
            anchors.push(Self::parse(&text, signatures).ok_or_else(invalid)?);
        }
        Ok(anchors)
    }

    fn parse(lines: &[&str], signatures: Vec<String>) -> Option<Self> {
        let decode = |text: &str| Some(Hash(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?));
        let [origin, entries, hash, rest @ ..] = lines else {
            return None;
        };
        let sessions = rest
            .iter()
            .filter_map(|line| line.strip_prefix("session "))
            .map(|line| {
                let mut words = line.split(' ');
                let (id, records) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
                (records > 0).then_some((id, records, decode(words.next()?)?))
            });
        signatures.first()?;
        Some(Self {
            origin: origin.starts_with("aixgate/").then(|| origin.to_string())?,
            entries: entries.parse().ok().filter(|&entries| entries > 0)?,
            hash: decode(hash)?,
            sessions: sessions.collect::<Option<_>>()?,
            text: lines.join("\n") + "\n",
            signatures,
        })
    }

    /// Signatures by others, such as witnesses, are passed over.
    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        let verifies = |line: &String| {
            let encoded = line.strip_prefix(&key.name())?.strip_prefix(' ')?;
            let signature = BASE64_STANDARD.decode(encoded).ok()?;
            Some(key.verifies(self.text.as_bytes(), signature.strip_prefix(&key.id())?))
        };
        self.signatures
            .iter()
            .any(|line| verifies(line) == Some(true))
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures
            .iter()
            .try_for_each(|line| writeln!(f, "{SIGNATURE_MARK}{line}"))
    }
}
