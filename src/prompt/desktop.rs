//! A question as a desktop notification with buttons, by way of `notify-send`.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Answer, GRACE, POLL_INTERVAL, Question};

/// Desktops cut a longer text short.
const MOST_PATHS: usize = 4;

/// Dropping it takes it off the screen.
pub struct Notification(Child);

impl Notification {
    pub fn show(notifier: &Path, question: &Question) -> io::Result<Self> {
        let mut command = Command::new(notifier);
        let button = |it: Answer| format!("--action={}={}", it.word(), it.label());
        // What is not on the screen is not saved for good.
        let is_offered = |it: &Answer| *it != Answer::Always || question.paths.len() <= MOST_PATHS;
        command
            .args([
                "--app-name=aixgate",
                "--urgency=critical",
                "--expire-time=0",
            ])
            .args(Answer::ALL.into_iter().filter(is_offered).map(button))
            .args(["--", "Allow this access?", &body(question)])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(target_os = "linux")]
        crate::system::run_in_background(&mut command);
        command.spawn().map(Self)
    }

    /// `None` while it is shown. An error if it could not be, or not with its buttons.
    pub fn answer(&mut self) -> io::Result<Option<Answer>> {
        let Some(status) = self.0.try_wait()? else {
            return Ok(None);
        };
        let chosen = self.0.stdout.take().map(io::read_to_string).transpose()?;
        let complaint = self.0.stderr.take().map(io::read_to_string).transpose()?;
        let complaint = complaint.unwrap_or_default();
        match chosen.as_deref().and_then(Answer::parse) {
            None if !status.success() || !complaint.is_empty() => Err(io::Error::other(complaint)),
            // It was dismissed.
            None => Ok(Some(Answer::No)),
            answer => Ok(answer),
        }
    }
}

impl Drop for Notification {
    fn drop(&mut self) {
        let (pid, since) = (Pid::from_raw(self.0.id() as i32), Instant::now());
        if matches!(self.0.try_wait(), Ok(None)) {
            // On this signal it closes its notification.
            let _ = kill(pid, Signal::SIGINT);
        }
        while matches!(self.0.try_wait(), Ok(None)) && since.elapsed() < GRACE {
            std::thread::sleep(POLL_INTERVAL / 10);
        }
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// `notify-send` reads backslash escapes in it, and the desktop reads markup.
fn body(question: &Question) -> String {
    let mut lines = vec![question.request.clone()];
    lines.extend(question.paths.iter().take(MOST_PATHS).cloned());
    if let more @ 1.. = question.paths.len().saturating_sub(MOST_PATHS) {
        lines.push(format!("and {more} more in that folder"));
    }
    lines.push(format!("({})", question.context));
    let escapes = [("\\", r"\\"), ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];
    (escapes.iter()).fold(lines.join("\n"), |text, (raw, safe)| {
        text.replace(raw, safe)
    })
}
