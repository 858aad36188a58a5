//! A ledger taken apart by `docs/ledger-format.md` alone, to be edited and put together again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use aixgate_ledger::SessionId;
use ed25519_dalek::{Signer, SigningKey};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

pub fn hash(bytes: &[u8]) -> Vec<u8> {
    blake3::hash(bytes).as_bytes().to_vec()
}

pub fn id_bytes(id: SessionId) -> Vec<u8> {
    ulid::Ulid::from_string(&id.to_string())
        .unwrap()
        .to_bytes()
        .to_vec()
}

pub fn sign(key: &SigningKey, kind: &str, payload: &[u8]) -> Vec<u8> {
    let signature = key.sign(&[format!("aixgate {kind} 1\0").as_bytes(), payload].concat());
    [payload, &signature.to_bytes()].concat()
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    while value > 127 {
        out.push(value as u8 | 128);
        value >>= 7;
    }
    out.push(value as u8);
    out
}

fn take_varint(input: &mut &[u8]) -> u64 {
    let length = input.iter().position(|&byte| byte < 128).unwrap() + 1;
    let bytes = input.split_off(..length).unwrap();
    bytes
        .iter()
        .rfold(0, |value, &byte| value << 7 | u64::from(byte & 127))
}

fn item(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u64), bytes].concat()
}

fn take_item(input: &mut &[u8]) -> Vec<u8> {
    let length = take_varint(input) as usize;
    input.split_off(..length).unwrap().to_vec()
}

/// Encoded values by their field's first varint.
#[derive(Clone, Default)]
pub struct Fields(BTreeMap<u64, Vec<u8>>);

impl Fields {
    pub fn of(mut bytes: &[u8]) -> Self {
        let mut fields = Self::default();
        while !bytes.is_empty() {
            let key = take_varint(&mut bytes);
            let value = match key % 2 {
                0 => varint(take_varint(&mut bytes)),
                _ => item(&take_item(&mut bytes)),
            };
            fields.0.insert(key, value);
        }
        fields
    }

    pub fn of_signed(message: &[u8]) -> Self {
        Self::of(&message[..message.len() - 64])
    }

    pub fn with_number(mut self, field: u64, value: u64) -> Self {
        self.0.insert(2 * field, varint(value));
        self
    }

    pub fn with_bytes(mut self, field: u64, value: &[u8]) -> Self {
        self.0.insert(2 * field + 1, item(value));
        self
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0
            .iter()
            .flat_map(|(&key, value)| [varint(key), value.clone()].concat())
            .collect()
    }
}

#[derive(Clone)]
pub struct Block {
    pub label: u64,
    pub head: Vec<u8>,
    pub body: Vec<u8>,
}

impl Block {
    pub fn records(&self) -> Vec<Vec<u8>> {
        let plain = zstd::decode_all(&self.body[..]).unwrap();
        let mut rest = &plain[..];
        std::iter::from_fn(|| (!rest.is_empty()).then(|| take_item(&mut rest))).collect()
    }

    /// Replaces the body and leaves the head. Gives the length before compression.
    pub fn set_records(&mut self, records: &[Vec<u8>]) -> u64 {
        let plain: Vec<u8> = records.iter().flat_map(|record| item(record)).collect();
        self.body = zstd::bulk::compress(&plain, 1).unwrap();
        plain.len() as u64
    }

    pub fn edit_records(&mut self, edit: impl FnOnce(&mut Vec<Vec<u8>>)) {
        let mut records = self.records();
        edit(&mut records);
        self.set_records(&records);
    }

    pub fn edit_head(&mut self, key: &SigningKey, edit: impl FnOnce(Fields) -> Fields) {
        self.head = sign(
            key,
            "block head",
            &edit(Fields::of_signed(&self.head)).encode(),
        );
    }
}

/// Works out every hash of a session again and signs its heads with `key`. Gives the last hash.
pub fn rehash(id: SessionId, blocks: &mut [Block], key: &SigningKey) -> Vec<u8> {
    let (id, mut last) = (id_bytes(id), vec![0; 32]);
    for block in blocks {
        let (previous, records) = (last.clone(), block.records());
        for (seq, record) in (block.label..).zip(&records) {
            last = hash(&[&last, &id, &seq.to_le_bytes()[..], record].concat());
        }
        let size = block.set_records(&records);
        let body = hash(&block.body);
        block.edit_head(key, |head| {
            head.with_bytes(3, &previous)
                .with_bytes(4, &last)
                .with_bytes(5, &body)
                .with_number(6, size)
        });
    }
    last
}

