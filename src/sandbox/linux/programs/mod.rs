//! Which names a program file goes by, for exec rules to match.
//!
//! What it is called as says little: `python3` is a link, `curl` can be copied, and anything can be
//! named `git`. So a name counts in a program's favour only if the agent cannot have arranged it,
//! while any name that it is called by counts against it.

mod catalog;
mod search;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use catalog::Catalog;

use self::search::{at_paths, literal, named, other_commands};
use crate::policy::{ExecNames, Program};

/// Files that act as whichever program they are called as.
const MULTI_CALL: [&str; 7] = [
    "busybox",
    "toybox",
    "coreutils",
    "rustup",
    "mise",
    "snap",
    "volta-shim",
];
/// Those of them that take the program's name as their first argument too.
const TAKE_A_NAME: [&str; 3] = ["busybox", "toybox", "coreutils"];
/// Searched for restricted programs, whatever PATH says.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/bin",
    "/sbin",
];
/// The kernel's limit on scripts whose interpreters are scripts.
pub const MOST_INTERPRETERS: usize = 5;
/// The kernel reads as much of a `#!` line.
const SCRIPT_HEAD: u64 = 256;
const LOADER: &str = "ld.so";
const LOADER_PATHS: [&str; 4] = [
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-musl-aarch64.so.1",
];
const LOADER_FLAGS_WITH_VALUE: [&str; 6] = [
    "--library-path",
    "--preload",
    "--audit",
    "--inhibit-rpath",
    "--glibc-hwcaps-prepend",
    "--glibc-hwcaps-mask",
];

/// A file that is about to be run.
pub struct Candidate {
    pub path: PathBuf,
    /// The symlinks that led to it, the one that was called first.
    pub links: Vec<PathBuf>,
    /// The names of those of them that the agent cannot write.
    pub aliases: Vec<OsString>,
    pub agent_writable: bool,
    /// Where to read it.
    pub content: PathBuf,
}

impl Candidate {
    /// A file that is not in the view, such as one in memory.
    pub fn unknown(path: PathBuf) -> Self {
        Self {
            path,
            links: Vec::new(),
            aliases: Vec::new(),
            agent_writable: true,
            content: PathBuf::new(),
        }
    }
}

/// If the file is a script, its interpreter and the one argument that its `#!` line may add.
pub fn interpreter_of(file: &Path) -> Option<Vec<OsString>> {
    let mut head = Vec::new();
    open(file)
        .ok()?
        .take(SCRIPT_HEAD)
        .read_to_end(&mut head)
        .ok()?;
    let line = head
        .strip_prefix(b"#!")?
        .split(|byte| b"\n\0".contains(byte))
        .next()?;
    let words = line.trim_ascii().splitn(2, u8::is_ascii_whitespace);
    Some(
        words
            .map(|word| OsStr::from_bytes(word.trim_ascii()).into())
            .collect(),
    )
}

pub struct Identified {
    path: PathBuf,
    names: Vec<OsString>,
    copy_of: Vec<PathBuf>,
    links: Vec<PathBuf>,
    agent_writable: bool,
    args: Vec<OsString>,
}

impl Identified {
    pub fn for_policy(&self) -> (Program<'_>, &[OsString]) {
        let program = Program {
            path: &self.path,
            names: &self.names,
            copy_of: &self.copy_of,
            links: &self.links,
            agent_writable: self.agent_writable,
        };
        (program, &self.args)
    }

    pub fn is_multi_call_itself(&self) -> bool {
        matches!(&self.names[..], [own, called] if own == called && is_multi_call(own))
    }

    /// If this is the dynamic loader, the file that it is to run and the `argv` that this gets.
    pub fn loads(&self) -> Option<(&OsStr, Vec<OsString>)> {
        self.names.iter().find(|name| *name == LOADER)?;
        let (mut args, mut called) = (self.args.iter().map(OsString::as_os_str), None);
        let file = loop {
            let arg = args.next()?;
            if arg == "--argv0" {
                called = args.next();
            } else if let Some(name) = arg.as_bytes().strip_prefix(b"--argv0=") {
                called = Some(OsStr::from_bytes(name));
            } else if LOADER_FLAGS_WITH_VALUE.iter().any(|flag| arg == *flag) {
                args.next();
            } else if !arg.as_bytes().starts_with(b"--") {
                break arg;
            }
        };
        let argv = std::iter::once(called.unwrap_or(file)).chain(args);
        Some((file, argv.map(OsString::from).collect()))
    }
}

/// The programs that the rules name, as PATH gave them when the session began.
#[derive(Default)]
pub struct Programs {
    names: HashMap<PathBuf, Vec<OsString>>,
    /// Links that were installed beside a restricted one, and run the same file as another command.
    other_commands: HashSet<PathBuf>,
    /// Those whose copies must be known too.
    originals: Vec<Original>,
}

struct Original {
    /// `None` for one that is restricted by its path.
    name: Option<OsString>,
    path: PathBuf,
    inode: (u64, u64),
    size: u64,
    hash: OnceLock<Option<blake3::Hash>>,
}

