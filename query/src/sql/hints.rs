//! Conditions that are good SQL, and yet do not find what their writer meant.

use std::collections::HashSet;
use std::ops::ControlFlow;

use aixgate_ledger::{ChangeKind, Decision, Op, SessionId, State};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Select, SelectItem, Statement, Value, Visit, Visitor,
};

/// The columns that hold absolute paths.
const PATHS: [&str; 5] = ["path", "exe", "program", "cwd", "project"];
const TIMES: [&str; 3] = ["ts", "started", "ended"];
const MOST_HINTS: usize = 5;

/// A sentence for each likely mistake. The query itself is left as it is.
pub fn find(statement: &Statement) -> Vec<String> {
    let mut finder = Finder::default();
    let _ = statement.visit(&mut finder);
    let mut hints = Vec::new();
    for (column, hint) in finder.found {
        if !finder.aliases.contains(&column) && !hints.contains(&hint) && hints.len() < MOST_HINTS {
            hints.push(hint);
        }
    }
    hints
}

#[derive(Default)]
struct Finder {
    /// Each hint, after the column that it is about.
    found: Vec<(String, String)>,
    /// Names that the query gives to values of its own, which can be anything.
    aliases: HashSet<String>,
}

impl Finder {
    fn check(&mut self, left: &Expr, right: &Expr, hint: fn(&str, &str) -> Option<String>) {
        if let Some((column, text)) = column(left).zip(text(right)) {
            self.found
                .extend(hint(&column, text).map(|hint| (column, hint)));
        }
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                self.aliases.insert(alias.value.to_lowercase());
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        use BinaryOperator::{Eq, LtEq, NotEq};
        match expr {
            Expr::BinaryOp { left, op, right } => match op {
                Eq | NotEq if matches!(constant(right), Some(Value::Null)) => {
                    let hint =
                        "nothing equals NULL or differs from it; write IS NULL or IS NOT NULL";
                    self.found.push((String::new(), hint.into()));
                }
                Eq | NotEq => {
                    self.check(left, right, equality);
                    self.check(right, left, equality);
                }
                LtEq => self.check(left, right, last_day),
                _ => {}
            },
            Expr::InList { expr, list, .. } => {
                for item in list {
                    self.check(expr, item, equality);
                }
            }
            Expr::Between { expr, high, .. } => self.check(expr, high, last_day),
            Expr::Like { expr, pattern, .. } => self.check(expr, pattern, like),
            Expr::ILike { expr, pattern, .. } => self.check(expr, pattern, wildcards),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn column(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.to_lowercase()),
        Expr::CompoundIdentifier(parts) => Some(parts.last()?.value.to_lowercase()),
        _ => None,
    }
}

fn constant(expr: &Expr) -> Option<&Value> {
    match expr {
        Expr::Value(constant) => Some(&constant.value),
        Expr::TypedString(typed) => Some(&typed.value.value),
        _ => None,
    }
}

fn text(expr: &Expr) -> Option<&str> {
    match constant(expr)? {
        Value::SingleQuotedString(text) => Some(text),
        _ => None,
    }
}

/// All the values of a column that has only a few.
fn vocabulary(column: &str) -> Option<Vec<&'static str>> {
    use State::{Abandoned, Open, Pruned, Sealed, Tampered};
    Some(match column {
        "decision" => Decision::ALL.iter().map(|it| it.as_str()).collect(),
        "op" => Op::ALL.iter().map(|it| it.as_str()).collect(),
        "kind" => ChangeKind::ALL.iter().map(|it| it.as_str()).collect(),
        "state" => [Sealed, Open, Abandoned, Pruned, Tampered]
            .map(State::as_str)
            .into(),
        _ => return None,
    })
}

fn equality(column: &str, text: &str) -> Option<String> {
    if let Some(known) = vocabulary(column) {
        return (!known.contains(&text)).then(|| unknown_word(column, text, &known));
    }
    if TIMES.contains(&column) {
        return next_day(text).map(|_| {
            format!(
                "{column} = '{text}' is only the instant of midnight; for the whole day (in UTC), write {column}::date = '{text}'"
            )
        });
    }
    if column == "session_id" {
        let is_id = (text.parse::<SessionId>()).is_ok_and(|id| id.to_string() == text);
        return (!is_id).then(|| {
            format!(
                "session_id is a whole id in capitals, so it is never '{text}'; --session-id takes a prefix, or `last`"
            )
        });
    }
    let is_pattern = !text.starts_with(['/', '@']) || text.contains('*');
    (PATHS.contains(&column) && !text.is_empty() && is_pattern).then(|| use_glob(column, text))
}

