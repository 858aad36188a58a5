//! Comparing a ledger with heads that were kept elsewhere.

use std::collections::HashMap;

use super::Report;
use crate::read::HostChain;
use crate::{Anchor, Error, Finding, Hash, Result, SessionId};

/// For each session, the hashes that anchors saw, in order of sequence number.
pub type Marks = HashMap<SessionId, Vec<(u64, Hash)>>;

/// Checks the host chain against each anchor, and gives what is left to check in sessions.
pub fn check(chain: &HostChain, anchors: &[Anchor], report: &mut Report) -> Result<Marks> {
    let mut marks = Marks::new();
    let Some((first_key, note_key)) = chain.keys() else {
        return Ok(marks);
    };
    for anchor in anchors {
        let (ours, entries) = (first_key.name(), anchor.entries);
        if anchor.origin == ours && !anchor.is_signed_by(&note_key) {
            return Err(Error::Invalid(
                "an anchor's signature is wrong: it was changed after it was made".into(),
            ));
        }
        let taken = anchor.time().map(|time| format!(" of {time:.0}"));
        let taken = taken.unwrap_or_default();
        let reason = match chain.links.get(entries as usize - 1) {
            _ if anchor.origin != ours => {
                format!(
                    "the anchor is of the ledger {}, and this is {ours}. \
                     Either the anchor is another machine's, or the whole ledger was replaced",
                    anchor.origin
                )
            }
            None => format!(
                "rollback: the ledger ends before the point that the anchor{taken} saw, so its latest records were removed \
                 (it has {} of {entries} host entries). \
                 A bundle or copy that is older than the anchor looks the same: if this may be one, check a new one",
                chain.links.len()
            ),
            Some(link) if link.hash != anchor.hash => format!(
                "history was rewritten: the anchor{taken} saw other sessions than the ledger has now. \
                 That happens when an earlier copy, such as a backup, is put back and then used"
            ),
            Some(_) => {
                report.anchors += 1;
                for &(id, records, hash) in &anchor.sessions {
                    marks.entry(id).or_default().push((records - 1, hash));
                }
                continue;
            }
        };
        report.findings.push(Finding::new(reason));
    }
    for marks in marks.values_mut() {
        marks.sort_by_key(|&(seq, _)| seq);
    }
    Ok(marks)
}
