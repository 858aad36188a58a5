//! The story for a terminal.

use unicode_width::UnicodeWidthStr;

use super::diffs::Diffs;
use super::headlines::{Headline, Part};
use super::lines::{Line, Lines};
use super::overview::clock;
use super::{Story, Topic};
use crate::report::places::Place;
use crate::report::steps::Step;
use crate::report::words::{clip, count, fit, grouped};
use crate::text::printable;

const MOST_STEPS: usize = 40;
const MOST_LINES: usize = 25;
/// Of each kind, below one step.
const MOST_IN_STEP: usize = 6;
/// Where there is no screen to fit, one long command should still not bury the rest.
const WIDEST_LINE: usize = 400;
/// An aside goes on a line of its own before the subject is cut to less.
const LEAST_SUBJECT: usize = 40;
const TITLE_LINES: usize = 3;
const IN_STEP: &str = "        ";

struct Teller<'a> {
    story: &'a Story,
    text: String,
    width: usize,
    /// Whether nothing is summed up or left out.
    all: bool,
}

/// With `diffs`, each changed source file is followed by its changed lines.
pub fn tell(story: &Story, screen: Option<usize>, all: bool, diffs: Option<&Diffs>) -> String {
    let mut teller = Teller {
        story,
        text: format!("Session {}\n\n", story.info.id),
        width: screen.unwrap_or(if all { usize::MAX } else { WIDEST_LINE }),
        all,
    };
    story.headlines().iter().for_each(|it| teller.headline(it));
    teller.text += "\n";
    for (label, value) in story.overview() {
        teller.line(&format!("  {label:<8} "), &value, "");
    }
    teller.wrapped("  record   ", &story.verification().1);
    teller.wrapped("  key      ", &story.checked.whose_key());
    teller.steps();
    teller.files(diffs);
    teller.moments("Secrets attempted", Topic::Secret);
    teller.moments("Other refusals", Topic::Refusal);
    teller.moments("Connections", Topic::Connection);
    if story.questions.events() > 0 {
        teller.moments("Questions and answers", Topic::Question);
    }
    teller.silences();
    teller.text
}

