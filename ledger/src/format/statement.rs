//! Statements: text that a ledger's owner has signed, and that its first key alone can check.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::SigningKey;

use super::entry::{Entry, Fact};
use super::wire::{put_item, take_item};
use crate::{PublicKey, key};

const CONTEXT: &[u8] = b"aixgate statement 1\0";

/// A statement whose signatures hold. Whether its ledger is to be trusted is for the reader to say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// The first key of the ledger that made it.
    pub ledger: PublicKey,
    pub text: String,
}

impl Statement {
    /// The first host entry goes along, since that is where the first key vouches for the note key.
    pub(crate) fn sign(first_entry: &[u8], note_key: &SigningKey, text: &str) -> String {
        let mut payload = Vec::new();
        put_item(&mut payload, first_entry);
        payload.extend(text.as_bytes());
        BASE64_STANDARD.encode(key::sign(note_key, CONTEXT, payload))
    }

    /// `None` unless `encoded` is a statement, unchanged since it was signed.
    pub fn check(encoded: &str) -> Option<Self> {
        let signed = BASE64_STANDARD.decode(encoded.trim()).ok()?;
        let mut rest = key::split(&signed).0;
        let first_entry = take_item(&mut rest)?;
        let Fact::Created {
            first_key,
            note_key,
            ..
        } = Entry::decode(first_entry)?.fact
        else {
            return None;
        };
        let holds =
            Entry::is_signed_by(first_entry, &first_key) && note_key.signed(CONTEXT, &signed);
        Some(Self {
            ledger: holds.then_some(first_key)?,
            text: str::from_utf8(rest).ok()?.to_owned(),
        })
    }
}
