//! The macOS sandbox.
//!
//! ```text
//! supervisor        this process: compiles the policy (profile), records what is reported (recorder)
//! ├─ log stream     the kernel's reports that carry this session's tag               (reports)
//! └─ sandbox-exec   applies the profile to itself, and becomes the command           (command)
//! ```
//!
//! The kernel decides alone, and the gate hears of it afterwards; `gaps` says what that costs.
//! Nothing here needs a Mac to build, so the tests run on Linux, with a model of Seatbelt and
//! stand-ins for the two programs.

mod command;
mod environment;
mod gaps;
mod profile;
mod recorder;
mod reports;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use aixgate_ledger::Op;
use anyhow::{Context, Result, ensure};
use nix::sys::socket::{getsockopt, sockopt};
use tempfile::NamedTempFile;

use self::command::Process;
use self::profile::Setting;
use self::recorder::Recorder;
use super::{Coverage, Exit, Job, Sandbox, notes, search_path};
use crate::gate::{Caller, Gate, Reported};
use crate::network::{Inside, Proxy};

/// `sandbox-exec` exits with the first for a profile that it cannot compile, and with the second
/// when it cannot apply one, or cannot start the program.
const BAD_PROFILE: i32 = 65;
const NOT_STARTED: i32 = 71;
const CLAUDES_KEYS: [&str; 6] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
];
const DOES_NOTHING: &str = "/usr/bin/true";

pub struct MacSandbox {
    command: Command,
    process: Process,
    recorder: Recorder,
    gate: Arc<Gate>,
    /// The last process that was refused a program while it was still `sandbox-exec`.
    refused_at_start: Arc<AtomicU32>,
    _notes: NotesSocket,
    _profile: NamedTempFile,
    _proxy: Option<Proxy>,
}

/// macOS does not say which process a connection to the proxy comes from.
struct AnyCaller;

impl Inside for AnyCaller {
    fn caller(&self, _peer: SocketAddr) -> Arc<Caller> {
        Arc::default()
    }

    fn knows_callers(&self) -> bool {
        false
    }
}

#[derive(Clone)]
struct Tools {
    sandbox_exec: PathBuf,
    log: PathBuf,
    /// Where a profile waits to be read. No sandbox can write there.
    profiles: PathBuf,
}

/// No process of aixgate's own sets the sandbox up from inside.
#[cfg(target_os = "macos")]
pub fn enter_if_inside() {}

/// A script that runs aixgate gets Ctrl-C from the terminal itself, as it shares the command's group.
#[cfg(target_os = "macos")]
pub fn end_if_interrupted() {}

impl Sandbox for MacSandbox {
    /// The config folder.
    type Files = PathBuf;
    type HeadStart = Option<std::convert::Infallible>;

    fn head_start() -> Self::HeadStart {
        None
    }

    fn prepare(
        _: Self::HeadStart,
        job: Job,
        gate: Arc<Gate>,
        config: PathBuf,
    ) -> Result<(Self, Coverage)> {
        let tools = Tools {
            sandbox_exec: "/usr/bin/sandbox-exec".into(),
            log: "/usr/bin/log".into(),
            profiles: config,
        };
        Self::prepare_with(&tools, job, gate)
    }

    fn terminator(&self) -> Box<dyn Fn() + Send + Sync> {
        let process = self.process.clone();
        Box::new(move || process.end())
    }

    /// What the command leaves running stays confined, but macOS has no way to find and end it.
    fn run(mut self) -> Result<Exit> {
        let started = self.process.start(self.command, self.gate);
        let pid = started.context("cannot start sandbox-exec")?;
        let exit = self.process.wait()?;
        self.recorder.catch_up("end")?;
        let refused = self.refused_at_start.load(Ordering::Relaxed) == pid;
        Ok(match exit {
            Exit::Code(code) if refused && i32::from(code) == NOT_STARTED => {
                Exit::NotRun(io::Error::from_raw_os_error(libc::EPERM))
            }
            exit => exit,
        })
    }
}

