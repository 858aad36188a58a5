//! `glob(path, pattern)`, which matches as policies do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aixgate_ledger::PathGlob;
use datafusion::arrow::array::{AsArray, BooleanBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

use crate::Selection;

/// Patterns can come from a column, so there can be any number of them.
const MAX_KEPT: usize = 256;

struct Compiled {
    kept: Mutex<HashMap<String, Arc<PathGlob>>>,
    selection: Arc<Selection>,
}

pub fn function(selection: Arc<Selection>) -> ScalarUDF {
    let kept = Mutex::default();
    let compiled = Compiled { kept, selection };
    create_udf(
        "glob",
        vec![DataType::Utf8, DataType::Utf8],
        DataType::Boolean,
        Volatility::Immutable,
        Arc::new(move |args| compiled.apply(args)),
    )
}

/// SQLite's function of this name takes the pattern first, and would silently match nothing here.
fn is_no_path(constant: &ScalarValue) -> bool {
    let text = constant.try_as_str().flatten();
    text.is_some_and(|text| !text.starts_with('/') || text.contains(['*', '?']))
}

impl Compiled {
    fn apply(&self, args: &[ColumnarValue]) -> Result<ColumnarValue> {
        let swapped = matches!(args, [ColumnarValue::Scalar(first), ColumnarValue::Array(_)] if is_no_path(first));
        let mut args = ColumnarValue::values_to_arrays(args)?;
        if swapped {
            args.reverse();
        }
        let (paths, patterns) = (args[0].as_string::<i32>(), args[1].as_string::<i32>());
        let mut matches = BooleanBuilder::new();
        let mut last: Option<(&str, Arc<PathGlob>)> = None;
        for pair in paths.iter().zip(patterns) {
            let (Some(path), Some(pattern)) = pair else {
                matches.append_null();
                continue;
            };
            let glob = match last.take() {
                Some((same, glob)) if same == pattern => glob,
                _ => self.get(pattern)?,
            };
            matches.append_value(glob.matches(path.as_bytes()));
            last = Some((pattern, glob));
        }
        Ok(ColumnarValue::Array(Arc::new(matches.finish())))
    }

    fn get(&self, pattern: &str) -> Result<Arc<PathGlob>> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(glob) = kept.get(pattern) {
            return Ok(glob.clone());
        }
        let glob = crate::path_glob(pattern, || self.selection.ledgers().homes())
            .map_err(|error| DataFusionError::Execution(error.to_string()))?;
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        Ok(kept.entry(pattern.into()).or_insert(glob.into()).clone())
    }
}
