//! The one pass over a session's records that gathers its story.

use std::collections::BTreeSet;

use aixgate_analysis::Origin;
use aixgate_analysis::routine::is_real_refusal;
use aixgate_ledger::{
    Body, Change, Decision, Op, Record, SessionInfo, State, StoredEvent, Tally, text,
};
use aixgate_query::{Authors, Processes, Selection};
use anyhow::{Context, Result};
use foldhash::HashMap;

use super::activity::{Activity, Ran};
use super::index::Index;
use super::moments::{Moment, Moments};
use super::timeline::Timeline;
use super::{Checked, Mark, Story, Topic};
use crate::history::History;
use crate::report::changes::Changes;
use crate::report::findings::{Effect, Finding, Findings, Kind};
use crate::report::places::Places;
use crate::report::progress::Meter;
use crate::report::steps::Steps;
use crate::report::steps::commands::Command;

struct Reading {
    story: Story,
    steps: Steps,
    processes: Processes,
    authors: Authors,
    history: History<Mark>,
    /// The changes of each step by itself, as [`Story::activities`] is ordered.
    histories: Vec<History<Mark>>,
    /// The place of each program in [`Story::programs`].
    programs: HashMap<String, usize>,
    /// The step of each exec event, by its `seq`.
    started_in: HashMap<u64, u32>,
    opened: BTreeSet<Vec<u8>>,
}

impl Story {
    /// Of a damaged session, as much as can be read. A page needs the story to be `indexed`.
    pub fn read(
        selection: &Selection,
        info: SessionInfo,
        checked: Checked,
        indexed: bool,
    ) -> Result<Self> {
        // Opened first by itself, for the error that says why a session cannot be read at all.
        let session = info.open()?;
        let opened = selection
            .open(&info)
            .context("the session went while it was read")?;
        let tally = selection.tolerate(session.tally());
        let last = tally
            .map(|it| it.latest)
            .or(info.ended.map(|it| it.as_microsecond()));
        let header = session.header().clone();
        let mut reading = Reading {
            steps: Steps::new(&header),
            processes: Processes::new(&opened),
            authors: Authors::new(&opened),
            history: History::default(),
            histories: Vec::new(),
            programs: HashMap::default(),
            started_in: HashMap::default(),
            opened: BTreeSet::new(),
            story: Self {
                timeline: Timeline::new(info.started.as_microsecond(), last),
                places: Places::of_session(&header, info.id),
                info,
                checked,
                header,
                outcome: None,
                tally: Tally::default(),
                processes: Vec::new(),
                programs: Vec::new(),
                steps: Vec::new(),
                activities: vec![Activity::default()],
                changes: Changes::default(),
                unfinished: Vec::new(),
                findings: Findings::default(),
                secrets: Moments::default(),
                refusals: Moments::default(),
                connections: Moments::default(),
                questions: Moments::default(),
                uses: Default::default(),
                reads: 0,
                probes: 0,
                index: indexed.then(Index::default),
            },
        };
        let mut meter = Meter::start();
        opened.walk(selection, |record| {
            reading.add(record);
            if record.seq % 4096 == 0 {
                meter.show(record.seq, tally.map_or(0, |it| it.records));
            }
        });
        Ok(reading.finish())
    }
}

impl Reading {
    fn add(&mut self, record: &Record) {
        let step = self.steps.add(record);
        let finding = self.story.findings.add(record, step, &self.steps);
        let slots = step.unwrap_or(0) as usize + 1;
        if self.histories.len() < slots {
            self.histories.resize_with(slots, History::default);
            self.story.activities.resize_with(slots, Activity::default);
        }
        self.processes.add(record);
        let author = self.authors.add(record).map(|row| row.exe);
        let tally = &mut self.story.tally;
        tally.latest = record.micros;
        match &record.body {
            Body::Event(event) => self.add_event(record, event, step, finding),
            Body::Change(change) => self.add_change(record, change, step, author),
            Body::Skipped(count) => tally.skipped = tally.skipped.saturating_add(*count),
            Body::End(outcome) => self.story.outcome = Some(outcome.clone()),
            _ => {}
        }
    }

    fn add_event(
        &mut self,
        record: &Record,
        event: &StoredEvent,
        step: Option<u32>,
        finding: Option<Finding>,
    ) {
        let story = &mut self.story;
        story.tally.events += 1;
        if let Some(traffic) = event.traffic() {
            return story.connections.add_traffic(event, traffic);
        }
        if let Some(request) = event
            .request()
            .filter(|_| event.decision == Decision::Allow)
        {
            return story.uses.add(event, request, step);
        }
        let step = finding.as_ref().map_or(step, |it| it.step);
        let topic = topic(event, finding.as_ref());
        story.timeline.add(topic, record.micros);
        if let Some(index) = story.index.as_mut().filter(|_| topic != Topic::Command) {
            index.add(topic, step, record, event, &story.places);
        }
        let activity = &mut story.activities[step.unwrap_or(0) as usize];
        let was_read = matches!(event.decision, Decision::Allow | Decision::Redact);
        if event.op == Op::Read && was_read && event.existed != Some(false) {
            activity.add_read(event, topic == Topic::Secret, &story.places);
        }
        let moments = match topic {
            Topic::Secret => &mut story.secrets,
            Topic::Refusal => &mut story.refusals,
            Topic::Connection => &mut story.connections,
            Topic::Question => &mut story.questions,
            Topic::Command => {
                self.started_in.extend(step.map(|step| (record.seq, step)));
                return;
            }
            Topic::Change | Topic::Routine => return self.add_routine(event),
        };
        let mut moment = Moment::new(record, event, step, &story.places);
        if let Some(finding) = finding.filter(|it| !it.is_incidental) {
            moment.lay_to(&finding);
            activity.is_alarming = true;
        }
        // All that an agent reads may go to its model, so a list would say nothing.
        if topic == Topic::Connection && self.steps.agent(event.pid).is_none() {
            moment.had_read = activity.read_before(event.pid, step.is_some());
        }
        let kept = moments.add(event, moment);
        activity.moments.extend(kept.map(|place| (topic, place)));
    }

