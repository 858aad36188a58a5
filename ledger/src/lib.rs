//! The record that aixgate keeps: one hash chain for each session, tied together by a host chain
//! whose signing key is replaced with every entry. `docs/ledger-format.md` specifies the bytes.
//!
//! [`Ledger`] writes, [`Reader`] reads, and [`verify`] checks everything against one public key.
#![forbid(unsafe_code)]

mod connection;
mod error;
mod event;
mod filter;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod header;
mod id;
mod json;
mod key;
mod read;
mod store;
mod verify;
mod write;

pub use connection::CredentialRequest;
pub use error::{Error, Finding, Result};
pub use event::{Change, ChangeKind, Content, Decision, Event, EventWith, Op, Traffic};
pub use filter::{Filter, PathGlob};
pub use format::head::Tally;
pub use format::note::Anchor;
pub use format::record::{Args, Body, Record, StoredEvent};
pub use format::statement::Statement;
pub use header::{Header, Layer, Outcome};
pub use id::{Hash, SessionId};
pub use json::{EventJson, text};
pub use key::PublicKey;
pub use read::{Block, BlockRef, Blocks, Reader, Session, SessionInfo, State};
pub use store::is_containing_panics;
pub use verify::{Omitted, Report, SessionReport, Verdict, VerifyOptions, verify};
pub use write::{Ledger, Mirror, Paused, SessionWriter, WriterOptions};
