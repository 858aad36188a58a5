//! Lets pnpm work on one `node_modules` from both sides of the sandbox.
//!
//! Inside, pnpm has a store of the project's own, so that an agent cannot poison the user's. But
//! pnpm notes its store's path in `node_modules/.modules.yaml`, and refuses to go on with another.
//! So inside, `pnpm` is this wrapper. The note names the inner store while a command that installs
//! is running, and the user's store at all other times. The wrapper has no rights that pnpm lacks.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use nix::sys::signal::{SigSet, Signal};

use super::{NOT_FOUND, variable};
use crate::sandbox::search_path;

pub const COMMAND: &str = "pnpm";
/// Tells the wrapper where the store is outside.
pub const USERS_STORE: &str = "AIXGATE_PNPM_STORE";
const NOTE: &str = "node_modules/.modules.yaml";
/// The commands that compare the note with their store.
const INSTALLING: &str = "add approve-builds audit ci clean-install dedupe dislink fetch i import install \
    install-test it link ln patch patch-commit patch-remove prune rb rebuild remove rm un uni uninstall \
    unlink up update upgrade";

/// The store that pnpm uses outside, without its version. `None` if `passed`, the command's
/// environment, leaves it the same one.
pub fn users_store(passed: &[(OsString, OsString)]) -> Option<PathBuf> {
    let set = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    if variable(passed, "PNPM_HOME")? == set("PNPM_HOME").unwrap_or_default() {
        return None;
    }
    let home = std::env::home_dir()?;
    let (settings, data) = match cfg!(target_os = "macos") {
        true => ("Library/Preferences", "Library"),
        false => (".config", ".local/share"),
    };
    let folder = |name, usual| set(name).map_or(home.join(usual), PathBuf::from);
    let settings = folder("XDG_CONFIG_HOME", settings).join("pnpm");
    let files = [
        settings.join("config.yaml"),
        home.join(".npmrc"),
        settings.join("rc"),
    ];
    let chosen = (["pnpm_config_store_dir", "npm_config_store_dir"].into_iter())
        .find_map(|name| set(name).map(PathBuf::from))
        .or_else(|| files.iter().find_map(|file| store_setting(file)));
    let usual = || set("PNPM_HOME").map_or(folder("XDG_DATA_HOME", data).join("pnpm"), Into::into);
    Some(match chosen {
        Some(store) => (store.strip_prefix("~")).map_or(store.clone(), |rest| home.join(rest)),
        None => usual().join("store"),
    })
}

fn store_setting(file: &Path) -> Option<PathBuf> {
    let bytes = crate::yaml::read(file).ok()?;
    String::from_utf8_lossy(&bytes).lines().find_map(|line| {
        let (key, value) = line.trim_start_matches('\u{feff}').split_once(['=', ':'])?;
        (matches!(key.trim(), "store-dir" | "storeDir"))
            .then(|| value.trim().trim_matches(['"', '\'']).into())
    })
}

/// In a process that was started as the wrapper, runs the real pnpm.
pub fn wrap_if_asked() -> Option<ExitCode> {
    let mut argv = std::env::args_os();
    argv.next()
        .filter(|name| Path::new(name).ends_with(COMMAND))?;
    Some(wrap(&argv.collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("aixgate: cannot run pnpm: {error}");
        NOT_FOUND.into()
    }))
}

