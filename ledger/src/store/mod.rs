//! The files of a ledger. redb only holds numbered strings of bytes, and nothing in it is trusted.

mod contain;
pub mod folder;
pub mod lock;
mod overlay;
mod readable;
mod reserve;
mod writable;

use redb::{Builder, ConcurrencyMode, TableDefinition};

pub use contain::{contained, is_containing_panics};
pub use readable::{Readable, Rows};
pub use reserve::Reserve;
pub use writable::{Draft, open};

pub type Table = TableDefinition<'static, u64, &'static [u8]>;

/// In `host.redb`: signed entries by their index.
pub const ENTRIES: Table = Table::new("entries");
/// In `host.redb`: under 0, the signed statement of which entry is the last.
pub const TIP: Table = Table::new("tip");
/// In `host.redb`: a copy of each `opened` entry whose session has not ended, so that a new run
/// need not read the chain. Only writers look at it.
pub const UNENDED: TableDefinition<&[u8], &[u8]> = TableDefinition::new("unended");
/// In a session's file: signed heads, by the first sequence number of their block.
pub const HEADS: Table = Table::new("heads");
/// In a session's file: each compressed body in pieces, under its block's first sequence numbers.
pub const BODIES: Table = Table::new("bodies");

fn builder() -> Builder {
    let mut builder = Builder::new();
    // Bodies pass through once, so the cache need only hold the trees' upper pages.
    builder
        .set_concurrency_mode(ConcurrencyMode::SingleWriter)
        .set_cache_size(1 << 20);
    builder
}