fn unknown_word(column: &str, text: &str, known: &[&str]) -> String {
    let lower = text.to_lowercase();
    let meant = match (column, &*lower) {
        ("op", "delete" | "deleted" | "remove" | "rm" | "rmdir") => Some("unlink"),
        ("op", "create" | "modify" | "edit" | "mkdir" | "chmod") => Some("write"),
        ("decision", "denied" | "refused" | "block" | "blocked") => Some("deny"),
        _ => (known.iter().copied()).find(|it| it.starts_with(&lower) || lower.starts_with(it)),
    };
    let meant = meant.map(|it| format!("did you mean '{it}'? "));
    format!(
        "{column} is never '{text}'; {}it is one of: {}",
        meant.unwrap_or_default(),
        known.join(", ")
    )
}

fn use_glob(column: &str, text: &str) -> String {
    format!(
        "{column} holds whole paths from /, and SQL knows neither ~ nor *; write glob({column}, '{}')",
        text.replace('%', "*")
    )
}

fn like(column: &str, pattern: &str) -> Option<String> {
    let is_literal = !pattern.contains(['%', '_']);
    wildcards(column, pattern).or_else(|| equality(column, pattern).filter(|_| is_literal))
}

fn wildcards(column: &str, pattern: &str) -> Option<String> {
    let is_path = PATHS.contains(&column);
    if pattern.contains('*') && !pattern.contains('%') {
        let or_glob = is_path.then(|| format!(", or glob({column}, '{pattern}')"));
        return Some(format!(
            "in LIKE, * is only a star, and % stands for any text; write LIKE '{}'{}",
            pattern.replace("**", "*").replace('*', "%"),
            or_glob.unwrap_or_default()
        ));
    }
    (is_path && !pattern.starts_with(['/', '@', '%', '_'])).then(|| use_glob(column, pattern))
}

fn last_day(column: &str, text: &str) -> Option<String> {
    let next = next_day(text).filter(|_| TIMES.contains(&column))?;
    Some(format!(
        "'{text}' is the midnight that begins that day, so the day is left out; to have it, write {column} < '{next}'"
    ))
}

/// The day after `text`, if that is a date with no time.
fn next_day(text: &str) -> Option<jiff::civil::Date> {
    let date = (text.len() == "2026-01-31".len()).then_some(text)?;
    date.parse::<jiff::civil::Date>().ok()?.tomorrow().ok()
}

#[cfg(test)]
mod tests {
    use datafusion::sql::sqlparser::dialect::GenericDialect;
    use datafusion::sql::sqlparser::parser::Parser;

    use super::*;

    fn hints(sql: &str) -> Vec<String> {
        find(&Parser::parse_sql(&GenericDialect, sql).unwrap()[0])
    }

    #[test]
    fn a_condition_that_misleads_is_told_what_to_write() {
        for (condition, advice) in [
            ("decision = 'DENY'", "did you mean 'deny'?"),
            ("'denied' <> e.decision", "did you mean 'deny'?"),
            ("op = 'delete'", "did you mean 'unlink'?"),
            ("op IN ('read', 'open')", "one of: read, write"),
            ("kind = 'delete'", "did you mean 'deleted'?"),
            ("state LIKE 'Sealed'", "did you mean 'sealed'?"),
            ("path LIKE '*.env'", "LIKE '%.env', or glob(path, '*.env')"),
            ("argv ILIKE 'git push*'", "LIKE 'git push%'"),
            ("path LIKE '~/.aws/%'", "glob(path, '~/.aws/*')"),
            ("path = '.env'", "glob(path, '.env')"),
            ("ts = '2026-12-26'", "ts::date = '2026-12-26'"),
            ("ts = DATE '2026-12-26'", "ts::date"),
            ("ts BETWEEN '2026-12-01' AND '2026-12-31'", "< '2027-01-01'"),
            ("session_id = 'last'", "--session-id"),
            ("target = NULL", "IS NULL"),
        ] {
            let hints = hints(&format!("SELECT 1 WHERE {condition}"));
            assert!(
                matches!(&hints[..], [only] if only.contains(advice)),
                "{condition}: {hints:?}"
            );
        }
    }

    #[test]
    fn a_sound_condition_gets_none() {
        for sql in [
            "SELECT 1 WHERE decision = 'deny' AND op IN ('read', 'exec') AND op ILIKE 'READ'",
            "SELECT 1 WHERE path LIKE '%.env' OR path = '/a' OR argv LIKE 'rm %*'",
            "SELECT 1 WHERE ts >= '2026-12-26' AND ts::date = '2026-12-26'",
            "SELECT 1 WHERE ts = '2026-12-26T10:00:00Z' AND lower(op) = 'x'",
            "SELECT 1 FROM (SELECT 'mine' AS kind) WHERE kind = 'mine'",
        ] {
            assert_eq!(hints(sql), [""; 0], "{sql}");
        }
    }
}
