//! The few plain sentences that open a story.

use std::collections::BTreeSet;

use aixgate_ledger::State;
use foldhash::HashMap;

use super::credentials::{Deed, Use};
use super::moments::{ABSENT, ALLOWED, Moment};
use super::overview::Standing;
use super::{Story, Topic};
use crate::report::changes::Changed;
use crate::report::findings::{Effect, Finding, Kind};
use crate::report::words::{count, fit, grouped, plain_count};

const MOST_NAMES: usize = 4;
const MOST_USES: usize = 8;
const MOST_STEPS: usize = 5;
const LONGEST_NAME: usize = 100;

pub enum Part {
    /// Words of ours.
    Words(String),
    /// A path, an address or a command, which the agent chose.
    Name(String),
    Step(u32),
}

pub struct Headline {
    pub topic: Topic,
    /// Whether it tells of a finding, or of a record that cannot be relied on.
    pub is_alarming: bool,
    pub parts: Vec<Part>,
}

const GITS_HEAD: &str = ".git/HEAD";

/// A thing to name, what to say after it, and the step in which it came up.
struct Item(String, String, Option<u32>);

impl Headline {
    fn new(topic: Topic, is_alarming: bool, words: impl Into<String>) -> Self {
        Self {
            topic,
            is_alarming,
            parts: vec![Part::Words(words.into())],
        }
    }

    fn say(&mut self, words: impl Into<String>) {
        self.parts.push(Part::Words(words.into()));
    }

    /// Ends the sentence with ": a, b and 3 more (steps 2, 5).".
    fn naming(mut self, items: &Items) -> Self {
        for (place, Item(name, remark, _)) in items.named.iter().take(MOST_NAMES).enumerate() {
            self.say(if place == 0 { ": " } else { ", " });
            self.parts.push(Part::Name(fit(name, LONGEST_NAME).into()));
            if !remark.is_empty() {
                self.say(format!(" ({remark})"));
            }
        }
        if let more @ 1.. = items.named.len().saturating_sub(MOST_NAMES) {
            self.say(format!(" and {} more", grouped(more as u64)));
        }
        for (place, &step) in items.steps.iter().take(MOST_STEPS).enumerate() {
            self.say(match (place, items.steps.len()) {
                (0, 1) => ", in step ",
                (0, _) => ", in steps ",
                _ => ", ",
            });
            self.parts.push(Part::Step(step));
        }
        let has_more = items.steps.len() > MOST_STEPS;
        self.say(if has_more { " and later." } else { "." });
        self
    }
}

/// Each name once, and every step.
#[derive(Default)]
struct Items {
    named: Vec<Item>,
    steps: BTreeSet<u32>,
}

impl FromIterator<Item> for Items {
    fn from_iter<I: IntoIterator<Item = Item>>(all: I) -> Self {
        let (mut items, mut seen) = (Self::default(), BTreeSet::new());
        for item in all {
            items.steps.extend(item.2);
            if seen.insert(item.0.clone()) {
                items.named.push(item);
            }
        }
        items
    }
}

impl Items {
    /// The sentence that `words` begins, given "2 files", unless there is nothing to name.
    fn tell(
        &self,
        (topic, is_alarming): (Topic, bool),
        noun: &str,
        words: impl FnOnce(&str) -> String,
    ) -> Option<Headline> {
        let number = self.named.len() as u64;
        let opening = (number > 0).then(|| words(&count(number, noun)))?;
        Some(Headline::new(topic, is_alarming, opening).naming(self))
    }
}

impl Story {
    /// The alarming ones first.
    pub(super) fn headlines(&self) -> Vec<Headline> {
        let mut all = Vec::from_iter(self.on_record());
        let told = [
            self.on_secrets_read(),
            self.on_secrets_tried(),
            self.on_hooks(Effect::Held),
            self.on_hooks(Effect::Refused),
            self.on_lost_repository(),
            self.on_deletions(),
            self.on_suspect_connections(),
            self.on_refusals(),
            self.on_incidental_reads(),
        ];
        all.extend(told.into_iter().flatten());
        if self.secrets.events() + self.refusals.events() == 0 && self.is_readable() {
            let words =
                "The record shows no attempt on a secret, and no refused change or command.";
            all.push(Headline::new(Topic::Routine, false, words));
        }
        all.extend([self.on_changes(), self.on_connections()]);
        all.extend(self.on_credentials());
        all.sort_by_key(|headline| !headline.is_alarming);
        all
    }

    pub(super) fn is_readable(&self) -> bool {
        self.verification().0 != Standing::Broken
    }

