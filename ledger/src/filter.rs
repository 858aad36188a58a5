//! Choosing events. A filter also tells which sessions and blocks need not be read.

use std::path::Path;
use std::str::FromStr;

use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};
use jiff::Timestamp;

use crate::{Error, Header, Op, SessionId, StoredEvent, Tally, text};

/// Conditions that must all hold. The default lets everything through.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// At or after this time.
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
    /// Only refusals: `deny` and `redact`.
    pub denied_only: bool,
    /// Matched against `path` and `target`.
    pub path: Option<PathGlob>,
    pub session: Option<SessionId>,
    /// Any of these. Empty stands for all.
    pub ops: Vec<Op>,
    /// `false` keeps the events that found nothing at their path, and `true` all others.
    pub existed: Option<bool>,
    pub profile: Option<String>,
    /// Sessions whose project is in, or has in it, one of these folders, as [`text`] spells them. Empty stands for all.
    pub projects: Vec<String>,
}

impl Filter {
    /// Applies the conditions that only an opened session can answer: its profile and project.
    /// A session without a project goes by the folder that it ran in.
    pub fn matches_header(&self, header: &Header) -> bool {
        let overlaps = |folder: &String| match &header.project {
            Some(project) => {
                Path::new(project).starts_with(folder) || Path::new(folder).starts_with(project)
            }
            None => Path::new(&header.cwd).starts_with(folder),
        };
        (self.profile.as_ref()).is_none_or(|profile| *profile == header.profile)
            && (self.projects.is_empty() || self.projects.iter().any(overlaps))
    }

    /// Whether [`Self::matches_header`] can leave a session out.
    pub fn needs_header(&self) -> bool {
        self.profile.is_some() || !self.projects.is_empty()
    }

    /// Applies the conditions on an event itself. `micros` is its record's time.
    #[inline]
    pub fn matches(&self, micros: i64, event: &StoredEvent) -> bool {
        self.overlaps(micros, micros)
            && (!self.denied_only || event.decision.is_refusal())
            && (self.ops.is_empty() || self.ops.contains(&event.op))
            && (self.existed).is_none_or(|existed| existed == event.existed.unwrap_or(true))
            && self.path.as_ref().is_none_or(|glob| {
                [event.path, event.target]
                    .iter()
                    .any(|path| !path.is_empty() && glob.matches(path))
            })
    }

    pub(crate) fn may_match(&self, tally: &Tally) -> bool {
        self.overlaps(tally.earliest, tally.latest) && (!self.denied_only || tally.refused > 0)
    }

    #[inline]
    pub(crate) fn overlaps(&self, earliest: i64, latest: i64) -> bool {
        let nanos = |micros: i64| i128::from(micros) * 1000;
        self.since
            .is_none_or(|since| nanos(latest) >= since.as_nanosecond())
            && self
                .until
                .is_none_or(|until| nanos(earliest) < until.as_nanosecond())
    }
}

/// A glob as policies write them: `*` stops at `/`, and `dir/**` matches `dir` too.
/// One that does not start with `/` matches at any depth.
#[derive(Debug, Clone)]
pub struct PathGlob {
    set: GlobSet,
    /// Whether it spells a byte that is not UTF-8 as [`text`] does.
    has_escapes: bool,
}

impl PathGlob {
    /// Matches what any of these does.
    pub fn any(globs: &[String]) -> Result<Self, Error> {
        let invalid = |glob: &str, error: globset::Error| {
            Error::Invalid(format!("`{glob}` is not a glob: {}", error.kind()))
        };
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            let is_anchored = glob.starts_with('/') || glob.starts_with("**/");
            let whole = format!("{}{glob}", if is_anchored { "" } else { "**/" });
            for form in std::iter::once(&*whole).chain(whole.strip_suffix("/**")) {
                let built = GlobBuilder::new(form).literal_separator(true).build();
                set.add(built.map_err(|error| invalid(glob, error))?);
            }
        }
        Ok(Self {
            set: set
                .build()
                .map_err(|error| invalid(&globs.join(" "), error))?,
            has_escapes: globs
                .iter()
                .any(|it| it.contains(char::REPLACEMENT_CHARACTER)),
        })
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        let is_match = |path: &[u8]| self.set.is_match_candidate(&Candidate::from_bytes(path));
        is_match(path) || self.has_escapes && is_match(text(path).as_bytes())
    }
}

impl FromStr for PathGlob {
    type Err = Error;

    fn from_str(glob: &str) -> Result<Self, Error> {
        Self::any(&[glob.into()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_in_policies() {
        let matches = |glob: &str, path: &[u8]| glob.parse::<PathGlob>().unwrap().matches(path);
        assert!(matches("/a/**", b"/a") && matches("/a/**", b"/a/b/\xff"));
        assert!(matches(".env*", b"/a/.env.local") && matches("**/*.rs", b"/a/.b.rs"));
        assert!(!matches("/a/*", b"/a/b/c") && !matches("/a/**", b"/ab"));
        assert!("[a".parse::<PathGlob>().is_err());
    }
}
