//! Who made each change of a session.

use std::collections::HashMap;
use std::rc::Rc;

use aixgate_ledger::{Body, Change, Decision, Op, Session, SessionId, text};
use anyhow::Result;
use jiff::Timestamp;

use super::contents::Log;
use super::replay::{Replayed, replay};
use crate::report::steps::{Step, Steps};

#[derive(Debug, Clone)]
pub struct Author {
    pub session: SessionId,
    pub time: Timestamp,
    pub step: Option<u32>,
    pub process: Rc<Process>,
}

/// A field is empty where the record does not tell.
#[derive(Debug, Clone, Default)]
pub struct Process {
    pub program: String,
    pub argv: Vec<String>,
    pub tool_call: String,
}

/// Shows `each` the session's signed changes in order, and gives the session's steps.
pub fn read(session: &Session, mut each: impl FnMut(&Change, Author)) -> Result<Vec<Step>> {
    let mut steps = Steps::new(session.header());
    let mut processes = HashMap::<u32, Rc<Process>>::new();
    replay(session, &Log::default(), |replayed| {
        let Replayed::Record(record) = replayed else {
            return;
        };
        let step = steps.add(record);
        match &record.body {
            Body::Event(event) if event.decision != Decision::Allow => {}
            Body::Event(event) if event.op == Op::Exec && event.existed != Some(false) => {
                let process = Process {
                    program: text(event.path).into(),
                    argv: event.argv.iter().map(|it| text(it).into()).collect(),
                    tool_call: event.tool_call.into(),
                };
                processes.insert(event.pid, process.into());
            }
            // A subshell has no exec event, and an agent goes from one tool call to the next.
            Body::Event(event) if matches!(event.op, Op::Write | Op::Unlink | Op::Rename) => {
                let process = processes.entry(event.pid).or_default();
                if process.tool_call != event.tool_call || process.program != text(event.exe) {
                    let process = Rc::make_mut(process);
                    (process.program, process.tool_call) =
                        (text(event.exe).into(), event.tool_call.into());
                }
            }
            Body::Change(change) => {
                let author = Author {
                    session: session.id(),
                    time: record.time(),
                    step,
                    process: processes.get(&change.pid).cloned().unwrap_or_default(),
                };
                each(change, author);
            }
            _ => {}
        }
    })?;
    Ok(steps.finish())
}
