//! The one line in a shell's start-up files that puts the shims first on PATH.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Ends the line, so that it can be found again.
const TAG: &str = " # aixgate shim";
const FISH: &str = ".config/fish/config.fish";
/// bash reads the first of these that exists when it is a login shell.
const BASH_LOGIN: [&str; 3] = [".bash_profile", ".bash_login", ".profile"];

/// The command that puts `folder` first on PATH in the user's own shell.
pub fn command(folder: &Path) -> Result<String> {
    line(folder, users_shell() == "fish")
}

/// Makes the line the last of each start-up file, so that it comes after whatever else changes
/// PATH. Gives the files that changed.
pub fn add_to_path(home: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let shell = users_shell();
    let login = BASH_LOGIN.into_iter().find(|name| home.join(name).exists());
    let files = [
        (home.join(login.unwrap_or(".profile")), true),
        (home.join(".bashrc"), !["zsh", "fish"].contains(&&*shell)),
        (zshrc(home), shell == "zsh"),
        (home.join(FISH), shell == "fish"),
    ];
    let mut changed = Vec::new();
    for (file, is_needed) in files {
        let line = line(folder, file.ends_with(FISH))?;
        if (is_needed || file.exists()) && rewrite(&file, Some(&line))? {
            changed.push(file);
        }
    }
    Ok(changed)
}

pub fn remove_from_path(home: &Path) -> Result<Vec<PathBuf>> {
    let names = BASH_LOGIN.into_iter().chain([".bashrc", FISH]);
    let mut changed = Vec::new();
    for file in names.map(|name| home.join(name)).chain([zshrc(home)]) {
        if rewrite(&file, None)? {
            changed.push(file);
        }
    }
    Ok(changed)
}

fn users_shell() -> String {
    let shell = std::env::var("SHELL").unwrap_or_default();
    shell.rsplit('/').next().unwrap_or_default().to_owned()
}

fn zshrc(home: &Path) -> PathBuf {
    let folder = std::env::var_os("ZDOTDIR").filter(|folder| !folder.is_empty());
    folder.map_or(home.to_owned(), PathBuf::from).join(".zshrc")
}

fn line(folder: &Path, for_fish: bool) -> Result<String> {
    let plain = folder.to_str().filter(|it| !it.contains([':', '\n']));
    let plain = plain.with_context(|| format!("{folder:?} cannot be on PATH"))?;
    let folder = shlex::try_quote(plain)?;
    Ok(match for_fish {
        true => format!("set -gx PATH {folder} $PATH"),
        false => format!("export PATH={folder}:\"$PATH\""),
    })
}

/// Whether the file changed. A symlink, as dotfile managers make, stays one.
fn rewrite(file: &Path, line: Option<&str>) -> Result<bool> {
    let change = || {
        let old = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let new = with_line(&old, line);
        if new == old {
            return Ok(false);
        }
        let real = crate::resolve::real_path(file);
        let folder = real.parent().unwrap_or(&real);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&new)?;
        if let Ok(found) = real.metadata() {
            if found.permissions().readonly() {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            fs::set_permissions(&draft, found.permissions())?;
        }
        draft.persist(&real)?;
        io::Result::Ok(true)
    };
    change().with_context(|| {
        format!(
            "cannot change {}; pass --no-modify-path, and see to PATH yourself",
            file.display()
        )
    })
}

fn with_line(content: &[u8], line: Option<&str>) -> Vec<u8> {
    let lines = content.split_inclusive(|byte| *byte == b'\n');
    let kept = lines.filter(|line| !line.trim_ascii_end().ends_with(TAG.as_bytes()));
    let mut content: Vec<u8> = kept.flatten().copied().collect();
    if let Some(line) = line {
        if content.last().is_some_and(|last| *last != b'\n') {
            content.push(b'\n');
        }
        content.extend(format!("{line}{TAG}\n").bytes());
    }
    content
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_stands_once_and_last_and_leaves_the_rest_as_it_was() {
        let added = with_line(b"a\r\nold # aixgate shim\r\n\xff", Some("new"));
        assert_eq!(added, b"a\r\n\xff\nnew # aixgate shim\n");
        assert_eq!(with_line(&added, Some("new")), added);
        assert_eq!(with_line(&added, None), b"a\r\n\xff\n");
    }
}