#[derive(Clone)]
pub struct Raw {
    pub entries: Vec<Vec<u8>>,
    pub tip: Vec<u8>,
    pub sessions: Vec<(SessionId, Vec<Block>)>,
}

type Rows = Vec<(u64, Vec<u8>)>;

fn read_tables(path: &Path, names: [&str; 2]) -> [Rows; 2] {
    let database = Database::open(path).unwrap();
    names.map(|name| {
        let table = TableDefinition::<u64, &[u8]>::new(name);
        let table = database.begin_read().unwrap().open_table(table).unwrap();
        let rows = table.iter().unwrap().map(Result::unwrap);
        rows.map(|(key, value)| (key.value(), value.value().to_vec()))
            .collect()
    })
}

fn write_tables(path: &Path, tables: [(&str, Rows); 2]) {
    let database = Database::create(path).unwrap();
    let transaction = database.begin_write().unwrap();
    for (name, rows) in tables {
        let mut table = transaction
            .open_table(TableDefinition::<u64, &[u8]>::new(name))
            .unwrap();
        for (key, value) in rows {
            table.insert(key, &value[..]).unwrap();
        }
    }
    transaction.commit().unwrap();
}

impl Raw {
    pub fn read(folder: &Path, sessions: &[SessionId]) -> Self {
        let [entries, mut tip] = read_tables(&folder.join("host.redb"), ["entries", "tip"]);
        let blocks = |id: SessionId| {
            let [heads, bodies] = read_tables(
                &folder.join(format!("sessions/{id}.redb")),
                ["heads", "bodies"],
            );
            let blocks = heads.into_iter().zip(bodies);
            blocks
                .map(|((label, head), (_, body))| Block { label, head, body })
                .collect()
        };
        Self {
            entries: entries.into_iter().map(|(_, entry)| entry).collect(),
            tip: tip.remove(0).1,
            sessions: sessions.iter().map(|&id| (id, blocks(id))).collect(),
        }
    }

    pub fn write_folder(&self, folder: &Path) {
        fs::create_dir_all(folder.join("sessions")).unwrap();
        let entries = (0..).zip(self.entries.clone()).collect();
        write_tables(
            &folder.join("host.redb"),
            [("entries", entries), ("tip", vec![(0, self.tip.clone())])],
        );
        for (id, blocks) in &self.sessions {
            let heads = blocks
                .iter()
                .map(|block| (block.label, block.head.clone()))
                .collect();
            let bodies = blocks
                .iter()
                .map(|block| (block.label, block.body.clone()))
                .collect();
            write_tables(
                &folder.join(format!("sessions/{id}.redb")),
                [("heads", heads), ("bodies", bodies)],
            );
        }
    }

    pub fn bundle(&self) -> Vec<u8> {
        let mut out = b"aixgate bundle 1\n".to_vec();
        let mut frame = |kind: u8, bytes: &[u8]| {
            out.extend([&[kind], &(bytes.len() as u32).to_le_bytes()[..], bytes].concat());
        };
        self.entries.iter().for_each(|entry| frame(b'E', entry));
        frame(b'T', &self.tip);
        for (id, blocks) in &self.sessions {
            frame(b'S', &id_bytes(*id));
            for block in blocks {
                frame(
                    b'H',
                    &[&block.label.to_le_bytes()[..], &block.head].concat(),
                );
                frame(b'B', &block.body);
            }
        }
        frame(b'Z', &[]);
        out
    }

    /// Links and signs the entries from `from` on, and the tip, all with `key`.
    pub fn sign_again(&mut self, from: usize, key: &SigningKey) {
        for index in from..self.entries.len() {
            let previous = index
                .checked_sub(1)
                .map_or(vec![0; 32], |before| hash(&self.entries[before]));
            let entry = Fields::of_signed(&self.entries[index])
                .with_number(1, index as u64)
                .with_bytes(2, &previous)
                .with_bytes(4, key.verifying_key().as_bytes());
            self.entries[index] = sign(key, "host entry", &entry.encode());
        }
        self.tip = sign(key, "host tip", &hash(self.entries.last().unwrap()));
    }

    /// Changes an entry's fields and keeps its signature.
    pub fn edit_entry(&mut self, index: usize, edit: impl FnOnce(Fields) -> Fields) {
        let entry = &self.entries[index];
        self.entries[index] = [
            &edit(Fields::of_signed(entry)).encode(),
            &entry[entry.len() - 64..],
        ]
        .concat();
    }
}
