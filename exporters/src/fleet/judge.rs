//! From digests and messages to how each machine stands.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use aixgate_ledger::PublicKey;
use jiff::Timestamp;

use super::chain::Signer;
use super::matching::{Key, Role, Row, Session};
use super::report::{FleetReport, Machine, Problem, Standing, timestamp};
use super::{Fleet, FleetOptions};
use crate::Result;

/// An event is on its machine's disk well within this many seconds of its time.
const COMMIT_DELAY: i64 = 60;

/// What can be wrong with one message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Changed,
    Invented,
    Missing,
    /// No digest lists it, and none that is here should.
    Unlisted,
    BeforeDigests,
}

impl Fault {
    fn problem(self, tally: &Tally) -> Problem {
        let (standing, what) = match self {
            Self::Changed => (
                Standing::Rewritten,
                "messages that differ from what was sent",
            ),
            Self::Invented => (Standing::Rewritten, "messages that the machine never sent"),
            Self::Missing => (
                Standing::MissingMessages,
                "messages that were sent and are not here",
            ),
            Self::Unlisted => (
                Standing::Unknown,
                "messages whose digest is not here (--until leaves out the latest)",
            ),
            Self::BeforeDigests => (
                Standing::Unknown,
                "messages from before it sent digests (--since leaves them out)",
            ),
        };
        let (time, key) = tally.first;
        Problem::new(
            standing,
            time,
            format!("{what}: {}, such as {key}", tally.count),
        )
    }
}

struct Tally {
    count: u64,
    first: (i64, Key),
}

/// A machine while it is judged. The first ones are the signers, in their order.
#[derive(Default)]
struct Subject {
    signer: Option<Signer>,
    is_enrolled: bool,
    has_gaps: bool,
    faults: BTreeMap<Fault, Tally>,
    machine: Machine,
}

struct Judge {
    options: FleetOptions,
    subjects: Vec<Subject>,
    /// The subject whose digests list each session.
    sessions: HashMap<Session, usize>,
    senders: Vec<(String, String)>,
    /// The subject that each sender turned out to be.
    of_sender: HashMap<u32, usize>,
}

pub fn judge(fleet: Fleet) -> Result<FleetReport> {
    let since = fleet.options.since.map(|it| it.as_second());
    let signers = fleet.signers.items.into_iter();
    let (senders, forged): (_, Vec<_>) = fleet.senders.items.into_iter().unzip();
    let mut judge = Judge {
        options: fleet.options,
        subjects: signers.map(|(_, it)| Subject::of(it, since)).collect(),
        sessions: HashMap::new(),
        senders,
        of_sender: HashMap::new(),
    };
    judge.enrol();
    judge.index_sessions();
    judge.find_replacements();
    (fleet.matching).for_each(|listed, received| judge.compare(listed, received))?;
    for (sender, (count, time)) in (0..).zip(forged).filter_map(|(at, it)| Some((at, it?))) {
        let subject = judge.sender(sender);
        let detail = format!("digests that were changed after they were signed: {count}");
        let problem = Problem::new(Standing::Rewritten, time, detail);
        judge.subjects[subject].machine.problems.push(problem);
    }
    let subjects = judge.subjects.into_iter();
    let mut machines: Vec<_> = subjects.map(|it| it.conclude(&judge.options)).collect();
    machines.sort_by_key(|it| (Reverse(it.status), it.name.clone()));
    Ok(FleetReport {
        status: machines.first().map(|it| it.status).unwrap_or_default(),
        machines,
        other_lines: fleet.other_lines,
    })
}

impl Judge {
    /// A key that an enrolled ledger has handed over to is enrolled as well.
    fn enrol(&mut self) {
        let mut keys = self.options.keys.clone();
        keys.reverse();
        let mut handed_over = Vec::new();
        // Those that were enrolled by name come first, so that each keeps its own name.
        while let Some((name, key)) = keys.pop().or_else(|| handed_over.pop()) {
            let subject = self.with_key(key);
            if std::mem::replace(&mut subject.is_enrolled, true) {
                continue;
            }
            if let Some(successor) = subject.successor() {
                let note = format!("it handed over to the key {}", successor.name());
                subject.machine.notes.push(note);
                handed_over.push((format!("{name} (successor)"), successor));
            }
            subject.machine.name = name;
        }
    }

    fn with_key(&mut self, key: PublicKey) -> &mut Subject {
        let name = Some(key.name());
        let is_it = |subject: &Subject| match &subject.signer {
            Some(signer) => signer.key == key,
            None => subject.machine.ledger == name,
        };
        let place = self.subjects.iter().position(is_it).unwrap_or_else(|| {
            self.subjects.push(Subject::default());
            self.subjects.len() - 1
        });
        self.subjects[place].machine.ledger = name;
        &mut self.subjects[place]
    }

