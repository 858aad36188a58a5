//! Files under a `mask` rule, which stay usable while their secret values read as masks.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Kind, List, Policy};
use crate::guard::{self, Level, git_config};
use crate::redact::Masking;

/// The level of a key that stands for the project's folder.
pub(super) const THIS_PROJECT: &str = "${PROJECT}";

/// A dotted key. `None` is the level [`THIS_PROJECT`].
type Key = Vec<Option<Level>>;

/// The `mask` rules on one file. They can be stored, and applied later without the policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Masks {
    /// Whether a rule has no `keys`.
    by_name_and_shape: bool,
    /// The `keys` and `except_keys` of each other rule.
    by_key: Vec<(Vec<String>, Vec<String>)>,
    project_names: Vec<String>,
}

impl Policy {
    /// `None` if no `mask` rule covers the file.
    pub fn masks(&self, path: &Path) -> Option<Masks> {
        // In any letter case, since the caller does not say what kind of volume the file is on.
        let case =
            (self.folded_case(path, Kind::File)).unwrap_or_else(|_| self.case(path, Kind::File));
        let indexes = case.rules_in(|list| list == List::Mask);
        let entries = || {
            indexes
                .iter()
                .map(|it| &self.spec.paths[*it as usize].entry)
        };
        let keyed = entries()
            .filter_map(|it| Some((it.keys.clone()?, it.except_keys.clone().unwrap_or_default())));
        let names = self.spec.project_names.iter();
        (!indexes.is_empty()).then(|| Masks {
            by_name_and_shape: entries().any(|entry| entry.keys.is_none()),
            by_key: keyed.collect(),
            project_names: names.map(|it| it.to_string_lossy().into()).collect(),
        })
    }

    /// What a file whose ruling `masks` reads as, at its own length. `None` if it has nothing to mask.
    pub fn mask(&self, path: &Path, content: &[u8]) -> Option<Vec<u8>> {
        self.masks(path)?.mask(path.file_name()?, content)
    }

    /// See [`Masks::unmask`].
    pub fn unmask(&self, path: &Path, original: &[u8], saved: &[u8]) -> Vec<u8> {
        match self.masks(path).zip(path.file_name()) {
            Some((masks, name)) => masks.unmask(name, original, saved),
            None => saved.to_vec(),
        }
    }
}

impl Masks {
    pub fn mask(&self, file_name: &OsStr, content: &[u8]) -> Option<Vec<u8>> {
        self.with_masking(file_name, |masking| masking.mask(content))
    }

    /// `saved`, with the values of `original` put back where their masks are still in place.
    pub fn unmask(&self, file_name: &OsStr, original: &[u8], saved: &[u8]) -> Vec<u8> {
        let restored = self.with_masking(file_name, |masking| masking.unmask(original, saved));
        match guard::is_git_config(file_name) && gives_git_a_new_setting(original, saved, &restored)
        {
            true => saved.to_vec(),
            false => restored,
        }
    }

    fn with_masking<T>(&self, file_name: &OsStr, work: impl FnOnce(&Masking) -> T) -> T {
        let keyed: Vec<_> = (self.by_key.iter())
            .map(|(keys, except)| (compile(keys), compile(except)))
            .collect();
        let is_masked = |names: &[String]| {
            let any_covers = |keys: &[Key]| keys.iter().any(|key| self.key_covers(key, names));
            keyed
                .iter()
                .any(|(keys, except)| any_covers(keys) && !any_covers(except))
        };
        work(&Masking {
            file_name,
            by_name_and_shape: self.by_name_and_shape,
            // A checksum looks random too, and these files must go on working.
            random_text: false,
            by_key: &is_masked,
        })
    }

    fn key_covers(&self, key: &Key, names: &[String]) -> bool {
        let matches = |(level, name): (&Option<Level>, &String)| match level {
            Some(level) => level.matches(name),
            None => self.project_names.contains(name),
        };
        key.len() <= names.len() && key.iter().zip(names).all(matches)
    }
}

fn compile(keys: &[String]) -> Vec<Key> {
    // Each level was found valid when the rule was read.
    let level =
        |text| (text != THIS_PROJECT).then(|| Level::new(text, false).unwrap_or(Level::Any));
    let keys = keys.iter();
    keys.map(|key| key.split('.').map(level).collect())
        .collect()
}

/// Masking reads a file line by line, which is not quite how git does. So git's own reading must
/// agree that each restored value is one that the original had, under the same key.
fn gives_git_a_new_setting(original: &[u8], saved: &[u8], restored: &[u8]) -> bool {
    let settings = |content| {
        let entries = git_config::parse(content).unwrap_or_default();
        entries.into_iter().map(|entry| {
            // A remote keeps its token when it is renamed.
            let is_url = entry.header.section == "remote" && entry.name.ends_with("url");
            (
                if is_url {
                    entry.name.clone()
                } else {
                    entry.key()
                },
                entry.value,
            )
        })
    };
    // A token in a section's name is restored with the name, whatever the section holds by now.
    let known: HashSet<_> = settings(original).collect();
    (settings(saved).zip(settings(restored)))
        .any(|(saved, restored)| saved.1 != restored.1 && !known.contains(&restored))
}
