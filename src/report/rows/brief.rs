//! Which columns a person is shown of a whole table, since all of them fit no screen.

use aixgate_query::{Table, Value};

use crate::report::words;

/// The most wanted come first.
fn wanted(table: Table) -> &'static [&'static str] {
    match table {
        Table::Events => &[
            "ts",
            "op",
            "path",
            "decision",
            "rule",
            "pid",
            "session_id",
            "profile",
            "agent_cmd",
        ],
        Table::Sessions => &[
            "session_id",
            "started",
            "state",
            "argv",
            "refused",
            "events",
            "status",
            "profile",
            "project",
            "ended",
            "host",
        ],
        Table::Processes => &[
            "started",
            "pid",
            "argv",
            "status",
            "ppid",
            "cwd",
            "session_id",
            "ended",
        ],
        Table::Changes => &[
            "ts",
            "kind",
            "path",
            "size_after",
            "size_before",
            "pid",
            "exe",
            "session_id",
        ],
        Table::Findings => &[
            "ts",
            "kind",
            "effect",
            "path",
            "step",
            "command",
            "times",
            "session_id",
        ],
        Table::Connections => &[
            "ts",
            "host",
            "port",
            "decision",
            "sent",
            "received",
            "exe",
            "rule",
            "session_id",
        ],
        Table::Requests => &[
            "ts",
            "credential",
            "method",
            "host",
            "path",
            "decision",
            "status",
            "sent",
            "received",
            "session_id",
        ],
    }
}

pub struct Brief {
    /// Places in the row, the most wanted first.
    pub places: Vec<usize>,
    /// Those of `path`, `argv`, `target` and `detail`.
    subject: [Option<usize>; 4],
}

impl Brief {
    /// `None` unless `columns` are exactly those of a table.
    pub fn of(columns: &[String]) -> Option<Self> {
        let table = Table::ALL
            .into_iter()
            .find(|table| table.column_names() == columns)?;
        let place = |name: &str| columns.iter().position(|column| column == name);
        Some(Self {
            places: wanted(table)
                .iter()
                .filter_map(|name| place(name))
                .collect(),
            subject: ["path", "argv", "target", "detail"].map(place),
        })
    }

    /// `path` also stands for the columns that say what an event was about, where it has them.
    pub fn subject(&self, place: usize, row: &[Value]) -> Option<String> {
        fn text<'a>(cell: Option<&'a Value>) -> &'a str {
            match cell {
                Some(Value::Text(text)) => text,
                _ => "",
            }
        }
        if self.subject[0] != Some(place) {
            return None;
        }
        let [path, argv, target, detail] = self.subject.map(|place| row.get(place?));
        let argv: Vec<_> = match argv {
            Some(Value::List(words)) => words.iter().map(Some).map(text).collect(),
            _ => Vec::new(),
        };
        Some(words::subject(
            text(path),
            &argv,
            text(target),
            text(detail),
        ))
    }
}
