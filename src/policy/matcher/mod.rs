//! Matches a path against many patterns at once, in one pass over its components.
//!
//! The patterns share a tree with an edge for each segment, so the cost follows the path's depth
//! and hardly the number of patterns.

mod wild;

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use self::wild::Wild;
use super::pattern::{Pattern, Segment};

/// Each pattern carries a mark `T`, which a match gives back.
#[derive(Debug)]
pub struct Matcher<T> {
    /// No other matcher has the same.
    id: u64,
    nodes: Vec<Node<T>>,
}

#[derive(Debug)]
struct Node<T> {
    literal: HashMap<OsString, usize>,
    /// The edge for a lone `*`, which needs no glob.
    any_name: Option<usize>,
    wild: Wild,
    any_depth: Option<usize>,
    /// Reached by `**`, so it stays in play for every later component.
    repeats: bool,
    ends: Vec<T>,
    ends_with_all_below: Vec<T>,
    continues: Vec<T>,
}

/// The way that a thread's last path took. The next one mostly starts alike, and goes on from where they part.
#[derive(Default)]
struct Trail {
    matcher: u64,
    path: Vec<u8>,
    /// For the root and each name: where it ends in `path`, and where its nodes start in `live`.
    steps: Vec<(usize, usize)>,
    live: Vec<usize>,
    /// The places in `live` of the nodes whose patterns cover all below. A deep path has few of them.
    covering: Vec<usize>,
}

thread_local!(static TRAIL: RefCell<Trail> = RefCell::default());

/// What a path met.
pub struct Found<'m, T> {
    nodes: &'m [Node<T>],
    live: Vec<usize>,
    /// The marks of the patterns that match. The first `inherited` matched a folder above.
    pub marks: Vec<T>,
    pub inherited: usize,
}

impl<T: Copy> Matcher<T> {
    pub fn new<'p>(
        patterns: impl IntoIterator<Item = (&'p Pattern, T)>,
    ) -> Result<Self, globset::Error> {
        let mut nodes = vec![Node::new(false)];
        let mut wild_edges = HashMap::default();
        let mut globs = HashMap::<usize, Vec<_>>::default();
        for (pattern, mark) in patterns {
            let mut at = 0;
            for segment in &pattern.segments {
                let fresh = nodes.len();
                let node = &mut nodes[at];
                node.continues.push(mark);
                at = match segment {
                    Segment::Literal(name) => match node.literal.get(name) {
                        Some(next) => *next,
                        None => *node.literal.entry(name.clone()).or_insert(fresh),
                    },
                    Segment::AnyDepth => *node.any_depth.get_or_insert(fresh),
                    Segment::Wild(glob) if glob.glob() == "*" => {
                        *node.any_name.get_or_insert(fresh)
                    }
                    Segment::Wild(glob) => {
                        *wild_edges.entry((at, glob.glob())).or_insert_with(|| {
                            globs.entry(at).or_default().push((glob, fresh));
                            fresh
                        })
                    }
                };
                if at == fresh {
                    nodes.push(Node::new(*segment == Segment::AnyDepth));
                }
            }
            match pattern.below {
                true => nodes[at].ends_with_all_below.push(mark),
                false => nodes[at].ends.push(mark),
            }
        }
        for (at, globs) in globs {
            nodes[at].wild = Wild::new(globs)?;
        }
        static IDS: AtomicU64 = AtomicU64::new(1);
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        Ok(Self { id, nodes })
    }

