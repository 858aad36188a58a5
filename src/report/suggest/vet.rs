//! Whether one request can be suggested, and how its rule is spelled.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobSet;

use super::Want;
use crate::config::ConfigDir;
use crate::policy::{Access, Document, Endpoint, Host, Kind, Layer, Policy, Spec, Vars, is_public};
use crate::report::secrets::{globs, is_secret};
use crate::resolve::profiles::BUILT_IN;
use crate::text::unprintable;

/// Many programs keep their files side by side in these.
const SHARED_FOLDERS: &[&str] = &[
    ".config",
    ".local",
    ".local/share",
    ".local/state",
    ".cache",
    "Library",
];
/// People export tokens in these.
const SHELL_FILES: &[&str] = &[
    ".{bashrc,bash_profile,profile,zshrc,zshenv,zprofile}*",
    ".config/fish",
];
/// What is written here is run later, outside the sandbox.
const RUN_LATER: &[&str] = &[
    "{bin,sbin,shims,autostart,LaunchAgents,cron,cron.*,crontabs,systemd,site-packages}",
    ".{aixgate.yaml,*rc,*profile,rustup,cargo,nvm,pyenv,vim,emacs.d,config/nvim,tmux.conf}",
];
const SYSTEM: &[&str] = &["/boot", "/etc", "/lib", "/lib64", "/usr"];
/// Whoever can talk to these can use keys, or run commands outside the sandbox.
const COMMANDING_SOCKETS: &[&str] = &[
    "*{docker,podman,containerd,crio,buildkit,lxd,incus,libvirt,snapd,nix}*",
    "*{agent,ssh,keyring,gnupg}*",
    "{bus,*dbus*,systemd,tmux*,screen,.X11-unix,wayland-*,*vscode*,nvim*,emacs*}",
];

pub struct Vetter {
    home: Option<PathBuf>,
    /// The ledger and the keys, under every name.
    config: [PathBuf; 2],
    /// Grants everything, so that what it still refuses is what the built-in profiles restrict.
    restrictions: Policy,
    shell_files: GlobSet,
    run_later: GlobSet,
    commanding: GlobSet,
}

