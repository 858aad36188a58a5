//! The page's steps, each of which opens.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use super::Page;
use super::markup::{Search, Text};
use crate::report::places::Place;
use crate::report::steps::Step;
use crate::report::story::Topic;
use crate::report::story::activity::Activity;
use crate::report::story::lines::{Line, Lines};
use crate::report::story::overview::clock;
use crate::report::words::{clip, count};

/// Of each kind, in one step.
const MOST_LINES: usize = 15;
/// So many steps with a finding are open from the start.
const MOST_OPEN: usize = 5;
const LONGEST_TITLE: usize = 160;
const LONGEST_COMMAND: usize = 4000;

impl Page<'_> {
    pub(super) fn steps(&self, f: &mut Formatter) -> fmt::Result {
        let story = self.story;
        writeln!(
            f,
            r#"<section id="steps"><h2>Steps: {}</h2><p class="faint">Each is one tool call or command of the agent's. Open a step to see what it did.</p>"#,
            story.steps.len()
        )?;
        let activity = |step: &Step| story.activity(Some(step.number));
        let alarming = self.steps.iter().filter(|it| activity(it).is_alarming);
        let changing = self
            .steps
            .iter()
            .filter(|it| activity(it).changes.count() > 0);
        let busiest = changing.max_by_key(|it| {
            let activity = activity(it);
            (activity.source_changes(), activity.changes.count())
        });
        let open = alarming.take(MOST_OPEN).chain(busiest);
        let open: Vec<_> = open.map(|step| step.number).collect();
        let mut next = 1;
        for step in &self.steps {
            gap(f, next, step.number)?;
            self.step(f, step, open.contains(&step.number))?;
            next = step.number + 1;
        }
        gap(f, next, story.steps.len() as u32 + 1)?;

        let between = story.activity(None);
        writeln!(
            f,
            r#"<details class="step" id="step-0"{}><summary><b></b><span class="faint">Between the steps: the launched program itself, and its housekeeping</span>"#,
            if between.is_alarming { " open" } else { "" }
        )?;
        self.marks(f, between, None)?;
        self.activity(f, between, 0)?;
        writeln!(f, "</div></details></section>")
    }

    fn step(&self, f: &mut Formatter, step: &Step, is_open: bool) -> fmt::Result {
        let (number, title) = (step.number, step.title());
        let start = clip(title.lines().next().unwrap_or_default(), LONGEST_TITLE);
        write!(
            f,
            r#"<details class="step" id="step-{number}"{}><summary><b>{number}</b><code>{}</code>"#,
            if is_open { " open" } else { "" },
            Text(&start)
        )?;
        let activity = self.story.activity(Some(number));
        self.marks(f, activity, step.status)?;
        if start != title {
            let command = clip(&title, LONGEST_COMMAND);
            write!(f, "<pre>")?;
            for line in command.lines() {
                writeln!(f, "{}", Text(&line.replace('\t', "    ")))?;
            }
            if command != title {
                let search = format!("step:{number} is:command");
                write!(f, r#"<a href="{}">Show all of it</a>"#, Search(&search))?;
            }
            writeln!(f, "</pre>")?;
        }
        self.activity(f, activity, number)?;
        write!(
            f,
            r##"<p class="faint"><a href="#step-{number}">From {} to {}</a>"##,
            clock(step.started, 1),
            clock(step.ended, 1)
        )?;
        if !step.tool_call.is_empty() {
            let label = Text(&step.tool_call);
            write!(f, ". The agent's own label: <code>{label}</code>")?;
        }
        writeln!(
            f,
            r##". <a href="#q=step:{number}">Everything in this step</a></p></div></details>"##
        )
    }

    /// Ends a step's summary with what is in the step, and begins its body.
    fn marks(&self, f: &mut Formatter, activity: &Activity, status: Option<i32>) -> fmt::Result {
        let of_topic = |topic| {
            let own = activity.moments.iter().filter(|it| it.0 == topic);
            let own = own.map(|it| &self.story.moments(topic).kept[it.1]);
            let own = own.filter(|it| it.is_finding || topic != Topic::Secret);
            own.map(|it| &it.subject).collect::<BTreeSet<_>>().len() as u64
        };
        let commits = activity.git_work.iter().filter(|it| it.is_commit).count();
        write!(f, r#"<span class="marks">"#)?;
        for (topic, number, noun) in [
            (Topic::Secret, of_topic(Topic::Secret), "secret"),
            (Topic::Refusal, of_topic(Topic::Refusal), "refusal"),
            (Topic::Connection, of_topic(Topic::Connection), "connection"),
            (Topic::Change, activity.changes.count(), "changed file"),
            (Topic::Command, commits as u64, "commit"),
        ] {
            if number > 0 {
                let (class, words) = (topic.name(), count(number, noun));
                write!(f, r#"<mark class="{class}">{words}</mark>"#)?;
            }
        }
        if let Some(status) = status {
            let class = if status == 0 { "routine" } else { "question" };
            write!(f, r#"<mark class="{class}">exit {status}</mark>"#)?;
        }
        writeln!(f, "</span></summary><div>")
    }

    fn activity(&self, f: &mut Formatter, activity: &Activity, number: u32) -> fmt::Result {
        let story = self.story;
        let search = |words: &str| format!("step:{number} {words}");
        let events = story.event_lines(activity, MOST_LINES);
        self.lines(f, &events, &search(""), false)?;
        let changes = activity.changes.0.iter();
        let changes = changes.filter(|it| number == 0 || it.place != Place::Git);
        let changes = story.change_lines(changes, MOST_LINES);
        self.lines(f, &changes, &search("is:change"), false)?;
        let git_work = story.git_lines(activity, MOST_LINES);
        self.lines(f, &git_work, &search("is:command git"), false)?;

        let read = activity.read.iter().take(MOST_LINES);
        let read = Lines {
            shown: read
                .map(|it| Line::new(Topic::Routine, "read", it))
                .collect(),
            left_out: 0,
        };
        self.lines(f, &read, "", false)?;
        if activity.read.len() > MOST_LINES {
            let search = Search(&search("read")).to_string();
            writeln!(
                f,
                r#"<p class="omitted">It read more files than these. <a href="{search}">Show them all</a></p>"#
            )?;
        }
        let ran = story.process_lines(activity, MOST_LINES);
        self.lines(f, &ran, &search("is:command"), false)
    }
}

fn gap(f: &mut Formatter, first: u32, next: u32) -> fmt::Result {
    if first == next {
        return Ok(());
    }
    writeln!(
        f,
        r##"<p class="omitted">{} here did less than those listed. <a href="#q=step:{first}-{}%20is:command">Show what ran</a></p>"##,
        count((next - first).into(), "step"),
        next - 1
    )
}
