//! Checking everything in a ledger, without changing anything.

mod anchors;
mod report;
mod sessions;

use std::path::Path;

use jiff::Timestamp;

pub use report::{Omitted, Report, SessionReport, Verdict};

use crate::format::entry::Fact;
use crate::format::timestamp;
use crate::read::{HostChain, Link, Source};
use crate::{Anchor, Error, Filter, Finding, PublicKey, Reader, Result, SessionId, State};

#[derive(Debug, Clone, Default)]
pub struct VerifyOptions {
    /// The ledger's first public key. Without it, the ledger's own word is taken for it.
    pub key: Option<PublicKey>,
    /// Keys that the host held before the check began. If the chain names none of them, an earlier
    /// copy of the ledger was put in its place.
    pub held_keys: Vec<PublicKey>,
    /// Earlier heads that the ledger must still contain.
    pub anchors: Vec<Anchor>,
    /// Accepts the pruning of sessions that ended before this time.
    pub allow_pruned_before: Option<Timestamp>,
    /// Accepts that these sessions were erased, whatever their age.
    pub allow_erased: Vec<SessionId>,
    /// Whether a bundle that leaves out a session is incomplete.
    pub complete: bool,
    /// Checks the host chain and only this session.
    pub session: Option<SessionId>,
}

/// Checks a ledger folder or a bundle. Damage is a finding in the report; an error means that
/// checking could not start.
pub fn verify(path: &Path, options: &VerifyOptions) -> Result<Report> {
    let source = Source::open(path)?;
    // Listed before the chain is read, because a file appears only after its entry.
    let mut present = source.present()?;
    let mut reader = Reader::load(source, HostChain::strict(options.key))?;

    let mut report = Report::of(&reader);
    if report.findings.is_empty() {
        match reader.source.check_host_pages() {
            Err(Error::Tampered(finding)) => report.findings.push(finding),
            checked => checked?,
        }
    }
    if report.findings.is_empty()
        && let Err(Error::Tampered(finding)) = reader.source.check_host_writable()
    {
        report.stuck = Some(format!(
            "The ledger can be read but not continued, so no new session can start: {finding}."
        ));
        report.limits.extend(report.stuck.clone());
    }
    let is_held = |link: &Link| options.held_keys.contains(&link.next_key);
    if !options.held_keys.is_empty()
        && reader.finding().is_none()
        && !reader.chain.links.iter().any(is_held)
    {
        let reason = "rollback: an earlier copy of the ledger was put back, and the sessions since then are gone. It does not reach the key that this machine holds";
        report.findings.push(Finding::new(reason));
    }
    let marks = anchors::check(&reader.chain, &options.anchors, &mut report)?;
    let listed = reader.sessions(&Filter {
        session: options.session,
        ..Filter::default()
    });
    report.sessions = sessions::check(&listed, &marks);
    present.retain(|&id| {
        reader.chain.listed(id).is_none() && options.session.is_none_or(|only| only == id)
    });
    report
        .sessions
        .extend(present.into_iter().map(|id| unlisted(&reader, id)));
    report.omitted_sessions = omitted(&reader);
    report.omitted = report.omitted_sessions.iter().map(|it| it.id).collect();

    if report
        .sessions
        .iter()
        .any(|session| session.state == State::Tampered)
    {
        excuse_newly_pruned(&mut reader, &mut report)?;
    }
    judge_pruning(&reader.chain, options, &mut report);
    state_limits(&reader.chain, options, &mut report);
    report.conclude(options.complete);
    Ok(report)
}

fn omitted(reader: &Reader) -> Vec<Omitted> {
    let sessions = reader.chain.sessions.iter();
    sessions
        .filter(|listed| !reader.source.offers(listed.id))
        .map(|listed| Omitted {
            id: listed.id,
            started: Some(timestamp(listed.opened)),
            ended: listed.pin().map(|pin| timestamp(pin.latest)),
            records: listed.pin().map(|pin| pin.records),
            pruned: listed.pruned.is_some(),
        })
        .collect()
}

fn unlisted(reader: &Reader, id: SessionId) -> SessionReport {
    let reason = match reader.finding() {
        Some(_) => "the intact part of the host chain does not name it",
        None => {
            "the host chain does not name it: it comes from another ledger, or the chain was cut"
        }
    };
    let mut session = SessionReport::new(id, State::Tampered, None);
    session.fail(Error::tampered(reason));
    session
}

/// A file that a prune removed during the check is not missing.
fn excuse_newly_pruned(reader: &mut Reader, report: &mut Report) -> Result<()> {
    if reader.finding().is_none() {
        reader.refresh()?;
    }
    for session in &mut report.sessions {
        if reader
            .chain
            .listed(session.id)
            .is_some_and(|listed| listed.pruned.is_some())
        {
            *session = SessionReport::new(session.id, State::Pruned, session.started);
        }
    }
    Ok(())
}

/// Whoever holds the current key can prune, so the auditor must say which pruning was expected.
/// A session's age comes from entries that were signed with earlier keys.
fn judge_pruning(chain: &HostChain, options: &VerifyOptions, report: &mut Report) {
    for session in report
        .sessions
        .iter_mut()
        .filter(|session| session.state == State::Pruned)
    {
        let Some(ended) = chain
            .listed(session.id)
            .and_then(|listed| listed.last_moment())
        else {
            continue;
        };
        session.ended = Some(ended);
        let erased = chain.listed(session.id).filter(|listed| listed.is_erased);
        session.erased = erased.and_then(|listed| listed.pruned).map(timestamp);
        let is_old = (options.allow_pruned_before).is_some_and(|limit| ended < limit);
        session.unchecked = match session.erased {
            _ if is_old => None,
            Some(_) if options.allow_erased.contains(&session.id) => None,
            Some(erased) => Some(format!(
                "its events were erased on request at {erased:.0}, and it ended at {ended:.0}"
            )),
            None => Some(format!(
                "its events were deleted, and it ended at {ended:.0}"
            )),
        };
    }
}

fn state_limits(chain: &HostChain, options: &VerifyOptions, report: &mut Report) {
    let mut limits = Vec::new();
    if options.anchors.is_empty() {
        limits.push("No anchor was given, so a rollback of the whole ledger to an earlier state would not show.".into());
    }
    if !report.omitted.is_empty() {
        limits.push(format!(
            "The bundle leaves out {} of the host's sessions.",
            report.omitted.len()
        ));
    }
    let times: Vec<_> = chain.entries().map(|entry| entry.micros).collect();
    if let Some(index) = times.windows(2).position(|pair| pair[1] < pair[0]) {
        let [from, to] = [index, index + 1].map(|index| timestamp(times[index]));
        limits.push(format!(
            "The host's clock went back from {from} to {to}, at host entry {}.",
            index + 1
        ));
    }
    if chain
        .entries()
        .any(|entry| matches!(entry.fact, Fact::Unknown))
    {
        limits.push("Some host entries are from a later release. They are genuine, but were not understood.".into());
    }
    report.limits.extend(limits);
}
