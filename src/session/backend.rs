//! Which backend a run is to use.

use anyhow::{Result, bail};

use crate::policy::{Backend, Policy};
use crate::text::printable;

const VARIABLE: &str = "AIXGATE_BACKEND";

/// `flag` is the value of `--backend`. `None` leaves the choice to the machine.
pub fn choose(flag: Option<&str>, policy: &Policy) -> Result<Option<Backend>> {
    let (source, word) = match flag {
        Some(word) => ("--backend", word.into()),
        None => (VARIABLE, std::env::var_os(VARIABLE).unwrap_or_default()),
    };
    let asked = match word.to_ascii_lowercase().to_str().map(str::trim) {
        Some("" | "auto") => None,
        Some("view") => Some(Backend::View),
        Some("broker") => Some(Backend::Broker),
        _ => bail!(
            "{source} is `{}`; it must be auto, view or broker",
            printable(&word)
        ),
    };
    match (asked, &policy.spec().backend) {
        (Some(asked), Some((required, rule, _))) if asked != *required => bail!(
            "{source} asks for the {asked}, but {} requires the {required}",
            rule.source()
        ),
        (_, Some((required, ..))) => Ok(Some(*required)),
        (asked, None) => Ok(asked),
    }
}
