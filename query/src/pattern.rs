//! Globs as someone who asks a question writes them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use aixgate_ledger::{Error, PathGlob, Result, text};

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// As in a policy, a folder that is named stands for all in it. `~` and `${HOME}` are the reader's
/// home folder, and `./` is the current one. Brackets and braces also stand for themselves, and a
/// path also for where it leads on this machine, since the ledger has only canonical paths.
pub fn path_glob(pattern: &str) -> Result<PathGlob> {
    if pattern.is_empty() {
        return Err(Error::Invalid("the glob is empty".into()));
    }
    let trimmed = pattern.trim_end_matches('/');
    let unknown = || {
        Error::Invalid(format!(
            "`{trimmed}` names a folder that is not known here; write the path out, or start with **/"
        ))
    };
    let here = std::env::current_dir().ok();
    let (first, rest) = trimmed.split_at(trimmed.find('/').unwrap_or(trimmed.len()));
    let (start, rest) = match first {
        "~" | "${HOME}" => (Some(std::env::home_dir().ok_or_else(unknown)?), rest),
        "." | ".." => (Some(here.clone().ok_or_else(unknown)?.join(first)), rest),
        _ if pattern.contains("${") => return Err(unknown()),
        _ => (None, trimmed),
    };
    let forms = |rest: &str, wild: &[char]| {
        let name = pattern.rsplit('/').next().unwrap_or_default();
        let below = if name.contains(wild) { "" } else { "/**" };
        let top = start.as_deref().map(canonical).unwrap_or_default();
        let mut forms = vec![format!("{}{rest}{below}", escaped(&top))];
        let plain = &rest[..rest.find(SPECIAL).unwrap_or(rest.len())];
        // The last name is taken both ways: a symlink has events of its own.
        let ends = [plain.rfind('/'), (plain == rest).then_some(rest.len())];
        for end in ends.into_iter().flatten().filter(|&end| end > 0) {
            let named = match (&start, &here) {
                (Some(start), _) => start.join(rest[..end].trim_start_matches('/')),
                (None, Some(here)) => here.join(&rest[..end]),
                (None, None) => continue,
            };
            let folder = escaped(&canonical(&named));
            forms.push(format!("{folder}{}{below}", &rest[end..]));
        }
        forms
    };
    let mut globs = forms(rest, &['*', '?', '[']);
    if rest.contains([']', '}']) && !rest.contains('\\') {
        // `[user-id]` is a name, and no valid class.
        if PathGlob::any(&globs).is_err() {
            globs.clear();
        }
        let literal = rest
            .replace('[', r"\[")
            .replace('{', r"\{")
            .replace('}', r"\}");
        globs.extend(forms(&literal, &['*', '?']));
    }
    globs.sort();
    globs.dedup();
    PathGlob::any(&globs)
}

/// Follows symlinks as far as the path still exists.
fn canonical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut so_far, part| {
        match part {
            Component::ParentDir => drop(so_far.pop()),
            name => so_far.push(name),
        }
        so_far.canonicalize().unwrap_or(so_far)
    })
}

fn escaped(folder: &Path) -> String {
    globset::escape(text(folder.as_os_str().as_bytes()).trim_end_matches('/'))
}
