//! The part of Seatbelt's profile language that is generated. All text from a policy or from the
//! machine reaches a profile through [`string`].

/// The reader takes no string over 1,023 bytes, and a character can take four.
const LONGEST_PIECE: usize = 240;

/// Seatbelt compiles a rule's paths into one object, and refuses one over 65,535 bytes. Several
/// rules with one effect mean the same, and each has the limit to itself.
const LONGEST_RULE: usize = 16_000;

/// A condition on the file that an operation is about.
#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    Literal(String),
    /// The path, and all below it.
    Subpath(String),
    Regex(String),
    Folder,
    Symlink,
    /// With no part, it never holds.
    Any(Vec<Filter>),
    /// With no part, it always holds.
    All(Vec<Filter>),
    Not(Box<Filter>),
}

impl Filter {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Self::Any(inner) => flat.extend(inner),
                part if part == Self::ALWAYS => return part,
                part => flat.push(part),
            }
        }
        let mut seen = std::collections::HashSet::new();
        flat.retain(|part| seen.insert(part.text()));
        <[Self; 1]>::try_from(flat).map_or_else(Self::Any, |[only]| only)
    }

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (one, other) if one == Self::NEVER || other == Self::NEVER => Self::NEVER,
            (always, only) | (only, always) if always == Self::ALWAYS => only,
            (one, other) => Self::All(vec![one, other]),
        }
    }

    pub fn unless(self, other: Self) -> Self {
        self.and(match other {
            other if other == Self::NEVER => Self::ALWAYS,
            other if other == Self::ALWAYS => Self::NEVER,
            other => Self::Not(other.into()),
        })
    }

    /// Filters of which one holds whenever this does, each short enough for a rule if it can be.
    fn split(&self) -> Vec<Self> {
        let length = |it: &Self| it.text().len();
        match self {
            _ if length(self) <= LONGEST_RULE => vec![self.clone()],
            Self::Any(parts) => {
                let (left, right) = parts.split_at(parts.len() / 2);
                let halves = [left, right].map(|half| Self::any(half.iter().cloned()));
                halves.iter().flat_map(Self::split).collect()
            }
            // Each piece repeats the other part, so that must be the lesser one.
            Self::All(parts) if parts.len() == 2 && length(&parts[1]) < LONGEST_RULE / 2 => {
                let pieces = parts[0].split().into_iter();
                pieces.map(|it| it.and(parts[1].clone())).collect()
            }
            _ => vec![self.clone()],
        }
    }

    pub fn text(&self) -> String {
        let joined = |parts: &[Self]| Vec::from_iter(parts.iter().map(Self::text)).join(" ");
        match self {
            Self::Literal(path) => format!("(literal {})", string(path)),
            Self::Subpath(path) => format!("(subpath {})", string(path)),
            Self::Regex(regex) => format!("(regex {})", string(regex)),
            Self::Folder => "(vnode-type DIRECTORY)".into(),
            Self::Symlink => "(vnode-type SYMLINK)".into(),
            // A rule with no filter would lose to every earlier rule that has one.
            Self::All(parts) if parts.is_empty() => r#"(subpath "/")"#.into(),
            Self::All(parts) => format!("(require-all {})", joined(parts)),
            Self::Any(parts) => format!("(require-any {})", joined(parts)),
            Self::Not(part) => format!("(require-not {})", part.text()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Allow,
    /// Allow, and say so in the system log.
    Report,
    Deny,
}

/// A profile in the making. For each operation, the last rule that matches decides.
pub struct Profile {
    text: String,
    /// Ends each of the profile's reports, and so tells whose they are.
    message: String,
}

impl Profile {
    pub fn denying_all(tag: &str) -> Self {
        let message = format!("(with message {})", string(tag));
        Self {
            text: format!("(version 1)\n(deny default {message})\n"),
            message,
        }
    }

    /// Adds rules that are part of aixgate's source.
    pub fn include(&mut self, rules: &'static str) {
        self.text += &rules.replace("(with message TAG)", &self.message);
    }

    pub fn rule(&mut self, effect: Effect, operations: &str, filter: &Filter) {
        for piece in filter.split().iter().filter(|it| **it != Filter::NEVER) {
            self.line(effect, operations, &piece.text());
        }
    }

    /// Lets the command connect to IP addresses, or to the unix sockets that `sockets` matches.
    pub fn connections(&mut self, sockets: impl IntoIterator<Item = Filter>) {
        let sockets = sockets.into_iter();
        let peers = sockets.map(|socket| format!("(remote unix-socket {})", socket.text()));
        for peer in std::iter::once("(remote ip)".into()).chain(peers) {
            self.line(Effect::Report, "network-outbound", &peer);
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn line(&mut self, effect: Effect, operations: &str, filter: &str) {
        let message = &self.message;
        self.text += &match effect {
            Effect::Allow => format!("(allow {operations} {filter})\n"),
            Effect::Report => format!("(allow {operations} {filter} (with report) {message})\n"),
            Effect::Deny => format!("(deny {operations} {filter} {message})\n"),
        };
    }
}

/// An expression whose value is `text`.
pub fn string(text: &str) -> String {
    let quote = |piece: &[char]| {
        let piece = String::from_iter(piece);
        let escaped = piece.replace('\\', r"\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('\n', r"\n"))
    };
    let characters = Vec::from_iter(text.chars());
    if characters.len() <= LONGEST_PIECE {
        return quote(&characters);
    }
    let pieces = Vec::from_iter(characters.chunks(LONGEST_PIECE).map(quote));
    format!("(string-append {})", pieces.join(" "))
}
