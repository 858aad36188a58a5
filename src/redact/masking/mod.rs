//! Masking only the secret values of a file, and putting them back when the file is saved.
//!
//! Unlike a stub, a masked file keeps every other byte, and each mask is as long as its value.

mod fields;
mod fill;
mod json;
mod lines;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::ops::Range;

use self::fields::{Field, Place};
use super::document::Format;
use super::stub::opaque_of_length;

/// `~/.claude.json` grows to tens of megabytes. A larger file is masked whole.
const MAX_SIZE: usize = 64 << 20;
/// Whatever else their names say, these files are keys or stores of keys.
const KEY_ENDINGS: [&str; 8] = [
    ".key",
    ".pem",
    ".p8",
    ".p12",
    ".pfx",
    ".ppk",
    ".jks",
    ".keystore",
];
/// Files of `name = value` lines, beside those that [`Format`] knows.
const SETTINGS_ENDINGS: [&str; 4] = ["config", ".tfvars", "secrets", "rc"];

/// Which values of one file are masked.
pub struct Masking<'a> {
    /// It tells the format.
    pub file_name: &'a OsStr,
    /// Values with a secret's name, well-known kinds of token, and the passwords of URLs.
    pub by_name_and_shape: bool,
    /// With `by_name_and_shape`, also any text that looks random.
    pub random_text: bool,
    /// Whether all text under these keys, from the outermost in, is masked.
    pub by_key: &'a dyn Fn(&[String]) -> bool,
}

/// What a committed secret file reads as, at its own length. `None` if nothing in it looks secret.
///
/// A key, or a file in a format that is not known, becomes an opaque stub.
pub fn mask(file_name: &OsStr, content: &[u8]) -> Option<Vec<u8>> {
    match has_settings(file_name) {
        true => Masking::of_all_that_looks_secret(file_name).mask(content),
        false if content.trim_ascii().is_empty() => None,
        false => Some(opaque_of_length(content.len())),
    }
}

/// Undoes [`mask`] in a version that was saved since. See [`Masking::unmask`].
pub fn unmask(file_name: &OsStr, original: &[u8], saved: &[u8]) -> Vec<u8> {
    match has_settings(file_name) {
        true => Masking::of_all_that_looks_secret(file_name).unmask(original, saved),
        false if mask(file_name, original).is_some_and(|it| it == saved) => original.to_vec(),
        false => saved.to_vec(),
    }
}

fn has_settings(file_name: &OsStr) -> bool {
    let name = file_name.to_string_lossy().to_ascii_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    // `.netrc` separates a name from its value with a space.
    !ends(&KEY_ENDINGS)
        && !name.ends_with("netrc")
        && (Format::of(file_name).is_some() || ends(&SETTINGS_ENDINGS))
}

impl<'a> Masking<'a> {
    fn of_all_that_looks_secret(file_name: &'a OsStr) -> Self {
        Self {
            file_name,
            by_name_and_shape: true,
            random_text: true,
            by_key: &|_| false,
        }
    }

    /// `content` with masks, at its own length. `None` if it has nothing to mask. A file that is
    /// not text, or is past the limits, becomes an opaque stub.
    pub fn mask(&self, content: &[u8]) -> Option<Vec<u8>> {
        let mut masked = content.to_vec();
        let is_read = self.each_field(content, &mut |field| {
            let value = &content[field.value.clone()];
            let shown = &mut masked[field.value.clone()];
            let parts = self.secret_parts(&field, value);
            fill::hide(shown, parts, field.name);
        });
        match is_read {
            true => (masked != content).then_some(masked),
            false => Some(opaque_of_length(content.len())),
        }
    }

    /// `saved`, with each value of `original` put back that still reads exactly as it was masked,
    /// under the same keys. A URL is one value, so its password never goes to another host.
    pub fn unmask(&self, original: &[u8], saved: &[u8]) -> Vec<u8> {
        let Some(masked) = self.mask(original) else {
            return saved.to_vec();
        };
        if saved == masked {
            return original.to_vec();
        }
        let mut hidden = HashMap::<(Place, &[u8]), VecDeque<&[u8]>>::new();
        self.each_field(&masked, &mut |Field { place, value, .. }| {
            let (shown, real) = (&masked[value.clone()], &original[value]);
            if shown != real {
                hidden.entry((place, shown)).or_default().push_back(real);
            }
        });
        let mut restored = saved.to_vec();
        let mut places = Vec::new();
        self.each_field(saved, &mut |Field { place, value, .. }| {
            let values = hidden.get_mut(&(place, &saved[value.clone()]));
            if let Some(real) = values.and_then(VecDeque::pop_front) {
                restored[value.clone()].copy_from_slice(real);
                places.push(value);
            }
        });
        // The text around a value could have been arranged so that it is no longer taken for a secret.
        let shown = self.mask(&restored).unwrap_or_else(|| restored.clone());
        match places.into_iter().all(|it| shown[it.clone()] == saved[it]) {
            true => restored,
            false => saved.to_vec(),
        }
    }

    /// False if the content cannot be read to its end.
    fn each_field(&self, content: &[u8], visit: &mut dyn FnMut(Field)) -> bool {
        if content.len() > MAX_SIZE || content.contains(&0) {
            return false;
        }
        match Format::of(self.file_name) {
            Some(Format::Json) => json::fields(content, visit),
            format => lines::fields(content, format == Some(Format::Yaml), visit),
        }
        .is_some()
    }

    fn secret_parts(&self, field: &Field, value: &[u8]) -> Vec<Range<usize>> {
        if field.is_text && (self.by_key)(field.keys) {
            std::iter::once(0..value.len()).collect()
        } else if self.by_name_and_shape {
            // git's aliases are named by their user, and one called `token` is no token.
            let is_alias = field.keys.first().is_some_and(|it| it == "alias");
            secrets::parts(
                if is_alias { "" } else { field.name },
                value,
                self.random_text,
            )
        } else {
            Vec::new()
        }
    }
}
