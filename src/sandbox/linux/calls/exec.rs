//! Exec: screened when it is asked for, so that a refusal is a clean EACCES, and decided once the
//! program is loaded, because until then the caller can change its mind.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::stat::Mode;

use super::Calls;
use crate::files::by_descriptor;
use crate::gate::{Caller, Exec};
use crate::sandbox::linux::broker::Redirect;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::programs::{Candidate, Identified, MOST_INTERPRETERS, interpreter_of};
use crate::sandbox::linux::tracing::Syscall;

/// What is noted of a thread that asks for an exec. /proc forgets the old program.
pub struct BeforeExec {
    by: Arc<Caller>,
    parent: u32,
    /// The script whose interpreter the broker has put in its place.
    script: Option<OsString>,
}

/// The programs that one exec runs, the one that is meant first.
#[derive(Default)]
struct Chain {
    programs: Vec<Identified>,
    loads_unknown: bool,
}

impl Calls {
    /// Decides on an exec that the kernel has not yet begun.
    pub(super) fn screen_exec(
        &self,
        thread: Thread,
        call: &Syscall,
    ) -> io::Result<Option<Redirect>> {
        let (by, parent) = self.callers.with_parent(thread);
        let redirect = self.backend.before_exec(thread, call)?;
        // A request that cannot be read goes ahead, since whatever it loads is judged afterwards.
        if self.gate.limits_exec()
            && let Some((program, argv)) = self.requested(thread, call)
        {
            let programs = self.predict_chain(thread, program, &argv);
            self.ask((&by, parent), thread, &argv, &programs, |exec| {
                self.gate.screen_exec(exec)
            })?;
        }
        let script = redirect.as_ref().and_then(|it| it.script.clone());
        self.before_exec
            .lock()
            .insert(thread, BeforeExec { by, parent, script });
        Ok(redirect)
    }

    /// Decides on the program that `process` has loaded, after an exec by its thread `caller`.
    pub(super) fn confirm_exec(&self, process: Thread, caller: Thread) -> io::Result<()> {
        let before = self.before_exec.lock().remove(&caller);
        let BeforeExec { by, parent, script } = before.ok_or(Errno::ESRCH)?;
        self.backend.after_exec(process)?;
        self.judge_loaded((&by, parent), process, script)?;
        self.running.insert(process);
        Ok(())
    }

    /// What the call asks for, if that is a program that the caller can see.
    fn requested(&self, thread: Thread, call: &Syscall) -> Option<(Candidate, Vec<OsString>)> {
        let (at, path, argv) = match call.args {
            [path, argv, ..] if call.number == libc::SYS_execve => (libc::AT_FDCWD, path, argv),
            [at, path, argv, ..] => (at as i32, path, argv),
        };
        let program = self.find(thread, at, thread.read_string(path).ok()?.as_ref())?;
        Some((program, thread.read_strings(argv).ok()?))
    }

    /// What will run if nothing changes: the program, then each interpreter that a `#!` line names.
    fn predict_chain(&self, thread: Thread, mut program: Candidate, argv: &[OsString]) -> Chain {
        let (mut chain, mut argv) = (Chain::default(), argv.to_vec());
        for _ in 0..MOST_INTERPRETERS {
            let Some(line) = interpreter_of(&program.content) else {
                break;
            };
            let Some(interpreter) = self.find(thread, libc::AT_FDCWD, line[0].as_ref()) else {
                break;
            };
            let script = program.path.clone().into();
            chain
                .programs
                .push(self.backend.catalog().identify(program, &argv));
            argv = line
                .into_iter()
                .chain([script])
                .chain(argv.into_iter().skip(1))
                .collect();
            program = interpreter;
        }
        self.add_binary(&mut chain, thread, program, &argv);
        chain
    }

