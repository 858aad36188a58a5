//! Globs as someone who asks a question writes them.

use aixgate_ledger::{Error, PathGlob, Result};

/// `~` and `${HOME}` stand for the reader's home folder, and `./` for the current one.
pub fn path_glob(pattern: &str) -> Result<PathGlob> {
    let (first, rest) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
    let folder = match first {
        "~" | "${HOME}" => std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home)),
        "." => std::env::current_dir().ok(),
        _ if pattern.contains("${") => None,
        _ => return pattern.parse(),
    };
    let Some(folder) = folder else {
        return Err(Error::Invalid(format!(
            "`{pattern}` names a folder that is not known here; write the path out, or start with **/"
        )));
    };
    let folder = globset::escape(folder.to_string_lossy().trim_end_matches('/'));
    format!("{folder}{rest}").parse()
}
