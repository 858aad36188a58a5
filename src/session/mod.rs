//! One run: resolve the policy, set up the sandbox, open the ledger, wait, seal.
#![forbid(unsafe_code)]

mod agents;
mod asking;
mod backend;
mod equip;
mod files;
pub mod git;
mod header;
#[cfg_attr(not(target_os = "linux"), path = "nothing_held.rs")]
pub mod held;
#[cfg(target_os = "linux")]
mod outside;
pub mod pnpm;
mod proxy;
mod scratch;
pub mod shipping;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use aixgate_ledger::{Ledger, Outcome, SessionId, WriterOptions};
use anyhow::{Context, Result, bail};

pub use header::is_outside;
#[cfg(target_os = "linux")]
pub use outside::Outside;

use self::scratch::Scratch;
use self::shipping::Shipping;
use crate::config::{ConfigDir, Settings};

use crate::gate::{FailedLogin, Gate};
use crate::kept::{Keeping, losses::Kept};
use crate::policy::{OnDeny, Policy};
use crate::redact::is_secret_name;
use crate::report::places::Places;
use crate::report::tally::{Counter, Tally};
use crate::resolve::{Launch, Selection, advice, resolve, shebang};
use crate::sandbox::{Exit, Job, Native, Sandbox};
use crate::shim;
use crate::text::printable;

/// The exit statuses that `run` has of its own.
pub const FAILED: u8 = 125;
pub const DENIED: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// A session that began, and is sealed.
pub struct Ended {
    pub id: SessionId,
    pub status: u8,
    /// Why the command did not start, if it did not.
    pub not_run: Option<String>,
    pub tally: Tally,
    /// Those that a credential, which the user has, would have given.
    pub failed_logins: Vec<FailedLogin>,
    pub kept: Option<Kept>,
    pub held: crate::held::Status,
    pub hides_refusals: bool,
    /// The session's /tmp, if anything is left in it.
    pub leftovers: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}: command not found")]
pub struct CommandNotFound(String);

/// Runs `argv` under the selected policy. `warn` hears what the user should know before it starts.
pub fn run(
    config: &ConfigDir,
    selection: &Selection,
    argv: &[OsString],
    warn: &dyn Fn(&str),
) -> Result<Ended> {
    let Some(name) = argv.first() else {
        bail!("no command was given")
    };
    let program = shim::find_real(name).ok_or_else(|| CommandNotFound(printable(name)))?;
    let head_start = Native::head_start();
    let id = SessionId::generate();
    config.create()?;
    let settings = Settings::load(config)?;
    let scratch = Scratch::create(id)?;
    let resolved = resolve(
        config,
        selection,
        Some(&Launch {
            name,
            args: &argv[1..],
            program: &program,
            scratch: scratch.path(),
        }),
    )?;

    let secrets: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| is_secret_name(name))
        .map(|(_, it)| it)
        .chain(shipping::tokens(&settings))
        .chain(proxy::secrets(&resolved.policy))
        .collect();
    let mut job = job(&resolved.policy, program.clone(), argv, &scratch)?;
    job.backend = backend::choose(selection.backend.as_deref(), &resolved.policy)?;
    shipping::withhold(&settings, &mut job.env);
    let mut header = header::describe(&job, &resolved, &secrets);
    let _proxy_files = proxy::arrange(&mut job, config, (id, &resolved), &mut header.warnings)?;
    header.warnings.extend(advice(argv, &job.env));
    if let Some(Err(error)) =
        (resolved.support.as_ref()).map(|it| equip::equip(&mut job, it, !selection.no_notice))
    {
        header.warnings.push(format!("the agent may not be told of its sandbox, as the cache folder cannot be written: {error}"));
    }
    let audit = resolved.policy.audit();
    let hides_refusals = audit.on_deny == OnDeny::BlockSilently;
    let mirror = audit.log.clone().map(|path| settings.mirror(path));
    let asker = asking::asker(config, &settings, &resolved, (id, &mut header))?;

    #[cfg(target_os = "linux")]
    let mut holding = held::Holding::begin(config, id, &resolved, scratch.path(), warn)?;
    let keeping = Keeping::start(config, id, &settings, &resolved, Some(scratch.path()))?;
    let counter = Arc::new(Counter::new(Places::new(header.project.as_deref(), id)));
    let gate = Arc::new(Gate::new(resolved.policy, secrets, counter.clone()).asking(asker));
    let files = files::setup(
        config,
        (id, resolved.project.as_deref()),
        &job,
        &gate,
        keeping.clone(),
    )?;
    #[cfg(target_os = "linux")]
    holding.attach(&files);
    let (sandbox, coverage) = Native::prepare(head_start, job, gate.clone(), files)?;
    (header.layers, header.unrecorded) = (coverage.layers, coverage.unrecorded);
    header.warnings.extend(coverage.warnings);
    header.warnings.iter().for_each(|warning| warn(warning));

    let options = WriterOptions {
        mirror,
        on_failure: Some(sandbox.terminator()),
    };
    let ledger = Ledger::open(config.path()).and_then(|ledger| ledger.begin(id, header, options));
    let ledger =
        gate.record_to(ledger.context("the command was not started, as it could not be recorded")?);
    let shipping = Shipping::start(config, &settings);
    let exit = sandbox.run();
    let status = exit.as_ref().map_or(FAILED, status);
    let error = exit.as_ref().err().map(|error| format!("{error:#}"));
    #[cfg(target_os = "linux")]
    let held = holding.end(&gate, warn);
    #[cfg(not(target_os = "linux"))]
    let held = crate::held::Status::default();
    let kept = keeping.map(|it| Kept::end(config, it));
    let sealed = ledger.seal(Outcome {
        status: status.into(),
        error,
    });
    shipping.finish(warn);
    sealed.context("the session was ended, as it could no longer be recorded")?;

    let not_run = match exit? {
        Exit::NotRun(cause) => {
            let hint = interpreter_hint(&program, &cause).unwrap_or_default();
            Some(format!("cannot run {}: {cause}{hint}", printable(name)))
        }
        Exit::Code(_) | Exit::Signal(_) => None,
    };
    let mut failed_logins = gate.failed_logins();
    failed_logins.retain(|it| crate::resolve::credentials::is_available(&it.credential));
    Ok(Ended {
        failed_logins,
        id,
        status,
        not_run,
        tally: counter.take(),
        kept,
        held,
        hides_refusals,
        leftovers: scratch.leftovers(),
    })
}

