//! `config.yaml`: settings that belong to the machine, not to a policy.

use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aixgate_exporters::{Destination, DestinationSettings};
use aixgate_ledger::Mirror;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, de};

use super::ConfigDir;
use crate::yaml;

const MANAGED_SETTINGS: &str = "/etc/aixgate/config.yaml";
/// Each has a thread of its own.
const MAX_DESTINATIONS: usize = 64;

/// The managed settings and the user's, together.
#[derive(Debug, Default)]
pub struct Settings {
    audit_log: Option<Rotation>,
    prompt_timeout: Option<Timeout>,
    kept_contents: Option<KeptContents>,
    destinations: Vec<Destination>,
    retention: Option<Period>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    audit_log: Option<Rotation>,
    prompt_timeout: Option<Timeout>,
    kept_contents: Option<KeptContents>,
    destinations: Option<Vec<DestinationSettings>>,
    retention: Option<Period>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(transparent)]
struct Timeout(#[serde(deserialize_with = "span")] Duration);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(transparent)]
struct Period(#[serde(deserialize_with = "period")] jiff::Span);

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

/// The limits of the store behind `diff` and `undo`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeptContents {
    #[serde(deserialize_with = "size")]
    pub max_size: u64,
    pub max_age_days: NonZeroU32,
    /// Globs that add to the built-in list or, after a `!`, take from it.
    pub leave_out: Vec<String>,
}

impl Default for KeptContents {
    fn default() -> Self {
        Self {
            max_size: 10_000_000_000,
            max_age_days: const { NonZeroU32::new(30).unwrap() },
            leave_out: Vec::new(),
        }
    }
}

impl Settings {
    /// A missing file gives the defaults. The user's adds to the managed one, and undoes none of it.
    pub fn load(config: &ConfigDir) -> Result<Self> {
        let mut settings = Self::managed()?;
        let own = config.path().join("config.yaml");
        if !is_absent(&own) {
            settings.add(&own)?;
        }
        Ok(settings)
    }

    /// The managed settings alone.
    pub fn managed() -> Result<Self> {
        let mut settings = Self::default();
        let managed = Path::new(MANAGED_SETTINGS);
        if !is_absent(managed) {
            check_managed("the managed settings", managed)?;
            settings.add(managed)?;
        }
        Ok(settings)
    }

    /// How long each session must be kept after it ends.
    pub fn retention(&self) -> Option<jiff::Span> {
        self.retention.map(|it| it.0)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let bytes = yaml::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (file, lines): (File, _) =
            yaml::parse(&bytes).with_context(|| path.display().to_string())?;
        ensure!(
            file.retention.is_none() || path == Path::new(MANAGED_SETTINGS),
            "{}: line {}: `retention` belongs in {MANAGED_SETTINGS}; here, nothing is deleted unless you run `aixgate audit prune`",
            path.display(),
            lines.of("/retention")
        );
        self.retention = self.retention.or(file.retention);
        self.audit_log = self.audit_log.or(file.audit_log);
        self.prompt_timeout = self.prompt_timeout.or(file.prompt_timeout);
        self.kept_contents = self.kept_contents.take().or(file.kept_contents);
        for (index, entry) in file.destinations.into_iter().flatten().enumerate() {
            let line = lines.of(&format!("/destinations/{index}"));
            self.add_destination(entry, path.parent().unwrap_or(path))
                .with_context(|| format!("{}: line {line}", path.display()))?;
        }
        Ok(())
    }

    fn add_destination(&mut self, entry: DestinationSettings, folder: &Path) -> Result<()> {
        let destination = Destination::new(entry, folder)?;
        let name = destination.name();
        // Cursors are files of these names, and some volumes ignore case.
        let is_taken = |other: &Destination| other.name().eq_ignore_ascii_case(name);
        ensure!(
            !self.destinations.iter().any(is_taken),
            "there is a destination `{name}` already, here or in {MANAGED_SETTINGS}; give this one another name"
        );
        ensure!(
            self.destinations.len() < MAX_DESTINATIONS,
            "there are more destinations than the limit of {MAX_DESTINATIONS}"
        );
        self.destinations.push(destination);
        Ok(())
    }

    pub fn destinations(&self) -> &[Destination] {
        &self.destinations
    }

    pub fn prompt_timeout(&self) -> Duration {
        (self.prompt_timeout).map_or(Duration::from_secs(60), |it| it.0)
    }

    pub fn kept_contents(&self) -> KeptContents {
        self.kept_contents.clone().unwrap_or_default()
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

/// A symlink that leads nowhere is not absence: it would stop shipping without a word.
fn is_absent(path: &Path) -> bool {
    (path.symlink_metadata()).is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Whoever could change a managed file would rule over every user of the machine.
pub fn check_managed(what: &str, path: &Path) -> Result<()> {
    let real = path.canonicalize();
    let real = real.with_context(|| format!("cannot read {}", path.display()))?;
    for part in real.ancestors().take(2).chain(path.parent()) {
        let is_roots = |found: std::fs::Metadata| found.uid() == 0 && found.mode() & 0o022 == 0;
        ensure!(
            part.metadata().is_ok_and(is_roots),
            "cannot trust {what} in {}: {} must belong to root and be writable by nobody else",
            path.display(),
            part.display()
        );
    }
    Ok(())
}

fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    let span = text.parse::<jiff::SignedDuration>().ok();
    (span.and_then(|span| span.try_into().ok())).ok_or_else(|| {
        de::Error::custom(format!(
            "prompt_timeout is `{text}`; give a time with its unit, as in 90s"
        ))
    })
}

/// Less than a day is a slip, such as `6m` for six months.
fn period<'de, D: Deserializer<'de>>(deserializer: D) -> Result<jiff::Span, D::Error> {
    let text = String::deserialize(deserializer)?;
    let has_days = |it: &jiff::Span| {
        it.get_years() > 0 || it.get_months() > 0 || it.get_weeks() > 0 || it.get_days() > 0
    };
    text.parse().ok().filter(has_days).ok_or_else(|| {
        de::Error::custom(format!(
            "retention is `{text}`; give days, weeks, months or years, as in 90d, 6mo or 1y"
        ))
    })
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
            ("prompt_timeout: 30", "with its unit"),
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
