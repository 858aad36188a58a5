//! The story as one page that loads nothing. Its size is bounded, whatever the session's is.

use std::fmt::{self, Display, Formatter};

use aixgate_ledger::Verdict;

use super::moments::{Moment, author};
use super::overview::clock;
use super::timeline::SLICES;
use super::{Story, Topic, tree};
use crate::report::words::{clip, fit, grouped};
use crate::text::printable;

/// Each topic has its own share, so that a flood of one cannot push out another.
const MOST_ROWS: usize = 400;
const MOST_FOLDERS: usize = 40;
const MOST_PROCESSES: usize = 300;
const LONGEST_TEXT: usize = 300;

const TOPICS: [(Topic, &str, &str); 8] = [
    (Topic::Secret, "secret", "Secrets attempted"),
    (Topic::Refusal, "refusal", "Other refusals"),
    (Topic::Connection, "connection", "Connections"),
    (Topic::Change, "change", "Files changed"),
    (Topic::Command, "command", "Commands"),
    (Topic::Question, "question", "Questions and answers"),
    (Topic::Note, "note", "Agent's notes"),
    (Topic::Routine, "routine", "Routine access"),
];

pub fn page(story: &Story) -> String {
    Page(story).to_string()
}

struct Page<'a>(&'a Story);

/// The only way by which text from the ledger reaches the page.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let line = printable(self.0);
        fit(&line, LONGEST_TEXT).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => write!(f, "{c}"),
        })
    }
}

struct Row {
    topic: Topic,
    micros: i64,
    what: String,
    subject: String,
    /// The rule, or the sizes.
    why: String,
    by: String,
    tool_call: String,
    times: u64,
}

impl Row {
    fn of(topic: Topic, moment: &Moment) -> Self {
        Self {
            topic,
            micros: moment.micros,
            what: match topic {
                Topic::Note => "note".into(),
                Topic::Routine => "reads in".into(),
                _ => format!("{} {}", moment.op, moment.result()),
            },
            subject: moment.subject.clone(),
            why: moment.carried().unwrap_or_else(|| moment.rule.clone()),
            by: moment.by.clone(),
            tool_call: if topic == Topic::Note {
                String::new()
            } else {
                moment.tool_call.clone()
            },
            times: moment.times,
        }
    }
}

fn class(topic: Topic) -> &'static str {
    TOPICS[topic as usize].1
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let story = self.0;
        // Should escaping ever fail, the browser still runs and fetches nothing but our own script.
        let nonce = aixgate_ledger::SessionId::generate();
        let id = story.info.id;
        writeln!(
            f,
            r#"<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>aixgate session {id}</title>
<style>{}</style>
<h1>Session <code>{id}</code></h1>"#,
            include_str!("page.css")
        )?;
        let verdict = match story.report.verdict {
            Verdict::Intact => "intact",
            Verdict::Tampered => "tampered",
            Verdict::Incomplete => "incomplete",
        };
        writeln!(
            f,
            r#"<p id="verdict" class="{verdict}">{}</p><dl>"#,
            Text(&story.verification())
        )?;
        for (label, value) in story.overview() {
            writeln!(f, "<dt>{label}<dd>{}", Text(&value))?;
        }
        writeln!(f, "</dl>")?;
        self.timeline(f)?;
        self.tree(f)?;
        self.table(f)?;
        writeln!(f, "<h2>Not recorded</h2><ul>")?;
        for spot in story.blind_spots() {
            writeln!(f, "<li>{}", Text(&spot))?;
        }
        writeln!(
            f,
            "</ul>\n<script nonce=\"{nonce}\">{}</script></html>",
            include_str!("page.js")
        )
    }
}

