//! The tables. Each has a file with its columns and the way its rows come from records.

/// Implements [`Row`], with each column's name, type and value on one line.
macro_rules! columns {
    ($type:ty, |$row:ident| $($name:ident: $kind:ident = $value:expr,)*) => {
        impl $crate::Row for $type {
            const COLUMNS: $crate::Columns = &[$((stringify!($name), $crate::Kind::$kind)),*];

            #[inline(always)]
            fn get(&self, column: usize) -> $crate::Value<'_> {
                #[allow(non_camel_case_types)]
                enum Place { $($name),* }
                let $row = self;
                match column {
                    $(_ if column == Place::$name as usize => $value.into(),)*
                    _ => $crate::Value::Null,
                }
            }
        }
    };
}

mod changes;
mod connections;
mod events;
mod findings;
mod processes;
mod sessions;

use aixgate_ledger::{Filter, Record, Session};

pub use changes::{Authors, ChangeRow};
pub use connections::{ConnectionRow, RequestRow};
pub use events::{EventRow, Events};
pub use findings::FindingRow;
pub use processes::{Process, Processes};
pub use sessions::SessionRow;

use crate::{Kind, Selection, Value};

/// Each column's name and type.
pub type Columns = &'static [(&'static str, Kind)];

pub trait Row {
    const COLUMNS: Columns;

    /// The cell under `COLUMNS[column]`.
    fn get(&self, column: usize) -> Value<'_>;

    fn values(&self) -> Vec<Value<'_>> {
        (0..Self::COLUMNS.len()).map(|at| self.get(at)).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Events,
    Sessions,
    Processes,
    Changes,
    Findings,
    Connections,
    Requests,
}

impl Table {
    pub const ALL: [Self; 7] = [
        Self::Events,
        Self::Sessions,
        Self::Processes,
        Self::Changes,
        Self::Findings,
        Self::Connections,
        Self::Requests,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Sessions => "sessions",
            Self::Processes => "processes",
            Self::Changes => "changes",
            Self::Findings => "findings",
            Self::Connections => "connections",
            Self::Requests => "requests",
        }
    }

    pub fn columns(self) -> Columns {
        match self {
            Self::Events => EventRow::COLUMNS,
            Self::Sessions => SessionRow::COLUMNS,
            Self::Processes => Process::COLUMNS,
            Self::Changes => ChangeRow::COLUMNS,
            Self::Findings => FindingRow::COLUMNS,
            Self::Connections => ConnectionRow::COLUMNS,
            Self::Requests => RequestRow::COLUMNS,
        }
    }

    pub fn column_names(self) -> Vec<String> {
        self.columns()
            .iter()
            .map(|column| column.0.into())
            .collect()
    }
}

/// An open session, with its id spelled out once for all its rows.
#[derive(Clone)]
pub struct Opened {
    pub session: Session,
    id: String,
}

impl Opened {
    pub(crate) fn new(session: Session) -> Self {
        Self {
            id: session.id().to_string(),
            session,
        }
    }

    /// Shows `each` every record that can be read, in order.
    pub fn walk(&self, selection: &Selection, mut each: impl FnMut(&Record)) {
        let blocks = selection.tolerate(self.session.blocks(0, &Filter::default()));
        for block in blocks.into_iter().flatten() {
            if let Some(block) = selection.tolerate(block.and_then(|block| block.load())) {
                block.records().for_each(|record| each(&record));
            }
        }
    }
}

/// Whether something that lasted from `first` to `last` falls in the filter's times.
fn overlaps(filter: &Filter, first: jiff::Timestamp, last: Option<jiff::Timestamp>) -> bool {
    filter.until.is_none_or(|until| first < until)
        && filter
            .since
            .zip(last)
            .is_none_or(|(since, last)| last >= since)
}
