//! `aixgate init`

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::say;
use crate::config::ConfigDir;
use crate::resolve::{self, POLICY_FILE, Selection};
use crate::text::printable;

const MAX_SHOWN: usize = 20;

pub fn run() -> ExitCode {
    init().map_or_else(|error| super::failed(&error, 1), |()| ExitCode::SUCCESS)
}

fn init() -> Result<()> {
    let config = ConfigDir::locate()?;
    let here = Selection {
        project: Some(".".into()),
        ..Selection::default()
    };
    let place = resolve::Place::find(&config, &here, None)?;
    let project = place.vars.project.context(
        "this folder is too wide to be a project; run `aixgate init` in a project's folder",
    )?;
    let file = project.join(POLICY_FILE);
    let (text, kinds) = resolve::starter(&project);
    match File::create_new(&file).and_then(|mut created| created.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(
                "{} already exists, and was left as it is; `aixgate policy check` checks it",
                file.display()
            )
        }
        written => written.with_context(|| format!("cannot write {}", file.display()))?,
    }
    config.trust(&resolve::check(&config, Some(&file))?.pin)?;
    let kinds = if kinds.is_empty() {
        String::new()
    } else {
        format!(" for {}", kinds.join(", "))
    };
    writeln!(
        std::io::stdout(),
        "wrote and trusted {}{kinds}",
        printable(&file)
    )?;

    if let names @ [_, ..] = &resolve::suggested_credentials(&project)[..] {
        say(&format!(
            "to let an agent use your logins without seeing them, uncomment `credentials` there, or run it with --credential {}",
            names.join(",")
        ));
    }
    if let Some(outer) = place.policy_file {
        say(&format!(
            "warning: in this folder it takes the place of {}",
            outer.display()
        ));
    }
    let resolved = resolve::resolve(&config, &Selection::default(), None)?;
    resolved
        .warnings
        .iter()
        .for_each(|warning| say(&format!("warning: {warning}")));
    let secrets = resolve::tracked_secrets(&resolved.policy, &project);
    if !secrets.is_empty() {
        let mut names: Vec<_> = secrets.iter().take(MAX_SHOWN).map(printable).collect();
        names.extend(
            (secrets.len() > MAX_SHOWN).then(|| format!("and {} more", secrets.len() - MAX_SHOWN)),
        );
        say(&format!(
            "warning: git tracks these secrets, so an agent can still read them from the history:\n{}\nRun `git rm --cached` on them, and replace the secrets that they hold.",
            names.join("\n")
        ));
    }
    Ok(())
}
