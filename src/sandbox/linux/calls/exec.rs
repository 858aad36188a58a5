//! Exec: screened when it is asked for, so that a refusal is a clean EACCES, and decided once the
//! program is loaded, because until then the caller can change its mind.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::Calls;
use super::listener::Call;
use super::tracing::follow_exec;
use crate::gate::{Caller, Exec};
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::programs::{Candidate, Identified};

impl Calls {
    pub(super) fn exec(&self, call: &Call) -> io::Result<()> {
        let by = self.callers.of(call.thread);
        // A new program must see all that the host did before it was started.
        self.view.catch_up();
        if self.gate.limits_exec()
            && let Some((program, argv)) = self.requested(call)
        {
            let programs = self.with_loaded(call.thread, program, &argv);
            self.ask(&by, call.thread, &argv, &programs, |exec| {
                self.gate.screen_exec(exec)
            })?;
        }
        if let Some(loaded) = follow_exec(call)? {
            self.callers.forget(by.pid);
            self.confirm(&by, loaded.0)?;
            let _ = self.ends.await_end_of(loaded.0);
            loaded.release();
        }
        Ok(())
    }

    /// What the call asks for, if that is a program that the caller can see.
    fn requested(&self, call: &Call) -> Option<(Candidate, Vec<OsString>)> {
        let (at, path, argv) = match call.data.args {
            [path, argv, ..] if i64::from(call.data.nr) == libc::SYS_execve => {
                (libc::AT_FDCWD, path, argv)
            }
            [at, path, argv, ..] => (at as i32, path, argv),
        };
        let program = self.find(
            call.thread,
            at,
            call.thread.read_string(path).ok()?.as_ref(),
        )?;
        Some((program, call.thread.read_strings(argv).ok()?))
    }

    fn confirm(&self, by: &Caller, process: Thread) -> io::Result<()> {
        let argv = process.loaded_arguments()?;
        let exe = process.link("exe")?;
        let binary = self
            .view
            .candidate(&exe)
            .unwrap_or_else(|| Candidate::unknown(exe));
        let named = process.loaded_name().and_then(|name| {
            // For a script, the kernel puts its name after the interpreter's.
            let position = argv.iter().skip(1).position(|word| *word == name);
            Some((self.find(process, libc::AT_FDCWD, name.as_ref())?, position))
        });
        let (mut programs, binary) = match named {
            Some((same, _)) if same.path == binary.path => (Vec::new(), same),
            Some((script, Some(at))) => (vec![self.view.identify(script, &argv[at + 1..])], binary),
            _ => (Vec::new(), binary),
        };
        // The file at that path can have been replaced by now. This link cannot.
        let binary = Candidate {
            content: process.proc("exe"),
            ..binary
        };
        programs.extend(self.with_loaded(process, binary, &argv));
        self.ask(by, process, &argv, &programs, |exec| {
            self.gate.exec(exec, "killed after loading")
        })
    }

    /// The program and, if it is the dynamic loader, the one that it is told to load.
    fn with_loaded(
        &self,
        thread: Thread,
        program: Candidate,
        argv: &[OsString],
    ) -> Vec<Identified> {
        let program = self.view.identify(program, argv);
        let loaded = program.loads().and_then(|argv| {
            let loaded = self.find(thread, libc::AT_FDCWD, argv.first()?.as_ref());
            let loaded = loaded.unwrap_or_else(|| Candidate::unknown(argv[0].clone().into()));
            Some(self.view.identify(loaded, argv))
        });
        loaded.into_iter().chain([program]).collect()
    }

    fn find(&self, thread: Thread, at: i32, path: &Path) -> Option<Candidate> {
        self.view.candidate(&thread.absolute(at, path).ok()?)
    }

    fn ask(
        &self,
        by: &Caller,
        thread: Thread,
        argv: &[OsString],
        programs: &[Identified],
        question: impl FnOnce(&Exec) -> io::Result<()>,
    ) -> io::Result<()> {
        let programs: Vec<_> = programs.iter().map(Identified::for_policy).collect();
        let parent = self.ends.parent_of(thread);
        let cwd = thread.link("cwd").unwrap_or_default();
        question(&Exec {
            by,
            parent,
            cwd: &cwd,
            argv,
            programs: &programs,
        })
    }
}
