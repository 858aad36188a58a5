//! `aixgate audit ship`

use std::io::Write;
use std::thread;

use aixgate_exporters::{Lag, Rejected, Report, Shipper, lag};
use anyhow::{Result, ensure};
use clap::Args;

use super::count;
use crate::cli::say;
use crate::config::{ConfigDir, Settings};
use crate::session::shipping::shippers;
use crate::text::printable;

#[derive(Args, Default)]
#[group(multiple = false)]
pub struct Ship {
    /// Keep going, and send new events as they are recorded
    #[arg(long, short)]
    follow: bool,
    /// Send nothing, and show how far behind each destination is
    #[arg(long)]
    status: bool,
    /// Also offer the events that a destination rejected once more
    #[arg(long)]
    retry_rejected: bool,
    /// Give up on the events that a destination rejected
    #[arg(long)]
    forget_rejected: bool,
}

impl Ship {
    pub fn run(self) -> Result<()> {
        let config = ConfigDir::locate()?;
        let settings = Settings::load(&config)?;
        ensure!(
            !settings.destinations().is_empty(),
            "there is nowhere to ship to; add `destinations` to {}",
            config.path().join("config.yaml").display()
        );
        let mut behind = Vec::new();
        if self.status {
            for destination in settings.destinations() {
                let lag = lag(config.path(), destination)?;
                print(destination.name(), &standing(&lag));
                behind.extend((!lag.is_caught_up()).then(|| destination.name()));
            }
        } else {
            super::own_ledger(&config)?;
            let work = |shipper| self.work(&config, shipper);
            let done: Vec<_> = thread::scope(|scope| {
                let start = |shipper| scope.spawn(move || work(shipper));
                let threads: Vec<_> = shippers(&config, &settings)
                    .into_iter()
                    .map(start)
                    .collect();
                threads
                    .into_iter()
                    .map(|it| it.join().unwrap_or(false))
                    .collect()
            });
            let results = settings.destinations().iter().zip(done);
            behind.extend(results.filter(|(_, done)| !done).map(|(it, _)| it.name()));
        }
        ensure!(
            behind.is_empty(),
            "not everything is delivered to {}",
            behind.join(", ")
        );
        Ok(())
    }

    /// Whether the destination now has everything.
    fn work(&self, config: &ConfigDir, mut shipper: Shipper) -> bool {
        if self.follow {
            follow(&mut shipper);
        }
        self.once(config, &mut shipper).unwrap_or_else(|error| {
            say(&format!("{}: {error:#}", shipper.destination().name()));
            false
        })
    }

    fn once(&self, config: &ConfigDir, shipper: &mut Shipper) -> Result<bool> {
        let mut done = Vec::new();
        if self.forget_rejected {
            let forgotten = count(shipper.forget_rejected()?, "rejected event");
            done.push(format!("gave up on {forgotten}"));
        }
        let retried = self.retry_rejected.then(|| shipper.retry_rejected());
        let report = match retried {
            Some(report) if report.error.is_some() => report,
            Some(retried) => {
                let mut report = shipper.ship();
                report.delivered += retried.delivered;
                report.faults.extend(retried.faults);
                report
            }
            None => shipper.ship(),
        };
        let events = count(report.delivered, "event");
        done.push(
            match shipper.destination().gives_receipts() || report.delivered == 0 {
                true => format!("delivered {events}"),
                false => format!("sent {events}, for which syslog gives no receipt"),
            },
        );
        done.extend(refused_extras(&report));
        let mut trouble = trouble(&report);
        if report.error.is_some()
            && let Ok(lag) = lag(config.path(), shipper.destination())
        {
            done.push(waiting(&lag));
        }
        trouble.extend(rejections(&shipper.rejected()?));
        let name = shipper.destination().name();
        print(name, &[done.join("; ")]);
        if !trouble.is_empty() {
            say(&format!("{name}: {}", trouble.join("\n")));
        }
        Ok(trouble.is_empty())
    }
}

/// Speaks when something changes, and is otherwise silent.
fn follow(shipper: &mut Shipper) {
    let mut known = None;
    shipper.follow(|shipper, report| {
        let name = shipper.destination().name();
        if (report.rejected > 0 || known.is_none())
            && let Ok(rejected) = shipper.rejected()
            && rejected.count > 0
        {
            say(&format!("{name}: {}", rejections(&rejected).join("\n")));
        }
        for refusal in refused_extras(&report) {
            say(&format!("{name}: {refusal}"));
        }
        let now = match &*trouble(&report) {
            [] => "up to date, and following".into(),
            trouble => format!("{}; trying again", trouble.join("\n")),
        };
        if known.as_ref() != Some(&now) {
            say(&format!("{name}: {now}"));
            known = Some(now);
        }
    });
}

/// The status is the answer, so output that nobody reads does not change it.
fn print(name: &str, lines: &[String]) {
    let lines: Vec<_> = lines.iter().map(printable).collect();
    let _ = writeln!(std::io::stdout(), "{name}: {}", lines.join("\n  "));
}

/// What a receiver that was set up for events alone turned down. That is no failure.
fn refused_extras(report: &Report) -> Vec<String> {
    let digest = report.digest_refusal.iter().map(|reason| format!(
        "it rejected a digest, so `audit fleet` cannot check its copy ({reason}); to send none, set `digests: false`"
    ));
    let finding = report.finding_refusal.iter().map(|reason| {
        format!(
            "it rejected a finding ({reason}); to send none, put `findings: false` in its `filter`"
        )
    });
    digest.chain(finding).collect()
}

fn trouble(report: &Report) -> Vec<String> {
    let error = report.error.iter().map(ToString::to_string);
    error.chain(report.faults.iter().cloned()).collect()
}

fn waiting(lag: &Lag) -> String {
    let events = count(lag.events, "event");
    match lag.oldest {
        Some(oldest) => format!("{events} waiting, the oldest from {oldest:.0}"),
        None => format!("{events} waiting"),
    }
}

/// A destination's lag and health. The first line can stand alone.
pub fn standing(lag: &Lag) -> Vec<String> {
    let state = match lag.is_caught_up() {
        true => "up to date".into(),
        false => waiting(lag),
    };
    let mut lines = vec![match lag.last_delivery {
        Some(time) => format!("{state}; last delivery at {time:.0}"),
        None => format!("{state}; nothing delivered so far"),
    }];
    lines.extend(lag.error.iter().chain(&lag.faults).cloned());
    lines.extend(rejections(&lag.rejected));
    lines
}

fn rejections(rejected: &Rejected) -> Vec<String> {
    if rejected.count == 0 {
        return Vec::new();
    }
    let (events, file) = (count(rejected.count, "event"), rejected.file.display());
    let mut lines = vec![format!("{events} rejected, and listed in {file}")];
    lines.extend(rejected.latest.iter().map(|it| match &it.ids[..] {
        [first, .., last] => format!(
            "{} of those from {first} to {last}: {}",
            it.count, it.reason
        ),
        ids => format!("{}: {}", ids.concat(), it.reason),
    }));
    lines.push("To settle this, pass `audit ship` --retry-rejected or --forget-rejected.".into());
    lines
}
