//! Rows for people, a page at a time so that any number of them streams.

use std::borrow::Cow;
use std::io::{self, Write};

use aixgate_query::Value;
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::brief::Brief;
use super::layout::{self, GAP, Need};
use super::{Rows, json};
use crate::report::words::{clip, command_line, fit};
use crate::text::printable;

const PAGE_ROWS: usize = 2000;
const PAGE_BYTES: usize = 8 << 20;
/// So many of a whole table's columns are shown on any screen.
const ESSENTIAL: usize = 5;
/// The part of a session id that holds its start, and so is nearly always a unique prefix.
const ID_PREFIX: usize = 10;
/// Where there is no screen to fit, a longer cell pushes the rest of its own line aside.
const WIDEST_PADDED: usize = 120;

/// On a narrow screen, a time of today goes without its date.
const CLOCK: usize = "12:00:00Z".len();

enum Cell {
    Empty,
    Number(String),
    Time(i64),
    SessionId(String),
    Text(String),
}

struct Column {
    name: String,
    /// Its place in the rows that are given.
    place: usize,
    need: Need,
    numeric: bool,
}

pub struct Table<W> {
    out: W,
    screen: Option<usize>,
    brief: Option<Brief>,
    /// The most wanted first.
    columns: Vec<Column>,
    page: Vec<Vec<Cell>>,
    page_bytes: usize,
    /// The widths that the latest heading was written for.
    headed: Vec<usize>,
    was_cut: bool,
    /// The columns' needs are settled, and cells do not add to them.
    live: bool,
}

impl Cell {
    fn new(column: &str, value: &Value) -> Self {
        fn word<'a>(item: &'a Value) -> Option<&'a str> {
            match item {
                Value::Text(word) => Some(word),
                _ => None,
            }
        }
        match value {
            Value::Null => Self::Empty,
            Value::Int(_) | Value::Number(_) => Self::Number(json::to_string(value)),
            Value::Time(micros) => Self::Time(*micros),
            Value::Text(id)
                if column == "session_id" && id.parse::<aixgate_ledger::SessionId>().is_ok() =>
            {
                Self::SessionId(printable(&**id))
            }
            Value::Text(text) => Self::Text(printable(&**text)),
            Value::List(items) if items.iter().all(|item| word(item).is_some()) => {
                Self::Text(printable(command_line(items.iter().filter_map(word))))
            }
            other => Self::Text(json::to_string(other)),
        }
    }

    fn full(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Time(micros) => super::time(*micros, 3).into(),
            Self::Number(text) | Self::SessionId(text) | Self::Text(text) => text.into(),
        }
    }

    /// `None` for text, which can be cut to any width.
    fn short(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(_) => None,
            Self::Time(micros) => {
                let day = |micros: i64| micros.div_euclid(86_400_000_000);
                let mut time = super::time(*micros, 0);
                if day(*micros) == day(Timestamp::now().as_microsecond()) {
                    time.drain(..time.len() - CLOCK);
                }
                Some(time.into())
            }
            Self::SessionId(id) => id.get(..ID_PREFIX).map(Into::into),
            Self::Empty | Self::Number(_) => Some(self.full()),
        }
    }
}

impl Column {
    fn admit(&mut self, cell: &Cell, screen: Option<usize>) {
        let (need, full) = (&mut self.need, cell.full().width());
        if screen.is_some() || full <= WIDEST_PADDED {
            need.full = need.full.max(full);
        }
        let short = need.short.zip(cell.short());
        need.short = short.map(|(widest, short)| widest.max(short.width()));
        self.numeric |= matches!(cell, Cell::Number(_));
    }
}

impl<W: Write> Table<W> {
    pub fn new(names: Vec<String>, screen: Option<usize>, out: W) -> Self {
        let brief = Brief::of(&names);
        let column = |place: usize| {
            let name = printable(&names[place]);
            let heading = if screen.is_some() {
                name.width().min(20)
            } else {
                name.width()
            };
            let minor = brief.is_some() && !matches!(&*name, "path" | "argv");
            Column {
                name,
                place,
                need: Need {
                    full: 0,
                    short: Some(0),
                    heading,
                    minor,
                },
                numeric: false,
            }
        };
        let columns = match &brief {
            Some(brief) => brief.places.iter().copied().map(column).collect(),
            None => (0..names.len()).map(column).collect(),
        };
        Self {
            out,
            screen,
            brief,
            columns,
            page: Vec::new(),
            page_bytes: 0,
            headed: Vec::new(),
            was_cut: false,
            live: false,
        }
    }

