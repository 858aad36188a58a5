//! Sharing the width of a screen among columns.

pub const GAP: &str = "  ";
/// Text is cut to this before a column that could be left out is.
const COMFORTABLE: usize = 44;
/// Text that is cut to less cannot be recognised.
const LEAST: usize = 12;

/// What a column's cells ask for.
#[derive(Clone, Copy)]
pub struct Need {
    pub full: usize,
    /// The width at which nothing of weight is lost, if the cells cannot be cut at will.
    pub short: Option<usize>,
    pub heading: usize,
    /// It gets half as much as the others when text must be cut.
    pub minor: bool,
}

impl Need {
    fn within(self, limit: usize) -> usize {
        let limit = if self.minor {
            LEAST.max(limit / 2)
        } else {
            limit
        };
        self.short.unwrap_or(limit).min(self.full).max(self.heading)
    }
}

/// A width for each of the first few `needs`, and for at least `required` of them. `None` if even
/// those do not fit side by side.
pub fn widths(needs: &[Need], required: usize, screen: Option<usize>) -> Option<Vec<usize>> {
    let fits = |widths: &Vec<usize>| {
        let total: usize = widths.iter().map(|width| width + GAP.len()).sum();
        screen.is_none_or(|screen| total.saturating_sub(GAP.len()) <= screen)
    };
    let full = needs
        .iter()
        .map(|need| need.full.max(need.heading))
        .collect();
    if fits(&full) {
        return Some(full);
    }
    let cut = |count: usize, limit| {
        needs[..count]
            .iter()
            .map(|need| need.within(limit))
            .collect()
    };
    let mut counts = (required..=needs.len()).rev();
    let count = counts
        .find(|&count| fits(&cut(count, COMFORTABLE)))
        .unwrap_or(required);
    let longest = needs.iter().map(|need| need.full).max()?.min(screen?) * 2;
    (LEAST..=longest.max(LEAST))
        .rev()
        .map(|limit| cut(count, limit))
        .find(fits)
}