    /// Anyone can sign a digest that lists another's session, so the enrolled have the last word.
    fn index_sessions(&mut self) {
        for enrolled in [false, true] {
            for (place, subject) in self.subjects.iter().enumerate() {
                let signer = subject
                    .signer
                    .iter()
                    .filter(|_| subject.is_enrolled == enrolled);
                let sessions = signer.flat_map(|it| it.sessions.keys());
                self.sessions.extend(sessions.map(|&it| (it, place)));
            }
        }
    }

    /// A key that is not enrolled, and goes on where an enrolled one of the same user and host stopped.
    fn find_replacements(&mut self) {
        let strangers = self.subjects.iter().filter(|it| !it.is_enrolled);
        let strangers: Vec<_> = strangers
            .filter_map(|it| {
                Some((
                    it.signer.as_ref()?.latest.clone(),
                    it.machine.since,
                    it.machine.ledger.clone()?,
                ))
            })
            .collect();
        for (digest, since, ledger) in strangers {
            for subject in self.subjects.iter_mut().filter(|it| it.is_enrolled) {
                let has_stopped = subject.machine.last_digest <= Some(timestamp(digest.time));
                if has_stopped
                    && subject.successor().is_none()
                    && subject.is(&digest.host, &digest.user)
                {
                    subject.machine.problems.push(Problem {
                        status: Standing::Replaced,
                        since,
                        detail: format!("its user and host now sign with the key {ledger}, to which it never handed over"),
                    });
                }
            }
        }
    }

    /// Judges one id, by the digests that list it and the copies that were received.
    fn compare(&mut self, listed: &[Row], received: &[Row]) {
        let Some(first) = listed.first() else {
            if let Some(row) = received.iter().find(|it| it.role == Role::Received) {
                self.unlisted(row);
            }
            return;
        };
        let mut owners: Vec<_> = listed.iter().map(|row| row.owner).collect();
        owners.sort_unstable();
        owners.dedup();
        for owner in owners {
            let own = || listed.iter().filter(|row| row.owner == owner);
            let is_listed = |copy: &Row| own().any(|row| row.fingerprint == copy.fingerprint);
            let time = own().map(|row| row.time).min().unwrap_or(first.time);
            let subject = &mut self.subjects[owner as usize];
            if !received.iter().all(is_listed) {
                subject.add(Fault::Changed, time, first.key);
            } else if !received.is_empty() {
                subject.machine.messages += 1;
            } else if own().all(|row| row.role == Role::Listed) {
                subject.add(Fault::Missing, time, first.key);
            }
        }
    }

    fn unlisted(&mut self, row: &Row) {
        let FleetOptions { since, until, .. } = self.options;
        let time = timestamp(row.time);
        if since.is_some_and(|since| row.time < since.as_second())
            || until.is_some_and(|until| time >= until)
        {
            return;
        }
        let place = match self.sessions.get(&row.key.session) {
            Some(&place) => place,
            None => self.sender(row.owner),
        };
        let subject = &mut self.subjects[place];
        let fault = match &subject.signer {
            Some(signer) if signer.history_until.is_some_and(|it| row.time <= it) => {
                Fault::BeforeDigests
            }
            Some(signer) if !subject.has_gaps && !signer.has_later_version => {
                let highest = signer.sessions.get(&row.key.session);
                let is_passed = highest
                    .zip(row.key.seq())
                    .is_some_and(|(&highest, seq)| seq < highest);
                let is_overdue =
                    (signer.caught_up).is_some_and(|it| row.time < it.saturating_sub(COMMIT_DELAY));
                if is_passed || is_overdue {
                    Fault::Invented
                } else {
                    Fault::Unlisted
                }
            }
            _ => Fault::Unlisted,
        };
        subject.add(fault, row.time, row.key);
    }

    /// The subject that last signed for this sender's user and host, or else a new one.
    fn sender(&mut self, sender: u32) -> usize {
        *self.of_sender.entry(sender).or_insert_with(|| {
            let (host, user) = &self.senders[sender as usize];
            let subjects = self.subjects.iter().enumerate();
            let known = subjects.filter(|(_, it)| it.is(host, user) || it.is_named_for(host, user));
            let known = known.max_by_key(|(_, it)| (it.is(host, user), it.machine.last_digest));
            known.map(|it| it.0).unwrap_or_else(|| {
                let mut subject = Subject::default();
                subject.name_after(host, user);
                self.subjects.push(subject);
                self.subjects.len() - 1
            })
        })
    }
}

