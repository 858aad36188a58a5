//! The files that the launched command is made of: its package, and its interpreter's.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::policy::{Layer, List, PathRule, Spec, Vars};
use crate::resolve::symlinks::{Disk, Reach};

const SOURCE: &str = "builtin:launched-command";
/// Linux allows as many interpreters of interpreters.
const MAX_INTERPRETERS: usize = 5;
const MAX_NPM_PACKAGES: usize = 4000;

struct Finder<'a> {
    vars: &'a Vars,
    disk: &'a Disk,
    reach: &'a Reach<'a>,
    /// Files and folders to read and to run.
    programs: BTreeSet<PathBuf>,
    /// To read only. A venv's other tools are no part of the command.
    libraries: BTreeSet<PathBuf>,
    /// To run only. Whoever can edit a script could as well put a binary in its place.
    interpreters: BTreeSet<PathBuf>,
    links: BTreeSet<PathBuf>,
    /// Once an agent could have had a hand in the trail, the folder that it must stay in.
    bound: Option<PathBuf>,
}

pub fn grant(spec: &mut Spec, program: &Path, vars: &Vars, disk: &Disk, reach: &Reach) {
    let finder = Finder::follow(program, vars, disk, reach);
    for path in finder.programs.union(&finder.interpreters) {
        spec.exec.allow_always(path, SOURCE);
    }
    for (list, path) in finder.readable() {
        spec.add_path(PathRule::literal(list, Layer::Always, &path, SOURCE));
    }
}

/// What has to be in view for `program` to start, each with the list that shows it.
pub fn readable(program: &Path, vars: &Vars, disk: &Disk, reach: &Reach) -> Vec<(List, PathBuf)> {
    Finder::follow(program, vars, disk, reach).readable()
}

impl<'a> Finder<'a> {
    fn follow(program: &Path, vars: &'a Vars, disk: &'a Disk, reach: &'a Reach) -> Self {
        let (programs, libraries, interpreters, links) = Default::default();
        let mut finder = Finder {
            vars,
            disk,
            reach,
            programs,
            libraries,
            interpreters,
            links,
            bound: None,
        };
        finder.program(program, MAX_INTERPRETERS);
        finder
    }

    fn readable(self) -> Vec<(List, PathBuf)> {
        // The policy's own rules say what may be read in the project.
        let project = self.vars.project.as_ref();
        let elsewhere = |path: &PathBuf| project.is_none_or(|project| !path.starts_with(project));
        let files = (self.programs.into_iter()).chain(self.libraries.into_iter().filter(elsewhere));
        let links = self.links.into_iter().map(|link| (List::Passage, link));
        files
            .map(|path| (List::AllowRead, path))
            .chain(links)
            .collect()
    }

    fn program(&mut self, named: &Path, interpreters_left: usize) -> Option<()> {
        let real = self.reached(named).filter(|real| real.is_file())?;
        self.programs.insert(real.clone());
        if let Some(folder) = self.reach.around(&real) {
            self.bound.get_or_insert_with(|| folder.to_owned());
        }
        if let Some(package) = npm_package(&real) {
            self.npm_with_dependencies(package);
        }
        self.programs.extend(homebrew_keg(&real));
        for path in [named, &real] {
            self.environment_around(path);
        }
        for interpreter in self.interpreters(&real) {
            let end = self.disk.follow(&interpreter).end;
            self.interpreters.extend(end.is_file().then_some(end));
            self.program(&interpreter, interpreters_left.checked_sub(1)?);
        }
        Some(())
    }

    /// Where `path` leads, unless an agent could have bent the way to somewhere new.
    fn reached(&mut self, path: &Path) -> Option<PathBuf> {
        let trail = self.disk.follow(path);
        let planted = trail
            .links
            .iter()
            .filter_map(|link| self.reach.around(link));
        if !planted
            .chain(self.bound.as_deref())
            .all(|folder| trail.end.starts_with(folder))
        {
            return None;
        }
        self.links.extend(trail.links);
        Some(trail.end)
    }

