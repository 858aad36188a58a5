//! The story as one page that loads nothing. What it lists is bounded, and its search finds the rest.

mod evidence;
mod lists;
mod markup;
mod steps;

use std::fmt::{self, Display, Formatter};
use std::io::{self, BufWriter};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use self::markup::{Search, Text};
use super::diffs::Diffs;
use super::headlines::Part;
use super::overview::{Standing, clock};
use super::timeline::SLICES;
use super::{Story, Topic};
use crate::report::steps::Step;
use crate::report::steps::commands::file_name;
use crate::report::words::{clip, count, grouped};

const MOST_STEPS: usize = 500;
/// Each topic has its own share, so that a flood of one cannot push out another.
const MOST_ROWS: usize = 200;
const LONGEST_FACT: usize = 2000;

const TOPICS: [(Topic, &str); 7] = [
    (Topic::Secret, "Secrets attempted"),
    (Topic::Refusal, "Other refusals"),
    (Topic::Connection, "Connections"),
    (Topic::Change, "Changes"),
    (Topic::Command, "Commands"),
    (Topic::Question, "Questions and answers"),
    (Topic::Routine, "Routine access"),
];

struct Page<'a> {
    story: &'a Story,
    diffs: Option<&'a Diffs>,
    /// The steps that it lists, in order.
    steps: Vec<&'a Step>,
    /// The search's index, compressed and in base64, and how many things it lacks.
    index: String,
    unindexed: u64,
}

/// With `diffs`, the page has the changed lines of each source file.
pub fn page(story: &Story, diffs: Option<&Diffs>) -> io::Result<String> {
    let mut index = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    let unindexed = story.write_index(&mut index)?;
    let index = index.into_inner().map_err(|error| error.into_error())?;
    let page = Page {
        story,
        diffs,
        steps: story.weightiest_steps(MOST_STEPS),
        index: STANDARD.encode(index.finish()?),
        unindexed,
    };
    Ok(page.to_string())
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Story { header, info, .. } = self.story;
        // Should escaping ever fail, the browser still runs and fetches nothing but our own script.
        let nonce = aixgate_ledger::SessionId::generate();
        let folder = header.project.as_ref().unwrap_or(&header.cwd);
        let title = format!("{} in {}", header.agent_cmd, file_name(folder));
        let (title, id) = (Text(&title), info.id);
        writeln!(
            f,
            r##"<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>aixgate session {id}: {title}</title>
<style>{style}</style>
<nav><input id="filter" type="search" placeholder="Search every file and command" aria-label="Search">
<span><a href="#findings">Findings</a> <a href="#steps">Steps</a> <a href="#files">Files</a> <a href="#secret">Refusals</a> <a href="#connection">Network</a> <a href="#evidence">Evidence</a></span></nav>
<noscript><p class="omitted">This viewer runs no scripts, so the search does not work here.</p></noscript>
<header><h1>{title}</h1>
<p>What a program did in aixgate's sandbox on {day}, run by {user} on {host}. Times are in UTC.</p></header>"##,
            style = include_str!("page.css"),
            day = info.started.strftime("%-d %B %Y"),
            user = Text(&header.user),
            host = Text(&header.host),
        )?;
        self.results(f)?;
        writeln!(f, "<main>")?;
        self.findings(f)?;
        self.steps(f)?;
        self.files(f)?;
        self.moments(f)?;
        self.timeline(f)?;
        self.facts(f)?;
        self.evidence(f)?;
        writeln!(
            f,
            r#"</main>
<template id="index" data-project="{}" data-home="{}">{}</template>
<script nonce="{nonce}">{}</script></html>"#,
            Text(header.project.as_deref().unwrap_or_default()),
            Text(header.home.as_deref().unwrap_or_default()),
            self.index,
            include_str!("page.js")
        )
    }
}

impl Page<'_> {
    /// The script fills this in, and shows it in place of the story.
    fn results(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(
            f,
            r##"<section id="results" hidden><h2><output id="shown"></output></h2>
<p class="faint">A row must have every word. <code>step:3</code>, <code>step:3-9</code> and <code>is:change</code> narrow the search. <a href="#findings">Back to the story</a></p>
<ul class="lines" id="rows"></ul><button id="more" hidden></button>"##
        )?;
        let mut lacks = self.story.blind_spots();
        if self.unindexed > 0 {
            let rest = count(self.unindexed, "further event");
            lacks.insert(0, format!("{rest}, for which this page had no room"));
        }
        if !lacks.is_empty() {
            let lacks = lacks.join(", ");
            let lacks = Text(&lacks);
            writeln!(f, r#"<p class="omitted">The search cannot find: {lacks}."#)?;
        }
        writeln!(f, "</section>")
    }

    fn findings(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, r#"<section id="findings"><h2>What matters</h2><ul>"#)?;
        for headline in self.story.headlines() {
            let weight = if headline.is_alarming {
                " alarming"
            } else {
                ""
            };
            write!(f, r#"<li class="{}{weight}">"#, headline.topic.name())?;
            for part in &headline.parts {
                match part {
                    Part::Words(words) => write!(f, "{}", Text(words))?,
                    Part::Name(name) => {
                        let (search, name) = (Search(name), Text(name));
                        write!(f, r#"<a href="{search}"><code>{name}</code></a>"#)?;
                    }
                    Part::Step(number) => self.step_link(f, *number, "")?,
                }
            }
            writeln!(f)?;
        }
        // A page can be edited, so it has no badge that would vouch for it.
        let (standing, verdict) = self.story.verification();
        let class = match standing {
            Standing::Broken => "tampered",
            Standing::Whole | Standing::Qualified => "faint",
        };
        writeln!(
            f,
            r##"</ul><p id="verdict" class="{class}">When this page was made, the check of its record said “{}”. The page itself is not signed, and anyone could edit it: <a href="#evidence">check the evidence</a>.</p></section>"##,
            Text(&verdict)
        )
    }

    fn timeline(&self, f: &mut Formatter) -> fmt::Result {
        let timeline = &self.story.timeline;
        writeln!(f, r#"<section><h2>Over time</h2><div id="timeline">"#)?;
        for (topic, title) in TOPICS {
            let (counts, class) = (timeline.counts(topic), topic.name());
            let most = counts.iter().copied().max().unwrap_or_default();
            if most == 0 {
                continue;
            }
            write!(
                f,
                r##"<a class="{class}" href="#q=is:{class}">{title}</a><svg class="{class}" viewBox="0 0 {SLICES} 10" preserveAspectRatio="none" role="img" aria-label="{title} over time">"##
            )?;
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
        write!(f, r#"<div class="axis">"#)?;
        for half in 0..=2 {
            let time = clock(timeline.start_of(half * SLICES / 2), 1);
            write!(f, "<small>{time}</small>")?;
        }
        writeln!(
            f,
            r##"</div></div><p class="omitted" id="omitted">Not listed above: {}. <a href="#q=is:routine">The search has them.</a></p></section>"##,
            self.story.routine()
        )
    }

    fn facts(&self, f: &mut Formatter) -> fmt::Result {
        let id = self.story.info.id;
        writeln!(f, "<section><h2>The session</h2><dl><dt>id<dd>{id}")?;
        for (label, value) in self.story.overview() {
            let start = clip(&value, LONGEST_FACT);
            write!(f, "<dt>{label}<dd>{}", Text(&start))?;
            if start.len() < value.len() {
                write!(
                    f,
                    r#" <a href="{}">the whole of it</a>"#,
                    Search("step:0 is:command")
                )?;
            }
            writeln!(f)?;
        }
        writeln!(f, "</dl></section>")
    }
}
