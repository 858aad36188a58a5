//! The command line. Each command parses its flags, calls the library and prints.

mod approve;
mod audit;
mod completions;
mod diff;
mod doctor;
mod init;
mod inside;
mod policy;
mod profile;
#[cfg(target_os = "linux")]
mod review;
mod run;
mod shim;
mod undo;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

#[derive(Parser)]
#[command(name = "aixgate", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command in the sandbox, and record what it does
    Run(run::Args),
    /// Accept or discard the changes that runs have held, such as new hooks
    #[cfg(target_os = "linux")]
    Review(review::Args),
    /// Print what a session changed, as a patch
    Diff(diff::Args),
    /// Put back what a session changed (exit 1 if anything had to be left)
    Undo(undo::Args),
    /// Read, check and keep the record of what agents did
    #[command(subcommand)]
    Audit(audit::Command),
    /// Answer the questions of sessions whose policy has `on_deny: prompt`
    Approve,
    /// Say what was refused, or what may be done with a path, and what would allow it
    Why(why::Args),
    /// Make an agent's plain name start it in the sandbox
    #[command(subcommand)]
    Shim(shim::Command),
    /// Write a first .aixgate.yaml for the project in this folder
    Init,
    /// Check, explain or trust a policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// List the profiles, or show one
    #[command(subcommand)]
    Profile(profile::Command),
    /// Try the sandbox on this machine, and say how to mend what fails
    Doctor,
    /// Print the completion script for a shell
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    crate::sandbox::enter_if_inside();
    start_logging();
    hide_contained_panics();
    if let Some(status) = crate::api::supervisor::serve_if_asked()
        .or_else(crate::session::pnpm::wrap_if_asked)
        .or_else(crate::session::git::wrap_if_asked)
    {
        return status;
    }
    let matches = match Cli::command().try_get_matches() {
        Ok(matches) => matches,
        // Any other status could be taken for the command's own.
        Err(error)
            if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|it| it == "run") =>
        {
            let _ = error.print();
            return ExitCode::from(crate::session::FAILED);
        }
        Err(error) => error.exit(),
    };
    if let Some(status) = inside::refuse(&matches) {
        return status;
    }
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.command {
        Command::Run(args) => args.run(),
        #[cfg(target_os = "linux")]
        Command::Review(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Undo(args) => args.run(),
        Command::Audit(command) => command.run(),
        Command::Approve => approve::run(),
        Command::Why(args) => args.run(),
        Command::Shim(command) => command.run(),
        Command::Init => init::run(),
        Command::Policy(command) => command.run(),
        Command::Profile(command) => command.run(),
        Command::Doctor => doctor::run(),
        Command::Completions(args) => args.run(),
    }
}

/// `AIXGATE_LOG=debug` shows what the sandbox does, on stderr.
fn start_logging() {
    if let Some(level) = std::env::var("AIXGATE_LOG")
        .ok()
        .and_then(|it| it.parse::<tracing::Level>().ok())
    {
        tracing_subscriber::fmt()
            .with_max_level(level)
            .with_writer(std::io::stderr)
            .init();
    }
}

/// A forged ledger can make its database panic. That is reported as a finding, and is no crash.
fn hide_contained_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if !aixgate_ledger::is_containing_panics() {
            report(info);
        }
    }));
}

/// Prints a command's error, and gives the exit status that the command documents for it.
fn failed(error: &anyhow::Error, status: u8) -> ExitCode {
    let closed_pipe = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
        .any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe);
    if closed_pipe {
        return ExitCode::SUCCESS;
    }
    say(&format!("{error:#}"));
    ExitCode::from(status)
}

/// Writes a message for the user to stderr, which may be closed.
fn say(message: &str) {
    use std::io::Write;
    let lines: Vec<String> = message.lines().map(crate::text::printable).collect();
    let _ = writeln!(std::io::stderr(), "aixgate: {}", lines.join("\n  "));
}
