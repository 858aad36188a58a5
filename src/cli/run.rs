//! `aixgate run`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::say;
use crate::config::ConfigDir;
use crate::report::summary::summary;
use crate::resolve::{Selection, offer_root};
use crate::session::{self, CommandNotFound, FAILED, NOT_FOUND};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Use this profile, unless the repository has a policy
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Use this policy file
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The folder that ${PROJECT} stands for
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Also allow reading this, for one run; restrictions still hold
    #[arg(long, value_name = "GLOB")]
    allow_read: Vec<String>,
    /// Also allow writing this, for one run; restrictions still hold
    #[arg(long, value_name = "GLOB")]
    allow_write: Vec<String>,
    /// Lift the built-in rules that hide or mask this, for one run
    #[arg(long, value_name = "GLOB")]
    reveal: Vec<String>,
    /// Also pass this variable to the command, for one run
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Let the command use this login of yours without seeing it: github, git:HOST, npm, pypi,
    /// anthropic, openai or gemini
    #[arg(long = "credential", value_name = "NAME", value_delimiter = ',')]
    credentials: Vec<String>,
    /// Do not tell the agent that it is in a sandbox
    #[arg(long)]
    no_notice: bool,
    /// Record reads in /usr and the other read-only direct folders too
    #[arg(long)]
    record_all: bool,
    /// How to confine the command on Linux: the view needs user namespaces and FUSE, the broker
    /// neither, and auto takes the view if it can [default: $AIXGATE_BACKEND, or auto]
    #[arg(long, value_name = "NAME", value_parser = ["auto", "view", "broker"])]
    backend: Option<String>,
    /// Print no summary at the end
    #[arg(long, short)]
    quiet: bool,
    /// The command and its arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    /// `aixgate run -- COMMAND`, with no flags.
    pub fn plain(command: Vec<OsString>) -> Self {
        Self {
            command,
            ..Self::default()
        }
    }

    pub fn run(self) -> ExitCode {
        let Self {
            profile,
            policy,
            project,
            allow_read,
            allow_write,
            reveal,
            env,
            credentials,
            no_notice,
            record_all,
            backend,
            quiet,
            command,
        } = self;
        let selection = Selection {
            profile,
            policy,
            project,
            allow_read,
            allow_write,
            reveal,
            env,
            credentials,
            record_all,
            backend,
            no_notice,
        };
        let warn = |warning: &str| say(&format!("warning: {warning}"));
        match ConfigDir::locate().and_then(|config| {
            offer_root(&config, &selection)?;
            session::run(&config, &selection, &command, &warn)
        }) {
            Ok(ended) => {
                ended.not_run.iter().for_each(|why| say(why));
                if !quiet {
                    say(&summary(&ended));
                }
                crate::sandbox::end_if_interrupted();
                #[cfg(target_os = "linux")]
                if !quiet && let Err(error) = super::review::offer(&ended.held) {
                    say(&format!("the review was cut short: {error:#}"));
                }
                ExitCode::from(ended.status)
            }
            Err(error) => {
                say(&format!("{error:#}"));
                if error.is::<CommandNotFound>() {
                    return ExitCode::from(NOT_FOUND);
                } else if std::env::var_os("AIXGATE_ACTIVE").is_some() {
                    say(
                        "this is already a sandbox of aixgate's, and one cannot run inside another",
                    );
                }
                ExitCode::from(FAILED)
            }
        }
    }
}
