//! Reading the lines of `log stream --style ndjson`.
//!
//! A report's text is `Sandbox: NAME(PID) deny(1) OPERATION TARGET`, then a line with the message
//! that its rule carries. The command chooses NAME and TARGET, and can write to the log itself.

use aixgate_ledger::Op;
use serde::Deserialize;

use crate::gate::Reported;

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "processID")]
    process: u32,
    #[serde(rename = "senderImagePath")]
    sender: String,
    #[serde(rename = "eventMessage")]
    text: String,
}

/// What the kernel said, and the message of the rule that made it speak.
#[derive(Debug, PartialEq)]
pub struct Report {
    text: String,
    pub tag: String,
}

impl Report {
    /// `None` for anything but a tagged report from the kernel's sandbox.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let entry: Entry = serde_json::from_slice(line).ok()?;
        let (text, tag) = entry.text.trim_end().rsplit_once('\n')?;
        (entry.process == 0 && entry.sender.ends_with("/Sandbox")).then(|| Self {
            text: text.into(),
            tag: tag.into(),
        })
    }

    /// A report that cannot be read in just one way is kept whole, as a refusal by no process.
    pub fn event(&self) -> Reported<'_> {
        self.read().unwrap_or(Reported {
            pid: 0,
            program: "",
            allowed: false,
            op: Op::Syscall,
            operation: "unclear-report",
            target: &self.text,
            times: 1,
        })
    }

    fn read(&self) -> Option<Reported<'_>> {
        let (repeats, text) = self.text.split_once("Sandbox: ")?;
        let times = match repeats.split_once(" duplicate report") {
            Some((times, _)) => times.parse().ok()?,
            None => 1,
        };
        // A name has no slash, so all past the first one is the target's.
        let before_path = text.split('/').next()?;
        let mut readings = (before_path.match_indices('('))
            .filter_map(|(at, _)| reading(&text[..at], &text[at + 1..], times));
        readings.next().filter(|_| readings.next().is_none())
    }
}

/// Whether the line says that messages were lost before they reached the log. It does not say whose.
pub fn is_loss(line: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(line).is_ok_and(|it| it["eventType"] == "lossEvent")
}

/// Whether a line in the default style says that the log left messages out of the stream. A file's
/// name can forge one, which only makes the record claim less.
pub fn is_drop_notice(line: &[u8]) -> bool {
    line.starts_with(b"=== Messages dropped")
}

/// `rest` is what would follow `NAME(`.
fn reading<'a>(program: &'a str, rest: &'a str, times: u32) -> Option<Reported<'a>> {
    let (pid, rest) = rest.split_once(") ")?;
    let (verdict, rest) = rest.split_once(' ')?;
    let (operation, target) = rest.split_once(' ').unwrap_or((rest, ""));
    let allowed = match verdict.split('(').next()? {
        "allow" => true,
        "deny" => false,
        _ => return None,
    };
    let op = match operation {
        "file-read-data" => Op::Read,
        "file-read-metadata" | "file-read-xattr" => Op::Stat,
        "file-write-unlink" => Op::Unlink,
        "file-link" | "file-clone" => Op::Write,
        "network-outbound" => Op::Connect,
        _ if operation.starts_with("file-write") => Op::Write,
        _ if operation.starts_with("process-exec") => Op::Exec,
        _ => Op::Syscall,
    };
    Some(Reported {
        pid: pid.parse().ok()?,
        program,
        allowed,
        op,
        operation,
        target,
        times,
    })
}
