//! The story's lists, as lines that the terminal and the page each lay out in their own way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use aixgate_ledger::ChangeKind;

use super::activity::{Activity, Ran};
use super::moments::{Moment, author, what};
use super::{Mark, Story, Topic};
use crate::history::{Net, State};
use crate::report::changes::{Changed, Changes, bytes};
use crate::report::places::{Place, area};
use crate::report::steps::commands::{Command, file_name};
use crate::report::words::{clip, count, grouped, some_of};

/// Deeper processes are drawn at this depth.
const DEEPEST: usize = 20;

pub struct Line<'a> {
    pub topic: Topic,
    pub what: String,
    pub subject: String,
    pub asides: Vec<String>,
    /// A second thought, which gets a line of its own.
    pub remark: Option<String>,
    pub micros: Option<i64>,
    pub step: Option<u32>,
    pub depth: usize,
    /// The words that find it in a page's search, if those are not its subject.
    pub search: Option<String>,
    /// The change to one file that it tells of.
    pub change: Option<&'a Changed<Mark>>,
}

/// Some lines, and how many things found no room.
pub struct Lines<'a> {
    pub shown: Vec<Line<'a>>,
    pub left_out: u64,
}

impl Line<'_> {
    pub fn new(topic: Topic, what: impl Into<String>, subject: impl Into<String>) -> Self {
        Self {
            topic,
            what: what.into(),
            subject: subject.into(),
            asides: Vec::new(),
            remark: None,
            micros: None,
            step: None,
            depth: 0,
            search: None,
            change: None,
        }
    }

    fn of_moment(topic: Topic, moment: &Moment) -> Self {
        let carried = moment.traffic.map(|it| {
            let sent = count(it.sent, "byte");
            format!("{sent} sent, {} received", grouped(it.received))
        });
        let asides = [
            Some(format!("by {}", moment.by)),
            (moment.times > 1).then(|| count(moment.times, "time")),
            carried,
            moment.rule.as_ref().map(|rule| clip(rule, 60).into()),
        ];
        let had_read = Some(&moment.had_read).filter(|it| !it.is_empty() && !moment.is_local);
        let what = what(moment.result, moment.op);
        Self {
            asides: asides.into_iter().flatten().collect(),
            remark: had_read.map(|names| format!("after reading {}", some_of(names, 5))),
            micros: Some(moment.micros),
            step: moment.step,
            ..Self::new(topic, what, &moment.subject)
        }
    }
}

impl<'a> Lines<'a> {
    fn first(limit: usize, all: impl ExactSizeIterator<Item = Line<'a>>) -> Self {
        Self {
            left_out: all.len().saturating_sub(limit) as u64,
            shown: all.take(limit).collect(),
        }
    }
}