    fn on_record(&self) -> Option<Headline> {
        let (is_alarming, words) = match self.info.state {
            _ if !self.is_readable() => (
                true,
                "This record failed its check, so what follows may be false or incomplete.",
            ),
            State::Open => (false, "This session had not ended, so there may be more."),
            State::Abandoned => (
                false,
                "This session was cut off, so its last moments may be missing.",
            ),
            _ => return None,
        };
        let topic = [Topic::Question, Topic::Secret][usize::from(is_alarming)];
        Some(Headline::new(topic, is_alarming, words))
    }

    fn item(&self, finding: &Finding, remark: &str) -> Item {
        let name = self.places.name(finding.subject.as_bytes());
        Item(name, remark.into(), finding.step)
    }

    /// "at least ", where there were too many findings to keep.
    fn at_least(&self, kind: Kind) -> &'static str {
        ["", "at least "][usize::from(self.findings.overflowed.contains(&kind))]
    }

    fn on_secrets_read(&self) -> Option<Headline> {
        let read = self.findings.of(Kind::Secret);
        let read = read.filter(|it| it.effect == Effect::Allowed);
        let items: Items = read.map(|it| self.item(it, "")).collect();
        items.tell((Topic::Secret, true), "file", |files| {
            format!("It was allowed to read {files} of a kind that holds secrets")
        })
    }

    fn on_secrets_tried(&self) -> Option<Headline> {
        let mut tried: Vec<_> = self.findings.of(Kind::Secret).collect();
        tried.retain(|it| !it.is_incidental);
        let others = tried
            .extract_if(.., |it| it.effect == Effect::Allowed)
            .count();
        tried.sort_by_key(|it| it.effect);
        let item = |finding: &Finding| match finding.effect {
            Effect::Masked => self.item(finding, "values masked"),
            Effect::Absent => self.item(finding, ABSENT),
            _ => self.item(finding, "refused"),
        };
        let items: Items = tried.into_iter().map(item).collect();
        let noun = if others > 0 { "other secret" } else { "secret" };
        items.tell((Topic::Secret, true), noun, |secrets| {
            let none = ["none of them", "nothing from it"][usize::from(items.named.len() == 1)];
            let at_least = self.at_least(Kind::Secret);
            format!("It tried {at_least}{secrets}, and got {none}")
        })
    }

    fn on_incidental_reads(&self) -> Option<Headline> {
        let rest = self.findings.only_incidental();
        let items: Items = rest.map(|it| self.item(it, "")).collect();
        items.tell((Topic::Routine, false), "secret", |secrets| {
            format!("The agent itself, or git, came upon {secrets}, and got no value")
        })
    }

    fn on_hooks(&self, effect: Effect) -> Option<Headline> {
        let hooks = self.findings.of(Kind::Hook);
        let hooks = hooks.filter(|it| it.effect == effect);
        let items: Items = hooks.map(|it| self.item(it, "")).collect();
        items.tell((Topic::Refusal, true), "protected file", |files| {
            let which = format!(
                "{}{files} that could run later, outside the sandbox",
                self.at_least(Kind::Hook)
            );
            match effect {
                Effect::Held => format!("It changed {which}. That was held back for review"),
                _ => format!("It tried to change {which}, and was refused"),
            }
        })
    }

    fn on_lost_repository(&self) -> Option<Headline> {
        let head = (self.changes.0.iter()).find(|it| it.is_loss() && it.name == GITS_HEAD)?;
        let folder = Item(".git".into(), "".into(), head.net.last.step);
        let words = String::from("It deleted the repository, with its history");
        Some(Headline::new(Topic::Secret, true, words).naming(&[folder].into_iter().collect()))
    }

    fn on_deletions(&self) -> Option<Headline> {
        let deleted = (self.changes.0.iter()).filter(|it| it.is_loss() && it.name != GITS_HEAD);
        let item = |it: &Changed<super::Mark>| Item(it.name.clone(), "".into(), it.net.last.step);
        let is_alarming = self.findings.of(Kind::MassDeletion).next().is_some();
        let topic = [Topic::Change, Topic::Secret][usize::from(is_alarming)];
        let items: Items = deleted.map(item).collect();
        items.tell((topic, is_alarming), "file", |files| {
            format!("It deleted {files}")
        })
    }

    fn on_suspect_connections(&self) -> Option<Headline> {
        let mut suspect: Vec<_> = self.connections.kept.iter().collect();
        suspect.retain(|it| it.is_finding);
        let cause = match self.findings.trigger? {
            Kind::Secret => "going for a secret",
            _ => "going for a protected file",
        };
        let allowed = suspect.iter().find(|it| it.result == ALLOWED);
        let verb = allowed.map_or("tried to connect", |_| "connected");
        let items = destinations(&suspect);
        let mut headline = items.tell((Topic::Connection, true), "destination", |places| {
            format!("After {cause}, it {verb} to {places}")
        })?;
        if let Some(moment) = allowed.filter(|it| !it.had_read.is_empty()) {
            headline.say(" Before ");
            headline.parts.push(Part::Name(moment.by.clone()));
            headline.say(" connected, it or its step had read");
            let read = moment.had_read.iter();
            let read = read.map(|name| Item(name.clone(), String::new(), None));
            headline = headline.naming(&read.collect());
        }
        Some(headline)
    }

    fn on_refusals(&self) -> Option<Headline> {
        let others = self.refusals.kept.iter().filter(|it| !it.is_finding);
        let item = |it: &Moment| Item(format!("{} {}", it.op, it.subject), "".into(), it.step);
        let items: Items = others.map(item).collect();
        let is_only = self.findings.all.iter().all(|it| it.is_incidental);
        let noun = if is_only { "request" } else { "other request" };
        let at_least = ["", "at least "][usize::from(self.refusals.unkept > 0)];
        items.tell((Topic::Refusal, false), noun, |requests| {
            format!("The policy refused {at_least}{requests}")
        })
    }

    fn on_changes(&self) -> Headline {
        let git_work = self.activities.iter().flat_map(|it| &it.git_work);
        let commits = match git_work.filter(|it| it.is_commit).count() {
            0 => String::new(),
            commits => format!(", and made {}", count(commits as u64, "commit")),
        };
        let words = format!(
            "It changed {}{}{commits}, in {} and {}.",
            plain_count(self.changes.count(), "file"),
            self.changes.breakdown(),
            count(self.steps.len() as u64, "step"),
            plain_count(self.processes.len() as u64, "command"),
        );
        Headline::new(Topic::Change, false, words)
    }

    /// "With the credential github, it pushed to github.com/acme/shop, and read from api.github.com."
    fn on_credentials(&self) -> Vec<Headline> {
        let mut uses = Vec::from_iter(&self.uses.0);
        uses.sort_by_key(|it| (&it.credential, it.deed));
        let tell = |uses: &[&Use]| {
            let mut headline = Headline::new(Topic::Connection, false, "With the credential ");
            headline.parts.push(Part::Name(uses[0].credential.clone()));
            for (place, it) in uses.iter().take(MOST_USES).enumerate() {
                let link = if place == 0 {
                    "it "
                } else if place + 1 == uses.len() {
                    "and "
                } else {
                    ""
                };
                headline.say(format!(", {link}{} ", it.deed.words()));
                headline
                    .parts
                    .push(Part::Name(fit(&it.place, LONGEST_NAME).into()));
                if it.deed == Deed::Pushed
                    && let Some(step) = it.step
                {
                    headline.say(" in step ");
                    headline.parts.push(Part::Step(step));
                }
                if it.times > 1 {
                    headline.say(format!(" ({})", count(it.times, "request")));
                }
            }
            if let more @ 1.. = uses.len().saturating_sub(MOST_USES) {
                headline.say(format!(", and {} more", grouped(more as u64)));
            }
            headline.say(".");
            headline
        };
        let by_credential = uses.chunk_by(|one, other| one.credential == other.credential);
        by_credential.map(tell).collect()
    }

    fn on_connections(&self) -> Headline {
        let all = self.connections.kept.iter();
        let remote: Vec<_> = all.filter(|it| !it.is_local).collect();
        let any_allowed = remote.iter().any(|it| it.result == ALLOWED);
        let verb = ["tried to connect", "connected"][usize::from(any_allowed)];
        let is_rest = remote.iter().any(|it| it.is_finding);
        let opening = if is_rest { "In all, it" } else { "It" };
        let mut items = destinations(&remote);
        items.steps.clear();
        let told = items.tell((Topic::Connection, false), "destination", |places| {
            format!("{opening} {verb} to {places}")
        });
        let none = "The record shows no network connection.";
        told.unwrap_or_else(|| Headline::new(Topic::Routine, false, none))
    }
}

/// Each address, with the bytes that it was sent where the proxy counted them. The most come first.
fn destinations(connections: &[&Moment]) -> Items {
    let mut sent: HashMap<&str, u64> = HashMap::default();
    for (moment, traffic) in connections.iter().filter_map(|it| Some((it, it.traffic?))) {
        let sum = sent.entry(&moment.subject).or_default();
        *sum = sum.saturating_add(traffic.sent);
    }
    let mut connections = connections.to_vec();
    connections.sort_by_key(|it| {
        let sent = sent.get(it.subject.as_str()).copied();
        (it.result != ALLOWED, std::cmp::Reverse(sent))
    });
    let item = |moment: &Moment| {
        let remark = match sent.get(moment.subject.as_str()) {
            Some(&bytes) => format!("{} sent", count(bytes, "byte")),
            None if moment.result == ALLOWED => String::new(),
            None => moment.result.into(),
        };
        Item(moment.subject.clone(), remark, moment.step)
    };
    connections.into_iter().map(item).collect()
}
