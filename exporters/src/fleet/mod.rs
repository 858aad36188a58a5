//! Checking a fleet by what a log system received from it, against the enrolled keys.
//!
//! Messages and digests come in any order. Each digest is checked as it is read. What it lists and
//! what was really received go to temporary files, and are matched up at the end.

mod chain;
mod judge;
mod matching;
mod report;

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::path::Path;

use aixgate_ledger::{PublicKey, Statement};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

pub use report::{FleetReport, Machine, Problem, Standing};

use crate::Result;
use crate::digest::{self, Digest, Fields};
use crate::error::{Context, invalid};
use crate::format::MessageKind;
use chain::Signer;
use matching::{Key, Matching, Role, Row};

const MAX_LINE: u64 = 64 << 20;
/// The members that log systems put a message under.
const ENVELOPES: [&str; 10] = [
    "_source",
    "hits",
    "fields",
    "result",
    "event",
    "Message",
    "message",
    "content",
    "attributes",
    "aixgate",
];

pub struct FleetOptions {
    /// Each enrolled key, after what its machine is called.
    pub keys: Vec<(String, PublicKey)>,
    pub silent_after: SignedDuration,
    /// Where the export begins. Nothing older is missed.
    pub since: Option<Timestamp>,
    /// Where the period ends. Later messages need no digest yet, and silence is counted up to then.
    pub until: Option<Timestamp>,
}

/// A check in progress.
pub struct Fleet {
    options: FleetOptions,
    /// Each ledger that signed a digest, by the text of its key.
    signers: Numbered<String, Signer>,
    /// Each host and user that a message names, with how many of its digests do not verify, and since when.
    senders: Numbered<(String, String), Option<(u64, i64)>>,
    matching: Matching,
    /// Lines that hold none of aixgate's messages.
    other_lines: u64,
}

/// Values that are found by a name, and referred to by a number.
struct Numbered<K, V> {
    numbers: HashMap<K, u32>,
    items: Vec<(K, V)>,
}

impl<K: Clone + Eq + std::hash::Hash, V> Numbered<K, V> {
    fn new() -> Self {
        Self {
            numbers: HashMap::new(),
            items: Vec::new(),
        }
    }

    fn entry(&mut self, name: K, new: impl FnOnce() -> V) -> (u32, &mut V) {
        let number = *self.numbers.entry(name).or_insert_with_key(|name| {
            self.items.push((name.clone(), new()));
            self.items.len() as u32 - 1
        });
        (number, &mut self.items[number as usize].1)
    }
}

impl Fleet {
    pub fn new(options: FleetOptions) -> Result<Self> {
        Ok(Self {
            options,
            signers: Numbered::new(),
            senders: Numbered::new(),
            matching: Matching::new()?,
            other_lines: 0,
        })
    }

    /// Takes in one export. `name` is what errors call it.
    pub fn read(&mut self, mut input: impl BufRead, name: &Path) -> Result<()> {
        let (mut line, mut found, mut others) = (Vec::new(), 0, 0);
        loop {
            line.clear();
            let read = (&mut input).take(MAX_LINE).read_until(b'\n', &mut line);
            match read.cannot("read", name)? as u64 {
                0 => break,
                MAX_LINE => {
                    return Err(invalid(format!(
                        "{} has a line of over {} MiB; export one message a line",
                        name.display(),
                        MAX_LINE >> 20
                    )));
                }
                _ => {}
            }
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            if !line.trim_ascii().is_empty() {
                // A syslog header may come first.
                let from =
                    |opening| &line[line.iter().position(|it| *it == opening).unwrap_or(0)..];
                let json = serde_json::from_slice(from(b'{'));
                let json = json.or_else(|_| serde_json::from_slice(from(b'[')));
                let messages = self.unwrap(&json.unwrap_or_default())?;
                found += messages;
                others += u64::from(messages == 0);
            }
        }
        self.other_lines += others;
        if found == 0 && others > 0 {
            return Err(invalid(format!(
                "{} holds no message of aixgate's; give uncompressed UTF-8 text, \
                 with one message a line in the format json, ocsf or ecs",
                name.display()
            )));
        }
        Ok(())
    }

    /// Takes in the messages that `json` is or holds, and counts them.
    fn unwrap(&mut self, json: &Value) -> Result<u64> {
        match json {
            Value::Array(items) => items.iter().map(|item| self.unwrap(item)).sum(),
            Value::String(text) => match serde_json::from_str(text) {
                Ok(inner @ Value::Object(_)) => self.unwrap(&inner),
                _ => Ok(0),
            },
            // Splunk gives the message as it came, and beside it those fields that it has extracted.
            _ if let Some(raw) = json.get("_raw") => self.unwrap(raw),
            _ => match Fields::of(json) {
                Some(message) => self.take(&message).map(|()| 1),
                None => {
                    let inner = ENVELOPES.iter().filter_map(|name| json.get(name));
                    inner.map(|it| self.unwrap(it)).sum()
                }
            },
        }
    }

    fn take(&mut self, message: &Fields) -> Result<()> {
        let time = message.time().unwrap_or_else(Timestamp::now).as_second();
        let sender = (message.host().to_owned(), message.user().to_owned());
        let role = match message.kind {
            MessageKind::Digest => {
                if !self.take_digest(message)? {
                    let forged = self.senders.entry(sender, || None).1;
                    let (count, first) = forged.unwrap_or((0, time));
                    *forged = Some((count + 1, first.min(time)));
                }
                return Ok(());
            }
            MessageKind::Head => Role::ReceivedHead,
            _ => Role::Received,
        };
        let (start, rest) = message.id().split_once(':').unwrap_or(("", message.id()));
        self.matching.add(&Row {
            key: Key::new(start, rest),
            fingerprint: message.fingerprint(),
            role,
            owner: self.senders.entry(sender, || None).0,
            time,
        })
    }

    /// Tells whether the digest is as it was signed.
    fn take_digest(&mut self, message: &Fields) -> Result<bool> {
        let Some(Statement { ledger, text }) = Statement::check(message.own("digest")) else {
            return Ok(false);
        };
        let digest: Digest = serde_json::from_str(&text).unwrap_or_default();
        let (owner, signer) = self
            .signers
            .entry(ledger.to_string(), || Signer::new(ledger));
        if digest.version != digest::VERSION {
            signer.has_later_version = true;
            return Ok(true);
        }
        let name = digest::name(&text);
        let is_labelled_truly = message.id().strip_prefix("digest:") == Some(&name)
            && (message.host(), message.user()) == (&digest.host, &digest.user);
        if !signer.add(name, &digest) {
            return Ok(is_labelled_truly);
        }
        let time = digest.earliest.unwrap_or(digest.time);
        let role = match self.options.since.is_some_and(|it| time < it.as_second()) {
            true => Role::ListedBefore,
            false => Role::Listed,
        };
        for (start, rest, fingerprint) in digest.listed() {
            let key = Key::new(start, rest);
            signer.add_listed(key, start, rest);
            self.matching.add(&Row {
                key,
                fingerprint,
                role,
                owner,
                time,
            })?;
        }
        Ok(is_labelled_truly)
    }

    pub fn finish(self) -> Result<FleetReport> {
        judge::judge(self)
    }
}
