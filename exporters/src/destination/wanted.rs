//! A destination's `filter`: as it is written, and what it lets through.

use std::fmt;

use aixgate_analysis::notable::Item;
use aixgate_ledger::{Filter, SessionInfo};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::de::{SeqAccess, Visitor, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer};

use crate::Result;
use crate::error::{invalid, require};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Every event.
    #[default]
    All,
    /// The events that matter, and a summary of the rest.
    Notable,
}

#[derive(Debug, Clone)]
pub struct Wanted {
    pub level: Level,
    pub filter: Filter,
    pub has_findings: bool,
}

impl Wanted {
    /// Whether it takes anything that is worked out from several records.
    pub fn needs_analysis(&self) -> bool {
        self.has_findings || self.level == Level::Notable
    }

    /// Whether it has no condition on what an event says.
    pub fn takes_every_event(&self) -> bool {
        let Filter {
            ops, path, existed, ..
        } = &self.filter;
        !self.filter.denied_only && ops.is_empty() && path.is_none() && existed.is_none()
    }

    /// A finding goes where the event that gave rise to it does.
    pub fn takes(&self, item: &Item, time: Timestamp, takes_its_event: bool) -> bool {
        let is_in_time = self.filter.since.is_none_or(|since| time >= since);
        match item {
            Item::Finding(..) => is_in_time && self.has_findings && takes_its_event,
            _ => is_in_time && self.level == Level::Notable,
        }
    }

    /// Whether the session was over before the destination's start, which then hears nothing of it.
    pub fn starts_after(&self, info: &SessionInfo) -> bool {
        let times = info.last_moment().zip(self.filter.since);
        times.is_some_and(|(ended, since)| ended < since)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "conditions, as in {denied_only: true}"
)]
pub struct FilterSettings {
    level: Level,
    denied_only: bool,
    op: Option<Names>,
    path: Option<String>,
    profile: Option<String>,
    existed: Option<bool>,
    since: Option<String>,
    findings: Option<bool>,
}

impl FilterSettings {
    pub fn build(self) -> Result<Wanted> {
        require(
            !(self.path.iter()).any(|glob| glob.contains("${") || glob.starts_with("./")),
            "a filter's `path` knows no project and no variables; start it with `/`, `~/` or `**/`",
        )?;
        require(
            self.op.as_ref().is_none_or(|it| !it.0.is_empty()),
            "a filter's `op` names no operation; leave it out to take them all",
        )?;
        let path = self.path.map(
            |glob| match (glob.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => {
                    let home = home.canonicalize().unwrap_or(home);
                    format!("{}/{rest}", globset::escape(&home.to_string_lossy()))
                }
                _ => glob,
            },
        );
        let ops = self.op.iter().flat_map(|names| &names.0);
        let filter = Filter {
            denied_only: self.denied_only,
            ops: ops.map(|op| op.parse()).collect::<Result<_, _>>()?,
            path: path.map(|glob| glob.parse()).transpose()?,
            profile: self.profile,
            existed: self.existed,
            since: self.since.as_deref().map(since).transpose()?,
            ..Filter::default()
        };
        Ok(Wanted {
            level: self.level,
            filter,
            has_findings: self.findings.unwrap_or(true),
        })
    }
}

/// An age would move on, and so drop what a machine recorded while it was offline.
fn since(text: &str) -> Result<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
    (text.parse().or_else(|_| in_utc())).map_err(|_| {
        invalid("a filter's `since` is a date such as 2026-01-31, or an RFC 3339 time, and no age")
    })
}

/// One name, or a list of them.
#[derive(Debug, Clone)]
struct Names(Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Names {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an operation, or a list such as [exec, connect]")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self(vec![name.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(names)).map(Self)
    }
}
