//! `execve` and `chdir`, which only the caller can make.
//!
//! Each is judged first, for a clean refusal and its record, and then goes on. Another thread can
//! change the path meanwhile, so neither verdict is relied on. What an exec has loaded is judged
//! again before it runs. A working folder gives nothing, as each path is judged whole when it is used.
//!
//! The kernel does not see the sandbox's `/tmp`, nor held copies. Where it would find another file
//! than the walk did, the call is redirected: it gets other arguments, which lie on the caller's stack.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::{AccessFlags, faccessat};

use super::Broker;
use super::descriptors::DELETED;
use super::request::{Client, Name};
use super::require;
use super::table::{Action, action_for};
use super::walk::{Follow, Place};
use crate::files::{Stat, by_descriptor};
use crate::gate::{self, Ask, HostPath, Waiting};
use crate::policy::{Access, Kind};
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::programs::{MOST_INTERPRETERS, interpreter_of};
use crate::sandbox::linux::tracing::Syscall;

/// A function may use this much below its stack pointer.
const RED_ZONE: u64 = 128;

/// The arguments that a call is to be made with.
pub struct Redirect {
    pub args: [u64; 6],
    /// The script that was asked for, if the call now runs its interpreter.
    pub script: Option<OsString>,
}

impl Broker {
    /// For a call that the broker's own filter has handed to the tracer.
    pub fn decide_traced(
        self: &Arc<Self>,
        thread: Thread,
        call: &Syscall,
    ) -> io::Result<Option<Redirect>> {
        match action_for(call.number, &call.args) {
            Some(Action::Trace(decide)) => self.asking(thread, |client| decide(client, call)),
            _ => Err(Errno::ENOSYS.into()),
        }
    }

    pub fn before_exec(
        self: &Arc<Self>,
        thread: Thread,
        call: &Syscall,
    ) -> io::Result<Option<Redirect>> {
        self.settle_writers();
        self.asking(thread, |client| client.exec(call))
    }

    /// Fails if the kernel has mapped a file that the command may not read, as the program or as its loader.
    pub fn after_exec(&self, process: Thread) -> io::Result<()> {
        let maps = fs::read(process.proc("maps"))?;
        let start_of_path = |line: &[u8]| line.iter().position(|byte| *byte == b'/');
        let lines = maps.split(|byte| *byte == b'\n');
        let mut paths = Vec::from_iter(lines.filter_map(|it| Some(&it[start_of_path(it)?..])));
        paths.dedup();
        for path in paths {
            let path = match path.strip_suffix(DELETED.as_bytes()) {
                Some(name) if name.starts_with(b"/memfd:") => continue,
                name => name.unwrap_or(path),
            };
            // The kernel writes a newline so, and leaves a real backslash as it is.
            require(
                memchr::memmem::find(path, br"\012").is_none(),
                Errno::EACCES,
            )?;
            let path = Path::new(OsStr::from_bytes(path));
            let mut folder =
                HostPath::root().descendant(Vec::from_iter(path.iter().skip(1)).into_iter());
            folder.pop();
            let _ = self.qualify(&mut folder);
            let path = folder.child(path.file_name().ok_or(Errno::EACCES)?);
            if !self.gate.is_read_directly(&path)
                && self.gate.access(&path, Kind::File) < Access::Read
            {
                let by = self.callers.of(process);
                self.gate
                    .read(gate::Request::new(&by, Op::Read, &path, Kind::File).for_exec())?;
                return Err(Errno::EACCES.into());
            }
        }
        Ok(())
    }

    /// Does `work` again after each question to the user.
    fn asking<T>(
        self: &Arc<Self>,
        thread: Thread,
        work: impl Fn(&Client) -> io::Result<T>,
    ) -> io::Result<T> {
        let client = Client::new(self, thread);
        self.settle_drafts();
        loop {
            match work(&client).map_err(io::Error::downcast::<Ask>) {
                Err(Ok(question)) => client.ask(question)?,
                Err(Err(error)) => return Err(error),
                Ok(done) => return Ok(done),
            }
        }
    }

    /// Where the command's first process must go in order to stand in `folder`.
    pub fn starting_folder(self: &Arc<Self>, folder: &Path) -> io::Result<PathBuf> {
        let client = Client::new(self, Thread(std::process::id()));
        real_path(&client.walk(folder, Follow::Always, Op::Stat.into())?)
    }
}

