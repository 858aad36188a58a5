//! What a query's conditions say about sessions and blocks that need not be read.

use aixgate_ledger::{Decision, Filter, SessionId};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use jiff::{SignedDuration, Timestamp};

/// Holds for every row that the conditions hold for, and perhaps for more.
pub struct Bounds {
    pub filter: Filter,
    pub sessions: Option<Vec<SessionId>>,
}

impl Bounds {
    pub fn new(flags: &Filter, conditions: &[Expr]) -> Self {
        let mut bounds = Self {
            filter: flags.clone(),
            sessions: None,
        };
        conditions
            .iter()
            .for_each(|condition| bounds.narrow(condition));
        bounds
    }

    fn narrow(&mut self, condition: &Expr) {
        if let Some(ids) = choices(condition, "session_id") {
            self.sessions = Some(ids.iter().filter_map(|id| id.parse().ok()).collect());
        }
        let refusal = |name: &&str| name.parse().is_ok_and(Decision::is_refusal);
        if choices(condition, "decision").is_some_and(|names| names.iter().all(refusal)) {
            self.filter.denied_only = true;
        }
        if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition
            && is_ts(left)
            && let Some(time) = time(right)
        {
            if matches!(op, Operator::Gt | Operator::GtEq | Operator::Eq) {
                self.filter.since = self.filter.since.max(Some(time));
            }
            if matches!(op, Operator::Lt | Operator::LtEq | Operator::Eq)
                && let Ok(after) = time.checked_add(SignedDuration::from_micros(1))
            {
                self.filter.until = Some(self.filter.until.map_or(after, |until| until.min(after)));
            }
        }
    }
}

/// The values that `condition` allows a text column, if it is a choice among constants.
fn choices<'a>(condition: &'a Expr, column: &str) -> Option<Vec<&'a str>> {
    let is_column = |expr: &Expr| matches!(expr, Expr::Column(named) if named.name == column);
    let text = |expr: &'a Expr| expr.as_literal()?.try_as_str()?;
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Eq if is_column(left) => Some(vec![text(right)?]),
            Operator::Or => Some([choices(left, column)?, choices(right, column)?].concat()),
            _ => None,
        },
        Expr::InList(list) if !list.negated && is_column(&list.expr) => {
            list.list.iter().map(text).collect()
        }
        _ => None,
    }
}

/// A comparison with `now()` widens the column to nanoseconds, which changes no instant.
fn is_ts(expr: &Expr) -> bool {
    match expr {
        Expr::Column(column) => column.name == "ts",
        Expr::Cast(cast) => {
            matches!(
                cast.field.data_type(),
                DataType::Timestamp(TimeUnit::Nanosecond, _)
            ) && is_ts(&cast.expr)
        }
        _ => false,
    }
}

fn time(expr: &Expr) -> Option<Timestamp> {
    match *expr.as_literal()? {
        ScalarValue::TimestampMicrosecond(micros, _) => Timestamp::from_microsecond(micros?).ok(),
        ScalarValue::TimestampNanosecond(nanos, _) => {
            Timestamp::from_nanosecond(nanos?.into()).ok()
        }
        _ => None,
    }
}