    /// The programs that a `#!` line starts.
    fn interpreters(&self, script: &Path) -> Vec<PathBuf> {
        let line = shebang(script).unwrap_or_default();
        let mut words = line
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let mut found: Vec<PathBuf> = words
            .next()
            .map(|word| OsStr::from_bytes(word).into())
            .into_iter()
            .collect();
        if found.first().is_some_and(|first| first.ends_with("env"))
            && let Some(name) = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='))
            && let Some(path) = self.vars.env.get(OsStr::new("PATH"))
        {
            let mut candidates =
                std::env::split_paths(path).map(|folder| folder.join(OsStr::from_bytes(name)));
            found.extend(candidates.find(|candidate| candidate.is_file()));
        }
        found.retain(|path| path.is_absolute());
        found
    }

    /// npm puts a package's dependencies inside it, or beside it among strangers.
    fn npm_with_dependencies(&mut self, package: PathBuf) {
        let mut pending = vec![package];
        while let Some(package) = pending.pop() {
            if self.programs.len() > MAX_NPM_PACKAGES || !self.programs.insert(package.clone()) {
                continue;
            }
            for name in npm_dependencies(&package) {
                let mut places = package
                    .ancestors()
                    .map(|folder| folder.join("node_modules").join(&name));
                let found = places
                    .find(|place| place.is_dir())
                    .and_then(|place| self.reached(&place));
                let beside = found
                    .filter(|found| !found.starts_with(&package) && npm_package(found).is_some());
                pending.extend(beside);
            }
        }
    }

    /// The venv or conda environment that has `program` in its `bin`, or the Python whose own binary it is.
    fn environment_around(&mut self, program: &Path) -> Option<()> {
        let bin = program.parent().filter(|folder| folder.ends_with("bin"))?;
        let prefix = self.reached(bin.parent()?)?;
        let name = program.file_name()?.to_str()?;
        if prefix.join("pyvenv.cfg").is_file() {
            self.libraries.extend(
                ["pyvenv.cfg", "bin", "lib", "lib64", "include"].map(|part| prefix.join(part)),
            );
            // Where its path is long or has a space, a script starts Python by way of `sh`.
            if !name.starts_with("python") {
                self.program(&prefix.join("bin/python"), 0);
            }
        } else if prefix.join("conda-meta").is_dir() {
            // Its OpenSSL reads these. `ssl/private` is for keys.
            let parts = ["lib", "ssl/openssl.cnf", "ssl/cert.pem", "ssl/cacert.pem"];
            self.libraries.extend(parts.map(|part| prefix.join(part)));
        } else if name.starts_with("python")
            && prefix.join("lib").join(name).join("os.py").is_file()
        {
            self.libraries.insert(prefix.join("lib"));
        }
        Some(())
    }
}

/// `node_modules/NAME` or `node_modules/@SCOPE/NAME`, the innermost one that holds `path`.
fn npm_package(path: &Path) -> Option<PathBuf> {
    let is_scope = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|name| name.as_bytes().starts_with(b"@"))
    };
    let is_package = |folder: &&Path| {
        let shelf = folder.parent().and_then(|parent| {
            if is_scope(parent) {
                parent.parent()
            } else {
                Some(parent)
            }
        });
        shelf.is_some_and(|shelf| shelf.ends_with("node_modules"))
            && folder.join("package.json").is_file()
    };
    path.ancestors().find(is_package).map(Path::to_owned)
}

fn npm_dependencies(package: &Path) -> Vec<String> {
    let bytes = crate::yaml::read(&package.join("package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let lists = ["dependencies", "optionalDependencies", "peerDependencies"]
        .map(|key| manifest[key].as_object());
    let names = lists.into_iter().flatten().flat_map(|list| list.keys());
    names
        .filter(|name| {
            !name
                .split('/')
                .any(|part| part.is_empty() || part.starts_with('.'))
        })
        .cloned()
        .collect()
}

/// `Cellar/NAME/VERSION` or `Caskroom/NAME/VERSION`.
fn homebrew_keg(path: &Path) -> Option<PathBuf> {
    let is_keg = |folder: &&Path| {
        folder
            .ancestors()
            .nth(2)
            .is_some_and(|shelf| shelf.ends_with("Cellar") || shelf.ends_with("Caskroom"))
    };
    path.ancestors().find(is_keg).map(Path::to_owned)
}

/// What follows `#!` on a script's first line.
pub fn shebang(script: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    let _ = File::open(script).and_then(|file| file.take(256).read_to_end(&mut head));
    let mut lines = head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n');
    lines.next().map(Vec::from)
}
