//! The contents of changed files, for a story that was asked to show them.

use std::cell::RefCell;

use anyhow::Result;

use super::Mark;
use crate::history::Net;
use crate::redact::mask_arguments;
use crate::report::changes::Changed;
use crate::report::places::Place;
use crate::report::secrets::{is_secret, is_surely_secret};
use crate::report::words::count;

/// These keep a page quick to open, and small enough to mail.
const MOST_LINES: usize = 400;
const MOST_BYTES: usize = 8 << 20;

type Patcher = Box<dyn FnMut(&Net<Mark>) -> Result<Vec<u8>>>;

pub struct Diffs {
    /// With how many bytes may yet be shown.
    state: RefCell<(Patcher, usize)>,
}

#[derive(Default)]
pub(super) struct Diff {
    pub lines: Vec<String>,
    /// What is not shown, and why.
    pub omission: Option<String>,
}

impl Diffs {
    /// `patch` gives a change as git would print it, or says why it cannot.
    pub fn new(patch: impl FnMut(&Net<Mark>) -> Result<Vec<u8>> + 'static) -> Self {
        Self {
            state: RefCell::new((Box::new(patch), MOST_BYTES)),
        }
    }

    /// `None` for what is no source file, or has the same content as before.
    pub(super) fn of(&self, change: &Changed<Mark>) -> Option<Diff> {
        let Changed { place, net, .. } = change;
        if *place != Place::Source || !change.is_file() || !net.rewritten {
            return None;
        }
        let omitted = |why: &str| Diff {
            omission: Some(format!("The contents are not shown: {why}")),
            ..Diff::default()
        };
        let (patch, room) = &mut *self.state.borrow_mut();
        let mut names = net.old_path.iter().chain(&net.new_path);
        if names.any(|path| is_secret(path) || is_surely_secret(path)) {
            return Some(omitted("it may hold a secret."));
        } else if *room == 0 {
            return Some(omitted("there is no more room. `aixgate diff` has them."));
        }
        let patch = match patch(net) {
            Ok(patch) => patch,
            Err(error) => return Some(omitted(&format!("{error:#}."))),
        };
        let patch = String::from_utf8_lossy(&patch);
        let mut lines = patch.lines().skip_while(|line| !line.starts_with("@@"));
        let mut diff = Diff::default();
        for line in lines.by_ref().take(MOST_LINES) {
            // The store has the host's bytes, also of values that the agent saw only masked.
            let (sign, line) = line.split_at_checked(1).unwrap_or(("", line));
            let masked = mask_arguments(&[line.into()], &[]).concat();
            diff.lines
                .push(format!("{sign}{}", String::from_utf8_lossy(&masked)));
            *room = room.saturating_sub(line.len());
        }
        diff.omission = match (diff.lines.len(), lines.count() as u64) {
            (0, _) => Some("It is empty, or not text.".into()),
            (_, 0) => None,
            (_, more) => Some(format!(
                "{} not shown. `aixgate diff` has them.",
                count(more, "more line")
            )),
        };
        Some(diff)
    }
}
