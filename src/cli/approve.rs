//! `aixgate approve`

use std::io::{Write, stdin, stdout};
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::say;
use crate::config::ConfigDir;
use crate::prompt::spool::{Spool, Waiting};
use crate::prompt::{self, Answer, POLL_INTERVAL};
use crate::text::printable;

/// After a question has lapsed, so that an answer on its way does not meet the next one.
const PAUSE: Duration = Duration::from_secs(1);

pub fn run() -> ExitCode {
    approve().map_or_else(|error| super::failed(&error, 1), |()| ExitCode::SUCCESS)
}

fn approve() -> Result<()> {
    ensure!(
        std::env::var_os("AIXGATE_ACTIVE").is_none(),
        "nothing inside a sandbox can answer; run this in another terminal"
    );
    let spool = Spool::open(&ConfigDir::locate()?)?;
    let _presence = spool.register_listener()?;
    let (typed, lines) = channel();
    std::thread::spawn(move || {
        let lines = std::io::BufRead::split(stdin().lock(), b'\n').map_while(Result::ok);
        lines
            .map(|line| String::from_utf8_lossy(&line).into_owned())
            .try_for_each(|line| typed.send(line))
    });
    say("waiting for questions; Ctrl-D leaves");
    let terminal = prompt::terminal();
    // What is typed while no question is shown answers none.
    while lines.recv_timeout(POLL_INTERVAL * 2) != Err(RecvTimeoutError::Disconnected) {
        let Some(next) = spool.waiting()?.into_iter().next() else {
            continue;
        };
        ensure!(
            terminal.is_none() || terminal != next.question.terminal,
            "an agent runs on this terminal, and could forge a question; use another"
        );
        lines.try_iter().for_each(drop);
        put(&next, &lines)?;
    }
    Ok(())
}

fn put(waiting: &Waiting, lines: &Receiver<String>) -> Result<()> {
    let (question, mut screen) = (&waiting.question, stdout());
    writeln!(screen, "\n{}", printable(&question.request))?;
    for path in &question.paths {
        writeln!(screen, "  {}", printable(path))?;
    }
    writeln!(screen, "({})", printable(&question.context))?;
    let answer = loop {
        write!(screen, "Allow? [n]o, [o]nce, this [s]ession, [a]lways: ")?;
        screen.flush()?;
        let line = loop {
            match lines.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if waiting.is_open() => {}
                line => break line,
            }
        };
        match line.as_deref().map(Answer::parse) {
            Ok(None) => {}
            Ok(answer) => break answer,
            Err(RecvTimeoutError::Timeout) => break None,
            Err(RecvTimeoutError::Disconnected) => return Ok(writeln!(screen)?),
        }
    };
    match answer.filter(|answer| waiting.answer(*answer)) {
        Some(answer) => writeln!(screen, "answered: {}", answer.word())?,
        None => {
            writeln!(screen, "\nthat question is no longer open")?;
            std::thread::sleep(PAUSE);
        }
    }
    Ok(())
}
