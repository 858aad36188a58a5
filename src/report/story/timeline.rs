//! When things happened: the session's time cut into equal slices, and a count for each topic.

use super::Topic;

pub const SLICES: usize = 120;

pub struct Timeline {
    first: i64,
    /// In microseconds, and never zero.
    span: i64,
    counts: Vec<[u64; SLICES]>,
}

impl Timeline {
    pub fn new(first: i64, last: Option<i64>) -> Self {
        Self {
            first,
            span: last.unwrap_or(first).saturating_sub(first).max(1),
            counts: vec![[0; SLICES]; Topic::Routine as usize + 1],
        }
    }

    pub fn add(&mut self, topic: Topic, micros: i64) {
        let slice = self.slice(micros);
        self.counts[topic as usize][slice] += 1;
    }

    fn slice(&self, micros: i64) -> usize {
        let since = micros.saturating_sub(self.first).clamp(0, self.span - 1);
        (i128::from(since) * SLICES as i128 / i128::from(self.span)) as usize
    }

    pub fn start_of(&self, slice: usize) -> i64 {
        self.first
            .saturating_add((self.span / SLICES as i64).saturating_mul(slice as i64))
    }

    pub fn counts(&self, topic: Topic) -> &[u64; SLICES] {
        &self.counts[topic as usize]
    }
}