impl MacSandbox {
    fn prepare_with(tools: &Tools, mut job: Job, gate: Arc<Gate>) -> Result<(Self, Coverage)> {
        let (policy, setting) = (gate.policy_to_compile(), setting(&job));
        let coverage = gaps::coverage(policy, &setting)?;
        // The command's own status could not be told from that of a profile that fails.
        let trial = tools.save(&(profile::compile(policy, &setting, "aixgate trial")? + TRIAL))?;
        tools.try_profile("-f", trial.path().as_ref())?;

        // The folder is named for the session.
        let tag = job
            .scratch
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let mut command = Command::new(&tools.sandbox_exec);
        let profile = tools.save(&profile::compile(policy, &setting, &tag)?)?;
        command.arg("-f").arg(profile.path()).arg("--");
        command.arg(&job.program).args(job.argv.iter().skip(1));

        command::hold_signals()?;
        let start = |setup| Proxy::start(setup, None, gate.clone(), AnyCaller);
        let proxy = job.proxy.take().map(start).transpose()?;
        let notes = NotesSocket::serve(job.scratch.join("notes"), gate.clone())?;
        command.env_clear().current_dir(&job.cwd);
        command
            .envs(environment::of_command(&job.env, &job.scratch))
            .env(notes::VARIABLE, &notes.0);

        let (process, refused_at_start) = (Process::default(), Arc::new(AtomicU32::new(0)));
        let record = {
            let (gate, refused) = (gate.clone(), refused_at_start.clone());
            move |event: &Reported| {
                if (event.op, event.allowed, event.program) == (Op::Exec, false, "sandbox-exec") {
                    refused.store(event.pid, Ordering::Relaxed);
                }
                gate.reported(event);
            }
        };
        let (unrecorded, told) = (process.clone(), gate.clone());
        let lost = move || told.reports_lost();
        let sandbox = Self {
            recorder: Recorder::start(tools, &tag, record, lost, move || unrecorded.end())?,
            command,
            process,
            gate,
            refused_at_start,
            _notes: notes,
            _profile: profile,
            _proxy: proxy,
        };
        Ok((sandbox, coverage))
    }
}

/// Added to a profile that is only tried, whatever programs its policy allows.
const TRIAL: &str =
    r#"(allow process-exec* file-read* file-read-metadata (literal "/usr/bin/true"))"#;

impl Tools {
    /// As an argument, a profile would count against the limit on the command's own.
    fn save(&self, profile: &str) -> Result<NamedTempFile> {
        let save = || -> io::Result<_> {
            let mut file = NamedTempFile::with_prefix_in(".seatbelt-", &self.profiles)?;
            file.write_all(profile.as_bytes()).map(|()| file)
        };
        save().with_context(|| format!("cannot write a profile in {}", self.profiles.display()))
    }

    /// Runs a program that does nothing under `profile`, which is text after `-p` and a file after `-f`.
    fn try_profile(&self, flag: &str, profile: &OsStr) -> Result<()> {
        let output = Command::new(&self.sandbox_exec)
            .arg(flag)
            .arg(profile)
            .args(["--", DOES_NOTHING])
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot start {}", self.sandbox_exec.display()))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().next().unwrap_or_default();
        ensure!(
            output.status.code() != Some(BAD_PROFILE),
            "macOS does not accept the policy's profile: {said:.300}\n\
             If it is too large, use fewer patterns with wildcards. Otherwise this is a fault of aixgate's."
        );
        ensure!(
            output.status.code() != Some(NOT_STARTED),
            "cannot apply a Seatbelt profile: {said:.300}\n\
             One sandbox cannot run inside another, so start aixgate from a plain terminal."
        );
        Ok(())
    }
}

fn setting(job: &Job) -> Setting {
    let path = job.env.iter().find(|(name, _)| name == "PATH");
    Setting {
        cwd: job.cwd.clone(),
        scratch: job.scratch.to_path_buf(),
        home: std::env::home_dir().and_then(|home| home.canonicalize().ok()),
        terminal: crate::system::terminal(),
        search_path: search_path::folders(path.map(|(_, value)| value.as_os_str())),
        has_claudes_key: (job.env.iter()).any(|(name, _)| CLAUDES_KEYS.iter().any(|it| name == it)),
    }
}

/// Removed when dropped, so that it is not taken for a file that the command left.
struct NotesSocket(PathBuf);

impl NotesSocket {
    fn serve(path: PathBuf, gate: Arc<Gate>) -> Result<Self> {
        let listener = UnixListener::bind(&path)
            .with_context(|| format!("cannot listen at {}", path.display()))?;
        let socket = Self(path);
        notes::serve(listener, gate, sender)?;
        Ok(socket)
    }
}

impl Drop for NotesSocket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

fn sender(stream: &UnixStream) -> io::Result<Arc<Caller>> {
    #[cfg(target_os = "macos")]
    let pid = getsockopt(stream, sockopt::LocalPeerPid)?;
    #[cfg(not(target_os = "macos"))]
    let pid = getsockopt(stream, sockopt::PeerCredentials)?.pid();
    Ok(Arc::new(Caller {
        pid: pid as u32,
        ..Caller::default()
    }))
}
