//! Everything that a page's search can find: each step, change and command, and each file or
//! address that an event named.

use std::io::{self, Write};

use aixgate_ledger::{Op, Record, StoredEvent, text};
use foldhash::HashMap;

use super::lines::Line;
use super::moments::{self, author};
use super::overview::clock;
use super::{Story, Topic};
use crate::report::places::Places;
use crate::report::steps::commands::Command;
use crate::report::words::count;
use crate::text::printable;

/// For each topic, so that a flood of one cannot push out another.
const MOST_ENTRIES: usize = 1_000_000;
/// A browser holds the whole index as one string, which cannot pass 512 MB.
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Index {
    entries: Vec<Entry>,
    places: HashMap<Box<[u8]>, usize>,
    counts: [usize; Topic::Routine as usize + 1],
    /// Events that are part of no entry.
    unkept: u64,
    /// Kept between events, so that a repeated one allocates nothing.
    key: Vec<u8>,
}

struct Entry {
    topic: Topic,
    micros: i64,
    step: Option<u32>,
    result: &'static str,
    op: Op,
    subject: Box<str>,
    by: Box<str>,
    times: u64,
}

impl Index {
    pub fn add(
        &mut self,
        topic: Topic,
        step: Option<u32>,
        record: &Record,
        event: &StoredEvent,
        places: &Places,
    ) {
        // A note is found as its step.
        if event.op == Op::Note && topic == Topic::Routine {
            return;
        }
        let looks = matches!(event.op, Op::Stat | Op::List);
        let op = if looks { Op::Read } else { event.op };
        let key = &mut self.key;
        key.clear();
        key.extend([topic as u8, op as u8, event.decision as u8]);
        key.extend(step.unwrap_or(0).to_le_bytes());
        let fields = [event.path, event.target].into_iter();
        let detail = (op != Op::Read).then_some(event.detail.as_bytes());
        for field in fields.chain(detail).chain(event.argv.iter()) {
            key.extend(field);
            key.push(0);
        }
        if let Some(&place) = self.places.get(key.as_slice()) {
            let known = &mut self.entries[place];
            known.times += 1;
            // Programs look before they open, and the opening says more.
            if known.op == Op::Stat && event.op != Op::Stat {
                (known.op, known.result) = (event.op, moments::result(event));
                known.by = author(&text(event.exe), event.pid).into();
            }
        } else if self.counts[topic as usize] < MOST_ENTRIES {
            self.counts[topic as usize] += 1;
            self.places.insert(key[..].into(), self.entries.len());
            self.entries.push(Entry {
                topic,
                micros: record.micros,
                step,
                result: moments::result(event),
                op: event.op,
                subject: moments::subject(event, places).into(),
                by: author(&text(event.exe), event.pid).into(),
                times: 1,
            });
        } else {
            self.unkept += 1;
        }
    }
}

impl Entry {
    fn line(&self) -> Line<'_> {
        let times = (self.times > 1).then(|| count(self.times, "time"));
        let by = std::iter::once(format!("by {}", self.by));
        let what = moments::what(self.result, self.op);
        Line {
            asides: by.chain(times).collect(),
            micros: Some(self.micros),
            step: self.step,
            ..Line::new(self.topic, what, &*self.subject)
        }
    }
}

impl Story {
    /// Writes a line of tab-separated fields for each thing, the weightiest first: its topic, step,
    /// time, what happened, subject and aside. Returns how many things found no room.
    pub(super) fn write_index(&self, out: &mut impl Write) -> io::Result<u64> {
        let entries = self.index.iter().flat_map(|index| &index.entries);
        let (routine, notable): (Vec<_>, Vec<_>) =
            entries.partition(|it| it.topic == Topic::Routine);
        let steps = self.steps.iter().map(|step| Line {
            asides: Vec::from_iter(step.status.map(|status| format!("exit {status}")))
                .into_iter()
                .chain((!step.tool_call.is_empty()).then(|| format!("claimed: {}", step.tool_call)))
                .collect(),
            micros: Some(step.started),
            step: Some(step.number),
            ..Line::new(Topic::Command, "step", step.title())
        });
        let changes = self.activities.iter().flat_map(|it| &it.changes.0);
        let commands = (0..).zip(&self.activities).flat_map(|(number, activity)| {
            activity.ran.iter().map(move |ran| {
                let process = &self.processes[ran.place];
                let status = process.status.map(|status| format!("exit {status}"));
                let pid = std::iter::once(format!("pid={}", process.pid));
                Line {
                    asides: pid.chain(status).collect(),
                    micros: Some(process.started.as_microsecond()),
                    step: (number > 0).then_some(number),
                    ..Line::new(
                        Topic::Command,
                        "ran",
                        Command::new(&process.program, &process.argv).line(),
                    )
                }
            })
        });
        let lines = (notable.into_iter().map(Entry::line))
            .chain(steps)
            .chain(changes.map(|change| self.change_line(change)))
            .chain(routine.into_iter().map(Entry::line))
            .chain(commands);

        let (mut room, mut left_out) = (MOST_BYTES, self.index.as_ref().map_or(0, |it| it.unkept));
        for line in lines {
            let row = format!(
                "{}\t{}\t{}\t{}\t{}\t{}\n",
                line.topic.name(),
                line.step.unwrap_or(0),
                line.micros.map(|it| clock(it, 0)).unwrap_or_default(),
                line.what,
                printable(&line.subject),
                printable(line.asides.join("; ")),
            );
            match room.checked_sub(row.len()) {
                Some(left) => {
                    room = left;
                    out.write_all(row.as_bytes())?;
                }
                None => left_out += 1,
            }
        }
        Ok(left_out)
    }
}
