//! Which names a program file goes by, for exec rules to match.
//!
//! What it is called as says little: `python3` is a link, `curl` can be copied, and anything can be
//! named `git`. Names come from what the agent cannot have arranged.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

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
const LOADER: &str = "ld.so";
const LOADER_PATHS: [&str; 4] = [
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-musl-aarch64.so.1",
];
const LOADER_FLAGS_WITH_VALUE: [&str; 7] = [
    "--library-path",
    "--preload",
    "--audit",
    "--argv0",
    "--inhibit-rpath",
    "--glibc-hwcaps-prepend",
    "--glibc-hwcaps-mask",
];

/// A file that is about to be run.
pub struct Candidate {
    pub path: PathBuf,
    /// The names of the links that led to it, of those that the agent cannot write.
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
            aliases: Vec::new(),
            agent_writable: true,
            content: PathBuf::new(),
        }
    }
}

pub struct Identified {
    path: PathBuf,
    names: Vec<OsString>,
    agent_writable: bool,
    args: Vec<OsString>,
}

impl Identified {
    pub fn for_policy(&self) -> (Program<'_>, &[OsString]) {
        let Self {
            path,
            names,
            agent_writable,
            args,
        } = self;
        (
            Program {
                path,
                names,
                agent_writable: *agent_writable,
            },
            args,
        )
    }

    pub fn is_multi_call_itself(&self) -> bool {
        matches!(&self.names[..], [own, called] if own == called && MULTI_CALL.iter().any(|it| own == it))
    }

    /// If this is the dynamic loader, the command line that it is to run.
    pub fn loads(&self) -> Option<&[OsString]> {
        self.names.iter().find(|name| *name == LOADER)?;
        let mut rest = &self.args[..];
        while rest.first()?.as_bytes().starts_with(b"--") {
            let has_value = LOADER_FLAGS_WITH_VALUE.iter().any(|flag| rest[0] == *flag);
            rest = rest.get(1 + usize::from(has_value)..)?;
        }
        Some(rest)
    }
}

/// The programs that the rules name, as PATH gave them when the session began.
#[derive(Default)]
pub struct Programs {
    names: HashMap<PathBuf, Vec<OsString>>,
    /// Those whose copies must be known too.
    originals: Vec<Original>,
}

struct Original {
    name: OsString,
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
            rules
                .allow
                .iter()
                .for_each(|name| programs.learn(name, &folder.join(name), false));
        }
        for folder in fixed.iter().chain(open) {
            rules
                .restricted
                .iter()
                .for_each(|name| programs.learn(name, &folder.join(name), true));
        }
        for loader in LOADER_PATHS {
            programs.learn(LOADER, Path::new(loader), true);
        }
        programs
    }

    fn learn(&mut self, name: &str, link: &Path, with_copies: bool) {
        let Ok((about, path)) = link
            .metadata()
            .and_then(|it| Ok((it, link.canonicalize()?)))
        else {
            return;
        };
        if !about.is_file() {
            return;
        }
        let name = match MULTI_CALL.iter().find(|multi| path.ends_with(multi)) {
            Some(multi) => multi.into(),
            None => OsString::from(name),
        };
        self.names
            .entry(path.clone())
            .or_default()
            .push(name.clone());
        if with_copies {
            let (inode, size) = ((about.dev(), about.ino()), about.len());
            self.originals.push(Original {
                name,
                path,
                inode,
                size,
                hash: OnceLock::new(),
            });
        }
    }

    pub fn identify(&self, file: Candidate, argv: &[OsString]) -> Identified {
        let mut names = Vec::from_iter(file.path.file_name().map(OsString::from));
        names.extend(self.names.get(&file.path).into_iter().flatten().cloned());
        names.extend(self.originals_of(&file).map(OsString::from));
        let called = argv
            .first()
            .and_then(|first| Path::new(first).file_name())
            .unwrap_or_default();
        let mut args = argv.get(1..).unwrap_or_default().to_vec();

        if let Some(multi) = MULTI_CALL
            .iter()
            .find(|multi| names.iter().any(|it| it == **multi))
        {
            // `busybox wget URL` is `wget URL`.
            let is_itself = called.as_bytes().starts_with(multi.as_bytes());
            names = vec![multi.into(), called.into()];
            if is_itself && !args.is_empty() && matches!(*multi, "busybox" | "toybox" | "coreutils")
            {
                names.push(args.remove(0));
            }
        } else {
            // git, called as `git-push`, is `git push`.
            let subcommand = names.iter().find_map(|name| subcommand(called, name));
            args.splice(..0, subcommand.map(OsString::from));
            names.extend(file.aliases);
        }
        Identified {
            path: file.path,
            names,
            agent_writable: file.agent_writable,
            args,
        }
    }

    /// The names of the restricted programs that this file is a copy of.
    fn originals_of<'a>(&'a self, file: &'a Candidate) -> impl Iterator<Item = &'a OsStr> {
        let about = file.content.metadata().ok();
        let own_hash = OnceLock::new();
        let is_copy = move |original: &&Original| {
            let Some(about) = about.as_ref().filter(|it| it.len() == original.size) else {
                return false;
            };
            if original.path == file.path {
                return false;
            }
            // An installed hard link is how one binary serves as many different tools.
            if !file.agent_writable && (about.dev(), about.ino()) == original.inode {
                return file
                    .path
                    .file_name()
                    .and_then(|it| subcommand(it, &original.name))
                    .is_some();
            }
            let hash = original.hash.get_or_init(|| hash_of(&original.path).ok());
            hash.is_some() && hash == own_hash.get_or_init(|| hash_of(&file.content).ok())
        };
        self.originals
            .iter()
            .filter(is_copy)
            .map(|original| original.name.as_os_str())
    }
}

fn subcommand<'a>(called: &'a OsStr, program: &OsStr) -> Option<&'a OsStr> {
    let rest = called.as_bytes().strip_prefix(program.as_bytes())?;
    rest.strip_prefix(b"-").map(OsStr::from_bytes)
}

fn hash_of(path: &Path) -> io::Result<blake3::Hash> {
    // Without waiting, should it have become a FIFO.
    let mut options = File::options();
    std::os::unix::fs::OpenOptionsExt::custom_flags(options.read(true), libc::O_NONBLOCK);
    let file = options.open(path)?;
    let size = file.metadata()?.len();
    Ok(blake3::Hasher::new()
        .update_reader(io::Read::take(file, size))?
        .finalize())
}
