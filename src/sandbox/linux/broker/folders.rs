//! What a folder's volume means for the names in it.

use std::ffi::OsString;
use std::fs::File;
use std::io;

use foldhash::HashMap;
use nix::errno::Errno;
use parking_lot::RwLock;

use super::Broker;
use crate::files::{by_descriptor, has_casefold_attribute};
use crate::gate::HostPath;
use crate::sandbox::linux::volume::VolumeKind;

const MOST_REMEMBERED: usize = 20_000;

/// For each folder, whether it or one above it ignores letter case.
#[derive(Default)]
pub struct Folders(RwLock<HashMap<OsString, bool>>);

impl Folders {
    /// Call this when a folder has moved.
    pub fn forget(&self) {
        self.0.write().clear();
    }
}

impl Broker {
    /// Marks a folder whose names ignore letter case, so that restrictions match them in any.
    /// Fails in a procfs, wherever it is mounted: `self` in it would be the supervisor.
    pub(super) fn qualify(&self, folder: &mut HostPath) -> io::Result<()> {
        let known = |path: &HostPath| self.folders.0.read().get(path.as_os_str()).copied();
        let mut folds = known(folder);
        if folds.is_none() {
            let (mut above, mut unknown) = (folder.clone(), Vec::new());
            while folds.is_none() {
                unknown.push(above.clone());
                folds = if above.pop() {
                    known(&above)
                } else {
                    Some(false)
                };
            }
            for path in unknown.iter().rev() {
                let here = self.folds_case(path)? || folds == Some(true);
                let mut all = self.folders.0.write();
                if all.len() == MOST_REMEMBERED {
                    all.clear();
                }
                all.insert(path.as_os_str().into(), here);
                folds = Some(here);
            }
        }
        if folds == Some(true) {
            folder.fold();
        }
        Ok(())
    }

    fn folds_case(&self, path: &HostPath) -> io::Result<bool> {
        let folder = self.files.locate(path)?;
        let volume = VolumeKind::of(&folder.fd)?;
        if volume.is_proc() || !crate::files::Stat::is_dir(&folder.stat) {
            return Err(Errno::ENOENT.into());
        }
        let opened = File::open(by_descriptor(&folder.fd));
        Ok(volume.folds_case() || opened.is_ok_and(has_casefold_attribute))
    }
}
