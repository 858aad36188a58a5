//! The questions that are open: gathering requests into one, waiting for it, and recording it.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aixgate_ledger::{Decision, Event, Op};
use nix::errno::Errno;
use parking_lot::{Condvar, Mutex};

use super::asking::{Ask, Asking};
use super::grants::rule_of;
use super::{Gate, citing, event};
use crate::config::{Approval, Leave};
use crate::policy::{Kind, Rule};
use crate::prompt::{Answer, Outcome, POLL_INTERVAL};
use crate::text::printable;

/// A question is shown once no request has joined it for this long, or five times this long at most.
const GATHERING: Duration = Duration::from_millis(300);
/// A no holds until the same has not been tried for this long, so that retries ask nothing.
const QUIET: Duration = Duration::from_secs(2);
const MOST_OPEN: usize = 16;
const MOST_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Questions {
    board: Mutex<Board>,
    closed: Condvar,
}

#[derive(Default)]
struct Board {
    open: HashMap<u64, Open>,
    last: u64,
    declined: Vec<Declined>,
}

/// One program's requests of one sort in one folder.
struct Open {
    asks: Vec<Arc<Ask>>,
    waiting: usize,
    /// No path is added from then on.
    shown: bool,
}

struct Declined {
    ask: Arc<Ask>,
    /// Nobody answered, so nobody would for the rest of the folder.
    unanswered: bool,
    tried: Instant,
}

impl Open {
    fn takes(&self, ask: &Ask) -> bool {
        let is_like = |it: &Arc<Ask>| {
            (&it.by.exe, it.leave(), it.folder()) == (&ask.by.exe, ask.leave(), ask.folder())
                && (it.op == Op::Unlink) == (ask.op == Op::Unlink)
                && (!self.shown || it.path == ask.path)
        };
        self.waiting > 0 && self.asks.iter().any(is_like)
    }

