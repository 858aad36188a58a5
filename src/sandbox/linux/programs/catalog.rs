//! The programs that paths name, and which of them show in the folders on PATH.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;

use super::{Candidate, Identified, Programs};
use crate::files::{Files, Stat};
use crate::gate::{Caller, Gate, HostPath};
use crate::policy::{Access, Kind};
use crate::sandbox::{Job, search_path};

pub struct Catalog {
    gate: Arc<Gate>,
    files: Arc<Files>,
    programs: Programs,
    /// Folders on PATH that show only what may run.
    filtered_path: Vec<PathBuf>,
}

impl Catalog {
    pub fn survey(job: &Job, gate: Arc<Gate>, files: Arc<Files>) -> Self {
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
            .partition(|folder| agent_can_write(&gate, folder, Kind::Dir));
        let [open, fixed] =
            [open, fixed].map(|all| Vec::from_iter(all.iter().map(|it| it.to_path_buf())));
        Self {
            programs: Programs::survey(&job.exec_names, job.exec_is_allow_list, &fixed, &open),
            filtered_path: if job.exec_is_allow_list {
                fixed
            } else {
                Vec::new()
            },
            gate,
            files,
        }
    }

    /// The program at `path`.
    pub fn candidate(&self, path: &Path) -> Option<Candidate> {
        let found = self
            .files
            .resolve(path)
            .filter(|it| it.stat.is_file() && it.stat.st_mode & 0o111 != 0)?;
        let fixed = found
            .links
            .iter()
            .filter(|link| !agent_can_write(&self.gate, link, Kind::Symlink));
        Some(Candidate {
            links: found.links.iter().map(|it| it.to_path_buf()).collect(),
            aliases: fixed
                .filter_map(|link| link.file_name())
                .map(OsString::from)
                .collect(),
            agent_writable: agent_can_write(&self.gate, &found.path, Kind::File),
            content: found.path.to_path_buf(),
            path: found.path.to_path_buf(),
        })
    }

    pub fn identify(&self, program: Candidate, argv: &[OsString]) -> Identified {
        self.programs.identify(program, argv)
    }

    pub fn filtered_path_folders(&self) -> impl Iterator<Item = &Path> {
        self.filtered_path.iter().map(PathBuf::as_path)
    }

    /// Fails, with an event, for a name on PATH whose program may not run.
    pub fn withhold(&self, by: &Caller, folder: &HostPath, name: &OsStr) -> io::Result<()> {
        let Some(program) = self.withheld(folder, name) else {
            return Ok(());
        };
        (self.gate).withhold(by, &folder.child(name), &program.for_policy().0)?;
        Err(Errno::ENOENT.into())
    }

    /// Whether a name is on PATH and its program may not run, so that it is not shown.
    pub fn withholds(&self, folder: &HostPath, name: &OsStr) -> bool {
        self.withheld(folder, name).is_some()
    }

    fn withheld(&self, folder: &HostPath, name: &OsStr) -> Option<Identified> {
        (self.filtered_path_folders()).find(|it| it.as_os_str() == folder.as_os_str())?;
        let program = self.identify(self.candidate(&folder.child(name))?, &[name.into()]);
        // Links that may run lead to it by its own name.
        (!program.is_multi_call_itself() && !self.gate.could_run(&program.for_policy().0))
            .then_some(program)
    }
}

fn agent_can_write(gate: &Gate, path: &HostPath, kind: Kind) -> bool {
    matches!(gate.access(path, kind), Access::Write | Access::Checked)
}
