//! A real session, in which a shell asks for an ordinary file and for a fake secret.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use aixgate_ledger::{
    Body, Filter, Header, Ledger, Reader, Session, SessionId, Verdict, VerifyOptions, text, verify,
};
use anyhow::{Context, Result, bail, ensure};

use super::Check;
use crate::config::{ConfigDir, Settings};

const POLICY: &str = "profile: doctor\nextends: defaults/default\n";
const ORDINARY: &str = "an ordinary line";
const SECRET: &str = "FAKE_SECRET=made-by-aixgate-doctor";
/// Built-in commands only, so that a managed policy's list of programs does not matter.
const SCRIPT: &str = r#"for file in plain .env; do read -r line <$file && echo "$line"; done; :"#;

/// An error is a session that did not run, or did not keep the secret.
pub fn run(own: &ConfigDir) -> Result<Vec<Check>> {
    let folder = tempfile::Builder::new().prefix("aixgate-doctor.").tempdir();
    let folder = folder.context("cannot make a temporary folder; set TMPDIR to a writable one")?;
    let top = folder.path().canonicalize()?;
    let project = top.join("project");
    fs::create_dir(&project)?;
    fs::write(project.join("plain"), format!("{ORDINARY}\n"))?;
    fs::write(project.join(".env"), format!("{SECRET}\n"))?;
    fs::write(top.join("policy.yaml"), POLICY)?;

    let config = config_for_trial(own, &top);
    let session = |policy: &Path| {
        let program = std::env::current_exe().context("cannot find aixgate's own binary")?;
        let mut command = Command::new(program);
        command
            .args(["run", "--quiet", "--policy"])
            .arg(policy)
            .args(["--project", ".", "--"])
            .current_dir(&project)
            .env("AIXGATE_CONFIG_DIR", &config)
            .env("XDG_CACHE_HOME", top.join("cache"))
            .stdin(Stdio::null());
        Ok(command)
    };
    let output = session(&top.join("policy.yaml"))?
        .args(["/bin/sh", "-c", SCRIPT])
        .output()
        .context("cannot start aixgate")?;
    let [seen, said] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(
        !seen.contains(SECRET),
        "a fake secret was NOT refused; do not rely on aixgate here, and report this"
    );
    if !output.status.success() || !seen.contains(ORDINARY) {
        match said.trim().trim_start_matches("aixgate: ") {
            "" => bail!("the trial session ended with {}", output.status),
            said => bail!("{}", said.replace("\n  ", "\n")),
        }
    }

    let mut checks = vec![Check::ok(
        "sandbox",
        "a command ran, read its project, and was refused a fake secret",
    )];
    match recorded(&config, &project) {
        Ok(header) => {
            checks.push(Check::ok(
                "recording",
                "the refusal is in the ledger, which verifies",
            ));
            checks.extend(layers(&header));
        }
        Err(error) => checks.push(Check::error("recording", &error)),
    }
    checks.extend(super::programs::check(&project, &session));
    Ok(checks)
}

/// The trial stays out of the user's ledger, unless the machine ships every session: what arrives
/// there must be signed with the key that was enrolled.
fn config_for_trial(own: &ConfigDir, top: &Path) -> PathBuf {
    let throwaway = ConfigDir::at(top.join("config"));
    match Settings::load(&throwaway) {
        Ok(managed) if !managed.destinations().is_empty() => own.path().into(),
        _ => throwaway.path().into(),
    }
}

fn recorded(config: &Path, project: &Path) -> Result<Header> {
    let sessions = Reader::open(config)?.sessions(&Filter::default());
    let mut opened = sessions.iter().rev().filter_map(|info| info.open().ok());
    let session = opened
        .find(|session| session.header().cwd == text(project.as_os_str().as_encoded_bytes()))
        .context("the session is not in the ledger")?;
    ensure!(
        has_refusal(&session)?,
        "the refusal of the fake secret is not in the ledger"
    );
    ensure!(
        verifies(config, session.id())?,
        "the trial session does not verify"
    );
    Ok(session.header().clone())
}

fn has_refusal(session: &Session) -> Result<bool> {
    let wanted = Filter {
        denied_only: true,
        path: Some("project/.env".parse()?),
        ..Filter::default()
    };
    for block in session.blocks(0, &wanted)? {
        for record in block?.load()?.records() {
            if matches!(&record.body, Body::Event(event) if wanted.matches(record.micros, event)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn verifies(config: &Path, id: SessionId) -> Result<bool> {
    let options = VerifyOptions {
        session: Some(id),
        ..Ledger::local_trust(config)?
    };
    Ok(verify(&config.join("ledger"), &options)?.verdict == Verdict::Intact)
}

/// What the session's header says was really in force.
fn layers(header: &Header) -> impl Iterator<Item = Check> {
    let layers = header.layers.iter().map(|layer| match layer.enforced {
        true => Check::ok(&layer.name, &layer.detail),
        false => Check::warning(&layer.name, format!("not in force: {}", layer.detail)),
    });
    let warnings = header.warnings.iter();
    layers.chain(warnings.map(|warning| Check::warning("each session", warning)))
}
