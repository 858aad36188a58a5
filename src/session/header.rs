//! The first record of a session: who ran what, and under which policy.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::{Header, text};
use nix::unistd::{User, geteuid, gethostname};

use crate::redact::mask_arguments;
use crate::resolve::Resolved;
use crate::sandbox::Job;

const ROOT_WARNING: &str = "running as root: the policy holds, but what it lets the command write is \
    written as root, and root outside the sandbox can alter the record";

/// The name of the only layer of a session in which aixgate itself makes the changes.
pub const OUTSIDE: &str = "outside";

/// Whether a session is one of `undo` or `review`. Its command cannot tell, as a sandbox may be
/// asked to run any.
pub fn is_outside(header: &Header) -> bool {
    header.layers.iter().any(|layer| layer.name == OUTSIDE)
}

/// All but the layers, which are known only once the sandbox stands.
pub fn describe(job: &Job, resolved: &Resolved, secrets: &[OsString]) -> Header {
    of_command((&job.argv, &job.cwd), resolved, secrets)
}

pub fn of_command(
    (argv, cwd): (&[OsString], &Path),
    resolved: &Resolved,
    secrets: &[OsString],
) -> Header {
    let show = |raw: &OsStr| text(raw.as_bytes()).into_owned();
    let uid = geteuid();
    let mut warnings = resolved.warnings.clone();
    warnings.extend(uid.is_root().then(|| ROOT_WARNING.into()));
    let launched = argv.first().and_then(|name| Path::new(name).file_name());
    Header {
        command: mask_arguments(argv, secrets)
            .iter()
            .map(|word| text(word).into_owned())
            .collect(),
        agent_cmd: show(launched.unwrap_or_default()),
        profile: resolved.policy.name().into(),
        user: User::from_uid(uid)
            .ok()
            .flatten()
            .map_or_else(|| uid.to_string(), |user| user.name),
        host: show(&gethostname().unwrap_or_default()),
        version: env!("CARGO_PKG_VERSION").into(),
        uid: uid.as_raw(),
        home: std::env::home_dir()
            .and_then(|home| home.canonicalize().ok())
            .map(|home| show(home.as_os_str())),
        project: resolved
            .project
            .as_ref()
            .map(|project| show(project.as_os_str())),
        cwd: show(cwd.as_os_str()),
        policy: resolved.policy.describe(),
        warnings,
        ..Header::default()
    }
}