impl Vetter {
    pub fn new(config: &ConfigDir, project: Option<&Path>) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let vars = Vars {
            home: std::env::home_dir().as_deref().map(real),
            project: project.map(Into::into),
            ..Vars::default()
        };
        let mut spec = Spec::new("restrictions");
        let profiles = BUILT_IN.iter().map(|profile| (profile.name, profile.text));
        for (name, text) in
            profiles.chain([("all", "profile: all\nfilesystem: {allow_write: ['/**']}")])
        {
            spec.add(&Document::parse(name, text.as_bytes())?, Layer::Own, &vars)?;
        }
        Ok(Self {
            home: vars.home,
            config: [config.path().into(), real(config.path())],
            restrictions: Policy::new(spec)?,
            shell_files: globs(SHELL_FILES),
            run_later: globs(RUN_LATER),
            commanding: globs(COMMANDING_SOCKETS),
        })
    }

    /// The rule as YAML, or why there is none.
    pub fn rule(&self, path: &Path, want: Want) -> Result<String, String> {
        let refuse = |why: &str| Err(why.to_owned());
        let shortened = self.shorten(path);
        let Some(name) = shortened.to_str().filter(|name| {
            !name.contains(|c| unprintable(c) || matches!(c, '\u{fffe}' | '\u{ffff}'))
        }) else {
            return refuse("a policy cannot spell this name");
        };
        let glob = escape(name);
        // A grant follows symlinks, so their targets count as much as their names.
        let names = [
            path.to_owned(),
            path.canonicalize().unwrap_or_else(|_| path.into()),
        ];
        let any = |test: &dyn Fn(&Path) -> bool| names.iter().any(|name| test(name));
        if any(&|name| self.holds_secret(name)) {
            return refuse("it may hold a secret");
        }
        if any(&|name| self.is_too_wide(name)) {
            return refuse("it holds far more than one piece of work needs");
        }
        match want {
            Want::Socket if any(&|name| self.commanding.is_match(name)) => {
                refuse("through it the agent could act outside the sandbox")
            }
            Want::Write | Want::Folder if any(&|name| self.runs_later(name)) => {
                refuse("what is written there runs later, outside the sandbox")
            }
            Want::Write | Want::Folder if path.is_dir() => {
                refuse("it would open a whole folder to change")
            }
            Want::Folder => Ok(quoted(&format!("{glob}/**"))),
            Want::Read if path.is_dir() => match self.lists_secret(path) {
                true => refuse("a file in this folder may hold a secret"),
                false => Ok(quoted(&format!("{glob}/*"))),
            },
            // A plain path would take in all below it, should it be a folder where the rule is used.
            Want::Read if !path.exists() => Ok(format!("{{path: {}, kind: file}}", quoted(&glob))),
            _ => Ok(quoted(&glob)),
        }
    }

    /// With `~` for the home folder.
    pub fn shorten(&self, path: &Path) -> PathBuf {
        match self.home.as_ref().map(|home| path.strip_prefix(home)) {
            Some(Ok(rest)) => Path::new("~").join(rest),
            _ => path.into(),
        }
    }

    fn holds_secret(&self, path: &Path) -> bool {
        is_secret(path)
            || self.shell_files.is_match(path)
            || self.config.iter().any(|folder| path.starts_with(folder))
            || self.restrictions.judge(path, Kind::File).access < Access::Read
    }

    fn lists_secret(&self, folder: &Path) -> bool {
        let Ok(mut entries) = fs::read_dir(folder) else {
            return true;
        };
        entries.any(|entry| !entry.is_ok_and(|entry| !self.holds_secret(&entry.path())))
    }

    /// The session may be another user's or another machine's, so any home folder counts.
    fn is_too_wide(&self, path: &Path) -> bool {
        let depth = path.components().count() - 1;
        depth <= 1 && !path.is_file()
            || depth == 2
                && ["/home", "/Users"]
                    .iter()
                    .any(|homes| path.starts_with(homes))
            || self
                .home
                .iter()
                .chain(&self.config)
                .any(|folder| folder.starts_with(path))
            || SHARED_FOLDERS.iter().any(|folder| path.ends_with(folder))
    }

    fn runs_later(&self, path: &Path) -> bool {
        self.run_later.is_match(path)
            || SYSTEM.iter().any(|folder| path.starts_with(folder))
            || self.restrictions.judge(path, Kind::File).access < Access::Write
    }
}

/// The rule for one host and port as YAML, or why there is none.
pub fn host_rule(target: &str) -> Result<String, String> {
    let (host, port) = target.rsplit_once(':').unwrap_or_default();
    match (Host::parse(host), port.parse()) {
        (Host::Malformed(_), _) | (_, Ok(0) | Err(_)) => {
            Err("a policy cannot spell this host".into())
        }
        (Host::Address(address), _) if !is_public(address) => Err("it is a private address".into()),
        (host, _) if !host.as_local().is_empty() => Err("it is this machine".into()),
        (host, Ok(port)) => Ok(quoted(&Endpoint { host, port }.to_string())),
    }
}

/// A glob that matches `name` and nothing else.
fn escape(name: &str) -> String {
    let mut glob = String::new();
    for c in name.chars() {
        if r"\*?[]{}$".contains(c) || c == ' ' && name.contains(" - ") {
            glob.push('\\');
        }
        glob.push(c);
    }
    glob
}

fn quoted(glob: &str) -> String {
    match glob
        .chars()
        .all(|c| c.is_alphanumeric() || "/~._-*".contains(c))
    {
        true => glob.into(),
        false => format!("'{}'", glob.replace('\'', "''")),
    }
}
