//! What the sandbox's processes are to build. The supervisor works it out, so that they need no policy.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::fstat;
use serde::{Deserialize, Serialize};

use super::inside::landlock::Abi;
use super::view::{Pin, View};
use crate::policy::Backend;
use crate::sandbox::{Job, notes};

/// Paths are `OsString`s because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub backend: Backend,
    pub program: OsString,
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    /// A folder to mount the view on, until it becomes the root.
    pub stage: OsString,
    /// What goes on top of the view, each folder before those below it. The broker mounts nothing,
    /// and lists here the folders that it lets be read unjudged.
    pub mounts: Vec<(OsString, Source)>,
    pub terminal: Option<OsString>,
    pub devices: Vec<OsString>,
    /// The folders in which Landlock allows reading.
    pub readable: Vec<OsString>,
    pub landlock: Abi,
    pub own_network: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Host {
        writable: bool,
    },
    Socket,
    /// The view again, within a folder of the host's.
    View,
}

impl Plan {
    /// Also pins, in the view, each path that a mount or a Landlock rule will hang on.
    pub fn for_view(job: &Job, view: &View, landlock: Abi, own_network: bool) -> Result<Self> {
        let mounts = mounts(job, view);
        let fixed = ["/proc", "/dev", "/tmp"].map(Path::new);
        for path in mounts.keys().copied().chain(fixed) {
            view.pin(path, Pin::Mount)
                .with_context(|| format!("cannot mount {} in the sandbox", path.display()))?;
        }
        let mut readable = BTreeSet::from(fixed);
        let direct = job.direct.iter().map(|direct| &direct.path);
        let granted = job.grants.iter().chain(direct);
        for path in granted.filter(|path| !path.starts_with(&*job.scratch)) {
            // Most grants are for tools that this machine lacks, and pinning walks the whole way.
            let mut folders = path.ancestors().filter(|folder| folder.is_dir());
            let pinned = |it: &&Path| readable.contains(it) || view.pin(it, Pin::Rule).is_ok();
            let nearest = folders.find(pinned);
            readable.extend(nearest);
        }
        Ok(Self {
            mounts: mounts
                .into_iter()
                .map(|(path, source)| (path.into(), source))
                .collect(),
            readable: readable.into_iter().map(Into::into).collect(),
            own_network,
            ..Self::bare(job, Backend::View, landlock)?
        })
    }

    /// `cwd` is where the command's working folder lies on the host.
    pub fn for_broker(job: &Job, landlock: Abi, cwd: &Path) -> Result<Self> {
        let direct = job.direct.iter().map(|direct| direct.path.as_path());
        let granted = job.grants.iter().map(AsRef::as_ref).chain(direct);
        let existing = granted.filter_map(|path: &Path| path.ancestors().find(|it| it.exists()));
        let readable: BTreeSet<_> = existing.chain([&*job.scratch]).collect();
        let read_only = job.direct.iter().filter(|direct| !direct.writable);
        let as_it_is = Source::Host { writable: false };
        Ok(Self {
            cwd: cwd.into(),
            mounts: read_only
                .map(|it| (it.path.clone().into(), as_it_is))
                .collect(),
            readable: readable.into_iter().map(Into::into).collect(),
            ..Self::bare(job, Backend::Broker, landlock)?
        })
    }

    fn bare(job: &Job, backend: Backend, landlock: Abi) -> Result<Self> {
        let mut env = job.env.clone();
        env.retain(|(name, _)| name != notes::VARIABLE);
        env.push((notes::VARIABLE.into(), notes::USUAL_SOCKET.into()));
        turn_off_leak_check(&mut env);
        Ok(Self {
            backend,
            program: job.program.clone().into(),
            argv: job.argv.clone(),
            env,
            cwd: job.cwd.clone().into(),
            stage: job.scratch.as_os_str().into(),
            mounts: Vec::new(),
            terminal: terminal()?,
            devices: job.devices.iter().map(Into::into).collect(),
            readable: Vec::new(),
            landlock,
            own_network: false,
        })
    }

    /// The folders whose files the view never sees.
    pub fn direct(&self) -> impl Iterator<Item = &Path> {
        let of_host = self
            .mounts
            .iter()
            .filter(|(_, it)| matches!(it, Source::Host { .. }));
        of_host.map(|(path, _)| Path::new(path))
    }

    /// The sockets inside that lead to a server outside.
    pub fn sockets(&self) -> impl Iterator<Item = &Path> {
        let of_host = self.mounts.iter().filter(|(_, it)| *it == Source::Socket);
        (of_host.map(|(path, _)| Path::new(path))).chain([Path::new(notes::USUAL_SOCKET)])
    }

    /// A plan can be larger than any message, so it travels as a file.
    pub fn to_file(&self) -> io::Result<File> {
        let mut file = BufWriter::new(File::from(memfd_create("plan", MFdFlags::MFD_CLOEXEC)?));
        serde_json::to_writer(&mut file, self)?;
        file.flush()?;
        file.rewind()?;
        Ok(file.into_inner()?)
    }

    pub fn from_file(mut file: File) -> io::Result<Self> {
        let mut json = Vec::new();
        file.read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// At exit, the leak check of AddressSanitizer stops the program's threads with ptrace. The sandbox
/// refuses that, and the sanitizer would then fail a sound program. It reads both variables, so a
/// project can still set either for itself.
fn turn_off_leak_check(env: &mut Vec<(OsString, OsString)>) {
    for name in ["ASAN_OPTIONS", "LSAN_OPTIONS"] {
        match env.iter_mut().find(|(it, _)| it == name) {
            Some((_, options)) => options.push(":detect_leaks=0"),
            None => env.push((name.into(), "detect_leaks=0".into())),
        }
    }
}

fn mounts<'a>(job: &'a Job, view: &'a View) -> BTreeMap<&'a Path, Source> {
    let mut mounts = BTreeMap::new();
    for direct in &job.direct {
        mounts.insert(
            direct.path.as_path(),
            Source::Host {
                writable: direct.writable,
            },
        );
    }
    for direct in job.direct.iter().filter(|direct| !direct.writable) {
        let on_path = view
            .catalog
            .filtered_path_folders()
            .filter(|folder| folder.starts_with(&direct.path));
        for folder in direct.served.iter().map(AsRef::as_ref).chain(on_path) {
            mounts.insert(folder, Source::View);
        }
    }
    mounts.extend(
        job.sockets
            .iter()
            .map(|socket| (socket.as_path(), Source::Socket)),
    );
    // A second mount of the view over itself would only make renames fail with EXDEV.
    let mut kept = BTreeMap::new();
    for (path, source) in mounts {
        let below = path.ancestors().find_map(|folder| kept.get(folder));
        if source != Source::View || below.is_some_and(|below| *below != Source::View) {
            kept.insert(path, source);
        }
    }
    kept
}

/// The terminal that a standard stream is on, if any.
fn terminal() -> Result<Option<OsString>> {
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
    for stream in streams {
        ensure!(
            fstat(stream)?.st_mode & libc::S_IFMT != libc::S_IFDIR,
            "a standard stream is a folder, which would be a way out of the sandbox; redirect it from a file"
        );
    }
    Ok(crate::system::terminal().map(Into::into))
}
