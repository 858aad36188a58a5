//! The values that `~` and `${NAME}` stand for.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::yaml::closest;

const NAMES: [&str; 7] = [
    "HOME",
    "PROJECT",
    "TMPDIR",
    "AIXGATE_CONFIG_DIR",
    "PROJECT_CACHE",
    "CWD_SLUG",
    "SESSION_TMP",
];

/// Paths are canonical. A pattern that needs a missing value matches nothing.
#[derive(Debug, Default, Clone)]
pub struct Vars {
    pub home: Option<PathBuf>,
    pub project: Option<PathBuf>,
    pub tmpdir: Option<PathBuf>,
    pub config_dir: Option<PathBuf>,
    pub project_cache: Option<PathBuf>,
    pub cwd_slug: Option<PathBuf>,
    pub session_tmp: Option<PathBuf>,
    /// The host's environment, for `${env:NAME}`.
    pub env: HashMap<OsString, OsString>,
}

impl Vars {
    pub fn get(&self, name: &str) -> Result<Option<&OsStr>, String> {
        if let Some(name) = name.strip_prefix("env:") {
            return Ok(self.env.get(OsStr::new(name)).map(OsString::as_os_str));
        }
        let value = match name {
            "HOME" => &self.home,
            "PROJECT" => &self.project,
            "TMPDIR" => &self.tmpdir,
            "AIXGATE_CONFIG_DIR" => &self.config_dir,
            "PROJECT_CACHE" => &self.project_cache,
            "CWD_SLUG" => &self.cwd_slug,
            "SESSION_TMP" => &self.session_tmp,
            _ => {
                let advice = match closest(name, NAMES) {
                    Some(meant) => format!("did you mean `${{{meant}}}`?"),
                    None => format!(
                        "use one of {}, or `${{env:{name}}}` for the environment's",
                        NAMES.join(", ")
                    ),
                };
                return Err(format!("unknown variable `${{{name}}}`; {advice}"));
            }
        };
        Ok(value.as_deref().map(Path::as_os_str))
    }

    /// As `get`, but a stray `JAVA_HOME=/` or an empty value must not turn a rule on everything.
    pub fn in_pattern(&self, name: &str) -> Result<Option<&OsStr>, String> {
        let usable = |value: &&OsStr| {
            let path = Path::new(value);
            path.is_absolute()
                && !self.is_home_or_above(path)
                && !path.iter().any(|part| part == "..")
        };
        Ok(self
            .get(name)?
            .filter(|value| !name.starts_with("env:") || usable(value)))
    }

    pub fn is_home_or_above(&self, path: &Path) -> bool {
        let as_given = self.env.get(OsStr::new("HOME")).map(Path::new);
        path.parent().is_none()
            || self
                .home
                .as_deref()
                .into_iter()
                .chain(as_given)
                .any(|home| home.starts_with(path))
    }

    /// The names after `${env:` in a value that is no pattern.
    pub fn host_variables_in(text: &str) -> impl Iterator<Item = &str> {
        let starts = text
            .match_indices("${env:")
            .filter(|(at, _)| !text[..*at].ends_with('$'));
        starts.filter_map(|(at, start)| Some(text[at + start.len()..].split_once('}')?.0))
    }

    /// Fills in a value that is no pattern. `$${` stands for `${`.
    pub fn expand(&self, text: &str) -> Result<Option<OsString>, String> {
        let mut filled = OsString::new();
        let mut complete = true;
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            filled.push(before);
            if before.ends_with('$') {
                filled.push("{");
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or("`${` is never closed with `}`")?;
            match self.get(name)? {
                Some(value) => filled.push(value),
                None => complete = false,
            }
            rest = after;
        }
        filled.push(rest);
        Ok(complete.then_some(filled))
    }
}
