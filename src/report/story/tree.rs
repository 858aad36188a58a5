//! The processes as a tree, with the uneventful ones folded where there are many.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use aixgate_query::Process;

use super::{Story, Topic};
use crate::report::words::{command_line, count, grouped};

/// Deeper ones are drawn at this depth.
const DEEPEST: usize = 20;

/// What one process did that is worth telling.
#[derive(Default, Clone, Copy)]
pub struct Deeds {
    secrets: u64,
    refusals: u64,
    connections: u64,
    changes: u64,
}

pub struct Branch<'a> {
    pub depth: usize,
    /// `None` for a line that sums up folded processes.
    pub process: Option<&'a Process>,
    pub text: String,
    pub marks: Vec<(Topic, String)>,
}

impl Deeds {
    pub fn add(&mut self, topic: Topic) {
        match topic {
            Topic::Secret => self.secrets += 1,
            Topic::Refusal => self.refusals += 1,
            Topic::Connection => self.connections += 1,
            Topic::Change => self.changes += 1,
            Topic::Command | Topic::Question | Topic::Note | Topic::Routine => {}
        }
    }

    fn marks(self) -> impl Iterator<Item = (Topic, String)> {
        let counts = [
            (Topic::Secret, self.secrets, "secret"),
            (Topic::Refusal, self.refusals, "refusal"),
            (Topic::Connection, self.connections, "connection"),
            (Topic::Change, self.changes, "change"),
        ];
        let counts = counts.into_iter().filter(|it| it.1 > 0);
        counts.map(|(topic, number, noun)| (topic, count(number, noun)))
    }
}

/// From the top down, with at most `limit` processes.
pub fn branches(story: &Story, limit: usize) -> Vec<Branch<'_>> {
    let all = &story.processes;
    let deeds = |place: usize| {
        story
            .deeds
            .get(&all[place].seq)
            .copied()
            .unwrap_or_default()
    };
    let place_of = |seq| all.binary_search_by_key(&seq, |it| it.seq).ok();
    let parents: Vec<_> = all
        .iter()
        .map(|it| it.parent_seq.and_then(place_of))
        .collect();
    let mut depths: Vec<usize> = Vec::new();
    for parent in &parents {
        depths.push(parent.map_or(0, |parent| depths[parent] + 1));
    }

    let mut wanted: Vec<_> = (0..all.len()).collect();
    wanted.sort_by_key(|&place| {
        let it = deeds(place);
        (
            parents[place].is_some(),
            Reverse((it.secrets > 0, it.refusals > 0, it.connections > 0)),
            depths[place],
        )
    });
    let mut shown = vec![false; all.len()];
    let mut room = limit;
    for place in wanted {
        let line = std::iter::successors(Some(place), |&place| parents[place]);
        let missing: Vec<_> = line
            .take_while(|&place| !shown[place])
            .take(room.saturating_add(1))
            .collect();
        if missing.len() <= room {
            room -= missing.len();
            missing.into_iter().for_each(|place| shown[place] = true);
        }
    }

    // A folded process counts towards its nearest ancestor that is shown.
    let mut anchors: Vec<Option<usize>> = Vec::new();
    let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    let mut folded: HashMap<Option<usize>, BTreeMap<&str, u64>> = HashMap::new();
    for (place, process) in all.iter().enumerate() {
        let anchor = parents[place].and_then(|parent| {
            if shown[parent] {
                Some(parent)
            } else {
                anchors[parent]
            }
        });
        anchors.push(anchor);
        if shown[place] {
            children.entry(anchor).or_default().push(place);
        } else {
            let name = process.program.rsplit('/').next().unwrap_or_default();
            *folded.entry(anchor).or_default().entry(name).or_default() += 1;
        }
    }

    enum Visit {
        Process(usize),
        Below(Option<usize>),
        Folded(Option<usize>),
    }
    let mut branches = Vec::new();
    let mut pending = vec![Visit::Below(None)];
    while let Some(visit) = pending.pop() {
        match visit {
            Visit::Process(place) => {
                let inherited = parents[place].map(|parent| &*all[parent].tool_call);
                branches.push(Branch::of(
                    &all[place],
                    depths[place],
                    deeds(place),
                    inherited,
                ));
                pending.push(Visit::Below(Some(place)));
            }
            Visit::Below(anchor) => {
                pending.push(Visit::Folded(anchor));
                pending.extend(
                    children
                        .remove(&anchor)
                        .into_iter()
                        .flatten()
                        .rev()
                        .map(Visit::Process),
                );
            }
            Visit::Folded(anchor) => {
                let depth = anchor.map_or(0, |anchor| depths[anchor] + 1);
                branches.extend(
                    folded
                        .remove(&anchor)
                        .map(|names| Branch::summing(names, depth)),
                );
            }
        }
    }
    branches
}

impl<'a> Branch<'a> {
    fn of(process: &'a Process, depth: usize, deeds: Deeds, inherited: Option<&str>) -> Self {
        let mut marks: Vec<_> = deeds.marks().collect();
        let failed = process.status.filter(|&status| status != 0);
        marks.extend(failed.map(|status| (Topic::Command, format!("exit {status}"))));
        if !process.tool_call.is_empty() && inherited != Some(&process.tool_call) {
            marks.push((Topic::Note, format!("claimed: {}", process.tool_call)));
        }
        Self {
            depth: depth.min(DEEPEST),
            process: Some(process),
            text: command(process),
            marks,
        }
    }

    fn summing(names: BTreeMap<&str, u64>, depth: usize) -> Self {
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_by_key(|&(_, times)| Reverse(times));
        let total = names.iter().map(|&(_, times)| times).sum();
        let most: Vec<_> = names
            .iter()
            .take(4)
            .map(|&(name, times)| format!("{name} ×{}", grouped(times)))
            .collect();
        Self {
            depth: depth.min(DEEPEST),
            process: None,
            text: format!("… {}: {}", count(total, "more command"), most.join(", ")),
            marks: Vec::new(),
        }
    }
}

/// A process chooses its own first argument, so that stands only if it is the program's name.
fn command(process: &Process) -> String {
    let name = |path: &'_ str| path.rsplit('/').next().map(str::to_owned);
    match process.argv.split_first() {
        Some((first, _)) if name(first) == name(&process.program) => command_line(&process.argv),
        _ => command_line(
            [&process.program]
                .into_iter()
                .chain(process.argv.iter().skip(1)),
        ),
    }
}
