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

use super::reports::{Report, is_drop_notice, is_loss};
use super::{Tools, profile};
use crate::gate::Reported;

const MOST_MARKERS: u32 = 100;
const BETWEEN_MARKERS: Duration = Duration::from_millis(200);

pub struct Recorder {
    log: Stream,
    _for_people: Stream,
    tools: Tools,
    tag: String,
    /// The tags of the markers that came back.
    markers: Receiver<String>,
}

impl Recorder {
    /// `record` gets each report that carries `tag`. `lost` is called each time that the log says it
    /// has dropped some, and `ended` if no more can come.
    pub fn start(
        tools: &Tools,
        tag: &str,
        mut record: impl FnMut(&Reported) + Send + 'static,
        lost: impl Fn() + Clone + Send + 'static,
        ended: impl FnOnce() + Send + 'static,
    ) -> Result<Self> {
        let (log, lines) = Stream::open(tools, tag, "ndjson")?;
        // Only the styles for people say so when a reader is too slow for the log.
        let (for_people, text) = Stream::open(tools, tag, "default")?;
        let also_lost = lost.clone();
        std::thread::Builder::new().spawn(move || {
            text.filter(|line| is_drop_notice(line))
                .for_each(|_| also_lost())
        })?;
        let (came_back, markers) = mpsc::channel();
        let mut recorder = Self {
            log,
            _for_people: for_people,
            tools: tools.clone(),
            tag: tag.into(),
            markers,
        };
        let tag = tag.to_owned();
        std::thread::Builder::new().spawn(move || {
            for line in lines {
                match Report::parse(&line) {
                    Some(report) if report.tag == tag => record(&report.event()),
                    Some(marker) => _ = came_back.send(marker.tag),
                    None if is_loss(&line) => lost(),
                    None => {}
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
            self.tools
                .try_profile("-p", profile::marker(&marker).as_ref())?;
            loop {
                match self.markers.recv_timeout(BETWEEN_MARKERS) {
                    Ok(tag) if tag == marker => return Ok(()),
                    Ok(_) => {}
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => bail!(
                        "cannot follow the system log, which is where events come from: {}\n\
                         Only an administrator's account may. An administrator can make yours one: \
                         `sudo dseditgroup -o edit -a YOUR_NAME admin`.",
                        self.log.last_words()
                    ),
                }
            }
        }
        bail!(
            "the system log does not pass on Seatbelt's reports, so events cannot be recorded\n\
             Check it with `log stream --predicate 'sender == \"Sandbox\"'`."
        )
    }
}

/// One `log stream`, which ends when this is dropped.
struct Stream(Child);

impl Stream {
    fn open(
        tools: &Tools,
        tag: &str,
        style: &str,
    ) -> Result<(Self, impl Iterator<Item = Vec<u8>> + use<>)> {
        let predicate =
            format!(r#"(processID == 0 AND eventMessage CONTAINS "{tag}") OR type == lossEvent"#);
        let mut log = Command::new(&tools.log)
            .args(["stream", "--style", style, "--predicate", &predicate])
            // The user's own settings for `log` could filter the stream.
            .env("LOGRC", "/dev/null")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C is for the command.
            .process_group(0)
            .spawn()
            .map(Self)
            .with_context(|| format!("cannot start {}", tools.log.display()))?;
        let output = BufReader::new(log.0.stdout.take().context("the log has no output")?);
        Ok((log, output.split(b'\n').map_while(Result::ok)))
    }

    fn last_words(&mut self) -> String {
        let _ = self.0.kill();
        let mut said = String::new();
        let _ = (self.0.stderr.take()).map(|mut stderr| stderr.read_to_string(&mut said));
        said.lines().last().unwrap_or("`log` ended").into()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
