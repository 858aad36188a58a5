//! The ledger as tables: `events`, `sessions`, `processes`, `changes`, `findings`, `connections`
//! and `requests`.
//!
//! A [`Selection`] names the ledgers and the filter. The tables can be read from it row by row or,
//! with the `sql` feature, queried through `Answer`.
#![forbid(unsafe_code)]

#[cfg(all(feature = "sql", any(fuzzing, test)))]
pub mod fuzzing;
mod pattern;
mod selection;
#[cfg(feature = "sql")]
mod sql;
mod table;
mod tail;
mod value;

pub use pattern::{folder_names, path_glob};
pub use selection::{Ledgers, Selection};
#[cfg(feature = "sql")]
pub use sql::{Answer, Batch, Engine, SqlError, Step};
pub use table::{
    Authors, ChangeRow, Columns, ConnectionRow, EventRow, Events, FindingRow, Opened, Process,
    Processes, RequestRow, Row, SessionRow, Table,
};
pub use tail::Tail;
pub use value::{Kind, Value};
