//! The programs that paths name, and which of them show in the folders on PATH.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::View;
use super::layout::Child;
use crate::files::Stat;
use crate::gate::{Caller, HostPath};
use crate::policy::{Access, Kind};
use crate::sandbox::linux::programs::{Candidate, Identified, Programs};
use crate::sandbox::{Job, search_path};

impl View {
    /// The socket at `path`, and whether it was made inside.
    pub fn socket(&self, path: &Path) -> Option<(HostPath, bool)> {
        self.files.socket(path)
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
            .filter(|link| !self.agent_can_write(link, Kind::Symlink));
        Some(Candidate {
            links: found.links.iter().map(|it| it.to_path_buf()).collect(),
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
            self.filtered_path = paths(&fixed);
        }
    }

    pub fn filtered_path_folders(&self) -> impl Iterator<Item = &Path> {
        self.filtered_path.iter().map(PathBuf::as_path)
    }

    /// Fails, with an event, for a name on PATH whose program may not run.
    pub(super) fn withhold_program(&self, by: &Caller, child: &Child) -> io::Result<()> {
        let Some(program) = self.withheld_program(child) else {
            return Ok(());
        };
        self.gate
            .withhold(by, &child.path, &program.for_policy().0)?;
        Err(Errno::ENOENT.into())
    }

    /// The program behind a name on PATH, if it may not run and so is not shown.
    pub(super) fn withheld_program(&self, child: &Child) -> Option<Identified> {
        self.filtered_path_folders()
            .find(|folder| folder.as_os_str() == child.parent.path.as_os_str())?;
        let program = self.identify(self.candidate(&child.path)?, &[child.name.into()]);
        // Links that may run lead to it by its own name.
        (!program.is_multi_call_itself() && !self.gate.could_run(&program.for_policy().0))
            .then_some(program)
    }
}
