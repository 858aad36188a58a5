//! Whether a change drops a value that its maker saw only as a mask.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;

/// `masked` is `old` as it reads inside, and so just as long.
pub fn drops_a_value(old: &[u8], masked: &[u8], new: &[u8]) -> bool {
    let pairs = Vec::from_iter(old.iter().zip(masked));
    let values: HashSet<_> = (pairs.split(|(real, shown)| real == shown))
        .filter(|run| !run.is_empty())
        .map(|run| Vec::from_iter(run.iter().map(|it| *it.0)))
        .collect();
    let count_found = |search: AhoCorasick| {
        let found = search.find_overlapping_iter(new).map(|it| it.pattern());
        found.collect::<HashSet<_>>().len()
    };
    AhoCorasick::new(&values).map_or(0, count_found) < values.len()
}