/// The policy in force in a project, for a command that runs no sandbox. A policy file that is
/// broken or untrusted must not stand between the user and their files, so `generic` stands in.
pub fn policy_in(
    config: &ConfigDir,
    project: &std::path::Path,
) -> Result<crate::resolve::Resolved> {
    let selection = Selection {
        project: Some(project.into()),
        ..Selection::default()
    };
    let mut resolved = resolve(config, &selection, None);
    resolved.iter_mut().for_each(|it| it.warnings.clear());
    resolved.or_else(|error| {
        Ok(crate::resolve::Resolved {
            policy: crate::resolve::profile(config, "generic")?,
            project: Some(project.to_owned()).filter(|it| it.parent().is_some() && it.is_dir()),
            support: None,
            warnings: vec![format!(
                "going by the profile `generic`, as the project's policy is not usable: {error:#}"
            )],
        })
    })
}

fn job(policy: &Policy, program: PathBuf, argv: &[OsString], scratch: &Scratch) -> Result<Job> {
    let mut env = policy.environment(std::env::vars_os());
    if !policy.spec().env.inject.contains_key("TMPDIR") {
        set_variable(&mut env, "TMPDIR", "/tmp");
    }
    if let Some(path) = variable(&env, "PATH").map(shim::path_without_shims) {
        set_variable(&mut env, "PATH", path);
    }
    Ok(Job {
        backend: None,
        program,
        argv: argv.to_vec(),
        env,
        cwd: std::env::current_dir().context("cannot find the working folder")?,
        scratch: scratch.path().clone(),
        direct: policy.direct().to_vec(),
        grants: policy.grants().into_iter().map(|(path, _)| path).collect(),
        sockets: policy.sockets().to_vec(),
        devices: crate::resolve::granted_devices(policy),
        exec_names: policy.exec_names(),
        exec_is_allow_list: policy.exec_is_allow_list(),
        proxy: None,
    })
}

fn variable<'a>(env: &'a [(OsString, OsString)], name: &str) -> Option<&'a OsStr> {
    let found = env.iter().find(|(known, _)| known == name);
    found.map(|(_, value)| value.as_os_str())
}

fn set_variable(env: &mut Vec<(OsString, OsString)>, name: &str, value: impl Into<OsString>) {
    match env.iter_mut().find(|(known, _)| known == name) {
        Some((_, old)) => *old = value.into(),
        None => env.push((name.into(), value.into())),
    }
}

/// The kernel gives one error for a missing script and for its missing interpreter.
fn interpreter_hint(program: &std::path::Path, cause: &std::io::Error) -> Option<String> {
    let line = shebang(program).filter(|_| cause.kind() == std::io::ErrorKind::NotFound)?;
    let named = printable(String::from_utf8_lossy(&line).trim());
    let cure = match line.ends_with(b"\r") {
        true => " and ends in a carriage return: save the script with LF line endings",
        false => "",
    };
    Some(format!("; its `#!` line names {named}{cure}"))
}

fn status(exit: &Exit) -> u8 {
    match exit {
        Exit::Code(code) => *code,
        Exit::Signal(signal) => 128 + signal,
        // The program was found outside, so it is the policy that hides it, or its interpreter.
        Exit::NotRun(cause) if cause.raw_os_error() != Some(libc::EIO) => DENIED,
        Exit::NotRun(_) => FAILED,
    }
}
