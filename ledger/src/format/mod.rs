//! The bytes that are hashed and signed. Numbers given to kinds and fields here are permanent.

pub mod entry;
pub mod head;
pub mod note;
pub mod record;
pub mod statement;
pub mod wire;

/// The format version, which a ledger states in its first host entry.
pub const VERSION: u64 = 1;

/// The largest record. Linux allows a command 6 MiB of arguments.
pub const MAX_RECORD: usize = 16 << 20;

/// The largest block, compressed or not, and the largest value that is read from any file.
pub const MAX_BLOCK: usize = 32 << 20;

/// The present, in microseconds since 1970.
pub fn now() -> i64 {
    let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_micros() as i64
}

pub fn timestamp(micros: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_microsecond(micros).unwrap_or(jiff::Timestamp::MAX)
}
