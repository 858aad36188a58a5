//! The user's own side: the config folder, its keys and its disk, the policy, the destinations.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aixgate_exporters::{Destination, lag};
use aixgate_ledger::{Ledger, SessionId, VerifyOptions, verify};
use anyhow::{Result, bail, ensure};
use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access, geteuid};

use super::{Check, quoted};
use crate::config::{ConfigDir, Settings};
use crate::report::words::count;
use crate::resolve::{self, Place, Selection, profiles};

const MEGABYTE: u64 = 1_000_000;
/// A session needs about a tenth of this to begin.
const LEAST_ROOM: u64 = 2 * MEGABYTE;
const AMPLE_ROOM: u64 = 500 * MEGABYTE;
const ANOTHER_FOLDER: &str = "# Choose a folder of your own:\nexport AIXGATE_CONFIG_DIR=DIR";

pub fn check(config: &ConfigDir) -> Vec<Check> {
    let folder = config.path();
    if let Some(check) = misplaced(folder) {
        return vec![check];
    }
    let mut checks = vec![keys(folder), permissions(folder), disk(folder)];
    checks.extend(policy(config).unwrap_or_else(|error| vec![Check::error("policy", &error)]));
    checks.extend(managed_policy(config));
    checks.extend(own_profiles(config));
    match Settings::load(config) {
        Ok(settings) if settings.destinations().is_empty() => {
            checks.push(Check::ok("destinations", "none; the record stays here"));
        }
        Ok(settings) => {
            let destinations = settings.destinations().iter();
            checks.extend(destinations.map(|it| destination(folder, it)));
        }
        Err(error) => checks.push(Check::error("settings", &error)),
    }
    checks
}

/// A mistyped `AIXGATE_CONFIG_DIR` must not get a remedy that takes over /tmp or /etc.
fn misplaced(folder: &Path) -> Option<Check> {
    let found = folder.metadata().ok()?;
    let fault = if !found.is_dir() {
        "is not a folder"
    } else if found.uid() != geteuid().as_raw() && !folder.ends_with(".aixgate") {
        "belongs to another user"
    } else {
        return None;
    };
    let finding = format!("{} {fault}", folder.display());
    Some(Check::failed("config", finding).remedy(ANOTHER_FOLDER))
}

fn keys(folder: &Path) -> Check {
    match chain_continues(folder) {
        Ok(finding) => Check::ok("keys", finding),
        Err(error) => Check::error("keys", &error).remedy(format!(
            "aixgate audit verify\n\
             # To keep what is left as evidence, and start a new ledger with a new key:\n\
             (cd {} && mv keys ledger \"$(mktemp -d old.XXXXXX)\")",
            quoted(folder)
        )),
    }
}

fn chain_continues(folder: &Path) -> Result<String> {
    let trust = Ledger::local_trust(folder)?;
    let ledger = folder.join("ledger");
    if trust.key.is_none() && !ledger.join("host.redb").exists() {
        return Ok("none yet; the first session makes them".into());
    }
    let keys = folder.join("keys");
    ensure!(
        !trust.held_keys.is_empty(),
        "the keys in {} are missing or cannot be read",
        keys.display()
    );
    // No session has this id, so the time does not grow with the size of the sessions.
    let only_the_chain = VerifyOptions {
        session: Some(SessionId::generate()),
        ..trust
    };
    let report = verify(&ledger, &only_the_chain)?;
    if let Some(finding) = report.findings.first() {
        bail!("{finding}");
    }
    if let Some(reason) = report.stuck {
        bail!(reason);
    }
    Ledger::open(folder)?.head()?;
    Ok("they match the host chain; `aixgate audit verify` checks the sessions too".into())
}

