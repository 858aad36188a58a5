//! For `fuzz/`: any text, taken as a query.

use std::sync::Arc;
use std::time::Duration;

use aixgate_ledger::Filter;

use crate::{Answer, Engine, Ledgers, Selection, SqlError, Step};

/// Plans the query, and reads its first rows from tables that are empty.
pub fn sql(text: &str) -> Result<(), SqlError> {
    let ledgers = Ledgers::open(&[]).expect("there is nothing to open");
    let selection = Arc::new(Selection::new(ledgers, Filter::default()));
    let answer = Answer::start(Engine::start()?, text, selection)?;
    loop {
        match answer.next(Duration::from_secs(120))? {
            Step::Hints(_) | Step::Columns(_) => {}
            Step::Rows(batch) => {
                batch.rows().take(100).for_each(drop);
                return Ok(());
            }
            Step::Done => return Ok(()),
            Step::Working => panic!("no answer to: {text}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_with_words_changed_at_random_get_an_answer_or_a_reason() {
        let seeds = include_str!("../../fuzz/seeds/queries.sql");
        let queries: Vec<Vec<_>> = seeds.lines().map(|it| it.split(' ').collect()).collect();
        let words = queries.concat();
        for query in &queries {
            let query = query.join(" ");
            sql(&query).unwrap_or_else(|error| panic!("{query}: {error}"));
        }
        let mut random = fastrand::Rng::with_seed(16);
        let mut answered = 0;
        for _ in 0..300 {
            let mut query = queries[random.usize(..queries.len())].clone();
            for _ in 0..random.usize(1..3) {
                let (at, word) = (random.usize(..query.len()), random.usize(..words.len()));
                match random.u8(..4) {
                    0 => query.insert(at, words[word]),
                    _ => query[at] = words[word],
                }
            }
            let query = query.join(" ");
            match sql(&query) {
                Ok(()) => answered += 1,
                Err(error) => assert!(!error.to_string().contains("engine failed"), "{query}"),
            }
        }
        assert!(answered >= 5, "only {answered} were good SQL");
    }
}
