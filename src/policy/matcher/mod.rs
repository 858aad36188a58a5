//! Matches a path against many patterns at once, in one pass over its components.
//!
//! The patterns share a tree with an edge for each segment, so the cost follows the path's depth
//! and hardly the number of patterns.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use globset::{Candidate, GlobSet};

use super::pattern::{Pattern, Segment};

/// Each pattern carries a mark `T`, which a match gives back.
#[derive(Debug)]
pub struct Matcher<T> {
    nodes: Vec<Node<T>>,
}

#[derive(Debug)]
struct Node<T> {
    literal: HashMap<OsString, usize>,
    /// The edge for a lone `*`, which needs no glob.
    any_name: Option<usize>,
    wild: GlobSet,
    wild_edges: Vec<usize>,
    any_depth: Option<usize>,
    /// Reached by `**`, so it stays in play for every later component.
    repeats: bool,
    ends: Vec<T>,
    ends_with_all_below: Vec<T>,
    continues: Vec<T>,
}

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
        let mut wild_edges = HashMap::new();
        let mut globs = HashMap::<usize, Vec<_>>::new();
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
                            globs.entry(at).or_default().push(glob);
                            node.wild_edges.push(fresh);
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
            nodes[at].wild = GlobSet::new(globs)?;
        }
        Ok(Self { nodes })
    }

    /// `path` is canonical, or a bare name for patterns from `Pattern::parse_name`.
    pub fn find(&self, path: impl AsRef<OsStr>) -> Found<'_, T> {
        let (mut live, mut next) = (Vec::with_capacity(8), Vec::with_capacity(8));
        let (mut marks, mut wild) = (Vec::new(), Vec::new());
        self.enter(0, &mut live);
        let names = path.as_ref().as_bytes().split(|byte| *byte == b'/');
        for name in names.filter(|name| !name.is_empty()) {
            for &at in &live {
                let node = &self.nodes[at];
                marks.extend_from_slice(&node.ends_with_all_below);
                let literal = node.literal.get(OsStr::from_bytes(name)).copied();
                for to in [node.repeats.then_some(at), node.any_name, literal]
                    .into_iter()
                    .flatten()
                {
                    self.enter(to, &mut next);
                }
                if !node.wild_edges.is_empty() {
                    node.wild
                        .matches_candidate_into(&Candidate::from_bytes(name), &mut wild);
                    wild.iter()
                        .for_each(|edge| self.enter(node.wild_edges[*edge], &mut next));
                }
            }
            std::mem::swap(&mut live, &mut next);
            next.clear();
        }
        let inherited = marks.len();
        for &at in &live {
            marks.extend_from_slice(&self.nodes[at].ends_with_all_below);
            marks.extend_from_slice(&self.nodes[at].ends);
        }
        Found {
            nodes: &self.nodes,
            live,
            marks,
            inherited,
        }
    }

    fn enter(&self, at: usize, live: &mut Vec<usize>) {
        // `**` may match no component at all.
        for at in std::iter::once(at).chain(self.nodes[at].any_depth) {
            if !live.contains(&at) {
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
            literal: HashMap::new(),
            any_name: None,
            wild: GlobSet::empty(),
            wild_edges: Vec::new(),
            any_depth: None,
            repeats,
            ends: Vec::new(),
            ends_with_all_below: Vec::new(),
            continues: Vec::new(),
        }
    }
}
