//! What one session did, gathered in one pass and summed up so that a person can take it in.

mod files;
pub mod html;
mod moments;
mod overview;
pub mod text;
mod timeline;
mod tree;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::{
    Body, Decision, Event, Header, Op, Outcome, Record, Report, SessionInfo, StoredEvent, Tally,
    text,
};
use aixgate_query::{Authors, Process, Processes, Selection};
use anyhow::{Context, Result};

use super::progress::Meter;
use super::secrets::is_secret;
use super::words;
use crate::gate;
use files::Files;
use moments::{Moment, Moments};
use timeline::Timeline;
use tree::Deeds;

/// What a record adds to the story. The weightiest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Topic {
    Secret,
    Refusal,
    Connection,
    Change,
    Command,
    Question,
    Note,
    Routine,
}

pub struct Story {
    info: SessionInfo,
    pub report: Report,
    header: Header,
    outcome: Option<Outcome>,
    tally: Tally,
    processes: Vec<Process>,
    /// By the `seq` of the process.
    deeds: HashMap<u64, Deeds>,
    files: Files,
    secrets: Moments,
    refusals: Moments,
    connections: Moments,
    questions: Moments,
    notes: Moments,
    /// Allowed reads, listings and looks, by folder.
    reads: Moments,
    /// Refused questions about absent files, and those that programs ask by habit.
    probes: u64,
    timeline: Timeline,
}

pub(super) fn is_attempt(event: &StoredEvent) -> bool {
    gate::is_attempt(&as_decided(event))
}

pub(super) fn is_habit(event: &StoredEvent) -> bool {
    gate::is_routine(&as_decided(event))
}

fn as_decided<'a>(event: &'a StoredEvent) -> Event<'a> {
    Event {
        exe: event.exe,
        rule: event.rule,
        detail: event.detail,
        existed: event.existed,
        ..Event::new(event.pid, event.op, event.decision, event.path)
    }
}

impl Topic {
    fn of(event: &StoredEvent) -> Self {
        let reads = matches!(event.op, Op::Read | Op::Stat | Op::List);
        let secret = || {
            event.decision == Decision::Redact
                || is_secret(Path::new(OsStr::from_bytes(event.path)))
        };
        // A hunt for secrets is worth telling even where it found none.
        let hunts = event.decision == Decision::Deny
            && event.existed == Some(false)
            && event.detail.is_empty();
        match event.op {
            // It only ends a label.
            Op::Note if event.detail.is_empty() && event.decision == Decision::Allow => {
                Self::Routine
            }
            Op::Note => Self::Note,
            _ if event.decision == Decision::Prompt => Self::Question,
            _ if hunts && is_habit(event) => Self::Routine,
            _ if reads && (is_attempt(event) || hunts) && secret() => Self::Secret,
            _ if is_habit(event) => Self::Routine,
            Op::Connect if event.existed != Some(false) => Self::Connection,
            _ if is_attempt(event) => Self::Refusal,
            Op::Exec if event.decision == Decision::Allow => Self::Command,
            _ => Self::Routine,
        }
    }
}

impl Story {
    /// Of a damaged session, as much as can be read.
    pub fn read(selection: &Selection, info: SessionInfo, report: Report) -> Result<Self> {
        // Opened first by itself, for the error that says why a session cannot be read at all.
        let session = info.open()?;
        let opened = selection
            .open(&info)
            .context("the session went while it was read")?;
        let tally = selection.tolerate(session.tally());
        let last = tally
            .map(|it| it.latest)
            .or(info.ended.map(|it| it.as_microsecond()));
        let mut story = Self {
            timeline: Timeline::new(info.started.as_microsecond(), last),
            info,
            report,
            header: session.header().clone(),
            outcome: None,
            tally: Tally::default(),
            processes: Vec::new(),
            deeds: HashMap::new(),
            files: Files::default(),
            secrets: Moments::default(),
            refusals: Moments::default(),
            connections: Moments::default(),
            questions: Moments::default(),
            notes: Moments::default(),
            reads: Moments::default(),
            probes: 0,
        };
        let (mut processes, mut authors) = (Processes::new(&opened), Authors::new(&opened));
        let mut meter = Meter::start();
        opened.walk(selection, |record| {
            processes.add(record);
            if let Some(change) = authors.add(record) {
                story.credit(Topic::Change, record, processes.of(change.pid));
                story.files.add(change);
            }
            match &record.body {
                Body::Event(event) => story.add(record, event, processes.of(event.pid)),
                Body::Skipped(count) => {
                    story.tally.skipped = story.tally.skipped.saturating_add(*count)
                }
                Body::End(outcome) => story.outcome = Some(outcome.clone()),
                _ => {}
            }
            story.tally.latest = record.micros;
            if record.seq % 4096 == 0 {
                meter.show(record.seq, tally.map_or(0, |it| it.records));
            }
        });
        story.files.finish(story.outcome.is_some());
        story.processes = processes.finish();
        Ok(story)
    }

