//! Times as users give them.

use anyhow::{Context, Result, bail};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// A time ago (`24h`, `7d`), a date, or an RFC 3339 time. One without an offset is in UTC, as the
/// ledger's times are.
pub fn parse(text: &str) -> Result<Timestamp> {
    parse_at(text.trim(), Timestamp::now())
}

fn parse_at(text: &str, now: Timestamp) -> Result<Timestamp> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    if let Ok(time) = text.parse::<DateTime>() {
        return Ok(TimeZone::UTC.to_timestamp(time)?);
    }
    let Ok(age) = text.parse::<Span>() else {
        bail!(
            "expected an age such as 30m, 24h or 7d, a date such as 2026-01-31, or an RFC 3339 time"
        );
    };
    let then = now.to_zoned_datetime(TimeZone::UTC).checked_sub(age.abs());
    Ok(then.context("that is too long ago")?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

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
