//! DataFusion's errors, in words that help someone who has not learnt the schema.

use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::parser::ParserError;

const TIMES: &str = "Write a time as '2026-01-31', '2026-01-31 08:15:00' (both in UTC) or \
    '2026-01-31T08:15:00+01:00', or as now() - INTERVAL '1 day'.";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SqlError(String);

impl SqlError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<std::io::Error> for SqlError {
    fn from(error: std::io::Error) -> Self {
        Self(format!("cannot start the query: {error}"))
    }
}

impl From<DataFusionError> for SqlError {
    fn from(error: DataFusionError) -> Self {
        let message = match error.find_root() {
            DataFusionError::SchemaError(cause, _) => schema(cause),
            DataFusionError::SQL(cause, _) => match &**cause {
                ParserError::TokenizerError(why) | ParserError::ParserError(why) => {
                    format!("the SQL cannot be read: {why}")
                }
                ParserError::RecursionLimitExceeded => "the SQL is nested too deeply".into(),
            },
            DataFusionError::ResourcesExhausted(_) => {
                "the query needs too much memory; narrow it, as with --since or --session-id".into()
            }
            DataFusionError::Plan(why) | DataFusionError::Execution(why) => why.clone(),
            DataFusionError::NotImplemented(why) if why.contains("single SQL statement") => {
                "give one statement at a time".into()
            }
            other => other.strip_backtrace(),
        };
        let is_about_a_time = [
            "parsing timestamp",
            "to value of Date",
            "to value of Timestamp",
        ];
        match is_about_a_time.iter().any(|words| message.contains(words)) {
            true => Self(format!("{message}\n{TIMES}")),
            false => Self(message),
        }
    }
}

fn schema(error: &SchemaError) -> String {
    let SchemaError::FieldNotFound {
        field,
        valid_fields,
    } = error
    else {
        return error.to_string();
    };
    let mut known: Vec<&str> = Vec::new();
    for column in valid_fields {
        if !known.contains(&column.name()) {
            known.push(column.name());
        }
    }
    format!(
        "there is no column `{}`; text goes in single quotes\nThe columns are: {}",
        field.flat_name(),
        known.join(", ")
    )
}
