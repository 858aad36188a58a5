//! What is recorded while a session runs.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::Error;

/// An enum whose numbers are stored and whose names are shown. Neither may ever change.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident, $what:literal: $($variant:ident = $code:literal $text:literal,)*) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($variant = $code,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            #[inline]
            pub(crate) fn from_code(code: u64) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let known = Self::ALL.iter().find(|known| known.as_str().eq_ignore_ascii_case(text));
                known.copied().ok_or_else(|| {
                    let names = [$($text),*].join(", ");
                    Error::Invalid(format!("`{text}` is not {}; use one of {names}", $what))
                })
            }
        }
    };
}

vocabulary! {
    /// What a process asked for.
    Op, "an operation":
    Read = 1 "read",
    Write = 2 "write",
    Stat = 3 "stat",
    Exec = 4 "exec",
    Unlink = 5 "unlink",
    Rename = 6 "rename",
    List = 7 "list",
    Connect = 8 "connect",
    Syscall = 9 "syscall",
    Note = 10 "note",
}

vocabulary! {
    /// What it was told.
    Decision, "a decision":
    Allow = 1 "allow",
    Deny = 2 "deny",
    Redact = 3 "redact",
    Prompt = 4 "prompt",
}

vocabulary! {
    /// What became of a name. The first three are of files and symlinks, and the `Special` ones of
    /// FIFOs and sockets. `Linked` and `Symlinked` follow the `Created` that they explain.
    ChangeKind, "a kind of change":
    Created = 1 "created",
    Modified = 2 "modified",
    Deleted = 3 "deleted",
    Renamed = 4 "renamed",
    FolderCreated = 5 "folder_created",
    FolderDeleted = 6 "folder_deleted",
    ModeChanged = 7 "mode_changed",
    Exchanged = 8 "exchanged",
    SpecialCreated = 9 "special_created",
    SpecialDeleted = 10 "special_deleted",
    Linked = 11 "linked",
    Symlinked = 12 "symlinked",
}

impl Decision {
    /// Whether the process did not get what it asked for.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Deny | Self::Redact)
    }
}

/// A decision to be recorded. The writer adds the time and sequence number.
pub type Event<'a> = EventWith<'a, &'a [Vec<u8>]>;

/// One decision, with its arguments held as `A`. An empty field is an absent one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EventWith<'a, A> {
    pub pid: u32,
    pub op: Op,
    pub decision: Decision,
    pub path: &'a [u8],
    pub rule: &'a str,
    pub rule_source: &'a str,
    pub exe: &'a [u8],
    pub argv: A,
    /// The other end of a rename or link.
    pub target: &'a [u8],
    pub detail: &'a str,
    pub existed: Option<bool>,
    pub tool_call: &'a str,
    /// Set on exec events.
    pub ppid: Option<u32>,
    /// Set on exec events.
    pub cwd: &'a [u8],
}

impl<'a> Event<'a> {
    /// The rule of an event that is no decision, but marks where an unknown number of events were lost.
    pub const GAP_RULE: &'static str = "log:gap";

    pub fn new(pid: u32, op: Op, decision: Decision, path: &'a [u8]) -> Self {
        Self {
            pid,
            op,
            decision,
            path,
            rule: "",
            rule_source: "",
            exe: b"",
            argv: &[],
            target: b"",
            detail: "",
            existed: None,
            tool_call: "",
            ppid: None,
            cwd: b"",
        }
    }
}

impl<A> EventWith<'_, A> {
    /// `Some` if this is no decision, but the end of a connection through the proxy.
    pub fn traffic(&self) -> Option<Traffic> {
        let mut words = (self.op == Op::Connect).then_some(self.detail)?.split(' ');
        let mut number = |key| words.next()?.strip_prefix(key)?.parse().ok();
        Some(Traffic {
            sent: number("sent=")?,
            received: number("received=")?,
        })
    }
}

/// The bytes that a connection carried. As text, it begins the `detail` of the connection's end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sent={} received={}", self.sent, self.received)
    }
}

/// What a name held before and after a process changed it. Replaying a session's changes on the
/// tree from before it gives the tree from after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Change<'a> {
    pub pid: u32,
    pub kind: ChangeKind,
    pub path: &'a [u8],
    /// The new name after a rename, the other name of an exchange or a hard link, or the text of
    /// a new symlink. Otherwise it is empty.
    pub target: &'a [u8],
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// The whole `st_mode`, with the type of file. The first release recorded no modes.
    pub mode_before: Option<u32>,
    pub mode_after: Option<u32>,
    /// The text of a symlink, and otherwise empty.
    pub link_before: &'a [u8],
    pub link_after: &'a [u8],
}

impl<'a> Change<'a> {
    pub fn new(pid: u32, kind: ChangeKind, path: &'a [u8]) -> Self {
        Self {
            pid,
            kind,
            path,
            target: b"",
            before: None,
            after: None,
            mode_before: None,
            mode_after: None,
            link_before: b"",
            link_after: b"",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Content {
    /// Absent if the file was too large to hash, or could not be read.
    pub blake3: Option<[u8; 32]>,
    pub size: u64,
}