impl Subject {
    fn of(signer: Signer, since: Option<i64>) -> Self {
        let (times, latest) = (signer.times(), &signer.latest);
        let mut subject = Self::default();
        subject.name_after(&latest.host, &latest.user);
        let machine = &mut subject.machine;
        machine.ledger = Some(signer.key.name());
        machine.since = times.first().copied().map(timestamp);
        machine.last_digest = times.last().copied().map(timestamp);
        machine.policies = signer.policies.clone();
        for kind in signer
            .findings
            .iter()
            .filter_map(|it| it.1.split('-').nth(1))
        {
            *machine.findings.entry(kind.into()).or_default() += 1;
        }
        machine.pruned_sessions = latest.pruned;
        machine.oldest_kept = latest.oldest_kept.map(timestamp);
        machine.problems = signer.gaps(since);
        subject.has_gaps = !machine.problems.is_empty();
        machine.problems.extend(signer.contradictions());
        subject.signer = Some(signer);
        subject
    }

    fn name_after(&mut self, host: &str, user: &str) {
        self.machine.name = format!("{user} on {host}");
        (self.machine.host, self.machine.user) = (Some(host.into()), Some(user.into()));
    }

    /// An enrolled key that has signed nothing is known only by the name that it was enrolled under.
    fn is(&self, host: &str, user: &str) -> bool {
        match (&self.machine.host, &self.machine.user) {
            (Some(own_host), Some(own_user)) => own_host == host && own_user == user,
            _ => self.is_named_for(host, user),
        }
    }

    fn is_named_for(&self, host: &str, user: &str) -> bool {
        self.machine.name == host || self.machine.name == format!("{host}-{user}")
    }

    fn successor(&self) -> Option<PublicKey> {
        self.signer
            .as_ref()?
            .latest
            .successor
            .as_ref()?
            .parse()
            .ok()
    }

    fn add(&mut self, fault: Fault, time: i64, key: Key) {
        let first = (time, key);
        let tally = self
            .faults
            .entry(fault)
            .or_insert(Tally { count: 0, first });
        tally.count += 1;
        tally.first = tally.first.min(first);
    }

    fn conclude(mut self, options: &FleetOptions) -> Machine {
        let faults = self.faults.iter();
        let mut problems: Vec<_> = faults.map(|(fault, tally)| fault.problem(tally)).collect();
        problems.append(&mut self.machine.problems);
        problems.extend(self.absence(options));
        problems.sort_by_key(|it| (Reverse(it.status), it.since));
        let notes = self.signer.as_ref().map(|it| notes(it, options));
        let mut machine = self.machine;
        machine.notes.extend(notes.into_iter().flatten());
        if let Some(worst) = problems.first() {
            (machine.status, machine.since) = (worst.status, worst.since);
        }
        Machine {
            problems,
            ..machine
        }
    }

    /// Why there is no recent digest that can be believed.
    fn absence(&self, options: &FleetOptions) -> Option<Problem> {
        let problem = |status, since, detail: &str| {
            let detail = detail.into();
            Some(Problem {
                status,
                since,
                detail,
            })
        };
        let (first, last) = (self.machine.since, self.machine.last_digest);
        let now = options.until.unwrap_or_else(Timestamp::now);
        match &self.signer {
            None if self.is_enrolled => problem(Standing::Silent, None, "no digest of its is here"),
            None => None,
            Some(_) if !self.is_enrolled => {
                problem(Standing::Unknown, first, "its key is not enrolled")
            }
            Some(signer) if signer.has_later_version => problem(
                Standing::Unknown,
                last,
                "some of its digests are from a later release; upgrade aixgate",
            ),
            // The successor is the one to be heard from.
            Some(_)
                if self
                    .successor()
                    .is_some_and(|it| self.machine.ledger != Some(it.name())) =>
            {
                None
            }
            Some(_) if last.is_some_and(|last| now.duration_since(last) > options.silent_after) => {
                problem(Standing::Silent, last, "it has sent no digest since then")
            }
            Some(_) => None,
        }
    }
}

fn notes(signer: &Signer, options: &FleetOptions) -> Vec<String> {
    let times: Vec<_> = signer.times().into_iter().map(timestamp).collect();
    let silences =
        (times.windows(2)).filter(|it| it[1].duration_since(it[0]) > options.silent_after);
    let silences = silences.map(|it| format!("it was silent from {:.0} to {:.0}", it[0], it[1]));
    let endings = signer.endings.iter();
    let endings = endings.map(|(session, state)| format!("session {session}: {state}"));
    silences.chain(endings).collect()
}
