//! One level of a dotted key pattern.

use globset::{GlobBuilder, GlobMatcher};

use crate::text::printable;

pub enum Level {
    Any,
    Exact(String),
    AnyCase(String),
    Glob(GlobMatcher),
}

impl Level {
    pub fn new(pattern: &str, any_case: bool) -> Result<Self, String> {
        if pattern == "*" {
            return Ok(Self::Any);
        }
        if !pattern.contains(['*', '?', '[', '{']) {
            let literal = if any_case { Self::AnyCase } else { Self::Exact };
            return Ok(literal(pattern.to_owned()));
        }
        match GlobBuilder::new(pattern).case_insensitive(any_case).build() {
            Ok(glob) => Ok(Self::Glob(glob.compile_matcher())),
            Err(error) => Err(printable(format!(
                "a key of the rule is not valid: {error}"
            ))),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(literal) => literal == name,
            Self::AnyCase(literal) => literal.eq_ignore_ascii_case(name),
            Self::Glob(glob) => glob.is_match(name),
        }
    }
}
