//! What may be left out of a query, or written more simply than SQL has it.

use std::borrow::Cow;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArguments, Ident, Query, Select, SelectItem, Statement, Visit,
    VisitMut, Visitor, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};

/// A query may be empty, or start at its `WHERE`.
pub fn complete(sql: &str) -> Cow<'_, str> {
    match sql.split_whitespace().next() {
        Some(word) if !word.eq_ignore_ascii_case("where") => sql.into(),
        _ => format!("SELECT * {sql}").into(),
    }
}

pub fn expand(statement: &mut Statement, state: &SessionState) {
    let _ = VisitMut::visit(statement, &mut Expander { state });
}

struct Expander<'a> {
    state: &'a SessionState,
}

impl VisitorMut for Expander<'_> {
    type Break = ParserError;

    /// `FROM events` is understood, except in a `SELECT` of constants alone.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<ParserError> {
        if select.from.is_empty() && needs_rows(select, self.state) {
            select
                .from
                .push(parse("events", |parser| parser.parse_table_and_joins())?);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<ParserError> {
        use BinaryOperator::{PGRegexIMatch, PGRegexMatch, PGRegexNotIMatch, PGRegexNotMatch};
        match expr {
            // Standard SQL has a function of this name that takes no parentheses.
            Expr::Function(call)
                if call.args == FunctionArguments::None
                    && call.name.to_string().eq_ignore_ascii_case("user") =>
            {
                *expr = Expr::Identifier(Ident::new("user"));
            }
            Expr::Like { expr: text, .. }
            | Expr::ILike { expr: text, .. }
            | Expr::BinaryOp {
                left: text,
                op: PGRegexMatch | PGRegexIMatch | PGRegexNotMatch | PGRegexNotIMatch,
                ..
            } if is_argv(text) => {
                let joined = format!("array_to_string({text}, ' ')");
                **text = parse(&joined, |parser| parser.parse_expr())?;
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn needs_rows(select: &Select, state: &SessionState) -> bool {
    let wildcard = |item: &SelectItem| {
        matches!(
            item,
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)
        )
    };
    select.projection.iter().any(wildcard)
        || Visit::visit(select, &mut RowFinder { state, depth: 0 }).is_break()
}

/// Stops at a column or an aggregate that is not inside a subquery.
struct RowFinder<'a> {
    state: &'a SessionState,
    depth: usize,
}

impl Visitor for RowFinder<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let reads_rows = match expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => true,
            Expr::Function(call) => {
                let name = call.name.to_string().to_ascii_lowercase();
                call.over.is_some() || self.state.aggregate_functions().contains_key(&name)
            }
            _ => false,
        };
        if reads_rows && self.depth == 0 {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

fn is_argv(expr: &Expr) -> bool {
    let name = match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    };
    name.is_some_and(|name| name.value.eq_ignore_ascii_case("argv"))
}

fn parse<T>(
    sql: &str,
    part: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> ControlFlow<ParserError, T> {
    let parser = Parser::new(&GenericDialect).try_with_sql(sql);
    match parser.and_then(|mut parser| part(&mut parser)) {
        Ok(parsed) => ControlFlow::Continue(parsed),
        Err(error) => ControlFlow::Break(error),
    }
}