    fn add_routine(&mut self, event: &StoredEvent) {
        let opens = matches!(event.detail, "" | "create" | "truncate");
        match (event.decision, event.op) {
            (Decision::Deny, _) => self.story.probes += 1,
            (_, Op::Read | Op::Stat | Op::List) => self.story.reads += 1,
            // Where a session has its end, a file that was opened and has no change is as it was.
            (_, Op::Write) if opens && self.story.info.state != State::Sealed => {
                self.opened.insert(event.path.into());
            }
            _ => {}
        }
    }

    fn add_change(
        &mut self,
        record: &Record,
        change: &Change,
        step: Option<u32>,
        exe: Option<String>,
    ) {
        let story = &mut self.story;
        let process = self.processes.of(change.pid);
        let exe = exe.filter(|exe| !exe.is_empty());
        let exe = exe.or_else(|| Some(process?.program.clone()));
        let new = |exe: &String| {
            story.programs.push(exe.clone());
            story.programs.len() - 1
        };
        let program = self.programs.entry(exe.unwrap_or_default());
        let mark = Mark {
            seq: record.seq,
            micros: record.micros,
            step,
            pid: change.pid,
            program: *program.or_insert_with_key(new),
        };
        let slot = step.unwrap_or(0) as usize;
        self.history.add(change, mark);
        self.histories[slot].add(change, mark);
        self.opened.remove(change.path);
        story.timeline.add(Topic::Change, record.micros);
        if let Some(process) = process {
            story.activities[slot].add_git_work(process, &text(change.target));
        }
    }

    fn finish(self) -> Story {
        let mut story = self.story;
        story.steps = self.steps.finish();
        story.processes = self.processes.finish();
        story.changes = Changes::of(&self.history, &story.places);
        for (activity, history) in story.activities.iter_mut().zip(self.histories) {
            activity.changes = Changes::of(&history, &story.places);
        }
        let unfinished = self.opened.iter().filter(|_| story.outcome.is_none());
        story.unfinished = unfinished.map(|path| story.places.name(path)).collect();

        story.findings.add_deletions(&story.changes, |mark| Origin {
            seq: mark.seq,
            micros: mark.micros,
            step: mark.step,
            pid: mark.pid,
        });
        for finding in story.findings.of(Kind::MassDeletion) {
            story.activities[finding.step.unwrap_or(0) as usize].is_alarming = true;
        }

        for (depth, place) in as_tree(&story.processes) {
            let process = &story.processes[place];
            let step = self.started_in.get(&process.seq).copied();
            let command = Command::new(&process.program, &process.argv);
            // These only carry a label, or stand between Claude Code and the real `rm`.
            let is_plumbing = command.is_note() || process.program.contains("/.claude/rm-guard/");
            let step = step.filter(|_| !is_plumbing && depth > 0);
            let ran = &mut story.activities[step.unwrap_or(0) as usize].ran;
            ran.push(Ran { depth, place });
        }
        story
    }
}

fn topic(event: &StoredEvent, finding: Option<&Finding>) -> Topic {
    match (finding.map(|it| (it.kind, it.effect)), event.op) {
        (Some((Kind::Secret, _)), _) => Topic::Secret,
        (Some((Kind::Hook, Effect::Held | Effect::Refused)), _) => Topic::Refusal,
        _ if event.decision == Decision::Prompt => Topic::Question,
        _ if event.decision != Decision::Allow && !is_real_refusal(event) => Topic::Routine,
        _ if event.request().is_some() => Topic::Refusal,
        _ if event.rule.starts_with("network.publish:") => Topic::Routine,
        (_, Op::Connect) if event.existed != Some(false) => Topic::Connection,
        _ if event.decision != Decision::Allow => Topic::Refusal,
        (_, Op::Exec) if event.existed != Some(false) => Topic::Command,
        _ => Topic::Routine,
    }
}

/// The depth and the place of each process, with each followed by all that it started.
fn as_tree(processes: &[aixgate_query::Process]) -> Vec<(usize, usize)> {
    let mut children: HashMap<Option<u64>, Vec<usize>> = HashMap::default();
    for (place, process) in processes.iter().enumerate().rev() {
        children.entry(process.parent_seq).or_default().push(place);
    }
    let mut below = |parent, depth| {
        let places = children.remove(&parent).into_iter().flatten();
        places.map(move |place| (depth, place))
    };
    let (mut order, mut pending) = (Vec::new(), Vec::from_iter(below(None, 0)));
    while let Some((depth, place)) = pending.pop() {
        order.push((depth, place));
        pending.extend(below(Some(processes[place].seq), depth + 1));
    }
    order
}