impl Programs {
    /// The agent can write in the `open` folders of PATH, and not in the `fixed` ones.
    pub fn survey(
        rules: &ExecNames,
        allow_list: bool,
        fixed: &[PathBuf],
        open: &[PathBuf],
    ) -> Self {
        let mut programs = Self::default();
        for folder in fixed.iter().filter(|_| allow_list) {
            for name in rules.allow.iter().filter_map(literal) {
                programs.learn(Some(name), &folder.join(name), false);
            }
        }
        let restricts = !rules.restricted.is_empty() || !rules.restricted_paths.is_empty();
        for loader in LOADER_PATHS {
            programs.learn(Some(LOADER.as_ref()), loader.as_ref(), restricts);
        }
        if restricts {
            let system = SYSTEM_FOLDERS
                .iter()
                .filter_map(|it| Path::new(it).canonicalize().ok());
            let folders: BTreeSet<_> = system.chain(fixed.iter().chain(open).cloned()).collect();
            for file in named(&rules.restricted, &folders) {
                programs.learn(file.file_name(), &file, true);
                programs.other_commands.extend(other_commands(&file));
            }
            for file in at_paths(&rules.restricted_paths, &folders) {
                programs.learn(None, &file, true);
            }
        }
        programs
    }

    fn learn(&mut self, name: Option<&OsStr>, link: &Path, with_copies: bool) {
        let about = link.metadata().ok().filter(|it| it.is_file());
        let Some((about, path)) = about.and_then(|it| Some((it, link.canonicalize().ok()?))) else {
            return;
        };
        let multi_call = path.file_name().filter(|own| is_multi_call(own));
        let name = multi_call.or(name).map(OsString::from);
        self.names
            .entry(path.clone())
            .or_default()
            .extend(name.clone());
        if with_copies {
            self.originals.push(Original {
                name,
                path,
                inode: (about.dev(), about.ino()),
                size: about.len(),
                hash: OnceLock::new(),
            });
        }
    }

    pub fn identify(&self, file: Candidate, argv: &[OsString]) -> Identified {
        let originals: Vec<_> = self.originals_of(&file).collect();
        // The file's own name comes last, since a copy can be given any.
        let mut names: Vec<_> = originals.iter().filter_map(|it| it.name.clone()).collect();
        let called = argv.first().map(|it| base_name(it)).unwrap_or_default();
        let is_other_command = (file.links.iter())
            .any(|link| link.file_name() == Some(called) && self.other_commands.contains(link));
        let learnt = self.names.get(&file.path).filter(|_| !is_other_command);
        names.extend(learnt.into_iter().flatten().cloned());
        names.extend(file.path.file_name().map(OsString::from));
        let mut args = argv.get(1..).unwrap_or_default().to_vec();

        if let Some(multi) = names.first().filter(|it| is_multi_call(it)).cloned() {
            // A login shell's name starts with a dash, and `busybox wget URL` is `wget URL`.
            let takes_a_name = TAKE_A_NAME.iter().any(|it| multi == *it);
            let mut words = argv.iter().map(|word| {
                let word = word.as_bytes();
                base_name(OsStr::from_bytes(word.strip_prefix(b"-").unwrap_or(word)))
            });
            let mut applet = words.next().unwrap_or_default();
            while takes_a_name && applet.as_bytes().starts_with(multi.as_bytes()) && words.len() > 0
            {
                applet = words.next().unwrap_or_default();
            }
            args.drain(..args.len() - words.len());
            names = vec![multi, applet.into()];
        } else {
            // git, called as `git-push`, is `git push`.
            let subcommand = names.iter().find_map(|name| subcommand(called, name));
            args.splice(..0, subcommand.map(OsString::from));
            names.extend(file.aliases.iter().cloned());
        }
        Identified {
            copy_of: originals.iter().map(|it| it.path.clone()).collect(),
            path: file.path.clone(),
            links: file.links.clone(),
            names,
            agent_writable: file.agent_writable,
            args,
        }
    }

    /// The restricted programs that this file is a copy of.
    fn originals_of<'a>(&'a self, file: &'a Candidate) -> impl Iterator<Item = &'a Original> {
        let about = LazyCell::new(|| file.content.metadata().ok());
        let own_hash = LazyCell::new(|| hash_of(&file.content).ok());
        self.originals.iter().filter(move |original| {
            let Some(about) = about.as_ref().filter(|it| it.len() == original.size) else {
                return false;
            };
            // Installed twins, such as a version manager's shims, are different tools.
            let is_twin = !file.agent_writable
                && ((about.dev(), about.ino()) == original.inode
                    || file.path.parent() == original.path.parent());
            let (own, name) = (file.path.file_name(), original.name.as_deref());
            let is_subcommand = own
                .zip(name)
                .is_some_and(|(own, name)| subcommand(own, name).is_some());
            if original.path == file.path || own == name || is_twin && !is_subcommand {
                return false;
            }
            // A file can be made so that it runs and cannot be read.
            own_hash.is_none()
                || *own_hash == *original.hash.get_or_init(|| hash_of(&original.path).ok())
        })
    }
}

fn is_multi_call(name: &OsStr) -> bool {
    MULTI_CALL.iter().any(|it| name == *it)
}

fn base_name(path: &OsStr) -> &OsStr {
    Path::new(path).file_name().unwrap_or_default()
}

fn subcommand<'a>(called: &'a OsStr, program: &OsStr) -> Option<&'a OsStr> {
    let rest = called.as_bytes().strip_prefix(program.as_bytes())?;
    rest.strip_prefix(b"-").map(OsStr::from_bytes)
}

/// Without waiting, should it have become a FIFO.
fn open(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
}

fn hash_of(path: &Path) -> io::Result<blake3::Hash> {
    let file = open(path)?;
    let size = file.metadata()?.len();
    Ok(blake3::Hasher::new()
        .update_reader(file.take(size))?
        .finalize())
}
