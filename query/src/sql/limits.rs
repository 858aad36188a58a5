//! How large a query may be, and how much memory it may take.

use std::collections::HashMap;
use std::fmt;
use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool, MemoryReservation};
use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query, Select, Statement, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::SqlError;

const MAX_SQL: usize = 100 << 10;
/// A chain such as `a OR b OR c` nests by one for each term.
const MAX_DEPTH: usize = 256;
/// A CTE counts each time it is used, so a short query can have a vast plan.
const MAX_PARTS: usize = 256;
/// Each level of a list or struct is a level of recursion for all that handles its type.
const MAX_TYPE_DEPTH: usize = 32;
/// Past this, sorts and groupings go on in temporary files.
const SPILL_AT: usize = 256 << 20;
/// For joins and whatever else has to stay in memory.
const MAX_RESIDENT: usize = 2 << 30;

pub fn check_text(sql: &str) -> Result<(), SqlError> {
    if sql.len() > MAX_SQL {
        return Err(SqlError::new(format!(
            "the SQL is longer than the limit of {} KiB",
            MAX_SQL >> 10
        )));
    }
    if type_depth(sql) > MAX_TYPE_DEPTH {
        return Err(SqlError::new(format!(
            "a type or a list is nested past the limit of {MAX_TYPE_DEPTH}"
        )));
    }
    Ok(())
}

/// How deep `int[][]`, `[[1]]` or `ARRAY<ARRAY<int>>` goes. This is judged by tokens, since the
/// parser sets no limit on a type, and even dropping a deep one overflows the stack.
fn type_depth(sql: &str) -> usize {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize();
    let (mut depth, mut deepest, mut last) = (0, 0, Token::EOF);
    // The depth at each bracket that is open, and at the one that was closed last.
    let (mut open, mut closed) = (Vec::new(), 0);
    for token in tokens.into_iter().flatten() {
        match (&last, &token) {
            (_, Token::Whitespace(_)) => continue,
            (Token::RBracket, Token::LBracket) => open.push(closed + 1),
            (_, Token::LBracket) => open.push(open.last().unwrap_or(&0) + 1),
            (_, Token::RBracket) => closed = open.pop().unwrap_or(0),
            (Token::Word(word), Token::Lt)
                if matches!(
                    word.keyword,
                    Keyword::ARRAY | Keyword::STRUCT | Keyword::MAP
                ) =>
            {
                depth += 1;
            }
            (_, Token::Gt) => depth = usize::saturating_sub(depth, 1),
            (_, Token::ShiftRight) => depth = usize::saturating_sub(depth, 2),
            _ => {}
        }
        deepest = deepest.max(depth + open.last().unwrap_or(&0));
        last = token;
    }
    deepest
}

/// Planning takes time in the square of these sizes, or worse.
pub fn check_size(statement: &Statement) -> Result<(), SqlError> {
    statement
        .visit(&mut Size::default())
        .break_value()
        .map_or(Ok(()), Err)
}

#[derive(Default)]
struct Size {
    depth: usize,
    /// SELECTs and tables so far.
    parts: usize,
    /// What `parts` was when each enclosing query began.
    starts: Vec<usize>,
    names: HashMap<*const Query, String>,
    ctes: HashMap<String, usize>,
}

impl Size {
    fn add(&mut self, parts: usize) -> ControlFlow<SqlError> {
        self.parts += parts;
        if self.parts > MAX_PARTS {
            return ControlFlow::Break(SqlError::new(format!(
                "with its CTEs written out, the query is past the limit of {MAX_PARTS} SELECTs and tables"
            )));
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Size {
    type Break = SqlError;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<SqlError> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.names
                .insert(&raw const *cte.query, cte.alias.name.value.to_lowercase());
        }
        self.starts.push(self.parts);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<SqlError> {
        let start = self.starts.pop().unwrap_or_default();
        if let Some(name) = self.names.remove(&std::ptr::from_ref(query)) {
            self.ctes.insert(name, self.parts - start);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<SqlError> {
        self.add(1)
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<SqlError> {
        let name = name.0.last().and_then(|part| part.as_ident());
        let cte = name.and_then(|name| self.ctes.get(&name.value.to_lowercase()));
        self.add(cte.copied().unwrap_or(1))
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<SqlError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return ControlFlow::Break(SqlError::new(format!(
                "an expression is nested past the limit of {MAX_DEPTH}; in place of many ORs, use IN"
            )));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<SqlError> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// With one limit for both, either sorts would be greedy or joins would fail early.
#[derive(Debug)]
pub struct Memory {
    spilling: GreedyMemoryPool,
    resident: GreedyMemoryPool,
}

impl Memory {
    pub fn new() -> Self {
        Self {
            spilling: GreedyMemoryPool::new(SPILL_AT),
            resident: GreedyMemoryPool::new(MAX_RESIDENT),
        }
    }

    fn pool(&self, reservation: &MemoryReservation) -> &GreedyMemoryPool {
        if reservation.consumer().can_spill() {
            &self.spilling
        } else {
            &self.resident
        }
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "aixgate"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool(reservation).grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool(reservation).shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        self.pool(reservation).try_grow(reservation, bytes)
    }

    fn reserved(&self) -> usize {
        self.spilling.reserved() + self.resident.reserved()
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} and {}", self.spilling, self.resident)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_as_deep_as_its_brackets_whether_they_nest_or_follow_each_other() {
        for (sql, depth) in [
            ("SELECT argv[1], argv[2], '[[[[' WHERE 1 < 2", 1),
            ("SELECT NULL::int[] /* */ [3][]", 3),
            ("SELECT [[1], [2], [3]]", 2),
            ("SELECT NULL::ARRAY<STRUCT<a int[]>>, NULL::ARRAY<int>", 3),
        ] {
            assert_eq!(type_depth(sql), depth, "{sql}");
        }
    }
}
