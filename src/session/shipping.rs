//! Shipping during a run, and keeping the destinations' tokens from the command.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use aixgate_exporters::{Background, Destination, Origin, Shipper};
use aixgate_ledger::text;
use memchr::memmem;
use nix::unistd::{User, geteuid, gethostname};

use crate::config::{ConfigDir, Settings};

/// With the end of the process, this keeps the delay at exit under two seconds.
const LAST_CHANCE: Duration = Duration::from_millis(1500);
/// A shorter text turns up in other values by chance.
const DISTINCTIVE: usize = 8;

/// The destinations' tokens, as they are now.
pub fn tokens(settings: &Settings) -> impl Iterator<Item = OsString> {
    let tokens = settings
        .destinations()
        .iter()
        .filter_map(Destination::token);
    tokens.map(OsString::from)
}

/// Removes each variable that is named for a token or holds one, however it came to be there.
pub fn withhold(settings: &Settings, env: &mut Vec<(OsString, OsString)>) {
    let names = settings.destinations().iter();
    let names: Vec<_> = names.filter_map(Destination::secret_variable).collect();
    let tokens: Vec<_> = tokens(settings)
        .filter(|it| it.len() >= DISTINCTIVE)
        .collect();
    env.retain(|(name, value)| {
        let holds = |token: &OsString| memmem::find(value.as_bytes(), token.as_bytes()).is_some();
        !names.iter().any(|secret| name == secret) && !tokens.iter().any(holds)
    });
}

/// One for each destination.
pub fn shippers(config: &ConfigDir, settings: &Settings) -> Vec<Shipper> {
    let shipper = |it: &Destination| Shipper::new(config.path(), it.clone(), origin());
    settings.destinations().iter().map(shipper).collect()
}

fn origin() -> Origin {
    let uid = geteuid();
    let user = User::from_uid(uid).ok().flatten();
    Origin {
        host: text(gethostname().unwrap_or_default().as_bytes()).into_owned(),
        user: user.map_or_else(|| uid.to_string(), |user| user.name),
    }
}

pub struct Shipping(Background);

impl Shipping {
    /// Call it once the command's signals are blocked, so that its threads block them too.
    pub fn start(config: &ConfigDir, settings: &Settings) -> Self {
        Self(Background::start(shippers(config, settings)))
    }

    /// Call it once the session is sealed. `warn` hears of all that was not delivered.
    pub fn finish(self, warn: &dyn Fn(&str)) {
        for (name, report) in self.0.finish(LAST_CHANCE) {
            if let Some(error) = report.error {
                warn(&format!(
                    "shipping to {name}: {error}; what is left goes next time"
                ));
            }
            if let Some(fault) = report.faults.first() {
                warn(&format!("shipping to {name}: {fault}"));
            }
            if report.rejected > 0 {
                warn(&format!(
                    "shipping to {name}: it rejected {} of the events; `aixgate audit ship --status` says why",
                    report.rejected
                ));
            }
        }
    }
}
