//! Times as users give them.

use std::fmt;

use anyhow::{Context, Result, bail};
use jiff::civil::DateTime;
use jiff::fmt::friendly::{Designator, Spacing, SpanPrinter};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// A time ago (`24h`, `7d`), a date, or an RFC 3339 time. One without an offset is in UTC, as the
/// ledger's times are.
pub fn parse(text: &str) -> Result<Timestamp> {
    parse_at(text.trim(), Timestamp::now())
}

fn parse_at(text: &str, now: Timestamp) -> Result<Timestamp> {
    CutOff::at(text, now).map(|it| it.time)
}

/// A time, and the age that it was given as, if it was.
#[derive(Clone, Copy)]
pub struct CutOff {
    pub time: Timestamp,
    age: Option<Span>,
    /// Whether the age is only a number and `m`, which some take for months.
    pub is_bare_minutes: bool,
}

impl CutOff {
    pub fn parse(text: &str) -> Result<Self> {
        Self::at(text.trim(), Timestamp::now())
    }

    fn at(text: &str, now: Timestamp) -> Result<Self> {
        let (time, age) = if let Ok(time) = text.parse() {
            (time, None)
        } else if let Ok(time) = text.parse::<DateTime>() {
            (TimeZone::UTC.to_timestamp(time)?, None)
        } else if let Ok(age) = text.parse::<Span>() {
            (ago(age, now)?, Some(age.abs()))
        } else {
            bail!(
                "expected an age such as 30m (minutes), 24h, 7d or 3mo (months), a date such as 2026-01-31, or an RFC 3339 time"
            );
        };
        let number = text.strip_suffix('m').map(str::trim_end);
        Ok(Self {
            time,
            age,
            is_bare_minutes: number.is_some_and(|it| it.parse::<f64>().is_ok()),
        })
    }
}

/// "more than 3 minutes ago, before 2026-03-10T11:57:00Z".
impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(age) = &self.age {
            write!(f, "more than {} ago, ", in_words(age))?;
        }
        write!(f, "before {:.0}", self.time)
    }
}

pub fn ago(age: Span, now: Timestamp) -> Result<Timestamp> {
    let then = now.to_zoned_datetime(TimeZone::UTC).checked_sub(age.abs());
    Ok(then.context("that is too long ago")?.timestamp())
}

/// "3 minutes".
pub fn in_words(age: &Span) -> String {
    let printer = SpanPrinter::new().designator(Designator::Verbose);
    (printer.spacing(Spacing::BetweenUnitsAndDesignators)).span_to_string(age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_spelled_out_and_only_a_bare_m_is_in_doubt() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        for (text, told, is_in_doubt) in [
            (
                "3m",
                "more than 3 minutes ago, before 2026-03-10T11:57:00Z",
                true,
            ),
            (
                "3min",
                "more than 3 minutes ago, before 2026-03-10T11:57:00Z",
                false,
            ),
            (
                "1h 3m",
                "more than 1 hour 3 minutes ago, before 2026-03-10T10:57:00Z",
                false,
            ),
            (
                "3mo",
                "more than 3 months ago, before 2025-12-10T12:00:00Z",
                false,
            ),
            ("2026-01-31", "before 2026-01-31T00:00:00Z", false),
        ] {
            let cut_off = CutOff::at(text, now).unwrap();
            assert_eq!(
                (&*cut_off.to_string(), cut_off.is_bare_minutes),
                (told, is_in_doubt)
            );
        }
    }

    #[test]
    fn ages_dates_and_times_are_understood() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("24h", "2026-03-09T12:00:00Z"),
            ("7d", "2026-03-03T12:00:00Z"),
            ("90m", "2026-03-10T10:30:00Z"),
            ("2 weeks ago", "2026-02-24T12:00:00Z"),
            ("2026-01-31", "2026-01-31T00:00:00Z"),
            ("2026-01-31 08:15", "2026-01-31T08:15:00Z"),
            ("2026-01-31T08:00:00+02:00", "2026-01-31T06:00:00Z"),
        ] {
            assert_eq!(parse_at(text, now).unwrap().to_string(), expected, "{text}");
        }
        for text in ["", "30", "soon", "2026-02-30", "19998y"] {
            assert!(parse_at(text, now).is_err(), "{text}");
        }
    }
}
