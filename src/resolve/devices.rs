//! The host's devices that a policy grants, such as a graphics card's.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::policy::Policy;

pub fn granted_devices(policy: &Policy) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = Vec::from_iter(policy.names_devices().then(|| PathBuf::from("/dev")));
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(it) if it.is_dir() && folder == Path::new("/dev") => folders.push(entry.path()),
                // A disk would give every file on it.
                Ok(it) if it.is_char_device() && policy.grants_device(&entry.path()) => {
                    found.push(entry.path());
                }
                _ => {}
            }
        }
    }
    found
}
