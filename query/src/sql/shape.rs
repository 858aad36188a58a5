//! The rows and columns that a query wants of a table.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::catalog::Session;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::PhysicalExpr;

use super::arrays;
use crate::Row;

/// So many rows stay in a core's cache while each of their columns is built.
const ROWS_AT_ONCE: usize = 1024;

/// The condition's columns are built first, and the others only for the rows that pass.
pub struct Shape {
    condition: Option<(Columns, Arc<dyn PhysicalExpr>)>,
    output: Columns,
}

struct Columns {
    places: Vec<usize>,
    schema: SchemaRef,
}

impl Shape {
    /// Whether a row alone is enough to test `condition`.
    pub fn can_test(condition: &Expr) -> bool {
        let needs_more = |expr: &Expr| {
            Ok(matches!(
                expr,
                Expr::ScalarSubquery(_)
                    | Expr::InSubquery(_)
                    | Expr::SetComparison(_)
                    | Expr::Exists(_)
                    | Expr::OuterReferenceColumn(..)
            ))
        };
        condition.exists(needs_more).is_ok_and(|found| !found)
    }

    pub fn new(
        state: &dyn Session,
        table: &SchemaRef,
        projection: Option<&[usize]>,
        conditions: &[Expr],
    ) -> Result<Self> {
        let compile = |condition: Expr| -> Result<_> {
            let used = condition.column_refs().into_iter();
            let places = used.map(|column| table.index_of(&column.name));
            let columns = Columns::new(table, places.collect::<Result<_, _>>()?)?;
            let schema = DFSchema::try_from(columns.schema.clone())?;
            Ok((columns, state.create_physical_expr(condition, &schema)?))
        };
        let condition = conjunction(conditions.iter().cloned().map(unnormalize_col));
        let all = || (0..table.fields().len()).collect();
        Ok(Self {
            condition: condition.map(compile).transpose()?,
            output: Columns::new(table, projection.map_or_else(all, <[_]>::to_vec))?,
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.output.schema
    }

    /// None of the batches is empty.
    pub fn batches<R: Row>(&self, rows: impl IntoIterator<Item = R>) -> Result<Vec<RecordBatch>> {
        let (mut rest, mut batches) = (rows.into_iter(), Vec::new());
        let mut rows =
            Vec::with_capacity(ROWS_AT_ONCE.min(rest.size_hint().1.unwrap_or(usize::MAX)));
        loop {
            rows.clear();
            rows.extend(rest.by_ref().take(ROWS_AT_ONCE));
            if rows.is_empty() {
                return Ok(batches);
            }
            self.keep_passing(&mut rows)?;
            if !rows.is_empty() {
                batches.push(self.output.batch(&rows)?);
            }
        }
    }

    fn keep_passing<R: Row>(&self, rows: &mut Vec<R>) -> Result<()> {
        if let Some((columns, condition)) = &self.condition {
            let passed = condition
                .evaluate(&columns.batch(rows)?)?
                .into_array(rows.len())?;
            let mut passed = as_boolean_array(&passed)?.iter();
            rows.retain(|_| passed.next() == Some(Some(true)));
        }
        Ok(())
    }
}

impl Columns {
    fn new(table: &SchemaRef, places: Vec<usize>) -> Result<Self> {
        Ok(Self {
            schema: Arc::new(table.project(&places)?),
            places,
        })
    }

    fn batch<R: Row>(&self, rows: &[R]) -> Result<RecordBatch> {
        let columns = self.places.iter().map(|&place| arrays::column(rows, place));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_, _>>()?,
            &options,
        )?)
    }
}
