//! Following the system log for as long as the command runs.
//!
//! `log stream` does not say when it is listening, or when it has caught up. So a report is caused
//! on purpose, before the command and after it, and awaited.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::reports::Report;
use super::{Tools, profile};
use crate::gate::Reported;

const MOST_MARKERS: u32 = 100;
const BETWEEN_MARKERS: Duration = Duration::from_millis(200);

pub struct Recorder {
    log: Child,
    tools: Tools,
    tag: String,
    /// The tags of the markers that came back.
    markers: Receiver<String>,
}

impl Recorder {
    /// `record` gets each report that carries `tag`. `ended` is called if no more can come.
    pub fn start(
        tools: &Tools,
        tag: &str,
        mut record: impl FnMut(&Reported) + Send + 'static,
        ended: impl FnOnce() + Send + 'static,
    ) -> Result<Self> {
        let predicate = format!(r#"processID == 0 AND eventMessage CONTAINS "{tag}""#);
        let mut log = Command::new(&tools.log)
            .args(["stream", "--style", "ndjson", "--predicate", &predicate])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C is for the command.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", tools.log.display()))?;
        let lines = BufReader::new(log.stdout.take().context("the log has no output")?);
        let (came_back, markers) = mpsc::channel();
        let mut recorder = Self {
            log,
            tools: tools.clone(),
            tag: tag.into(),
            markers,
        };
        let tag = tag.to_owned();
        std::thread::Builder::new().spawn(move || {
            let lines = lines.split(b'\n').map_while(Result::ok);
            for report in lines.filter_map(|line| Report::parse(&line)) {
                if report.tag == tag {
                    record(&report.event());
                } else {
                    let _ = came_back.send(report.tag);
                }
            }
            ended();
        })?;
        recorder.catch_up("start")?;
        Ok(recorder)
    }

    /// Returns once all that was reported so far has been recorded.
    pub fn catch_up(&mut self, occasion: &str) -> Result<()> {
        let marker = format!("{} {occasion}", self.tag);
        for _ in 0..MOST_MARKERS {
            self.tools.try_profile(&profile::marker(&marker))?;
            loop {
                match self.markers.recv_timeout(BETWEEN_MARKERS) {
                    Ok(tag) if tag == marker => return Ok(()),
                    Ok(_) => {}
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => bail!(
                        "cannot follow the system log, which is where events come from: {}\n\
                         Only an administrator's account may. An administrator can make yours one: \
                         `sudo dseditgroup -o edit -a YOUR_NAME admin`.",
                        self.last_words()
                    ),
                }
            }
        }
        bail!(
            "the system log does not pass on Seatbelt's reports, so events cannot be recorded\n\
             Check it with `log stream --predicate 'sender == \"Sandbox\"'`."
        )
    }

    fn last_words(&mut self) -> String {
        let _ = self.log.kill();
        let mut said = String::new();
        let _ = (self.log.stderr.take()).map(|mut stderr| stderr.read_to_string(&mut said));
        said.lines().last().unwrap_or("`log` ended").into()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.log.kill();
        let _ = self.log.wait();
    }
}
