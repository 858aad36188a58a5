//! A short session for git and for each installed agent, with the user's own settings for them.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Check;
use crate::policy::{Document, Pattern, Vars};
use crate::resolve::profiles::{BUILT_IN, BuiltIn};
use crate::resolve::slug;
use crate::shim::find_real;

const PATIENCE: Duration = Duration::from_secs(60);
/// Where it can be enforced, a trial has no network.
const POLICY: &str = match cfg!(target_os = "linux") {
    true => "{profile: doctor, extends: auto, network: {allow: []}}",
    false => "{profile: doctor, extends: auto}",
};

/// `run` gives `aixgate run` with the policy file that it is handed. A failure is only a warning:
/// the sandbox works, and another program may have an agent's name.
pub fn check(project: &Path, run: &dyn Fn(&Path) -> Result<Command>) -> Vec<Check> {
    let attempt = |argv: &[&str]| {
        let policy = project.with_file_name("programs.yaml");
        fs::write(&policy, POLICY)?;
        first_line(run(&policy)?.args(argv), &project.with_file_name("output"))
    };
    let failed = |argv: &[&str], error: anyhow::Error| {
        let line = argv.join(" ");
        Check::warning(argv[0], format!("`{line}` fails in the sandbox: {error:#}"))
            .remedy(format!("aixgate run -- {line}; aixgate why"))
    };
    let mut checks = Vec::new();
    for profile in BUILT_IN {
        let installed = |name: &&&str| find_real(name.as_ref()).is_some();
        if let Some(name) = profile.commands.first().filter(installed) {
            let argv = [name, "--version"];
            checks.push(match attempt(&argv) {
                Ok(version) => Check::ok(name, format!("starts in the sandbox: {version:.80}")),
                Err(error) => failed(&argv, error),
            });
            remove_state_of(project, profile);
        }
    }
    if make_repository(project) {
        let argv = ["git", "status", "--short"];
        checks.push(match attempt(&argv) {
            Ok(_) => Check::ok("git", "reads a repository in the sandbox"),
            Err(error) => failed(&argv, error),
        });
    }
    checks
}

/// False if there is no git that works outside.
fn make_repository(project: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(["init", "--quiet", "--template="]).arg(project);
    let made = git.env_remove("GIT_DIR").stdin(Stdio::null()).output();
    made.is_ok_and(|it| it.status.success())
}

/// What a session that succeeds prints first. An error has the last that it said.
fn first_line(command: &mut Command, file: &Path) -> Result<String> {
    let errors = file.with_extension("errors");
    let command = command
        .stdout(File::create(file)?)
        .stderr(File::create(&errors)?);
    let (mut child, since) = (
        command.spawn().context("cannot start aixgate")?,
        Instant::now(),
    );
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        } else if since.elapsed() > PATIENCE {
            // aixgate passes this on and seals the session, unless the command ignores it.
            let _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM);
            std::thread::sleep(Duration::from_secs(2));
            let _ = child.kill();
            child.wait()?;
            bail!("it did not end within {} seconds", PATIENCE.as_secs());
        }
        std::thread::sleep(Duration::from_millis(20));
    };
    let text = |file: &Path| {
        crate::yaml::read(file).map(|it| String::from_utf8_lossy(&it).trim().to_owned())
    };
    if status.success() {
        return Ok(text(file)?.lines().next().unwrap_or_default().into());
    }
    match text(&errors)?
        .lines()
        .rfind(|it| !it.starts_with("aixgate: warning"))
    {
        Some(said) => bail!("{said:.300}"),
        None => bail!("it ended with {status}"),
    }
}

/// A run makes a folder for its project among the agent's state, and this project is about to go.
fn remove_state_of(project: &Path, profile: &BuiltIn) -> Option<()> {
    let vars = Vars {
        home: std::env::home_dir(),
        cwd_slug: Some(slug(project).into()),
        ..Vars::default()
    };
    let document = Document::parse(profile.name, profile.text.as_bytes()).ok()?;
    let grants = document.file.filesystem.allow_write?.into_iter();
    for grant in grants.filter(|it| it.path.contains("${CWD_SLUG}")) {
        let patterns = Pattern::parse(&grant.path, &vars).ok()?;
        for folder in patterns.iter().filter(|it| it.is_literal()) {
            let _ = fs::remove_dir(folder.prefix());
        }
    }
    Some(())
}
