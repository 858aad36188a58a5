//! `aixgate shim`

use std::ffi::OsString;
use std::io::{Write, stdout};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use super::{failed, say};
use crate::config::ConfigDir;
use crate::resolve::profiles;
use crate::sandbox::search_path;
use crate::session::FAILED;
use crate::shim::{self, Shims, management, shell};
use crate::text::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Make the agent's plain name start it in the sandbox
    Install(Target),
    /// Take a shim away again
    Remove(Target),
    /// List the shims, and say whether each is in effect in this shell
    List,
    /// What a shim runs
    #[command(hide = true)]
    Exec {
        agent: OsString,
        #[arg(last = true)]
        args: Vec<OsString>,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The agent's command, such as claude
    agent: String,
    /// Leave the shell's start-up files as they are
    #[arg(long)]
    no_modify_path: bool,
}

impl Command {
    pub fn run(self) -> ExitCode {
        let config = match ConfigDir::locate() {
            Ok(config) => config,
            Err(error) => return failed(&error, FAILED),
        };
        let done = match self {
            Self::Install(target) => install(&config, &target),
            Self::Remove(target) => remove(&config, &target),
            Self::List => list(&config),
            Self::Exec { agent, args } => return exec(&config, agent, args),
        };
        done.map_or_else(|error| failed(&error, 1), |()| ExitCode::SUCCESS)
    }
}

fn install(config: &ConfigDir, target: &Target) -> Result<()> {
    let command = shim::command_of(&target.agent);
    ensure!(
        !command.contains('/') && profiles::claiming(config, command.as_ref()).is_some(),
        "no profile claims the command `{command}`; `aixgate profile list` names the agents, and a profile of your own claims the command that it is named for"
    );
    config.create()?;
    let shims = Shims::of(config);
    let for_this_shell = shell::command(shims.folder())?;
    let path = shims.install(command)?;
    let mut out = stdout().lock();
    writeln!(out, "wrote {}", printable(&path))?;
    if !target.no_modify_path {
        for file in shell::add_to_path(&home()?, shims.folder())? {
            writeln!(out, "added a line for PATH to {}", printable(file))?;
        }
    }
    if found_on_path(command.as_ref()) == Some(path) {
        writeln!(
            out,
            "`{command}` now runs in the sandbox; in a shell that has run it before, type `hash -r` first"
        )?;
    } else if target.no_modify_path {
        writeln!(
            out,
            "`{command}` runs in the sandbox once your shell has run:\n  {for_this_shell}"
        )?;
    } else {
        writeln!(
            out,
            "`{command}` runs in the sandbox in new shells; for this one, run:\n  {for_this_shell}"
        )?;
    }
    if shim::find_real(command.as_ref()).is_none() {
        say(&format!("warning: {command} itself is not on PATH"));
    }
    Ok(())
}

fn remove(config: &ConfigDir, target: &Target) -> Result<()> {
    let (shims, command) = (Shims::of(config), shim::command_of(&target.agent));
    shims.remove(command)?;
    let mut out = stdout().lock();
    writeln!(
        out,
        "`{}` no longer runs in the sandbox; in a shell that has run it before, type `hash -r`",
        printable(command)
    )?;
    if shims.installed().is_empty() && !target.no_modify_path {
        for file in shell::remove_from_path(&home()?)? {
            writeln!(out, "removed the line for PATH from {}", printable(file))?;
        }
    }
    Ok(())
}

fn list(config: &ConfigDir) -> Result<()> {
    let shims = Shims::of(config);
    for command in shims.installed() {
        let state = match found_on_path(&command) {
            Some(found) if found == shims.folder().join(&command) => "in effect".into(),
            Some(found) => format!("not in effect, as {} comes first", printable(found)),
            None => format!(
                "not in effect, as {} is not on PATH",
                printable(shims.folder())
            ),
        };
        writeln!(stdout(), "{}: {state}", printable(command))?;
    }
    Ok(())
}

fn exec(config: &ConfigDir, agent: OsString, mut args: Vec<OsString>) -> ExitCode {
    if !management::is_management(&agent, &args) {
        args.insert(0, agent);
        return super::run::Args::plain(args).run();
    }
    let error = management::outside(config, &agent).map(|mut command| {
        say("this command manages the agent itself, so it runs outside the sandbox");
        anyhow::Error::from(command.args(args).exec())
    });
    failed(&error.unwrap_or_else(|error| error), FAILED)
}

fn found_on_path(command: &std::ffi::OsStr) -> Option<PathBuf> {
    let folders = search_path::folders(std::env::var_os("PATH").as_deref());
    search_path::find(command, &folders)
}

fn home() -> Result<PathBuf> {
    std::env::home_dir().context("there is no home folder: set HOME, or pass --no-modify-path")
}
