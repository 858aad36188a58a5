//! The story for a terminal.

use aixgate_ledger::Verdict;
use unicode_width::UnicodeWidthStr;

use super::moments::Moments;
use super::overview::clock;
use super::{Story, Topic, tree};
use crate::report::words::{clip, count, fit, grouped};
use crate::text::printable;

const MOST_PROCESSES: usize = 50;
const MOST_LINES: usize = 25;
/// Where there is no screen to fit, one long command should still not bury the rest.
const WIDEST_LINE: usize = 400;
/// An aside goes on a line of its own before the subject is cut to less.
const LEAST_SUBJECT: usize = 40;

struct Teller {
    text: String,
    width: usize,
    limit: usize,
    /// What an empty part is said to hold.
    nothing: &'static str,
}

/// With `all`, nothing is summed up.
pub fn tell(story: &Story, screen: Option<usize>, all: bool) -> String {
    let or_all = |limit| if all { usize::MAX } else { limit };
    let mut teller = Teller {
        text: String::new(),
        width: screen.unwrap_or(or_all(WIDEST_LINE)),
        limit: or_all(MOST_LINES),
        nothing: match story.report.verdict {
            Verdict::Intact => "none",
            _ => "none in what could be read",
        },
    };
    teller.line("", &format!("Session {}", story.info.id), "");
    for (label, value) in story.overview() {
        teller.line(&format!("  {label:<8} "), &value, "");
    }
    teller.line("  record   ", &story.verification(), "");

    teller.heading("Processes", story.processes.len() as u64);
    for branch in tree::branches(story, or_all(MOST_PROCESSES)) {
        let pid = branch
            .process
            .map(|it| it.pid.to_string())
            .unwrap_or_default();
        let marks = branch.marks.iter().map(|(topic, mark)| {
            if *topic == Topic::Note {
                clip(mark, 60)
            } else {
                mark.into()
            }
        });
        let marks = marks.collect::<Vec<_>>().join(", ");
        let marks = if marks.is_empty() {
            marks
        } else {
            format!("[{marks}]")
        };
        teller.line(
            &format!("  {pid:>7} {}", "  ".repeat(branch.depth)),
            &branch.text,
            &marks,
        );
    }

    teller.heading("Files changed", story.files.count());
    let changed = story.files.lines(&story.header, teller.limit);
    for it in changed.iter().take(teller.limit) {
        let by = (!it.by.is_empty()).then(|| format!("by {}", it.by));
        teller.line(
            &format!("  {:<9}", it.kind),
            &it.subject,
            &aside([Some(it.size.clone()), by]),
        );
    }
    teller.left_out(changed.len().saturating_sub(teller.limit) as u64);

    teller.moments("Secrets attempted", &story.secrets);
    teller.moments("Other refusals", &story.refusals);
    teller.moments("Connections", &story.connections);
    if story.questions.events() > 0 {
        teller.moments("Questions and answers", &story.questions);
    }
    if story.notes.events() > 0 {
        teller.heading("Notes, as the agent claims", story.notes.events());
        let (notes, left_out) = story.notes.first(teller.limit);
        for note in notes {
            teller.line(
                &format!("  {}  ", clock(note.micros, 0)),
                &note.subject,
                &aside([note.repeats()]),
            );
        }
        teller.left_out(left_out);
    }

    teller.text += "\nNot shown\n";
    teller.line("  ", &story.routine(), "");
    teller.line(
        "  ",
        &format!(
            "see them: aixgate audit query --session-id {}",
            story.info.id
        ),
        "",
    );
    let spots = story.blind_spots();
    if !spots.is_empty() {
        teller.text += "\nNot recorded\n";
        let short = spots.join(", ");
        let lines = if short.width() + 2 <= teller.width {
            vec![short]
        } else {
            spots
        };
        lines.iter().for_each(|line| teller.line("  ", line, ""));
    }
    teller.text
}

fn aside<const N: usize>(parts: [Option<String>; N]) -> String {
    let parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("({})", parts.join("; "))
    }
}

impl Teller {
    fn heading(&mut self, title: &str, number: u64) {
        let number = if number == 0 {
            self.nothing.into()
        } else {
            grouped(number)
        };
        self.text += &format!("\n{title}: {number}\n");
    }

    fn moments(&mut self, title: &str, moments: &Moments) {
        self.heading(title, moments.events());
        let (shown, left_out) = moments.first(self.limit);
        for it in shown {
            let rule =
                Some(clip(&it.rule, 40).into()).filter(|_| it.decision.is_refusal() && !it.absent);
            let lead = format!(
                "  {}  {:<9} {:<7} ",
                clock(it.micros, 0),
                it.result(),
                it.op
            );
            self.line(
                &lead,
                &it.subject,
                &aside([
                    Some(format!("by {}", it.by)),
                    it.repeats(),
                    it.carried(),
                    rule,
                ]),
            );
        }
        self.left_out(left_out);
    }

    fn left_out(&mut self, number: u64) {
        if number > 0 {
            let command = if self.limit == usize::MAX {
                "`audit query`"
            } else {
                "--all"
            };
            self.line(
                "  ",
                &format!("… {}; {command} lists them", count(number, "other")),
                "",
            );
        }
    }

    /// All that the agent chose passes through here.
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