    /// The first request for each path.
    fn distinct(&self) -> Vec<Arc<Ask>> {
        let by_path = self.asks.iter().rev().map(|it| (&*it.path, it.clone()));
        by_path.collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

impl Board {
    fn is_declined(&mut self, ask: &Ask) -> bool {
        self.declined.retain(|it| it.tried.elapsed() < QUIET);
        let covers = |it: &&mut Declined| {
            let goes_on = it.unanswered || it.ask.by.pid == ask.by.pid;
            (it.ask.leave() != Leave::Write || ask.leave() == Leave::Write)
                && (it.ask.path == ask.path || goes_on && it.ask.folder() == ask.folder())
        };
        let declined = self.declined.iter_mut().find(covers);
        declined.map(|it| it.tried = Instant::now()).is_some()
    }

    fn decline(&mut self, ask: Arc<Ask>, unanswered: bool) {
        self.declined.push(Declined {
            ask,
            unanswered,
            tried: Instant::now(),
        });
    }

    /// The question that the request is now part of, and whether it is new. `None` if there is no room.
    fn join(&mut self, ask: &Arc<Ask>) -> Option<(u64, bool)> {
        let asks = || self.open.values().flat_map(|open| &open.asks);
        if asks().count() == MOST_WAITING {
            return None;
        }
        if let Some((id, open)) = self.open.iter_mut().find(|(_, open)| open.takes(ask)) {
            open.asks.push(ask.clone());
            open.waiting += 1;
            return Some((*id, false));
        }
        (self.open.len() < MOST_OPEN).then(|| {
            let open = Open {
                asks: vec![ask.clone()],
                waiting: 1,
                shown: false,
            };
            self.last += 1;
            self.open.insert(self.last, open);
            (self.last, true)
        })
    }
}

impl Questions {
    pub fn is_declined(&self, ask: &Ask) -> bool {
        self.board.lock().is_declined(ask)
    }

    fn with<T: Default>(&self, id: u64, look: impl FnOnce(&mut Open) -> T) -> T {
        (self.board.lock().open.get_mut(&id).map(look)).unwrap_or_default()
    }
}

impl Gate {
    /// Returns when the request is to be made again, or with EINTR once its process `gave_up`.
    pub fn ask(self: &Arc<Self>, ask: Ask, gave_up: impl Fn() -> bool) -> io::Result<()> {
        let questions = &self.asking.as_ref().ok_or(Errno::EACCES)?.questions;
        let (ask, mut board) = (Arc::new(ask), questions.board.lock());
        if board.is_declined(&ask) || self.is_granted(&ask) {
            return Ok(());
        }
        let Some((id, is_new)) = board.join(&ask) else {
            board.decline(ask, false);
            return Ok(());
        };
        if is_new {
            let gate = self.clone();
            let conduct = move || gate.asking.as_ref().map(|asking| gate.conduct(asking, id));
            let thread = std::thread::Builder::new().name("question".into());
            thread
                .spawn(conduct)
                .inspect_err(|_| drop(board.open.remove(&id)))?;
        }
        while let Some(open) = board.open.get_mut(&id) {
            if gave_up() {
                open.waiting -= 1;
                return Err(Errno::EINTR.into());
            }
            questions.closed.wait_for(&mut board, POLL_INTERVAL);
        }
        Ok(())
    }

    /// For the session's end, when no process is left: returns once each question is withdrawn.
    pub fn await_questions(&self) {
        if let Some(Asking { questions, .. }) = &self.asking {
            let any_open = |board: &mut Board| !board.open.is_empty();
            (questions.closed).wait_while(&mut questions.board.lock(), any_open);
        }
    }

    fn conduct(&self, asking: &Asking, id: u64) {
        let questions = &asking.questions;
        for _ in 0..5 {
            let before = questions.with(id, |open| open.asks.len());
            std::thread::sleep(GATHERING);
            if questions.with(id, |open| open.asks.len() == before) {
                break;
            }
        }
        let subjects = questions.with(id, |open| {
            open.shown = true;
            open.distinct()
        });
        let default = &self.policy.spec().default.rule;
        let outcome = match self.record_all(&subjects, default, "question") {
            Ok(()) => {
                let (request, paths) = wording(&subjects);
                let wanted = || questions.with(id, |open| open.waiting > 0);
                asking.asker.ask(request, paths, wanted)
            }
            Err(error) => Outcome::Unanswered(error.to_string()),
        };
        let (answer, how) = settle(asking, &subjects, &outcome);
        let detail = format!("answer: {} ({how})", answer.word());
        let recorded = self.record_all(&subjects, rule_of(answer), &detail);

        let mut board = questions.board.lock();
        let awaited = board.open.remove(&id).filter(|open| open.waiting > 0);
        for ask in awaited.into_iter().flat_map(|open| open.asks) {
            if answer == Answer::No || recorded.is_err() {
                board.decline(ask, matches!(outcome, Outcome::Unanswered(_)));
            } else {
                (asking.grants).add(&ask.path, ask.kind, ask.leave(), answer, ask.by.pid);
            }
        }
        questions.closed.notify_all();
    }

    fn record_all(&self, subjects: &[Arc<Ask>], rule: &Rule, detail: &str) -> io::Result<()> {
        subjects.iter().try_for_each(|ask| {
            let event = Event {
                detail,
                existed: Some(true),
                ..citing(rule, event(&ask.by, ask.op, Decision::Prompt, &ask.path))
            };
            self.record(&ask.by, &event)
        })
    }
}

/// The answer that takes effect, and how it came about.
fn settle(asking: &Asking, subjects: &[Arc<Ask>], outcome: &Outcome) -> (Answer, String) {
    let save = |ask: &Arc<Ask>| {
        asking.asker.remember(Approval {
            project: None,
            allow: ask.leave(),
            path: ask.path.to_path_buf(),
        })
    };
    match outcome {
        Outcome::Unanswered(why) => (Answer::No, why.clone()),
        Outcome::Answered(Answer::Always, place) => match subjects.iter().try_for_each(save) {
            Ok(()) => (Answer::Always, place.to_string()),
            Err(error) => (Answer::Session, format!("{place}; not saved: {error:#}")),
        },
        Outcome::Answered(answer, place) => (*answer, place.to_string()),
    }
}

fn wording(subjects: &[Arc<Ask>]) -> (String, Vec<String>) {
    let request = subjects.first().map(|ask| {
        let verb = match (ask.op, ask.leave(), ask.kind) {
            (Op::Unlink, ..) => "delete or change",
            (Op::Exec, ..) => "read and run",
            (_, Leave::Write, _) => "read and change",
            (_, Leave::ReadFolder, _) => "read everything in the folder",
            (_, _, Kind::Symlink) => "follow the link",
            _ => "read",
        };
        let (program, pid) = (printable(&ask.by.exe), ask.by.pid);
        format!("{program} (process {pid}) wants to {verb}")
    });
    let paths = subjects.iter().map(|ask| printable(&*ask.path));
    (request.unwrap_or_default(), paths.collect())
}