fn permissions(folder: &Path) -> Check {
    let Ok(top) = folder.metadata() else {
        return Check::ok(
            "permissions",
            format!("{} is not made yet", folder.display()),
        );
    };
    // `sudo aixgate run` with the user's HOME leaves files that stop every later session.
    let inner = ["", "keys", "ledger"].map(|name| entries(&folder.join(name)));
    let is_foreign = |path: &&Path| {
        (path.symlink_metadata()).is_ok_and(|found| found.uid() != geteuid().as_raw())
    };
    let all = inner.iter().flatten().map(PathBuf::as_path);
    let (shown, word) = (folder.display(), quoted(folder));
    if let Some(path) = std::iter::once(folder).chain(all).find(is_foreign) {
        let finding = format!("{} belongs to another user", path.display());
        Check::failed("permissions", finding).remedy(format!("sudo chown -R \"$(id -u)\" {word}"))
    } else if top.mode() & 0o077 != 0 {
        let finding = format!(
            "{shown} is open to other users (mode {:o})",
            top.mode() & 0o777
        );
        Check::failed("permissions", finding).remedy(format!("chmod 700 {word}"))
    } else {
        Check::ok("permissions", format!("{shown} is yours alone"))
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn disk(folder: &Path) -> Check {
    let ledger = folder.join("ledger");
    let nearest = ledger.ancestors().find(|it| it.exists()).unwrap_or(folder);
    let measured = match nearest.is_dir() {
        true => access(nearest, AccessFlags::W_OK).and_then(|()| statvfs(nearest)),
        false => Err(nix::Error::ENOTDIR),
    };
    let volume = match measured {
        Ok(volume) => volume,
        Err(error) => {
            let finding = format!("cannot write in {}: {}", nearest.display(), error.desc());
            return Check::failed("disk", finding).remedy(ANOTHER_FOLDER);
        }
    };
    #[allow(clippy::useless_conversion, reason = "the width differs by platform")]
    let room = u64::from(volume.blocks_available()).saturating_mul(volume.fragment_size());
    let finding = format!("{} MB free for the ledger", room / MEGABYTE);
    let scarce = format!("{finding}; a session ends when it cannot be recorded");
    let remedy = "aixgate audit prune --older-than 90d";
    match room {
        ..LEAST_ROOM => Check::failed("disk", scarce).remedy(remedy),
        LEAST_ROOM..AMPLE_ROOM => Check::warning("disk", scarce).remedy(remedy),
        AMPLE_ROOM.. => Check::ok("disk", finding),
    }
}

/// The policy that a run in this folder would get.
fn policy(config: &ConfigDir) -> Result<Vec<Check>> {
    let here = Selection::default();
    if Place::find(config, &here, None)?.policy_file.is_none() {
        resolve::resolve(config, &here, None)?;
        let finding = "no .aixgate.yaml here, so each command gets its profile";
        return Ok(vec![Check::ok("policy", finding)]);
    }
    let checked = resolve::check(config, None)?;
    let file = checked.file.display();
    let verdict = match checked.lacks_trust {
        true => Check::failed(
            "policy",
            format!("{file} is not trusted as it stands; read it first"),
        )
        .remedy("aixgate policy trust"),
        false => Check::ok("policy", format!("{file} is valid")),
    };
    let warnings = checked.warnings.iter();
    let warnings = warnings.map(|warning| Check::warning("policy", warning));
    Ok(std::iter::once(verdict).chain(warnings).collect())
}

/// One that cannot be read has failed the check above already.
fn managed_policy(config: &ConfigDir) -> Option<Check> {
    let policy = resolve::profile(config, "defaults/default").ok()?;
    Some(match &policy.spec().ceiling.file {
        Some(file) => Check::ok("managed", format!("{file} bounds every run")),
        None => Check::ok("managed", "no managed policy"),
    })
}

fn own_profiles(config: &ConfigDir) -> impl Iterator<Item = Check> {
    let names = profiles::user_names(config).into_iter();
    names.map(|name| match resolve::profile(config, &name) {
        Ok(_) => Check::ok("profile", format!("{name} is valid")),
        Err(error) => Check::error("profile", &error),
    })
}

/// Nothing is sent: this is how the last attempt went, and what is waiting.
fn destination(folder: &Path, destination: &Destination) -> Check {
    let (subject, name) = ("destination", destination.name());
    let lag = match lag(folder, destination) {
        Ok(lag) => lag,
        Err(error) => return Check::failed(subject, format!("{name}: {error}")),
    };
    let waiting = match (lag.oldest, lag.last_delivery) {
        (Some(oldest), _) => {
            let events = count(lag.events, "event");
            format!("{events} waiting, the oldest from {oldest:.0}")
        }
        (None, Some(time)) => format!("nothing waiting; last delivery at {time:.0}"),
        (None, None) => "nothing waiting, and nothing delivered so far".into(),
    };
    if let Some(trouble) = lag.error.iter().chain(&lag.faults).next() {
        Check::failed(subject, format!("{name}: {trouble}; {waiting}"))
            .remedy("# Once that is mended:\naixgate audit ship")
    } else if lag.rejected.count > 0 {
        let finding = format!("{name}: it rejected {} of the events", lag.rejected.count);
        Check::warning(subject, finding).remedy("aixgate audit ship --status")
    } else if lag.events > 0 || lag.last_delivery.is_none() {
        Check::warning(subject, format!("{name}: {waiting}")).remedy("aixgate audit ship")
    } else {
        Check::ok(subject, format!("{name}: {waiting}"))
    }
}
