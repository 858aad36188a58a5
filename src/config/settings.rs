//! `config.yaml`: settings that belong to the machine, not to a policy.

use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::PathBuf;

use aixgate_ledger::Mirror;
use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer, de};

use super::ConfigDir;
use crate::yaml;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    audit_log: Option<Rotation>,
}

/// How the file that a policy names in `audit.log` is rotated.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rotation {
    #[serde(deserialize_with = "size")]
    max_size: u64,
    keep: NonZeroU32,
}

impl Default for Rotation {
    fn default() -> Self {
        Self {
            max_size: 100_000_000,
            keep: const { NonZeroU32::new(10).unwrap() },
        }
    }
}

impl Settings {
    /// A missing file gives the defaults.
    pub fn load(config: &ConfigDir) -> Result<Self> {
        let path = config.path().join("config.yaml");
        let bytes = match yaml::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(yaml::parse(&bytes)
            .with_context(|| path.display().to_string())?
            .0)
    }

    pub fn mirror(&self, path: PathBuf) -> Mirror {
        let Rotation { max_size, keep } = self.audit_log.unwrap_or_default();
        Mirror {
            path,
            max_bytes: max_size,
            keep: keep.get(),
        }
    }
}

/// The unit is required: a bare `100` could be meant as bytes or as megabytes.
fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = String::deserialize(deserializer)?;
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(0));
    let unit = match &*unit.to_lowercase() {
        "kb" => 1e3,
        "mb" => 1e6,
        "gb" => 1e9,
        "kib" => 1024.0,
        "mib" => 1024.0 * 1024.0,
        "gib" => 1024.0 * 1024.0 * 1024.0,
        _ => 0.0,
    };
    match number.trim().parse::<f64>() {
        Ok(number) if number * unit >= 1e3 => Ok((number * unit) as u64),
        _ => Err(de::Error::custom(format!(
            "max_size is `{text}`; give 1 KB or more, with its unit, as in 100 MB"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rotation(text: &str) -> Result<(u64, u32)> {
        let dir = tempfile::tempdir()?;
        std::fs::write(dir.path().join("config.yaml"), text)?;
        let mirror = Settings::load(&ConfigDir(dir.path().into()))?.mirror("log".into());
        Ok((mirror.max_bytes, mirror.keep))
    }

    #[test]
    fn what_is_not_set_has_its_default() {
        for text in ["", "# nothing\n", "audit_log:\n"] {
            assert_eq!(rotation(text).unwrap(), (100_000_000, 10));
        }
        assert_eq!(rotation("audit_log: {keep: 3}").unwrap(), (100_000_000, 3));
        assert_eq!(
            rotation("audit_log:\r\n  max_size: 1.5 GB\r\n").unwrap(),
            (1_500_000_000, 10)
        );
        assert_eq!(rotation("audit_log: {max_size: 4kib}").unwrap(), (4096, 10));
    }

    #[test]
    fn a_mistake_is_named_with_its_file() {
        for (text, cause) in [
            ("audit_log: {max_size: 100}", "with its unit"),
            ("audit_log: {max_size: -1 MB}", "1 KB or more"),
            ("audit_log: {keep: 0}", "nonzero"),
            ("audit_log: {max_sise: 1 MB}", "did you mean `max_size`"),
        ] {
            let message = format!("{:#}", rotation(text).unwrap_err());
            assert!(
                message.contains("config.yaml") && message.contains(cause),
                "{message}"
            );
        }
    }
}
