//! Matches one name against many globs.
//!
//! Nearly every glob starts or ends with plain text, which rules most names out at once. Its regular
//! expression is compiled only when some name gets past that, and one with only `*` needs none.

use std::sync::OnceLock;

use globset::{Candidate, Glob, GlobSet};

/// A longer one may be too much to compile, which has to be known at the start.
const LONGEST_FRAMED: usize = 4096;
const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// Each glob carries a number, which a match gives back.
#[derive(Debug, Default)]
pub struct Wild {
    /// Sorted by `key`.
    framed: Vec<Framed>,
    others: GlobSet,
    others_numbers: Vec<usize>,
}

#[derive(Debug)]
struct Framed {
    /// The last byte of `end`, or failing that the first of `start`.
    key: (Side, u8),
    start: String,
    end: String,
    glob: Glob,
    compiled: OnceLock<GlobSet>,
    number: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    First,
    Last,
}

impl Wild {
    pub fn new<'g>(
        globs: impl IntoIterator<Item = (&'g Glob, usize)>,
    ) -> Result<Self, globset::Error> {
        let (mut framed, mut others, mut others_numbers) = (Vec::new(), Vec::new(), Vec::new());
        for (glob, number) in globs {
            match Framed::new(glob, number) {
                Some(it) => framed.push(it),
                None => {
                    others.push(glob);
                    others_numbers.push(number);
                }
            }
        }
        framed.sort_by_key(|it| it.key);
        Ok(Self {
            framed,
            others: GlobSet::new(others)?,
            others_numbers,
        })
    }

    pub fn each_match(&self, name: &[u8], mut found: impl FnMut(usize)) {
        for key in [(Side::First, name.first()), (Side::Last, name.last())] {
            let (side, Some(&byte)) = key else { return };
            let from = self.framed.partition_point(|it| it.key < (side, byte));
            let keyed = self.framed[from..].iter();
            (keyed.take_while(|it| it.key == (side, byte)))
                .filter(|it| it.matches(name))
                .for_each(|it| found(it.number));
        }
        if !self.others.is_empty() {
            let matches = self.others.matches_candidate(&Candidate::from_bytes(name));
            matches
                .iter()
                .for_each(|it| found(self.others_numbers[*it]));
        }
    }
}

impl Framed {
    fn new(glob: &Glob, number: usize) -> Option<Self> {
        let text = Some(glob.glob()).filter(|it| it.len() <= LONGEST_FRAMED)?;
        let (start, end) = (text.split(SPECIAL).next()?, text.rsplit(SPECIAL).next()?);
        let last = end.bytes().next_back().map(|byte| (Side::Last, byte));
        Some(Self {
            key: last.or(start.bytes().next().map(|byte| (Side::First, byte)))?,
            start: start.into(),
            end: end.into(),
            glob: glob.clone(),
            compiled: OnceLock::new(),
            number,
        })
    }

    fn matches(&self, name: &[u8]) -> bool {
        if !name.ends_with(self.end.as_bytes()) || !name.starts_with(self.start.as_bytes()) {
            return false;
        }
        if !self.glob.glob().contains(['?', '[', '{', '\\']) {
            return self.has_its_pieces(name);
        }
        let compile =
            || GlobSet::new([&self.glob]).expect("a glob of at most 4 KiB is within every limit");
        (self.compiled.get_or_init(compile)).is_match_candidate(&Candidate::from_bytes(name))
    }

    /// For a glob whose only wildcard is `*`, and a name that has its start and its end.
    fn has_its_pieces(&self, name: &[u8]) -> bool {
        let text = self.glob.glob();
        let (Some(pieces), Some(middle)) = (
            text.get(self.start.len()..text.len() - self.end.len()),
            name.get(self.start.len()..name.len() - self.end.len()),
        ) else {
            return name == text.as_bytes();
        };
        let mut pieces = pieces.split('*').filter(|piece| !piece.is_empty());
        let after = |rest: &'_ [u8], piece: &str| {
            let at = rest
                .windows(piece.len())
                .position(|it| it == piece.as_bytes())?;
            Some(at + piece.len())
        };
        pieces
            .try_fold(0, |at, piece| Some(at + after(&middle[at..], piece)?))
            .is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_each_glob_by_itself() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut text = |pieces: &[&str]| -> String {
            let length = random.usize(1..5);
            (0..length)
                .map(|_| *random.choice(pieces).unwrap())
                .collect()
        };
        let pieces = [
            "a", "b", ".", "é", "*", "?", "[ab]", "[!]a]", r"\*", r"\[", r"\\", r"\.",
        ];
        let globs: Vec<_> = (0..300)
            .filter_map(|_| Glob::new(&text(&pieces)).ok())
            .collect();
        let wild = Wild::new(globs.iter().zip(0..)).unwrap();
        let alone: Vec<_> = globs.iter().map(|it| GlobSet::new([it]).unwrap()).collect();
        for _ in 0..300 {
            let name = text(&["a", "b", ".", "é", "*", "[", "\\"]);
            let mut found = Vec::new();
            wild.each_match(name.as_bytes(), |number| found.push(number));
            found.sort();
            let expected = (0..alone.len()).filter(|at| alone[*at].is_match(&name));
            assert_eq!(found, Vec::from_iter(expected), "{name}");
        }
    }

    #[test]
    fn the_longest_globs_compile() {
        for piece in ["?", "*b", "[!a]"] {
            let glob = Glob::new(&format!("a{}", piece.repeat(4095 / piece.len()))).unwrap();
            let mut found = 0;
            let name = format!("a{}", "b".repeat(4095 / piece.len()));
            Wild::new([(&glob, 0)])
                .unwrap()
                .each_match(name.as_bytes(), |_| found += 1);
            assert_eq!(found, 1);
        }
    }
}
