//! Ed25519 keys, and messages signed with them.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{SIGNATURE_LENGTH, Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use crate::{Error, Hash, Result};

/// The number of Ed25519 among the algorithms of signed notes.
const ED25519: u8 = 1;

/// A public key. As text it is a C2SP verifier key: `name+id+base64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(pub(crate) [u8; 32]);

impl PublicKey {
    pub(crate) fn of(secret: &SigningKey) -> Self {
        Self(secret.verifying_key().to_bytes())
    }

    /// The key's name. That of a ledger's first key names the ledger.
    pub fn name(&self) -> String {
        format!("aixgate/{:.16}", Hash::of(&self.0))
    }

    pub(crate) fn id(&self) -> [u8; 4] {
        let digest = Sha256::digest([self.name().as_bytes(), &[b'\n', ED25519], &self.0].concat());
        [digest[0], digest[1], digest[2], digest[3]]
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        match (
            VerifyingKey::from_bytes(&self.0),
            Signature::from_slice(signature),
        ) {
            (Ok(key), Ok(signature)) => key.verify_strict(message, &signature).is_ok(),
            _ => false,
        }
    }

    /// Whether `signed` is a payload followed by this key's signature on it.
    pub(crate) fn signed(&self, context: &[u8], signed: &[u8]) -> bool {
        let (payload, signature) = split(signed);
        self.verifies(&[context, payload].concat(), signature)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let key = BASE64_STANDARD.encode([&[ED25519][..], &self.0].concat());
        write!(
            f,
            "{}+{:08x}+{key}",
            self.name(),
            u32::from_be_bytes(self.id())
        )
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let parse = || {
            let bytes = BASE64_STANDARD.decode(text.splitn(3, '+').nth(2)?).ok()?;
            Some(Self(bytes.strip_prefix(&[ED25519])?.try_into().ok()?))
        };
        // The name and id derive from the key, so a slip in copying is not taken for another key.
        parse()
            .filter(|key| key.to_string() == text)
            .ok_or_else(|| {
                Error::Invalid(
                    "not a public key: expected the one line that `aixgate audit key` prints"
                        .into(),
                )
            })
    }
}

pub(crate) fn generate() -> Result<SigningKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)
        .map_err(|error| Error::Stopped(format!("cannot make a key: {error}")))?;
    Ok(SigningKey::from_bytes(&seed))
}

/// `payload` followed by its signature. `context` keeps one kind of message from passing as another.
pub(crate) fn sign(key: &SigningKey, context: &[u8], mut payload: Vec<u8>) -> Vec<u8> {
    let signature = key.sign(&[context, &payload].concat());
    payload.extend(signature.to_bytes());
    payload
}

/// The payload and the signature of a signed message.
pub(crate) fn split(signed: &[u8]) -> (&[u8], &[u8]) {
    signed.split_at(signed.len().saturating_sub(SIGNATURE_LENGTH))
}