    /// A table of events, laid out for those that are yet to come.
    pub fn live(screen: Option<usize>, out: W) -> Self {
        let mut table = Self::new(aixgate_query::Table::Events.column_names(), screen, out);
        table.live = true;
        for Column {
            name,
            need,
            numeric,
            ..
        } in &mut table.columns
        {
            (need.full, need.short) = match &**name {
                "ts" => (24, Some(CLOCK)),
                "session_id" => (26, Some(ID_PREFIX)),
                "pid" | "op" | "decision" => (7, Some(7)),
                "path" => (screen.unwrap_or(60), None),
                "rule" => (30, None),
                _ => (12, None),
            };
            *numeric = name == "pid";
        }
        table
    }

    fn write_page(&mut self) -> io::Result<()> {
        let page = std::mem::take(&mut self.page);
        self.page_bytes = 0;
        let needs: Vec<_> = self.columns.iter().map(|column| column.need).collect();
        let required = if self.brief.is_some() {
            ESSENTIAL
        } else {
            needs.len()
        };
        let Some(widths) = layout::widths(&needs, required, self.screen) else {
            return page.iter().try_for_each(|row| self.write_upright(row));
        };
        if widths != self.headed {
            if !self.headed.is_empty() {
                writeln!(self.out)?;
            }
            let names = self.columns.iter().zip(&widths);
            let names: Vec<_> = names
                .map(|(it, &width)| Cell::Text(fit(&it.name, width).into()))
                .collect();
            self.headed = widths;
            self.write_line(&names)?;
        }
        page.iter().try_for_each(|row| self.write_line(row))
    }

    fn write_line(&mut self, row: &[Cell]) -> io::Result<()> {
        let mut shown: Vec<_> = self.columns.iter().zip(row).zip(&self.headed).collect();
        shown.sort_by_key(|((column, _), _)| column.place);
        let mut line = String::new();
        for ((column, cell), &width) in shown {
            let full = cell.full();
            let text = if self.screen.is_none() || full.width() <= width {
                Cow::Borrowed(&*full)
            } else {
                cell.short().unwrap_or_else(|| {
                    self.was_cut = true;
                    if column.name == "rule" {
                        clip(&full, width)
                    } else {
                        fit(&full, width)
                    }
                })
            };
            let padding = " ".repeat(width.saturating_sub(text.width()));
            line.extend(match column.numeric {
                true => [&padding, &*text, GAP],
                false => [&*text, &padding, GAP],
            });
        }
        writeln!(self.out, "{}", line.trim_end_matches(' '))
    }

    /// One column on each line, for rows that are too wide to be read across.
    fn write_upright(&mut self, row: &[Cell]) -> io::Result<()> {
        let headings = self.columns.iter().map(|column| column.need.heading);
        let margin = headings.max().unwrap_or(0);
        let screen = self.screen.unwrap_or(usize::MAX);
        for (column, cell) in self.columns.iter().zip(row) {
            let (name, full) = (fit(&column.name, margin), cell.full());
            let text = fit(&full, screen.saturating_sub(margin + GAP.len()));
            self.was_cut |= text != full;
            writeln!(
                self.out,
                "{}",
                format!("{name:margin$}{GAP}{text}").trim_end_matches(' ')
            )?;
        }
        self.headed.clear();
        writeln!(self.out)
    }
}

impl<W: Write> Rows for Table<W> {
    fn write(&mut self, row: &[Value]) -> io::Result<()> {
        let mut cells = Vec::with_capacity(self.columns.len());
        for column in &mut self.columns {
            let subject = self
                .brief
                .as_ref()
                .and_then(|brief| brief.subject(column.place, row));
            let cell = match subject {
                Some(subject) => Cell::Text(printable(subject)),
                None => Cell::new(&column.name, &row[column.place]),
            };
            // A time from before today needs more room than a live table set aside.
            if !self.live || matches!(cell, Cell::Time(_)) {
                column.admit(&cell, self.screen);
            }
            self.page_bytes += cell.full().len();
            cells.push(cell);
        }
        self.page.push(cells);
        if self.page.len() == PAGE_ROWS || self.page_bytes > PAGE_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.page.is_empty() {
            self.write_page()?;
        }
        self.out.flush()
    }

    fn finish(&mut self) -> io::Result<Option<String>> {
        self.flush()?;
        Ok(self
            .was_cut
            .then(|| "text was cut to fit; --format json gives all of it".into()))
    }
}