    fn judge_loaded(
        &self,
        by: (&Caller, u32),
        process: Thread,
        script: Option<OsString>,
    ) -> io::Result<()> {
        let argv = process.loaded_arguments()?;
        let exe = self.backend.inside_path(process.link("exe")?);
        self.callers.loaded(process.0, by.1, exe.clone());
        let binary = self.backend.catalog().candidate(&exe);
        let binary = binary.unwrap_or_else(|| Candidate::unknown(exe));
        // For a script, the kernel loads the interpreter and puts the script's name among its arguments.
        let name = script.map_or_else(|| process.loaded_name(), Ok)?;
        let position = argv.iter().skip(1).position(|word| *word == name);
        let named = (self.find(process, libc::AT_FDCWD, name.as_ref())).map(|it| (it, position));
        let (programs, mut binary) = match named {
            Some((same, _)) if same.path == binary.path => (Vec::new(), same),
            Some((script, Some(at))) => (
                vec![self.backend.catalog().identify(script, &argv[at + 1..])],
                binary,
            ),
            _ => (Vec::new(), binary),
        };
        if binary.agent_writable {
            // The file at that path can have been replaced by now. This link cannot.
            binary.content = process.proc("exe");
        }
        let mut chain = Chain {
            programs,
            loads_unknown: false,
        };
        self.add_binary(&mut chain, process, binary, &argv);
        self.ask(by, process, &argv, &chain, |exec| {
            self.gate.exec(exec, "killed after loading")
        })
    }

    /// Adds a program and, before it if it is the dynamic loader, the one that it is told to load.
    fn add_binary(&self, chain: &mut Chain, thread: Thread, binary: Candidate, argv: &[OsString]) {
        let binary = self.backend.catalog().identify(binary, argv);
        if let Some((file, argv)) = binary.loads() {
            let loaded = self.loaded(thread, file, &argv);
            chain.loads_unknown = loaded.as_ref().is_none_or(|it| it.loads().is_some());
            chain.programs.extend(loaded);
        }
        chain.programs.push(binary);
    }

    /// What the dynamic loader makes of a command line. It runs files that the kernel would not.
    fn loaded(&self, thread: Thread, file: &OsStr, argv: &[OsString]) -> Option<Identified> {
        // It looks for a bare name among its libraries.
        let name = Some(file).filter(|it| it.as_encoded_bytes().contains(&b'/'))?;
        let path = thread.absolute(libc::AT_FDCWD, name.as_ref()).ok()?;
        if let Some(program) = self
            .backend
            .catalog()
            .candidate(&self.backend.inside_path(path.clone()))
        {
            return Some(self.backend.catalog().identify(program, argv));
        }
        self.gate.limits_exec().then_some(())?;
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS);
        let root = nix::fcntl::open(
            &thread.proc("root"),
            OFlag::O_PATH | OFlag::O_CLOEXEC,
            Mode::empty(),
        );
        let file = openat2(root.ok()?, &path, how).ok()?;
        let content = by_descriptor(&file);
        let program = Candidate::unknown(fs::read_link(&content).ok()?);
        Some(
            self.backend
                .catalog()
                .identify(Candidate { content, ..program }, argv),
        )
    }

    fn find(&self, thread: Thread, at: i32, path: &Path) -> Option<Candidate> {
        let path = self.backend.inside_path(thread.absolute(at, path).ok()?);
        self.backend.catalog().candidate(&path)
    }

    fn ask(
        &self,
        (by, parent): (&Caller, u32),
        thread: Thread,
        argv: &[OsString],
        chain: &Chain,
        question: impl FnOnce(&Exec) -> io::Result<()>,
    ) -> io::Result<()> {
        let programs: Vec<_> = chain.programs.iter().map(Identified::for_policy).collect();
        let parent = self.running.nearest_ancestor(parent);
        let cwd = self
            .backend
            .inside_path(thread.link("cwd").unwrap_or_default());
        question(&Exec {
            by,
            parent,
            cwd: &cwd,
            argv,
            programs: &programs,
            loads_unknown: chain.loads_unknown,
        })
    }
}