impl Client<'_> {
    pub fn change_folder(&self, call: &Syscall) -> io::Result<Option<Redirect>> {
        let name = self.name(libc::AT_FDCWD, call.args[0], 0)?;
        let _paths = self.keep_paths()?;
        let place = self.find(&name, Op::Stat)?;
        self.look_at(&place)?;
        require(place.file()?.stat.is_dir(), Errno::ENOTDIR)?;
        if self.kernel_finds(&name, &place) {
            return Ok(None);
        }
        let (mut args, mut stack) = (call.args, self.stack(call));
        args[0] = stack.push_string(real_path(&place)?.as_ref())?;
        Ok(Some(Redirect { args, script: None }))
    }

    fn exec(&self, call: &Syscall) -> io::Result<Option<Redirect>> {
        let (first, asked) = match call.args {
            [path, ..] if call.number == libc::SYS_execve => {
                (0, self.name(libc::AT_FDCWD, path, 0)?)
            }
            [at, path, _, _, flags, _] => (1, self.name(at as i32, path, flags as i32)?),
        };
        let _paths = self.keep_paths()?;
        // What the kernel puts in place of `argv[0]` for a script: its `#!` line, then its name.
        let (mut name, mut words) = (asked.clone(), vec![script_name(&asked)]);
        let mut is_elsewhere = false;
        let mut interpreters = 0..MOST_INTERPRETERS;
        let program = loop {
            let place = self.find_program(&name)?;
            is_elsewhere |= !self.kernel_finds(&name, &place);
            let line = interpreter_of(&by_descriptor(&place.file()?.fd));
            let Some(line) = line.filter(|line| !line[0].is_empty()) else {
                break place;
            };
            interpreters.next().ok_or(Errno::ELOOP)?;
            (name.at, name.path, name.follow) =
                (libc::AT_FDCWD, line[0].clone().into(), Follow::Always);
            words.splice(..0, line);
        };
        if !is_elsewhere {
            return Ok(None);
        }
        let path = real_path(&program)?;
        if self.broker.files.path_of_copy(&path).is_some() {
            // A held copy lies where nothing may be run. A shell now takes it for a script.
            return Err(Errno::ENOEXEC.into());
        }
        let (mut args, mut stack) = (call.args, self.stack(call));
        args[first] = stack.push_string(path.as_ref())?;
        let script = words.last().filter(|_| words.len() > 1).cloned();
        if script.is_some() {
            let pointers = words.iter().map(|word| stack.push_string(word));
            let mut argv = pointers.collect::<io::Result<Vec<_>>>()?;
            argv.extend(
                self.thread
                    .read_pointers(args[first + 1])?
                    .iter()
                    .skip(1)
                    .chain(&[0]),
            );
            args[first + 1] =
                stack.push(&Vec::from_iter(argv.iter().flat_map(|it| it.to_ne_bytes())))?;
        }
        Ok(Some(Redirect { args, script }))
    }

    fn find_program(&self, name: &Name) -> io::Result<Place> {
        let (gate, place) = (&self.broker.gate, self.find(name, Op::Exec)?);
        let file = place.file()?;
        require(!self.is_symlink(&place), Errno::ELOOP)?;
        require(file.stat.is_file(), Errno::EACCES)?;
        if let Place::File(path, _) = &place
            && !gate.is_read_directly(path)
        {
            let request = gate::Request::new(&self.by, Op::Read, path, Kind::File).for_exec();
            require(
                !gate.read(request.waiting(Waiting::Allowed))?.redacted(),
                Errno::EACCES,
            )?;
        }
        faccessat(
            AT_FDCWD,
            &by_descriptor(&file.fd),
            AccessFlags::X_OK,
            AtFlags::empty(),
        )?;
        Ok(place)
    }

    /// Whether the kernel, which sees the host as it is, would come to the same file.
    fn kernel_finds(&self, name: &Name, place: &Place) -> bool {
        let path = match name.is_descriptor() {
            true => self.link_for(name.at),
            false => self.link_for(name.at).join(&name.path),
        };
        let found = nix::sys::stat::stat(&path).ok().map(|it| it.identity());
        matches!(place, Place::Nameless(_))
            || found == place.file().ok().map(|it| it.stat.identity())
    }

    fn stack(&self, call: &Syscall) -> Stack {
        Stack(self.thread, call.stack.wrapping_sub(RED_ZONE))
    }
}

/// The unused part of a thread's stack, from its top.
struct Stack(Thread, u64);

impl Stack {
    fn push_string(&mut self, text: &OsStr) -> io::Result<u64> {
        self.push(&[text.as_bytes(), b"\0"].concat())
    }

    /// Gives the address.
    fn push(&mut self, bytes: &[u8]) -> io::Result<u64> {
        self.1 = self.1.wrapping_sub(bytes.len() as u64) & !7;
        self.0.write(self.1, bytes).map_err(|_| Errno::E2BIG)?;
        Ok(self.1)
    }
}

fn real_path(place: &Place) -> io::Result<PathBuf> {
    fs::read_link(by_descriptor(&place.file()?.fd))
}

/// The name that the kernel would give an interpreter for this script.
fn script_name(name: &Name) -> OsString {
    let descriptor = PathBuf::from(format!("/dev/fd/{}", name.at));
    match name.at {
        libc::AT_FDCWD => name.path.clone().into(),
        _ if name.is_descriptor() => descriptor.into(),
        _ => descriptor.join(&name.path).into(),
    }
}
