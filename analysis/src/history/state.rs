//! What one name holds at one moment.

use aixgate_ledger::{Change, ChangeKind, Content};

const TYPE_BITS: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const SYMLINK: u32 = 0o120_000;

/// Each `mode` is the permission bits alone. `None` stands for what no record has told.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Absent,
    File {
        content: Option<Content>,
        mode: Option<u32>,
    },
    /// The text is empty in the records of the first release.
    Symlink(Vec<u8>),
    Folder {
        mode: Option<u32>,
    },
    /// A FIFO or a socket, with its whole `st_mode`.
    Special(u32),
}

impl State {
    pub fn before(change: &Change) -> Self {
        use ChangeKind::{Created, FolderCreated, SpecialCreated};
        match change.kind {
            Created | FolderCreated | SpecialCreated => Self::Absent,
            kind => Self::told(kind, change.mode_before, change.before, change.link_before),
        }
    }

    pub fn after(change: &Change) -> Self {
        use ChangeKind::{Deleted, FolderDeleted, SpecialDeleted};
        match change.kind {
            Deleted | FolderDeleted | SpecialDeleted => Self::Absent,
            kind => Self::told(kind, change.mode_after, change.after, change.link_after),
        }
    }

    /// Something that exists, from its whole `st_mode`.
    pub fn of(st_mode: u32, content: Option<Content>, link: &[u8]) -> Self {
        let mode = Some(st_mode & !TYPE_BITS);
        match st_mode & TYPE_BITS {
            FILE => Self::File { content, mode },
            FOLDER => Self::Folder { mode },
            SYMLINK => Self::Symlink(link.into()),
            _ => Self::Special(st_mode),
        }
    }

    /// A record with no mode shows the type only by its kind, and by whether it has a size.
    fn told(kind: ChangeKind, mode: Option<u32>, content: Option<Content>, link: &[u8]) -> Self {
        use ChangeKind::{FolderCreated, FolderDeleted, Renamed};
        match (mode, content, kind) {
            (Some(st_mode), ..) => Self::of(st_mode, content, link),
            (None, Some(_), _) => Self::File { content, mode },
            (None, None, Renamed | FolderCreated | FolderDeleted) => Self::Folder { mode },
            (None, None, _) => Self::Symlink(link.into()),
        }
    }

    pub fn exists(&self) -> bool {
        *self != Self::Absent
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn content(&self) -> Option<Content> {
        match self {
            Self::File { content, .. } => *content,
            _ => None,
        }
    }

    pub fn hash(&self) -> Option<[u8; 32]> {
        self.content()?.blake3
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Folder { mode } => *mode,
            Self::Special(st_mode) => Some(st_mode & !TYPE_BITS),
            Self::Absent | Self::Symlink(_) => None,
        }
    }

    /// Whether the two are known to differ in type, content or a symlink's text.
    pub fn contradicts(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content: a, .. }, Self::File { content: b, .. }) => {
                a.zip(*b).is_some_and(|(a, b)| {
                    a.size != b.size || a.blake3.zip(b.blake3).is_some_and(|(a, b)| a != b)
                })
            }
            (Self::Symlink(a), Self::Symlink(b)) => a != b,
            (Self::Special(a), Self::Special(b)) => a & TYPE_BITS != b & TYPE_BITS,
            (Self::Folder { .. }, Self::Folder { .. }) | (Self::Absent, Self::Absent) => false,
            _ => true,
        }
    }

    /// Takes the mode from `other`, if none is known here.
    pub(super) fn learn_mode(&mut self, other: &Self) {
        if let Self::File { mode, .. } | Self::Folder { mode } = self {
            *mode = mode.or(other.mode());
        }
    }

    /// Takes the content from `other`, if no hash is known here.
    pub(super) fn learn_content(&mut self, other: &Self) {
        let is_unknown = self.hash().is_none();
        if let Self::File { content, .. } = self
            && is_unknown
        {
            *content = other.content().or(*content);
        }
    }
}
