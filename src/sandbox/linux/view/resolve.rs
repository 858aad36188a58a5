//! Following a path as the kernel inside would, for system calls that the view is not asked about.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use nix::sys::stat::FileStat;

use super::View;
use super::layout::{Child, is_reserved};
use super::stat::Stat;
use crate::gate::HostPath;
use crate::policy::{Access, Kind};
use crate::sandbox::linux::programs::{Candidate, Identified, Programs};
use crate::sandbox::{Job, search_path};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

pub struct Resolved {
    pub path: HostPath,
    pub stat: FileStat,
    /// The symlinks that stood for the file itself, and not for a folder on the way.
    links: Vec<HostPath>,
}

impl View {
    /// `None` if the absolute `path` is missing, hidden or outside the view.
    pub(super) fn resolve(&self, path: &Path) -> Option<Resolved> {
        let steps = |path: &Path| -> Vec<OsString> {
            let names = path
                .components()
                .filter(|it| !matches!(it, Component::RootDir | Component::CurDir));
            names.rev().map(|it| it.as_os_str().into()).collect()
        };
        let (mut ahead, mut behind) = (steps(path), vec![HostPath::root()]);
        let (mut links, mut followed) = (Vec::new(), 0);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                behind.truncate((behind.len() - 1).max(1));
                continue;
            }
            let path = self.path_in(behind.last()?, &name);
            let found = self
                .host
                .locate(&path)
                .ok()
                .filter(|_| !is_reserved(&path))?;
            if found.stat.is_dir() || found.stat.kind() == Kind::File && ahead.is_empty() {
                if ahead.is_empty() {
                    // All below a hidden folder is hidden, so this speaks for the whole way.
                    let visible = !self.is_hidden(&path, found.stat.kind());
                    return visible.then_some(Resolved {
                        path,
                        stat: found.stat,
                        links,
                    });
                }
                behind.push(path);
                continue;
            }
            followed += 1;
            let text = PathBuf::from(found.link_text().ok()?);
            if followed > MOST_LINKS || self.is_hidden(&path, Kind::Symlink) {
                return None;
            }
            if text.is_absolute() {
                behind.truncate(1);
            }
            links.extend(ahead.is_empty().then_some(path));
            ahead.extend(steps(&text));
        }
        None
    }

    /// The socket at `path`, and whether it was made inside.
    pub fn socket(&self, path: &Path) -> Option<(HostPath, bool)> {
        let found = self
            .resolve(path)
            .filter(|found| found.stat.format() == libc::S_IFSOCK)?;
        Some((
            found.path,
            self.own_sockets.lock().contains(&found.stat.identity()),
        ))
    }

    /// The program at `path`.
    pub fn candidate(&self, path: &Path) -> Option<Candidate> {
        let found = self
            .resolve(path)
            .filter(|it| it.stat.is_file() && it.stat.st_mode & 0o111 != 0)?;
        let fixed = found
            .links
            .iter()
            .filter(|link| !self.agent_can_write(link, Kind::Symlink));
        Some(Candidate {
            aliases: fixed
                .filter_map(|link| link.file_name())
                .map(OsString::from)
                .collect(),
            agent_writable: self.agent_can_write(&found.path, Kind::File),
            content: found.path.to_path_buf(),
            path: found.path.to_path_buf(),
        })
    }

    pub fn identify(&self, program: Candidate, argv: &[OsString]) -> Identified {
        self.programs.identify(program, argv)
    }

    fn agent_can_write(&self, path: &HostPath, kind: Kind) -> bool {
        matches!(
            self.gate.access(path, kind),
            Access::Write | Access::Checked
        )
    }

    pub(super) fn survey_programs(&mut self, job: &Job) {
        let variable = job.env.iter().find(|(name, _)| name == "PATH");
        let on_path = search_path::folders(variable.map(|(_, value)| &**value));
        let mut folders: Vec<HostPath> = on_path
            .iter()
            .filter_map(|folder| HostPath::canonicalize(folder).ok())
            .collect();
        folders.sort_by(|one, other| one.cmp(other));
        folders.dedup();
        let (open, fixed): (Vec<_>, Vec<_>) = folders
            .into_iter()
            .partition(|folder| self.agent_can_write(folder, Kind::Dir));
        let paths = |folders: &[HostPath]| {
            folders
                .iter()
                .map(|it| it.to_path_buf())
                .collect::<Vec<_>>()
        };
        self.programs = Programs::survey(
            &job.exec_names,
            job.exec_is_allow_list,
            &paths(&fixed),
            &paths(&open),
        );
        if job.exec_is_allow_list {
            self.sifted = paths(&fixed);
        }
    }

    pub fn sifted_folders(&self) -> impl Iterator<Item = &Path> {
        self.sifted.iter().map(PathBuf::as_path)
    }

    /// The program behind a name on PATH, if it may not run and so is not shown.
    pub(super) fn withheld_program(&self, child: &Child) -> Option<Identified> {
        self.sifted_folders()
            .find(|folder| folder.as_os_str() == child.parent.path.as_os_str())?;
        let program = self.identify(self.candidate(&child.path)?, &[child.name.into()]);
        // Links that may run lead to it by its own name.
        (!program.is_multi_call_itself() && !self.gate.could_run(&program.for_policy().0))
            .then_some(program)
    }
}
