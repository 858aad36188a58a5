//! Comparing the guarded parts of two trees.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem::discriminant;

use super::level::Level;
use super::{KeyRule, may_not_change};
use crate::redact::document::Node;

/// YAML's merge key and INI's default section supply keys to their surroundings.
const SUPPLIERS: [&str; 2] = ["<<", "DEFAULT"];

/// What remains of each pattern that has matched the path so far.
type Rests<'a> = Vec<&'a [Level]>;

pub fn check(rule: &KeyRule, old: &Node, new: &Node) -> Result<(), String> {
    let guards = rule.guards_matches();
    let levels = |pattern: &String| {
        pattern
            .split('.')
            .map(|level| Level::new(level, guards))
            .collect()
    };
    let patterns: Vec<Vec<Level>> = rule
        .patterns()
        .iter()
        .map(levels)
        .collect::<Result<_, _>>()?;
    let rests = patterns.iter().map(Vec::as_slice).collect();
    match first_change(Some(old), Some(new), rests, guards) {
        None => Ok(()),
        Some(path) if path.is_empty() => Err("the top level may not be replaced".into()),
        Some(path) => Err(may_not_change(&path.join("."))),
    }
}

/// The path of the first guarded difference. `guards` says whether the patterns guard or free.
fn first_change(
    old: Option<&Node>,
    new: Option<&Node>,
    rests: Rests,
    guards: bool,
) -> Option<Vec<String>> {
    let covered = rests.iter().any(|rest| rest.is_empty());
    match (guards, covered) {
        (true, true) => return first_change(old, new, Vec::new(), false),
        (true, false) if rests.is_empty() => return None,
        (false, true) => return None,
        _ => {}
    }
    if !guards && differ_at_top(old, new) {
        return Some(Vec::new());
    }
    let mut pairs = BTreeMap::<_, [Option<&Node>; 2]>::new();
    for (side, node) in [old, new].into_iter().enumerate() {
        for (name, child) in children(node) {
            pairs.entry(name).or_default()[side] = Some(child);
        }
    }
    pairs.into_iter().find_map(|(name, [old, new])| {
        let mut below = advance(&rests, &name, guards);
        if guards && SUPPLIERS.contains(&&*name) {
            below.push(&[]);
        }
        let mut path = first_change(old, new, below, guards)?;
        path.insert(0, name.into_owned());
        Some(path)
    })
}

/// Whether two nodes differ, their children aside. A missing one is like a container without children.
fn differ_at_top(old: Option<&Node>, new: Option<&Node>) -> bool {
    let is_scalar = |node: &&Node| !matches!(node, Node::List(_) | Node::Map(_));
    let has_children = |node| children(Some(node)).next().is_some();
    old.filter(is_scalar) != new.filter(is_scalar)
        || old.zip(new).is_some_and(|(old, new)| {
            discriminant(old) != discriminant(new) && has_children(old) && has_children(new)
        })
}

/// A list's items are named by their index, as JavaScript would look them up.
fn children(node: Option<&Node>) -> impl Iterator<Item = (Cow<'_, str>, &Node)> {
    let (items, entries): (&[_], &[_]) = match node {
        Some(Node::List(items)) => (items, &[]),
        Some(Node::Map(entries)) => (&[], entries),
        _ => (&[], &[]),
    };
    let items = items
        .iter()
        .enumerate()
        .map(|(index, item)| (index.to_string().into(), item));
    items.chain(entries.iter().map(|(key, value)| (key.into(), value)))
}

fn advance<'a>(rests: &Rests<'a>, name: &str, guards: bool) -> Rests<'a> {
    let mut below = Vec::new();
    for rest in rests {
        if rest.first().is_some_and(|level| level.matches(name)) {
            below.push(&rest[1..]);
        }
        if name.contains('.') {
            below.extend(after_dotted_name(rest, name, guards));
        }
    }
    below
}

/// A name may stand for several levels, as VS Code's `"terminal.integrated.env"` does. It frees a
/// key only when the pattern spells all of it out.
fn after_dotted_name<'a>(mut rest: &'a [Level], name: &str, guards: bool) -> Option<&'a [Level]> {
    for part in name.split('.') {
        let Some((level, after)) = rest.split_first() else {
            return guards.then_some(rest);
        };
        if !(level.matches(part) && (guards || matches!(level, Level::Exact(_)))) {
            return None;
        }
        rest = after;
    }
    Some(rest)
}
