//! The page's lists of files and events.

use std::fmt::{self, Formatter};

use super::markup::{Search, Text};
use super::{MOST_ROWS, Page, TOPICS};
use crate::report::story::Topic;
use crate::report::story::diffs::Diff;
use crate::report::story::lines::{Line, Lines};
use crate::report::story::overview::clock;
use crate::report::words::{clip, count, grouped};

/// The search shows the whole of a longer one.
const LONGEST_SUBJECT: usize = 400;
const LONGEST_DIFF_LINE: usize = 1000;

impl Page<'_> {
    pub(super) fn files(&self, f: &mut Formatter) -> fmt::Result {
        let changes = &self.story.changes;
        writeln!(
            f,
            r#"<section id="files"><h2>Files changed: {} <small>{}</small></h2>"#,
            changes.count(),
            changes.breakdown()
        )?;
        self.lines(f, &self.story.file_lines(MOST_ROWS), "is:change", true)?;
        if self.diffs.is_none() && changes.count() > 0 {
            writeln!(
                f,
                r#"<p class="omitted">This page has no contents of files. Whoever made it can add the changed lines with <code>--contents</code>."#
            )?;
        }
        writeln!(f, "</section>")
    }

    pub(super) fn moments(&self, f: &mut Formatter) -> fmt::Result {
        for (topic, title) in TOPICS {
            let events = match topic {
                Topic::Change | Topic::Command | Topic::Routine => continue,
                _ => self.story.count(topic),
            };
            let number = match events {
                // Most policies never ask.
                0 if topic == Topic::Question => continue,
                0 if self.story.is_readable() => "none".into(),
                0 => "none in what could be read".into(),
                _ => grouped(events),
            };
            let name = topic.name();
            writeln!(f, r#"<section id="{name}"><h2>{title}: {number}</h2>"#)?;
            let lines = self.story.moment_lines(topic, MOST_ROWS);
            self.lines(f, &lines, &format!("is:{name}"), true)?;
            writeln!(f, "</section>")?;
        }
        Ok(())
    }

    /// `search` finds what is left out. Lines that `stand_alone` say when, and in which step.
    pub(super) fn lines(
        &self,
        f: &mut Formatter,
        lines: &Lines,
        search: &str,
        stand_alone: bool,
    ) -> fmt::Result {
        if lines.shown.is_empty() && lines.left_out == 0 {
            return Ok(());
        }
        writeln!(f, r#"<ul class="lines">"#)?;
        for line in &lines.shown {
            self.line(f, line, stand_alone)?;
        }
        if lines.left_out > 0 {
            writeln!(
                f,
                r#"<li class="omitted"><span>{} more are not listed here. <a href="{}">Show them all</a></span>"#,
                grouped(lines.left_out),
                Search(search)
            )?;
        }
        writeln!(f, "</ul>")
    }

    fn line(&self, f: &mut Formatter, line: &Line, stands_alone: bool) -> fmt::Result {
        write!(f, r#"<li class="{}""#, line.topic.name())?;
        if line.depth > 0 {
            write!(f, r#" style="--depth:{}""#, line.depth)?;
        }
        let subject = clip(&line.subject, LONGEST_SUBJECT);
        let search = line.search.as_ref().unwrap_or(&line.subject);
        write!(
            f,
            r#"><mark>{}</mark><span><a href="{}"><code>{}</code>"#,
            Text(&line.what),
            Search(search),
            Text(&subject)
        )?;
        let is_cut = subject != line.subject;
        write!(f, "{}</a> <small>", if is_cut { " (show all)" } else { "" })?;
        let time = line.micros.filter(|_| stands_alone);
        let time = time.map(|it| format!("at {}", clock(it, 0)));
        let asides: Vec<_> = line.asides.iter().cloned().chain(time).collect();
        write!(f, "{}", Text(&clip(&asides.join("; "), LONGEST_SUBJECT)))?;
        if let Some(number) = line.step.filter(|_| stands_alone) {
            f.write_str(" ")?;
            self.step_link(f, number, "step ")?;
        }
        write!(f, "</small>")?;
        if let Some(remark) = &line.remark {
            write!(f, "<em>{}</em>", Text(remark))?;
        }
        writeln!(f, "</span>")?;
        let diff = self.diffs.zip(line.change).and_then(|(all, it)| all.of(it));
        diff.map_or(Ok(()), |diff| self::diff(f, &diff, !stands_alone))
    }

    /// A step that the page does not list is shown by the search.
    pub(super) fn step_link(&self, f: &mut Formatter, number: u32, lead: &str) -> fmt::Result {
        let is_listed = self.steps.binary_search_by_key(&number, |it| it.number);
        let start = if is_listed.is_ok() {
            "step-"
        } else {
            "q=step:"
        };
        write!(f, r##"<a href="#{start}{number}">{lead}{number}</a>"##)
    }
}

fn diff(f: &mut Formatter, diff: &Diff, is_open: bool) -> fmt::Result {
    if !diff.lines.is_empty() {
        let starting = |sign| diff.lines.iter().filter(|it| it.starts_with(sign)).count() as u64;
        write!(
            f,
            r#"<details class="diff"{}><summary>{} added, {} removed</summary><pre>"#,
            if is_open { " open" } else { "" },
            count(starting('+'), "line"),
            grouped(starting('-'))
        )?;
        for line in &diff.lines {
            let tag = match line.chars().next() {
                Some('+') => "ins",
                Some('-') => "del",
                _ => "span",
            };
            let line = line.replace('\t', "    ");
            let start = clip(&line, LONGEST_DIFF_LINE);
            write!(f, "<{tag}>{}</{tag}>", Text(&start))?;
        }
        writeln!(f, "</pre></details>")?;
    }
    match &diff.omission {
        Some(why) => writeln!(f, r#"<p class="omitted">{}</p>"#, Text(why)),
        None => Ok(()),
    }
}