impl Story {
    pub(super) fn moment_lines(&self, topic: Topic, limit: usize) -> Lines<'_> {
        let (moments, left_out) = self.moments(topic).first(limit);
        let line = |moment| Line::of_moment(topic, moment);
        Lines {
            shown: moments.into_iter().map(line).collect(),
            left_out,
        }
    }

    /// A step's secrets, refusals, connections and questions, with its findings first in the queue.
    pub(super) fn event_lines(&self, activity: &Activity, limit: usize) -> Lines<'_> {
        let moment = |&(topic, place): &(Topic, usize)| (topic, &self.moments(topic).kept[place]);
        let mut all: Vec<_> = activity.moments.iter().map(moment).collect();
        all.sort_by_key(|(_, moment)| !moment.is_finding);
        let shown = limit.min(all.len());
        all[..shown].sort_by_key(|(_, moment)| moment.micros);
        let lines = all.iter().map(|&(topic, it)| Line::of_moment(topic, it));
        Lines::first(limit, lines)
    }

    pub(super) fn git_lines(&self, activity: &Activity, limit: usize) -> Lines<'_> {
        let lines = activity.git_work.iter().map(|work| {
            let branch = work.branch.clone().unwrap_or_default();
            let (what, subject, aside) = match work.is_commit {
                true => ("committed", &work.summary, format!("on {branch}")),
                false => ("set branch", &branch, format!("by {}", work.summary)),
            };
            Line {
                asides: Vec::from_iter(work.branch.is_some().then_some(aside)),
                ..Line::new(Topic::Command, what, subject)
            }
        });
        Lines::first(limit, lines)
    }

    pub(super) fn process_lines(&self, activity: &Activity, limit: usize) -> Lines<'_> {
        let top = activity.ran.iter().map(|it| it.depth).min().unwrap_or(0);
        let line = |&Ran { depth, place }| {
            let process = &self.processes[place];
            let command = Command::new(&process.program, &process.argv);
            let subject = match command.script() {
                Some(script) if command.as_meant() != script => {
                    format!("{} -c … {}", command.name(), command.as_meant())
                }
                _ => command.line(),
            };
            let status = process.status.filter(|&status| status != 0);
            let status = status.map(|status| format!("exit {status}"));
            Line {
                asides: status
                    .into_iter()
                    .chain([format!("pid {}", process.pid)])
                    .collect(),
                depth: (depth - top).min(DEEPEST),
                search: Some(format!("is:command pid={}", process.pid)),
                ..Line::new(Topic::Command, "ran", subject)
            }
        };
        Lines::first(limit, activity.ran.iter().map(line))
    }

    /// The programs that ran in a step and that its title does not name: "cc ×12, ld".
    pub(super) fn programs_beyond(&self, title: &str, activity: &Activity) -> Option<String> {
        let top = activity.ran.iter().map(|it| it.depth).min()?;
        let named: Vec<_> = title.split(|c: char| " \n;|&()/".contains(c)).collect();
        let mut programs: BTreeMap<&str, u64> = BTreeMap::new();
        for ran in activity.ran.iter().filter(|it| it.depth > top) {
            let name = file_name(&self.processes[ran.place].program);
            *programs.entry(name).or_default() += 1;
        }
        let mut programs = Vec::from_iter(programs);
        programs.retain(|(name, _)| !named.contains(name) && *name != "env");
        programs.sort_by_key(|&(_, times)| Reverse(times));
        let names = programs.into_iter().map(|(name, times)| match times {
            1 => name.into(),
            _ => format!("{name} ×{}", grouped(times)),
        });
        let names: Vec<_> = names.collect();
        (!names.is_empty()).then(|| some_of(&names, 8))
    }

    /// Source files first. Each folder of generated files, of git's or from outside the project is
    /// summed up in one line, and so are the fullest source folders while there are over `limit` lines.
    pub(super) fn change_lines<'a>(
        &self,
        changes: impl Iterator<Item = &'a Changed<Mark>>,
        limit: usize,
    ) -> Lines<'a> {
        let mut areas: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for change in changes {
            let files = areas.entry((change.place, area(&change.name)));
            files.or_default().push(change);
        }
        let is_routine = |place| place != Place::Source && limit != usize::MAX;
        let sources = areas.iter().filter(|it| !is_routine(it.0.0));
        let mut sizes: Vec<_> = sources.map(|(_, files)| files.len()).collect();
        sizes.sort_unstable();
        let (mut length, mut fullest_listed) = (sizes.iter().sum::<usize>(), usize::MAX);
        while length > limit
            && let Some(size) = sizes.pop()
        {
            (length, fullest_listed) = (length - (size - 1), size - 1);
        }
        let (mut shown, mut left_out) = (Vec::new(), 0);
        for ((place, folder), files) in areas {
            let is_summed = files.len() > 1 && (is_routine(place) || files.len() > fullest_listed);
            if shown.len() >= limit {
                left_out += files.len() as u64;
            } else if is_summed {
                shown.push(summing(folder, &files));
            } else {
                shown.extend(files.into_iter().map(|it| self.change_line(it)));
            }
        }
        Lines { shown, left_out }
    }

    /// The whole session's, with the files whose fate is unknown.
    pub(super) fn file_lines(&self, limit: usize) -> Lines<'_> {
        let Changes(changes) = &self.changes;
        let mut lines = self.change_lines(changes.iter(), limit);
        let unfinished = self.unfinished.iter().map(|name| Line {
            asides: vec!["opened for writing, with no result recorded".into()],
            ..Line::new(Topic::Change, "written", name)
        });
        let unfinished = Lines::first(limit, unfinished);
        lines.shown.extend(unfinished.shown);
        lines.left_out += unfinished.left_out;
        lines
    }

    pub(super) fn change_line<'a>(&self, change: &'a Changed<Mark>) -> Line<'a> {
        let Changed { name, net, .. } = change;
        let subject = match &net.old_path {
            Some(old) if net.moved => format!("{} -> {name}", self.places.name(bytes(old))),
            _ if !change.is_file() => format!("{name}/"),
            _ => name.clone(),
        };
        let by = author(&self.programs[net.last.program], net.last.pid);
        let asides = [measures(net), modes(net), Some(format!("by {by}"))];
        Line {
            asides: asides.into_iter().flatten().collect(),
            step: net.last.step,
            search: Some(name.clone()),
            change: Some(change),
            ..Line::new(Topic::Change, verb(net), subject)
        }
    }
}

fn verb(net: &Net<Mark>) -> &'static str {
    match net.kind() {
        ChangeKind::FolderCreated | ChangeKind::SpecialCreated => "created",
        ChangeKind::FolderDeleted | ChangeKind::SpecialDeleted => "deleted",
        ChangeKind::ModeChanged => "chmod",
        kind => kind.as_str(),
    }
}

fn measures(net: &Net<Mark>) -> Option<String> {
    if let State::Symlink(target) = &net.after
        && !target.is_empty()
    {
        return Some(format!("a link to {}", aixgate_ledger::text(target)));
    }
    let [old, new] = [&net.before, &net.after].map(|it| Some(it.content()?.size));
    match old.zip(new).filter(|(old, new)| old != new) {
        Some((old, new)) => Some(format!("{} -> {}", grouped(old), count(new, "byte"))),
        None => Some(count(new.or(old)?, "byte")),
    }
}

fn modes(net: &Net<Mark>) -> Option<String> {
    let (old, new) = net.before.mode().zip(net.after.mode())?;
    (old != new).then(|| format!("mode {old:o} -> {new:o}"))
}

fn summing(folder: &str, files: &[&Changed<Mark>]) -> Line<'static> {
    let mut verbs: BTreeMap<_, u64> = BTreeMap::new();
    for file in files {
        *verbs.entry(verb(&file.net)).or_default() += 1;
    }
    let what = match Vec::from_iter(verbs.keys())[..] {
        [only] => only,
        _ => "changed",
    };
    let verbs = verbs
        .iter()
        .map(|(verb, n)| format!("{} {verb}", grouped(*n)));
    let step = files[0].net.last.step;
    Line {
        asides: vec![verbs.collect::<Vec<_>>().join(", ")],
        step: step.filter(|_| files.iter().all(|it| it.net.last.step == step)),
        ..Line::new(Topic::Change, what, folder)
    }
}
