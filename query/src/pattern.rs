//! Globs as someone who asks a question writes them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use aixgate_ledger::{Error, PathGlob, Result, text};

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// As in a policy, a folder that is named stands for all in it. `~` and `${HOME}` are each of
/// `homes`, and `./` is the current folder. Brackets and braces also stand for themselves, and a
/// path also for where it leads on this machine, since the ledger has only canonical paths.
pub fn path_glob<'a>(pattern: &str, homes: impl FnOnce() -> &'a [PathBuf]) -> Result<PathGlob> {
    if pattern.is_empty() {
        return Err(Error::Invalid("the glob is empty".into()));
    }
    let (starts, rest) = split_start(pattern, homes)?;
    let mut globs = Vec::new();
    for start in starts {
        globs.extend(globs_below(start.as_deref(), rest, pattern));
    }
    globs.sort();
    globs.dedup();
    PathGlob::any(&globs)
}

/// The ways in which a ledger may spell the folder that the user named.
pub fn folder_names<'a>(folder: &Path, homes: impl FnOnce() -> &'a [PathBuf]) -> Vec<String> {
    let named: Vec<_> = match folder.strip_prefix("~") {
        Ok(rest) => homes().iter().map(|home| home.join(rest)).collect(),
        Err(_) => vec![std::path::absolute(folder).unwrap_or(folder.into())],
    };
    let both = named.into_iter().flat_map(|it| [canonical(&it), it]);
    // `a/../b` is not inside `a`.
    both.filter(|it| !it.components().any(|part| part == Component::ParentDir))
        .map(|it| text(it.as_os_str().as_bytes()).into_owned())
        .collect()
}

/// The folders that the pattern's first name stands for, and the rest of the pattern.
fn split_start<'p, 'a>(
    pattern: &'p str,
    homes: impl FnOnce() -> &'a [PathBuf],
) -> Result<(Vec<Option<PathBuf>>, &'p str)> {
    let trimmed = pattern.trim_end_matches('/');
    let (first, rest) = trimmed.split_at(trimmed.find('/').unwrap_or(trimmed.len()));
    let starts: Vec<_> = match first {
        "~" | "${HOME}" => homes().to_vec(),
        "." | ".." => Vec::from_iter(std::env::current_dir().map(|here| here.join(first))),
        _ if pattern.contains("${") => Vec::new(),
        _ => return Ok((vec![None], trimmed)),
    };
    if starts.is_empty() {
        return Err(Error::Invalid(format!(
            "`{trimmed}` names a folder that is not known here; write the path out, or start with **/"
        )));
    }
    Ok((starts.into_iter().map(Some).collect(), rest))
}

fn globs_below(start: Option<&Path>, rest: &str, pattern: &str) -> Vec<String> {
    let here = std::env::current_dir().ok();
    let forms = |rest: &str, wild: &[char]| {
        let name = pattern.rsplit('/').next().unwrap_or_default();
        let below = if name.contains(wild) { "" } else { "/**" };
        // Another machine's home is meant as it was recorded, wherever that path leads on this one.
        let tops = [start.map(canonical), start.map(Path::to_owned)];
        let below_top =
            |top: Option<PathBuf>| format!("{}{rest}{below}", escaped(&top.unwrap_or_default()));
        let mut forms = Vec::from(tops.map(below_top));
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
    globs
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