impl Page<'_> {
    fn timeline(&self, f: &mut Formatter) -> fmt::Result {
        let (story, timeline) = (self.0, &self.0.timeline);
        writeln!(f, r#"<h2>Timeline</h2><div id="timeline">"#)?;
        for (topic, class, title) in TOPICS {
            let counts = timeline.counts(topic);
            let total = if topic == Topic::Change {
                story.files.count()
            } else {
                counts.iter().sum()
            };
            // Most policies never ask.
            if topic == Topic::Question && total == 0 {
                continue;
            }
            write!(
                f,
                r#"<button class="{class}" data-topic="{class}" aria-pressed="false">{title} <b>{}</b></button>"#,
                grouped(total)
            )?;
            write!(
                f,
                r#"<svg class="{class}" viewBox="0 0 {SLICES} 10" preserveAspectRatio="none" role="img" aria-label="{title} over time">"#
            )?;
            let most = counts.iter().copied().max().unwrap_or_default();
            for (slice, &number) in counts.iter().enumerate().filter(|it| *it.1 > 0) {
                let height = 4 + 6 * number / most;
                write!(
                    f,
                    r#"<rect x="{slice}" y="{}" width=".85" height="{height}"><title>{} at {}</title></rect>"#,
                    10 - height,
                    grouped(number),
                    clock(timeline.start_of(slice), 3)
                )?;
            }
            writeln!(f, "</svg>")?;
        }
        write!(f, r#"<small>UTC</small><div class="axis">"#)?;
        for quarter in 0..=4 {
            write!(
                f,
                "<small>{}</small>",
                clock(timeline.start_of(quarter * SLICES / 4), 1)
            )?;
        }
        writeln!(f, "</div></div>")
    }

    fn tree(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, r#"<h2>Processes</h2><ul id="tree">"#)?;
        for branch in tree::branches(self.0, MOST_PROCESSES) {
            let pid = branch
                .process
                .map(|it| it.pid.to_string())
                .unwrap_or_default();
            write!(
                f,
                r#"<li style="--depth:{}"><small>{pid}</small> <code>{}</code>"#,
                branch.depth,
                Text(&branch.text)
            )?;
            for (topic, mark) in &branch.marks {
                write!(
                    f,
                    r#" <mark class="{}">{}</mark>"#,
                    class(*topic),
                    Text(mark)
                )?;
            }
            writeln!(f)?;
        }
        writeln!(f, "</ul>")
    }

    fn table(&self, f: &mut Formatter) -> fmt::Result {
        let (rows, left_out) = self.rows();
        writeln!(
            f,
            r#"<h2>Events</h2><p><input id="filter" type="search" placeholder="Filter by any words" aria-label="Filter"> <output id="shown"></output></p>
<table><thead><tr><th>Time<th>What<th>Subject<th>Rule or size<th>Process<th>Times</thead><tbody>"#
        )?;
        for row in rows {
            write!(
                f,
                r#"<tr class="{}"><td>{}<td><mark>{}</mark><td><code>{}</code>"#,
                class(row.topic),
                clock(row.micros, 3),
                Text(&row.what),
                Text(&row.subject)
            )?;
            if !row.tool_call.is_empty() {
                write!(
                    f,
                    " <small>claimed: {}</small>",
                    Text(&clip(&row.tool_call, 80))
                )?;
            }
            writeln!(
                f,
                "<td>{}<td>{}<td>{}",
                Text(&clip(&row.why, 60)),
                Text(&row.by),
                grouped(row.times)
            )?;
        }
        write!(
            f,
            r#"</tbody></table><p id="omitted">Summed up: {}."#,
            self.0.routine()
        )?;
        for (topic, number) in left_out.into_iter().filter(|it| it.1 > 0) {
            write!(
                f,
                " {}: {} more are not listed.",
                TOPICS[topic as usize].2,
                grouped(number)
            )?;
        }
        writeln!(
            f,
            " For every event: <code>aixgate audit query --session-id {}</code></p>",
            self.0.info.id
        )
    }

    /// In order of time, and how many of each topic found no room.
    fn rows(&self) -> (Vec<Row>, Vec<(Topic, u64)>) {
        let story = self.0;
        let (mut rows, mut left_out) = (Vec::new(), Vec::new());
        for (topic, moments) in [
            (Topic::Secret, &story.secrets),
            (Topic::Refusal, &story.refusals),
            (Topic::Connection, &story.connections),
            (Topic::Question, &story.questions),
            (Topic::Note, &story.notes),
        ] {
            let (shown, others) = moments.first(MOST_ROWS);
            rows.extend(shown.into_iter().map(|moment| Row::of(topic, moment)));
            left_out.push((topic, others));
        }
        let mut folders: Vec<_> = story.reads.kept.iter().collect();
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.times));
        rows.extend(
            folders
                .iter()
                .take(MOST_FOLDERS)
                .map(|folder| Row::of(Topic::Routine, folder)),
        );

        let changed = story.files.lines(&story.header, MOST_ROWS);
        left_out.push((
            Topic::Change,
            changed.len().saturating_sub(MOST_ROWS) as u64,
        ));
        rows.extend(changed.into_iter().take(MOST_ROWS).map(|it| Row {
            topic: Topic::Change,
            micros: it.micros,
            what: it.kind.into(),
            subject: it.subject,
            why: it.size,
            by: it.by,
            tool_call: it.tool_call,
            times: 1,
        }));

        left_out.push((
            Topic::Command,
            story.processes.len().saturating_sub(MOST_ROWS) as u64,
        ));
        let branches = tree::branches(story, MOST_ROWS).into_iter();
        rows.extend(branches.filter_map(|branch| {
            let process = branch.process?;
            Some(Row {
                topic: Topic::Command,
                micros: process.started.as_microsecond(),
                what: "ran".into(),
                subject: branch.text,
                why: process
                    .status
                    .map(|status| format!("exit {status}"))
                    .unwrap_or_default(),
                by: author(&process.program, process.pid),
                tool_call: process.tool_call.clone(),
                times: 1,
            })
        }));
        rows.sort_by_key(|row| row.micros);
        (rows, left_out)
    }
}
