//! Adding rules to a policy file, for `policy suggest --apply`.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::config::{ConfigDir, Trust};
use crate::policy::Document;
use crate::resolve::{Chain, POLICY_FILE, Place, Selection, check, sources::trust::trust_in};
use crate::yaml;

/// One entry, as YAML, for a list such as `filesystem.allow_read`.
pub struct Addition<'a> {
    pub section: &'a str,
    pub list: &'a str,
    pub entry: &'a str,
}

/// Changes nothing else in the file, and makes it if it is missing. A project's file is trusted
/// afterwards, so it must not already grant what the user has not vouched for.
pub fn amend(config: &ConfigDir, file: &Path, additions: &[Addition]) -> Result<()> {
    let name = file.display();
    ensure!(
        !file.is_symlink(),
        "{name} is a symlink; add the rules to its target by hand"
    );
    let is_projects = file.ends_with(POLICY_FILE);
    let (old, permissions) = match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            (None, fs::Permissions::from_mode(0o644))
        }
        read => (
            Some(read.with_context(|| format!("cannot read {name}"))?),
            file.metadata()?.permissions(),
        ),
    };
    if old.is_some() && is_projects {
        let selection = Selection {
            project: file.parent().map(Path::to_owned),
            ..Selection::default()
        };
        let chain = Chain::from_file(config, &Place::find(config, &selection, None)?.vars, file)?;
        ensure!(
            chain.only_restricts() || trust_in(config, &chain.pin()) == Trust::Trusted,
            "{name} is not trusted as it stands, and was left as it is; read it, run `aixgate policy trust`, and try again"
        );
    }
    let new = amended(old.as_deref().unwrap_or_default(), additions)
        .with_context(|| format!("{name} was left as it is; add the rules by hand"))?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))
        .with_context(|| format!("cannot write {name}"))?;
    draft.write_all(new.as_bytes())?;
    fs::set_permissions(&draft, permissions)?;
    draft.persist(file)?;
    if is_projects {
        let pin = check(config, Some(file))?.pin;
        ensure!(
            fs::read(file)? == new.as_bytes(),
            "{name} changed meanwhile; read it, and run `aixgate policy trust`"
        );
        config.trust(&pin)?;
    }
    Ok(())
}

fn amended(old: &str, additions: &[Addition]) -> Result<String> {
    let mut text = old.to_owned();
    let before = Document::parse("the file", old.as_bytes())?.file;
    // A file that only restricts lies over the agent's profile. One that grants has to say so.
    if before.only_restricts() && before.extends.is_none() {
        text = yaml::edit::set(&text, "extends", "auto")?;
    }
    if before.profile.is_none() {
        text = yaml::edit::set(&text, "profile", "project")?;
    }
    // Each goes in at the start of its list.
    for it in additions.iter().rev() {
        text = yaml::edit::add_to_list(&text, [it.section, it.list], it.entry)?;
    }
    Document::parse("the new text", text.as_bytes())?;
    Ok(text)
}
