//! What aixgate adds to a command: the notice for an agent, and its own helpers on PATH.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::{agents, git, pnpm, set_variable, variable};
use crate::resolve::{Support, real_path, shebang};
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
        if cfg!(target_os = "macos") && find(git::COMMAND).is_some() {
            let wrapper = support.command(git::COMMAND)?;
            folders.splice(..0, folder_of(&wrapper));
            if job.argv.first().map(AsRef::as_ref) == Some(OsStr::new(git::COMMAND)) {
                job.program = wrapper;
            }
        }
        let path = std::env::join_paths(folders).map_err(io::Error::other)?;
        set_variable(&mut job.env, "PATH", path);
    }
    match with_notice && takes_the_agents_flags(job) {
        true => agents::brief(job, support),
        false => Ok(()),
    }
}

/// A program of the agent's name may be a script of the user's, with arguments of its own. It counts
/// as the agent only if it names the agent and, where it is shell, hands its arguments on.
fn takes_the_agents_flags(job: &Job) -> bool {
    let is_shell = |name: &[u8]| name.ends_with(b"sh");
    let Some(line) = shebang(&job.program) else {
        return !is_shell(real_path(&job.program).as_os_str().as_encoded_bytes());
    };
    let text = crate::yaml::read(&job.program).unwrap_or_default();
    let has = |part: &[u8]| memchr::memmem::find(&text, part).is_some();
    let name = job.program.file_name().unwrap_or_default();
    has(name.as_encoded_bytes())
        && (has(b"$@") || !line.split(u8::is_ascii_whitespace).any(is_shell))
}
