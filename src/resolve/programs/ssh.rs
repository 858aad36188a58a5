//! ssh refuses to include a file that belongs to neither root nor the user. In a direct folder
//! root's files seem to be nobody's, and Fedora, Arch and NixOS all include one from there.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use globset::Glob;

use crate::resolve::real_path;

const MAX_FILES: usize = 64;

/// The folders that the view must serve, since it shows every file as the user's own.
pub fn included_folders() -> Vec<PathBuf> {
    let users = std::env::home_dir().map(|home| home.join(".ssh/config"));
    let mut files = Vec::from_iter(users.into_iter().chain(["/etc/ssh/ssh_config".into()]));
    for index in 0..MAX_FILES {
        let Some(file) = files.get(index) else { break };
        let text = crate::yaml::read(file).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines() {
            let mut words = line
                .split([' ', '\t', '=', '"'])
                .filter(|word| !word.is_empty());
            if words
                .next()
                .is_some_and(|key| key.eq_ignore_ascii_case("include"))
            {
                files.extend(words.filter_map(|glob| matching(Path::new(glob))).flatten());
            }
        }
    }
    let folders = files.iter().take(MAX_FILES).filter(|file| file.is_file());
    folders
        .filter_map(|file| Some(real_path(file).parent()?.to_owned()))
        .collect()
}

/// The files that an absolute path names, with wildcards in its last part.
fn matching(glob: &Path) -> Option<Vec<PathBuf>> {
    let name = Glob::new(glob.file_name().and_then(OsStr::to_str)?)
        .ok()?
        .compile_matcher();
    let entries = fs::read_dir(glob.parent().filter(|folder| folder.is_absolute())?).ok()?;
    let entries = entries
        .flatten()
        .filter(|entry| name.is_match(entry.file_name()));
    Some(entries.map(|entry| entry.path()).collect())
}
