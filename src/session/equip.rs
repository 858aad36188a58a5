//! What aixgate adds to a command: the notice for an agent, and its own helpers on PATH.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::{agents, pnpm, set_variable, variable};
use crate::resolve::Support;
use crate::sandbox::{Job, search_path};

pub fn equip(job: &mut Job, support: &Support, with_notice: bool) -> io::Result<()> {
    if let Some(path) = variable(&job.env, "PATH") {
        let mut folders: Vec<PathBuf> = std::env::split_paths(path).collect();
        let searched = search_path::folders(Some(path));
        let find = |name: &str| search_path::find(name.as_ref(), &searched);
        let folder_of = |link: &Path| link.parent().map(Path::to_owned);
        // The notice says to run `aixgate why`.
        if find("aixgate").is_none() {
            folders.extend(folder_of(&support.command("aixgate")?));
        }
        if let Some(store) = find(pnpm::COMMAND).and_then(|_| pnpm::users_store(&job.env)) {
            let wrapper = support.command(pnpm::COMMAND)?;
            folders.splice(..0, folder_of(&wrapper));
            set_variable(&mut job.env, pnpm::USERS_STORE, store);
            if job.argv.first().map(AsRef::as_ref) == Some(OsStr::new(pnpm::COMMAND)) {
                job.program = wrapper;
            }
        }
        let path = std::env::join_paths(folders).map_err(io::Error::other)?;
        set_variable(&mut job.env, "PATH", path);
    }
    match with_notice {
        true => agents::brief(job, support),
        false => Ok(()),
    }
}
