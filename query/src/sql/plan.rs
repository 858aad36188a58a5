//! From text to a plan that can only read the ledger's tables.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::config::Dialect;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionStateBuilder, SessionStateDefaults as Defaults};
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use super::arrays::Zoneless;
use super::scan::{Progress, Provider};
use super::{SqlError, glob, hints, limits, shorthand};
use crate::{Selection, Table};

pub struct Planned {
    pub frame: DataFrame,
    /// About conditions that are likely to be mistakes.
    pub hints: Vec<String>,
    pub zoneless: Zoneless,
}

pub async fn plan(
    context: SessionContext,
    sql: &str,
    selection: Arc<Selection>,
    progress: Arc<Progress>,
) -> Result<Planned, SqlError> {
    limits::check_text(sql)?;
    for table in Table::ALL {
        let provider = Provider::new(table, selection.clone(), progress.clone());
        context.register_table(table.name(), Arc::new(provider))?;
    }
    context.register_udf(glob::function(selection.clone()));
    let state = context.state();
    let mut statement = state.sql_to_statement(&shorthand::complete(sql), &Dialect::Generic)?;
    let query = query_in(&mut statement)?;
    limits::check_size(query)?;
    let hints = hints::find(query);
    let zoneless = zoneless(query);
    shorthand::expand(query, &state);

    let named = state.resolve_table_references(&statement)?;
    let mut tables = Vec::new();
    for name in named.iter().map(ToString::to_string) {
        match Table::ALL.into_iter().find(|table| table.name() == name) {
            Some(table) => tables.push(table),
            None if state.table_functions().contains_key(&name) => {}
            None => {
                let known = Table::ALL.map(Table::name).join(", ");
                return Err(SqlError::new(format!(
                    "there is no table `{name}`\nThe tables are: {known}"
                )));
            }
        }
    }
    check_flags(&selection, &tables)?;

    let plan = state.statement_to_plan(statement).await?;
    let read_only = SQLOptions::new()
        .with_allow_ddl(false)
        .with_allow_dml(false)
        .with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(|_| not_a_query())?;
    Ok(Planned {
        frame: DataFrame::new(state, plan),
        hints,
        zoneless,
    })
}

pub fn context() -> Result<SessionContext, SqlError> {
    // A scan decodes and filters on every core by itself. One partition above it keeps the rows
    // in the ledger's order.
    let config = SessionConfig::new()
        .with_target_partitions(1)
        .set_str("datafusion.execution.time_zone", super::arrays::UTC);
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(limits::Memory::new()));
    // Every function that DataFusion has, but no file formats or `CREATE TABLE`: the linker drops those.
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime.build_arc()?)
        .with_expr_planners(Defaults::default_expr_planners())
        .with_scalar_functions(Defaults::default_scalar_functions())
        .with_higher_order_functions(Defaults::default_higher_order_functions())
        .with_aggregate_functions(Defaults::default_aggregate_functions())
        .with_window_functions(Defaults::default_window_functions())
        .with_table_function_list(Defaults::default_table_functions());
    Ok(SessionContext::new_with_state(state.build()))
}

fn query_in(statement: &mut Statement) -> Result<&mut ast::Statement, SqlError> {
    match statement {
        Statement::Explain(explain) => query_in(&mut explain.statement),
        Statement::Statement(inner) => match **inner {
            ast::Statement::Query(_) | ast::Statement::ExplainTable { .. } => Ok(inner),
            _ => Err(not_a_query()),
        },
        _ => Err(not_a_query()),
    }
}

fn zoneless(statement: &ast::Statement) -> Zoneless {
    let converts = |expr: &ast::Expr| match expr {
        ast::Expr::AtTimeZone { .. } => ControlFlow::Break(Zoneless::Local),
        ast::Expr::Function(call)
            if call.name.to_string().eq_ignore_ascii_case("to_local_time") =>
        {
            ControlFlow::Break(Zoneless::Local)
        }
        _ => ControlFlow::Continue(()),
    };
    let found = ast::visit_expressions(statement, converts);
    found.break_value().unwrap_or(Zoneless::Utc)
}

fn not_a_query() -> SqlError {
    let known = Table::ALL.map(Table::name).join(", ");
    SqlError::new(format!(
        "the ledger is read-only: only SELECT, DESCRIBE and EXPLAIN can be used\nThe tables are: {known}"
    ))
}

/// A flag that narrows none of the query's tables would be ignored without a word.
fn check_flags(selection: &Selection, tables: &[Table]) -> Result<(), SqlError> {
    let filter = selection.filter();
    let flags: [(_, _, &[Table]); 4] = [
        (
            "--denied-only",
            filter.denied_only,
            &[Table::Events, Table::Connections, Table::Requests],
        ),
        ("--op", !filter.ops.is_empty(), &[Table::Events]),
        ("--existed", filter.existed.is_some(), &[Table::Events]),
        (
            "--path",
            filter.path.is_some(),
            &[Table::Events, Table::Changes, Table::Findings],
        ),
    ];
    for (flag, given, narrowed) in flags {
        if given && !narrowed.iter().any(|table| tables.contains(table)) {
            let names: Vec<_> = narrowed.iter().map(|table| table.name()).collect();
            let names = names.join(" and ");
            return Err(SqlError::new(format!(
                "{flag} narrows only {names}, which this query does not read"
            )));
        }
    }
    Ok(())
}

/// A name that a join repeats is given with its table, so that it can be a key in JSON.
pub fn column_names(schema: &DFSchema) -> Vec<String> {
    let mut seen = HashSet::new();
    let columns = schema.columns().into_iter();
    columns
        .map(|column| match seen.insert(column.name.clone()) {
            true => column.name,
            false => column.flat_name(),
        })
        .collect()
}