fn wrap(args: &[OsString]) -> io::Result<ExitCode> {
    let real = search_path::find_wrapped(COMMAND)?;
    let installs = |arg: &OsString| INSTALLING.split(' ').any(|command| arg == command);
    let start = std::path::absolute(chosen_folder(args).unwrap_or(".".as_ref()))?;
    let inner = (args.iter().any(installs)).then(|| inner_store(&real, &start));
    let Some(inner) = inner.flatten() else {
        return Err(Command::new(real).args(args).exec());
    };
    // A store of another version has another layout, and pnpm is right to refuse that.
    let before = Note::find(&start).filter(|note| note.store.file_name() == inner.file_name());
    let before = before.filter(|note| note.store != inner);
    // If the note cannot be written, pnpm says what is wrong.
    let _ = before.as_ref().map(|note| note.save_with(&inner));
    let mut child = Command::new(real).args(args).spawn()?;
    // Ctrl-C reaches pnpm from the terminal, and the note must still be put back.
    SigSet::from_iter([Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP]).thread_block()?;
    let status = child.wait()?;
    let outer = before
        .map(|note| note.store)
        .or_else(|| outer_store(&inner));
    if let Some((note, outer)) = Note::find(&start).filter(|it| it.store == inner).zip(outer) {
        let _ = note.save_with(&outer);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}

/// The value of `-C` or `--dir`.
fn chosen_folder(args: &[OsString]) -> Option<&OsStr> {
    let apart = args.windows(2).find(|it| it[0] == "-C" || it[0] == "--dir");
    let joined = || {
        args.iter()
            .find_map(|it| it.to_str()?.strip_prefix("--dir="))
    };
    (apart.map(|pair| pair[1].as_os_str())).or_else(|| joined().map(OsStr::new))
}

fn inner_store(pnpm: &Path, folder: &Path) -> Option<PathBuf> {
    let mut command = Command::new(pnpm);
    command.args(["store", "path"]).current_dir(folder);
    let said = command.stdin(Stdio::null()).output().ok()?.stdout;
    let store = PathBuf::from(String::from_utf8(said).ok()?.lines().next_back()?);
    store.is_absolute().then_some(store)
}

/// What `inner` is called outside. A store that the project itself chose has one name on both sides.
fn outer_store(inner: &Path) -> Option<PathBuf> {
    let moved = Path::new(&std::env::var_os("PNPM_HOME")?).join("store");
    Some(Path::new(&std::env::var_os(USERS_STORE)?).join(inner.strip_prefix(moved).ok()?))
}

/// `.modules.yaml`, which is YAML in older versions of pnpm and JSON in newer ones.
struct Note {
    path: PathBuf,
    text: String,
    /// Where the store's path stands in the text.
    value: Range<usize>,
    store: PathBuf,
}

impl Note {
    fn find(start: &Path) -> Option<Self> {
        let is_top = |folder: &&Path| folder.join(NOTE).exists() || folder.join(".git").exists();
        Self::read(start.ancestors().find(is_top)?.join(NOTE))
    }

    fn read(path: PathBuf) -> Option<Self> {
        let text = fs::read_to_string(&path).ok()?;
        let mut keys = ["\nstoreDir: ", "\"storeDir\": "].into_iter();
        let from = keys.find_map(|key| Some(text.find(key)? + key.len()))?;
        let value = text[from..].lines().next()?.trim_end_matches(',');
        Some(Self {
            store: serde_yaml::from_str(value).ok()?,
            value: from..from + value.len(),
            path,
            text,
        })
    }

    fn save_with(&self, store: &Path) -> io::Result<()> {
        let mut text = self.text.clone();
        text.replace_range(self.value.clone(), &serde_json::to_string(store)?);
        let draft = self.path.with_extension(std::process::id().to_string());
        fs::write(&draft, text)?;
        fs::rename(draft, &self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_stores_path_changes_in_either_format() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(".modules.yaml");
        for (before, after) in [
            (
                "a: 1\nstoreDir: /old/v3\nb: 2\n",
                "a: 1\nstoreDir: \"/n w/v3\"\nb: 2\n",
            ),
            (
                "{\r\n  \"storeDir\": \"/old/v3\",\r\n  \"b\": 2\r\n}",
                "{\r\n  \"storeDir\": \"/n w/v3\",\r\n  \"b\": 2\r\n}",
            ),
        ] {
            fs::write(&path, before).unwrap();
            let note = Note::read(path.clone()).unwrap();
            assert_eq!(note.store, Path::new("/old/v3"));
            note.save_with("/n w/v3".as_ref()).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), after);
        }
    }
}