impl Teller<'_> {
    fn limit(&self, most: usize) -> usize {
        if self.all { usize::MAX } else { most }
    }

    fn headline(&mut self, headline: &Headline) {
        let words = headline.parts.iter().map(|part| match part {
            Part::Words(words) | Part::Name(words) => words.clone(),
            Part::Step(number) => number.to_string(),
        });
        let lead = if headline.is_alarming { "! " } else { "  " };
        self.wrapped(lead, &words.collect::<String>());
    }

    fn heading(&mut self, title: &str, number: u64) {
        let number = match number {
            0 if self.story.is_readable() => "none".into(),
            0 => "none in what could be read".into(),
            _ => grouped(number),
        };
        self.text += &format!("\n{title}: {number}\n");
    }

    fn steps(&mut self) {
        let story = self.story;
        self.heading("Steps", story.steps.len() as u64);
        let mut next = 1;
        for step in story.weightiest_steps(self.limit(MOST_STEPS)) {
            self.gap(next, step.number);
            self.step(step);
            next = step.number + 1;
        }
        self.gap(next, story.steps.len() as u32 + 1);
        if self.all {
            let between = story.activity(None);
            self.heading("Commands between steps", between.ran.len() as u64);
            self.lines("  ", &story.process_lines(between, usize::MAX), false);
        }
    }

    fn gap(&mut self, first: u32, next: u32) {
        match next - first {
            0 => {}
            1 => self.line("     ", &format!("… step {first}; --all lists it"), ""),
            _ => {
                let words = format!("… steps {first} to {}; --all lists them", next - 1);
                self.line("     ", &words, "");
            }
        }
    }

    fn step(&mut self, step: &Step) {
        let (story, limit) = (self.story, self.limit(MOST_IN_STEP));
        let (activity, title) = (story.activity(Some(step.number)), step.title());
        let status = step.status.map(|status| format!("exit {status}"));
        let claim = step.claim().map(|it| format!("claimed: {}", clip(it, 60)));
        let lead = format!("{:>4}  {}  ", step.number, clock(step.started, 0));
        let room = self.width.saturating_sub(lead.len());
        let start = clip(&title, self.limit(room.saturating_mul(TITLE_LINES)));
        let heading = format!("{start}  {}", aside(status.iter().chain(&claim)));
        self.wrapped(&lead, heading.trim_end());
        if self.all {
            self.lines(IN_STEP, &story.process_lines(activity, limit), false);
        } else if let Some(programs) = story.programs_beyond(&title, activity) {
            self.line(IN_STEP, &format!("ran {programs}"), "");
        }
        // An agent saves its own state all the time, and git's files change with each commit.
        let changes = activity.changes.0.iter();
        let changes = changes.filter(|it| it.place <= Place::Generated);
        self.lines(IN_STEP, &story.change_lines(changes, limit), false);
        self.lines(IN_STEP, &story.git_lines(activity, limit), false);
        self.lines(IN_STEP, &story.event_lines(activity, limit), false);
    }

    fn files(&mut self, diffs: Option<&Diffs>) {
        let story = self.story;
        match story.changes.0.len() {
            0 => self.heading("Files changed", 0),
            _ => {
                let (files, rest) = (story.changes.count(), story.changes.breakdown());
                self.text += "\n";
                self.wrapped("", &format!("Files changed: {files}{rest}"));
            }
        }
        let lines = story.file_lines(self.limit(MOST_LINES));
        for line in &lines.shown {
            self.list_line("  ", line, true);
            let diff = diffs.zip(line.change).and_then(|(all, it)| all.of(it));
            for line in diff
                .iter()
                .flat_map(|it| it.lines.iter().chain(&it.omission))
            {
                self.line("      ", &line.replace('\t', "    "), "");
            }
        }
        self.left_out("  ", lines.left_out);
    }

    fn moments(&mut self, title: &str, topic: Topic) {
        self.heading(title, self.story.count(topic));
        let lines = self.story.moment_lines(topic, self.limit(MOST_LINES));
        self.lines("  ", &lines, true);
    }

    fn silences(&mut self) {
        let story = self.story;
        self.text += "\nNot shown\n";
        self.wrapped("  ", &story.routine());
        let query = format!("aixgate audit query --session-id {}", story.info.id);
        self.line("  ", &format!("see them: {query}"), "");
        let spots = story.blind_spots();
        if !spots.is_empty() {
            self.text += "\nNot recorded\n";
            self.wrapped("  ", &spots.join(", "));
        }
    }

    fn lines(&mut self, indent: &str, lines: &Lines, stands_alone: bool) {
        for line in &lines.shown {
            self.list_line(indent, line, stands_alone);
        }
        self.left_out(indent, lines.left_out);
    }

    /// A line that `stands_alone` says when, and in which step. Below a step it says little.
    fn list_line(&mut self, indent: &str, line: &Line, stands_alone: bool) {
        let time = line.micros.filter(|_| stands_alone);
        let time = time.map(|it| clock(it, 0) + "  ").unwrap_or_default();
        let room = if time.is_empty() { 8 } else { 15 };
        let depth = "  ".repeat(line.depth);
        let lead = format!("{indent}{time}{:<room$} {depth}", line.what);
        let step = line.step.filter(|_| stands_alone);
        let step = step.map(|number| format!("step {number}"));
        let is_repeated = !stands_alone && (line.change.is_some() || line.micros.is_some());
        let asides = line.asides.iter().filter(|_| !is_repeated);
        self.line(&lead, &line.subject, &aside(asides.chain(&step)));
        if let Some(remark) = &line.remark {
            self.wrapped(&" ".repeat(lead.len()), remark);
        }
    }

    fn left_out(&mut self, indent: &str, number: u64) {
        if number > 0 {
            let command = if self.all { "`audit query`" } else { "--all" };
            let words = format!("… {}; {command} lists them", count(number, "other"));
            self.line(indent, &words, "");
        }
    }

    /// A sentence is broken between its words, where another line would be cut short.
    fn wrapped(&mut self, lead: &str, sentence: &str) {
        let room = self.width.saturating_sub(lead.len());
        let mut used = 0;
        self.text += lead;
        for word in printable(sentence).split(' ') {
            if used > 0 && used + 1 + word.width() > room {
                self.text += &format!("\n{}", " ".repeat(lead.len()));
                used = 0;
            }
            let word = format!("{}{}", if used > 0 { " " } else { "" }, fit(word, room));
            used += word.width();
            self.text += &word;
        }
        self.text += "\n";
    }

    /// All that the agent chose passes through here, or through [`Self::wrapped`].
    fn line(&mut self, lead: &str, subject: &str, aside: &str) {
        let (subject, aside) = (printable(subject), printable(aside));
        let room = self.width.saturating_sub(lead.len());
        let beside = room.saturating_sub(aside.width() + 2);
        let margin = " ".repeat(lead.len());
        self.text += &if aside.is_empty() {
            format!("{lead}{}\n", fit(&subject, room))
        } else if beside >= subject.width().min(LEAST_SUBJECT.max(room / 3 * 2)) {
            format!("{lead}{}  {aside}\n", fit(&subject, beside))
        } else {
            format!(
                "{lead}{}\n{margin}{}\n",
                fit(&subject, room),
                fit(&aside, room)
            )
        };
    }
}

fn aside<'a>(parts: impl Iterator<Item = &'a String>) -> String {
    match parts.map(String::as_str).collect::<Vec<_>>().join("; ") {
        nothing if nothing.is_empty() => nothing,
        parts => format!("({parts})"),
    }
}
