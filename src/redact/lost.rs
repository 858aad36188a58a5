//! Whether a change drops a value that its maker saw only as a mask.

use std::collections::HashSet;

/// A file's real content, and what it reads as inside, which is just as long.
type Version<'a> = (&'a [u8], &'a [u8]);

/// Only what is hidden in `new` counts, since a weak password can also be a user's name.
pub fn drops_a_value(old: Version, new: Version) -> bool {
    let kept: HashSet<_> = hidden(new).collect();
    hidden(old).any(|value| !kept.contains(value))
}

fn hidden<'a>((real, shown): Version<'a>) -> impl Iterator<Item = &'a [u8]> {
    let mut shown = shown.iter();
    let runs = real.split(move |byte| shown.next() == Some(byte));
    runs.filter(|run| !run.is_empty())
}
