//! What one ledger's digests say, and whether they agree with each other.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use aixgate_ledger::PublicKey;

use super::matching::{Key, Session};
use super::report::{Problem, Standing};
use crate::digest::Digest;

const RESTORED: &str = "as when a backup is put back or a machine is cloned";

pub struct Signer {
    pub key: PublicKey,
    /// By chain, number and name.
    links: BTreeMap<(String, u64, String), Link>,
    /// For a number of host entries: each hash that was stated for it, and when first.
    positions: BTreeMap<u64, BTreeMap<String, i64>>,
    /// The newest digest, without its lists.
    pub latest: Digest,
    /// For each session, the highest `seq` that is listed, or `u64::MAX` once its end is.
    pub sessions: HashMap<Session, u64>,
    /// The sessions that did not end sealed, or were erased, each with the word for that.
    pub endings: BTreeSet<(String, String)>,
    /// The id of each finding, in its two parts.
    pub findings: BTreeSet<(String, String)>,
    pub policies: BTreeMap<String, u64>,
    pub caught_up: Option<i64>,
    /// The destination had messages before this time, for which no digest was made.
    pub history_until: Option<i64>,
    pub has_later_version: bool,
}

struct Link {
    previous: Option<(String, i64)>,
    time: i64,
    entries: u64,
}

impl Signer {
    pub fn new(key: PublicKey) -> Self {
        Self {
            key,
            links: BTreeMap::new(),
            positions: BTreeMap::new(),
            latest: Digest::default(),
            sessions: HashMap::new(),
            endings: BTreeSet::new(),
            findings: BTreeSet::new(),
            policies: BTreeMap::new(),
            caught_up: None,
            history_until: None,
            has_later_version: false,
        }
    }

    /// Tells whether the digest is new.
    pub fn add(&mut self, name: String, digest: &Digest) -> bool {
        let place = (digest.chain.clone(), digest.number, name);
        let Entry::Vacant(vacant) = self.links.entry(place) else {
            return false;
        };
        vacant.insert(Link {
            previous: digest.previous.clone(),
            time: digest.time,
            entries: digest.positions.keys().last().copied().unwrap_or(0),
        });
        for (&entries, hash) in &digest.positions {
            let stated = self.positions.entry(entries).or_default();
            let first = stated.entry(hash.clone()).or_insert(digest.time);
            *first = digest.time.min(*first);
        }
        for (policy, &sessions) in &digest.policies {
            let count = self.policies.entry(policy.clone()).or_default();
            *count = count.saturating_add(sessions);
        }
        self.caught_up = self.caught_up.max(digest.caught_up);
        self.history_until = (self.history_until).max(digest.has_history.then_some(digest.time));
        if (digest.time, digest.number) >= (self.latest.time, self.latest.number) {
            self.latest = Digest {
                messages: BTreeMap::new(),
                ..digest.clone()
            };
        }
        true
    }

    /// `session` and `rest` are the parts of the id that `key` stands for.
    pub fn add_listed(&mut self, key: Key, session: &str, rest: &str) {
        if !key.has_session() {
            return;
        }
        let highest = self.sessions.entry(key.session).or_default();
        match (key.seq(), rest) {
            (Some(seq), _) => *highest = seq.max(*highest),
            (None, "sealed") => *highest = u64::MAX,
            (None, name) if name.starts_with("finding-") => {
                self.findings.insert((session.into(), name.into()));
            }
            (None, name) if name == "start" || name.contains('-') => {}
            (None, state) => drop(self.endings.insert((session.into(), state.into()))),
        }
    }

    /// The time of each digest, in order.
    pub fn times(&self) -> Vec<i64> {
        let mut times: Vec<_> = self.links.values().map(|link| link.time).collect();
        times.sort_unstable();
        times
    }

    /// Digests that are missing, unless they are from before `since`.
    pub fn gaps(&self, since: Option<i64>) -> Vec<Problem> {
        let mut gaps = Vec::new();
        let mut last: Option<(&str, u64, i64)> = None;
        for ((chain, number, _), link) in &self.links {
            let before = last.replace((chain, *number, link.time));
            let before = before.filter(|it| it.0 == chain.as_str());
            let lost = number.saturating_sub(before.map_or(0, |it| it.1.saturating_add(1)));
            let lost_until = link.previous.as_ref().map_or(link.time, |it| it.1);
            if lost == 0 || since.is_some_and(|since| lost_until < since) {
                continue;
            }
            gaps.push(match before {
                Some((.., time)) => {
                    let detail = format!("digests that are not here: {lost}, so what they list may be lost too");
                    Problem::new(Standing::MissingMessages, time, detail)
                }
                None => {
                    let detail = format!(
                        "digests before the first that is here: {lost}; if the export begins on purpose after them, give its start with --since"
                    );
                    Problem::new(Standing::Unknown, lost_until, detail)
                }
            });
        }
        gaps
    }

    /// The first sign of each kind that the machine has signed two histories.
    pub fn contradictions(&self) -> Vec<Problem> {
        let links = || self.links.iter();
        let pairs = links().zip(links().skip(1));
        let forks = pairs.filter_map(|(((chain, number, name), a), ((same, next, _), b))| {
            let is_fork = match next.checked_sub(*number) {
                Some(0) => true,
                Some(1) => b.previous.as_ref().is_none_or(|it| it.0 != *name),
                _ => false,
            };
            (chain == same && is_fork).then_some(a.time.max(b.time))
        });
        let restated = self.positions.values().filter(|hashes| hashes.len() > 1);
        let restated = restated.filter_map(|hashes| hashes.values().copied().max());
        [
            (
                forks.min(),
                "it signed two digests for one place in its chain",
            ),
            (
                restated.min(),
                "its ledger has other sessions than it had before",
            ),
            (
                self.first_rollback(),
                "its ledger is shorter than it was before",
            ),
        ]
        .into_iter()
        .filter_map(|(time, what)| {
            let detail = format!("{what}, {RESTORED}");
            Some(Problem::new(Standing::Rewritten, time?, detail))
        })
        .collect()
    }

    /// Within a chain, the numbers give the order. Between chains only the clock does, and two
    /// shippers may look at the ledger in one order and sign in the other. So there a chain counts
    /// only against those that began after its digest.
    fn first_rollback(&self) -> Option<i64> {
        let links = || self.links.iter();
        let within = (links().zip(links().skip(1)))
            .filter(|((a, earlier), (b, later))| {
                a.0 == b.0 && a.1 < b.1 && later.entries < earlier.entries
            })
            .map(|(_, (_, later))| later.time);
        let firsts = links().filter(|(place, _)| place.1 == 0);
        let between = firsts.filter_map(|(_, first)| {
            let was_longer = |it: &Link| it.time < first.time && it.entries > first.entries;
            self.links.values().any(was_longer).then_some(first.time)
        });
        within.chain(between).min()
    }
}
