//! Globs as someone who asks a question writes them.

use aixgate_ledger::{Error, PathGlob, Result};

/// As in a policy, a folder that is named stands for all in it. `~` and `${HOME}` are the reader's
/// home folder, and `./` is the current one.
pub fn path_glob(pattern: &str) -> Result<PathGlob> {
    if pattern.is_empty() {
        return Err(Error::Invalid("the glob is empty".into()));
    }
    let name = pattern.rsplit('/').next().unwrap_or_default();
    let below = if name.contains(['*', '?', '[']) {
        ""
    } else {
        "/**"
    };
    let pattern = pattern.trim_end_matches('/');
    let (first, rest) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
    let folder = match first {
        "~" | "${HOME}" => std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home)),
        "." => std::env::current_dir().ok(),
        _ if pattern.contains("${") => None,
        _ => return format!("{pattern}{below}").parse(),
    };
    let Some(folder) = folder else {
        return Err(Error::Invalid(format!(
            "`{pattern}` names a folder that is not known here; write the path out, or start with **/"
        )));
    };
    let folder = globset::escape(folder.to_string_lossy().trim_end_matches('/'));
    format!("{folder}{rest}{below}").parse()
}
