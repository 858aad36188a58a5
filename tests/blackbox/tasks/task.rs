//! One task, done twice from the same start: without the sandbox, and in it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use globset::{Glob, GlobSet};

use crate::agents::{findings, refusals};
use crate::offline::offline;
use crate::world::{Ran, World, run, tool};

/// Where `registries.py` expects to be served.
pub const REGISTRIES: &str = "http://127.0.0.1:8700";

/// Serves a folder for as long as a command runs.
const SERVE: &str = "
import functools, http.server, subprocess, sys, threading
class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): pass
server = http.server.ThreadingHTTPServer(('127.0.0.1', 8700), functools.partial(Quiet, directory=sys.argv[1]))
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[2:]))";

/// Installed in the home folder, where its own installer would put it.
#[derive(Clone, Copy)]
pub enum Toolchain {
    Rust,
    Node,
    Python,
}

#[derive(Default)]
pub struct Task {
    files: Vec<(&'static str, String)>,
    toolchain: Option<Toolchain>,
    given: String,
    varying: Vec<&'static str>,
}

pub fn task() -> Task {
    // git's index holds inode numbers and times.
    Task::default().varying(&["**/.git/**/index", "**/__pycache__/*"])
}

impl Task {
    /// A file that is there at the start, named as for `World::path`.
    pub fn file(mut self, name: &'static str, content: &str) -> Self {
        self.files.push((name, content.into()));
        self
    }

    pub fn with(mut self, toolchain: Toolchain) -> Self {
        self.toolchain = Some(toolchain);
        self
    }

    /// A script that the user has run beforehand, without the sandbox.
    pub fn given(mut self, script: &str) -> Self {
        self.given += &format!("{script}\n");
        self
    }

    /// Files in the project that hold a time, a random number or the cache's path.
    pub fn varying(mut self, globs: &[&'static str]) -> Self {
        self.varying.extend(globs);
        self
    }

    /// On both sides, `work` must succeed, print `expected` and leave the same files in the project.
    #[track_caller]
    pub fn check(self, work: &str, expected: &str) {
        let world = World::new();
        let identity = world.read("~/.gitconfig");
        let [(outside, plain), (inside, sandboxed)] = [
            &[][..],
            &["aixgate", "run", "--profile", "claude-code", "--"],
        ]
        .map(|wrapper| {
            world.write("~/.gitconfig", &identity);
            self.prepare(&world);
            let ran = bash(&world, wrapper, work).exits(0);
            assert_eq!(findings(&world), [""; 0]);
            let mut files = BTreeMap::new();
            describe(
                &world.project,
                Path::new(""),
                &self.varying_set(),
                &mut files,
            );
            // Go's module cache is read-only.
            world.outside("chmod -Rf u+w ~; true").ok();
            fs::remove_dir_all(&world.home).unwrap();
            (ran, files)
        });
        assert_eq!(outside.stdout, expected, "outside: {}", outside.stderr);
        assert_eq!(inside.stdout, expected, "inside: {}", inside.stderr);
        let differing: BTreeMap<_, _> = (plain.keys().chain(sandboxed.keys()))
            .map(|path| (path, (plain.get(path), sandboxed.get(path))))
            .filter(|(_, (plain, sandboxed))| plain != sandboxed)
            .collect();
        assert!(differing.is_empty(), "(outside, inside): {differing:#?}");
        assert_eq!(refusals(&inside), [""; 0]);
    }

    fn prepare(&self, world: &World) {
        world.mkdir(&world.project);
        for (name, content) in &self.files {
            world.write(name, content);
        }
        let parts: &[_] = match self.toolchain {
            None => &[],
            Some(Toolchain::Node) => &[("node-tools", "~/.npm-global")],
            Some(Toolchain::Python) => &[
                ("python-tools/lib", "~/.local/lib"),
                ("python-tools/bin/uv", "~/.local/bin/uv"),
                ("python-tools/bin/ruff", "~/.local/bin/ruff"),
            ],
            Some(Toolchain::Rust) => &[
                ("rust", "~/.rustup/toolchains/ours"),
                ("rust/rustup", "~/.cargo/bin/rustup"),
            ],
        };
        for (from, to) in parts {
            let to = world.path(to);
            world.mkdir(to.parent().unwrap());
            // Linking is quick, but only works within one file system.
            let copy = |how| run(Command::new("cp").arg(how).arg(tool(from)).arg(&to));
            if copy("-alT").code != Some(0) {
                copy("-aT").ok();
            }
        }
        bash(world, &[], &format!("cp -rT /etc/skel ~\n{}", self.given)).ok();
    }

    fn varying_set(&self) -> GlobSet {
        GlobSet::new(self.varying.iter().map(|glob| Glob::new(glob).unwrap())).unwrap()
    }
}

fn bash(world: &World, wrapper: &[&str], script: &str) -> Ran {
    let folders = ["/bin", "~/.cargo/bin", "~/.npm-global/bin", "~/.local/bin"];
    let folders = folders.map(|folder| world.path(folder).display().to_string());
    let date = "2024-01-01T00:00:00Z";
    run(offline(world)
        .args(["/usr/bin/python3", "-I", "-c", SERVE])
        .arg(tool("registries"))
        .args(wrapper)
        .args(["bash", "-euo", "pipefail", "-c", script])
        .env("PATH", folders.join(":") + ":/usr/local/bin:/usr/bin:/bin")
        .envs([("GIT_AUTHOR_DATE", date), ("GIT_COMMITTER_DATE", date)])
        .env("npm_config_registry", format!("{REGISTRIES}/npm/"))
        .env("PIP_INDEX_URL", format!("{REGISTRIES}/python"))
        .env("UV_DEFAULT_INDEX", format!("{REGISTRIES}/python"))
        .env("GOPROXY", format!("{REGISTRIES}/go"))
        .env("GOPRIVATE", "example.com")
        .env("GONOPROXY", "none"))
}

/// The mode and the content of everything below `root/folder`.
fn describe(root: &Path, folder: &Path, skip: &GlobSet, found: &mut BTreeMap<PathBuf, String>) {
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let entry = entry.unwrap();
        let (path, metadata) = (folder.join(entry.file_name()), entry.metadata().unwrap());
        if skip.is_match(&path) {
            continue;
        }
        let content = if metadata.is_file() {
            blake3::hash(&fs::read(entry.path()).unwrap()).to_string()
        } else if metadata.is_symlink() {
            fs::read_link(entry.path()).unwrap().display().to_string()
        } else {
            String::new()
        };
        if metadata.is_dir() {
            describe(root, &path, skip, found);
        }
        found.insert(
            path,
            format!("{:o} {content}", metadata.permissions().mode()),
        );
    }
}