    /// `path` is canonical, or a bare name for patterns from `Pattern::parse_name`.
    pub fn find(&self, path: impl AsRef<OsStr>) -> Found<'_, T> {
        TRAIL.with_borrow_mut(|trail| {
            self.follow(path.as_ref().as_bytes(), trail);
            let (above, live) = trail.live.split_at(trail.steps.last().map_or(0, |it| it.1));
            let mut marks = Vec::with_capacity(8);
            for &at in (trail.covering.iter()).map_while(|place| above.get(*place)) {
                marks.extend_from_slice(&self.nodes[at].ends_with_all_below);
            }
            let inherited = marks.len();
            for &at in live {
                marks.extend_from_slice(&self.nodes[at].ends_with_all_below);
                marks.extend_from_slice(&self.nodes[at].ends);
            }
            Found {
                nodes: &self.nodes,
                live: live.to_vec(),
                marks,
                inherited,
            }
        })
    }

    /// Makes the trail that of `path`.
    fn follow(&self, path: &[u8], trail: &mut Trail) {
        let Trail {
            steps,
            live,
            covering,
            ..
        } = trail;
        if std::mem::replace(&mut trail.matcher, self.id) != self.id {
            *steps = vec![(0, 0)];
            live.clear();
            covering.clear();
            self.enter(0, live, 0);
            covering.extend(self.covering(live, 0));
        }
        let shared = path
            .iter()
            .zip(&trail.path)
            .take_while(|(a, b)| a == b)
            .count();
        let parts = |(end, _): &mut (usize, usize)| {
            *end != 0 && (*end > shared || path.get(*end).is_some_and(|byte| *byte != b'/'))
        };
        while let Some((_, start)) = steps.pop_if(parts) {
            live.truncate(start);
        }
        covering.retain(|place| *place < live.len());
        path.clone_into(&mut trail.path);

        let (mut end, mut start) = steps.last().copied().unwrap_or_default();
        for name in path[end..].split(|byte| *byte == b'/') {
            end += name.len();
            if !name.is_empty() {
                let next = live.len();
                for index in start..next {
                    let (at, node) = (live[index], &self.nodes[live[index]]);
                    let literal = node.literal.get(OsStr::from_bytes(name)).copied();
                    let mut enter = |to| self.enter(to, live, next);
                    let plain = [node.repeats.then_some(at), node.any_name, literal];
                    plain.into_iter().flatten().for_each(&mut enter);
                    node.wild.each_match(name, enter);
                }
                start = next;
                covering.extend(self.covering(live, start));
                steps.push((end, start));
            }
            end += 1;
        }
    }

    fn covering(&self, live: &[usize], start: usize) -> impl Iterator<Item = usize> {
        (start..live.len()).filter(|place| !self.nodes[live[*place]].ends_with_all_below.is_empty())
    }

    /// Adds a node to those of `live` from `start` on.
    fn enter(&self, at: usize, live: &mut Vec<usize>, start: usize) {
        // `**` may match no component at all.
        for at in std::iter::once(at).chain(self.nodes[at].any_depth) {
            // Any other node has one edge that leads to it, and so comes up once.
            if !self.nodes[at].repeats || !live[start..].contains(&at) {
                live.push(at);
            }
        }
    }
}

impl<T: Copy> Found<'_, T> {
    /// The marks of patterns that could match something below the path.
    pub fn further(&self) -> impl Iterator<Item = T> {
        self.live
            .iter()
            .flat_map(|at| self.nodes[*at].continues.iter().copied())
    }

    /// The marks of patterns that match the path and all below it.
    pub fn with_all_below(&self) -> impl Iterator<Item = T> {
        let here = self
            .live
            .iter()
            .flat_map(|at| &self.nodes[*at].ends_with_all_below);
        self.marks[..self.inherited].iter().chain(here).copied()
    }

    /// Of `further`, the ones that spell out the path's last name rather than pass it with `**`.
    pub fn further_by_name(&self) -> impl Iterator<Item = T> {
        let named = self
            .live
            .iter()
            .map(|at| &self.nodes[*at])
            .filter(|node| !node.repeats);
        named.flat_map(|node| node.continues.iter().copied())
    }
}

impl<T> Node<T> {
    fn new(repeats: bool) -> Self {
        Self {
            literal: HashMap::default(),
            any_name: None,
            wild: Wild::default(),
            any_depth: None,
            repeats,
            ends: Vec::new(),
            ends_with_all_below: Vec::new(),
            continues: Vec::new(),
        }
    }
}
