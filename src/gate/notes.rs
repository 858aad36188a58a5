//! The agent's own word on what it is doing. It labels the events that follow, and decides nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aixgate_ledger::{Decision, Event, Op};

use super::{Caller, FIXED, Gate, event};
use crate::redact::mask_arguments;

/// Each later event repeats it.
pub const LONGEST_NOTE: usize = 512;
const MOST_IN_A_SECOND: u32 = 100;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NoteRefused {
    #[error("a note may have at most {LONGEST_NOTE} bytes")]
    TooLong,
    #[error("at most {MOST_IN_A_SECOND} notes are taken in a second")]
    TooMany,
    #[error("the session is no longer being recorded")]
    Unrecorded,
}

#[derive(Default)]
pub(super) struct Notes {
    pub label: Option<Arc<str>>,
    /// When the current second began, and how many notes came in it.
    second: Option<(Instant, u32)>,
}

impl Notes {
    /// Which note of its second one that comes `now` is.
    fn count(&mut self, now: Instant) -> u32 {
        self.second
            .take_if(|(began, _)| now >= *began + Duration::from_secs(1));
        let (_, count) = self.second.get_or_insert((now, 0));
        *count = count.saturating_add(1);
        *count
    }
}

impl Gate {
    /// An empty note ends the label.
    pub fn note(&self, by: &Caller, text: &str) -> Result<(), NoteRefused> {
        let record = |decision, rule, detail| {
            let event = Event {
                rule,
                rule_source: FIXED,
                detail,
                ..event(by, Op::Note, decision, "".as_ref())
            };
            self.record(by, &event).or(Err(NoteRefused::Unrecorded))
        };
        let count = self.notes.write().count(Instant::now());
        if count > MOST_IN_A_SECOND {
            // Once in the second, or a flood of notes would still fill the ledger.
            if count == MOST_IN_A_SECOND + 1 {
                record(Decision::Deny, "note:rate", "")?;
            }
            return Err(NoteRefused::TooMany);
        } else if text.len() > LONGEST_NOTE {
            record(Decision::Deny, "note:size", "")?;
            return Err(NoteRefused::TooLong);
        }
        let masked = mask_arguments(&[text.into()], &self.secrets).concat();
        let text = String::from_utf8_lossy(&masked);
        self.notes.write().label = (!text.is_empty()).then(|| Arc::from(&*text));
        record(Decision::Allow, "note:claim", &text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_starts_again_after_a_second() {
        let (mut notes, start) = (Notes::default(), Instant::now());
        let counts = [0, 500, 999, 1000, 1999, 5000]
            .map(|millis| notes.count(start + Duration::from_millis(millis)));
        assert_eq!(counts, [1, 2, 3, 1, 2, 1]);
    }
}