    fn add(&mut self, record: &Record, event: &StoredEvent, process: Option<&Process>) {
        let topic = Topic::of(event);
        self.tally.events += 1;
        self.files.add_request(record.micros, event);
        if let Some(traffic) = event.traffic() {
            let opening = key(event.pid, event, &text(event.target));
            return self.connections.add_traffic(&opening, traffic);
        }
        self.credit(topic, record, process);
        let moments = match topic {
            Topic::Secret => &mut self.secrets,
            Topic::Refusal => &mut self.refusals,
            Topic::Connection => &mut self.connections,
            Topic::Question => &mut self.questions,
            Topic::Note => &mut self.notes,
            Topic::Routine => return self.add_routine(record, event),
            Topic::Change | Topic::Command => return,
        };
        let argv: Vec<_> = event.argv.iter().map(text).collect();
        let path = text(event.path);
        let path = if argv.is_empty() {
            within_project(&self.header, &path)
        } else {
            &path
        };
        let target = text(event.target);
        let subject = words::subject(
            path,
            &argv,
            within_project(&self.header, &target),
            event.detail,
        );
        let who = if topic == Topic::Note { 0 } else { event.pid };
        moments.add(&key(who, event, &subject), event.op, || {
            Moment::new(record, event, subject)
        });
    }

    fn add_routine(&mut self, record: &Record, event: &StoredEvent) {
        if event.decision == Decision::Deny {
            self.probes += 1;
        } else if matches!(event.op, Op::Read | Op::Stat | Op::List) {
            let folder = area(&self.header, event.path);
            self.reads.add(folder, Op::Read, || {
                Moment::routine(
                    record.micros,
                    within_project(&self.header, &text(folder)).into(),
                )
            });
        }
    }

    fn credit(&mut self, topic: Topic, record: &Record, process: Option<&Process>) {
        self.timeline.add(topic, record.micros);
        if let Some(process) = process.filter(|_| topic != Topic::Routine) {
            self.deeds.entry(process.seq).or_default().add(topic);
        }
    }
}

/// What the events of one moment share.
fn key(who: u32, event: &StoredEvent, subject: &str) -> Vec<u8> {
    format!("{who} {} {subject}", event.rule).into()
}

/// Relative to the project if it lies inside.
fn within_project<'a>(header: &Header, path: &'a str) -> &'a str {
    let rest = header
        .project
        .as_ref()
        .and_then(|project| path.strip_prefix(project));
    rest.and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

/// The folder that stands for `path` in a summary: one of the project's top folders, or one elsewhere
/// at about that depth.
fn area<'a>(header: &Header, path: &'a [u8]) -> &'a [u8] {
    let project = header.project.as_deref().unwrap_or_default().as_bytes();
    let shared = project.iter().zip(path).take_while(|(a, b)| a == b).count();
    let inside = shared == project.len() && path.get(shared) == Some(&b'/');
    let (from, levels) = if inside { (shared + 1, 1) } else { (shared, 2) };
    let end = memchr::memchr_iter(b'/', &path[from..])
        .take(levels)
        .last()
        .map(|at| from + at);
    let end = end.or_else(|| memchr::memrchr(b'/', path));
    &path[..end.map_or(path.len(), |end| end.max(1))]
}
