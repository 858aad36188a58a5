use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Stdio};

use aixgate_ledger::SessionId;
use anyhow::Context;

use super::Error;
use super::supervisor::{Answer, Exchange, FLAG};
use crate::resolve::Selection;
use crate::sandbox::search_path;

/// A command to run in the sandbox. [`Policy::command`](super::Policy::command) makes one.
#[derive(Debug)]
#[must_use]
pub struct Command {
    selection: Selection,
    binary: PathBuf,
    argv: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: PathBuf,
    streams: [Stdio; 3],
}

/// A session that was started. Dropping it leaves the session running.
#[derive(Debug)]
pub struct Running {
    supervisor: Child,
    exchange: Exchange,
}

/// A session that has ended, and is sealed in the ledger.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// Its id in the ledger.
    pub session: SessionId,
    /// The command's exit status: 128 + N after signal N, and 126 if the policy denied it.
    pub status: u8,
    /// What the user should know, such as a layer that this kernel lacks. Show these.
    pub warnings: Vec<String>,
    /// What it wrote, if that stream was piped and not taken.
    pub stdout: Vec<u8>,
    /// The same, for its errors.
    pub stderr: Vec<u8>,
}

impl Command {
    pub(super) fn new(selection: &Selection, cwd: &Path, program: &OsStr) -> Self {
        Self {
            selection: selection.clone(),
            binary: "aixgate".into(),
            argv: vec![program.into()],
            env: Vec::new(),
            cwd: cwd.into(),
            streams: [(); 3].map(|()| Stdio::inherit()),
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable as if this process had it: the policy still has to pass it through.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Starts it in this folder. A relative one starts at the project.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.cwd = self
            .selection
            .project
            .clone()
            .unwrap_or_default()
            .join(folder);
        self
    }

    /// Its input, which is this process's by default.
    pub fn stdin(self, stream: impl Into<Stdio>) -> Self {
        self.stream(0, stream.into())
    }

    /// Its output, which is this process's by default.
    pub fn stdout(self, stream: impl Into<Stdio>) -> Self {
        self.stream(1, stream.into())
    }

    /// Its errors, which are this process's by default.
    pub fn stderr(self, stream: impl Into<Stdio>) -> Self {
        self.stream(2, stream.into())
    }

    /// The aixgate binary that supervises the session, in place of the one on `PATH`.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = path.into();
        self
    }

    /// Runs it to its end.
    pub fn run(self) -> Result<Finished, Error> {
        self.spawn()?.wait()
    }

    /// Starts it. If the sandbox cannot be set up, [`Running::wait`] says so.
    pub fn spawn(self) -> Result<Running, Error> {
        self.start().map_err(failed)
    }

    fn stream(mut self, number: usize, stream: Stdio) -> Self {
        self.streams[number] = stream;
        self
    }

    fn start(self) -> anyhow::Result<Running> {
        // A relative folder on PATH could be one that an agent writes to.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = Vec::from_iter(std::env::split_paths(&path).filter(|it| it.is_absolute()));
        let binary = search_path::find(self.binary.as_ref(), &folders).with_context(|| {
            let name = self.binary.display();
            format!("cannot find {name}; install it, or name it with `Command::binary`")
        })?;
        let exchange = Exchange::ask(&self.selection)?;
        let [stdin, stdout, stderr] = self.streams;
        let supervisor = process::Command::new(&binary)
            .arg(FLAG)
            .arg(exchange.path())
            .args(self.argv)
            .envs(self.env)
            .env("PWD", &self.cwd)
            .current_dir(&self.cwd)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .with_context(|| {
                format!(
                    "cannot start {} in {}",
                    binary.display(),
                    self.cwd.display()
                )
            })?;
        Ok(Running {
            supervisor,
            exchange,
        })
    }
}

impl Running {
    /// The supervising process, which has the command's pipes. It passes `SIGTERM` on to the
    /// command. Killing it leaves the session unsealed, and on Linux ends the command too.
    pub fn child(&mut self) -> &mut Child {
        &mut self.supervisor
    }

    /// Closes the command's input, and waits until the session is sealed.
    pub fn wait(self) -> Result<Finished, Error> {
        let output = self
            .supervisor
            .wait_with_output()
            .map_err(|it| failed(it.into()))?;
        let answer = self.exchange.answer().ok_or_else(|| {
            Error::Sandbox(format!(
                "aixgate ended without an answer, with {}",
                output.status
            ))
        })?;
        match answer {
            Answer::Ended {
                session,
                status,
                warnings,
            } => Ok(Finished {
                session: session.parse()?,
                status,
                warnings,
                stdout: output.stdout,
                stderr: output.stderr,
            }),
            Answer::NotFound(message) => Err(Error::NotFound(message)),
            Answer::Failed(message) => Err(Error::Sandbox(message)),
        }
    }
}

fn failed(error: anyhow::Error) -> Error {
    Error::Sandbox(format!("{error:#}"))
}
