//! Which files are in force, and on whose word.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::config::{ConfigDir, Trust};
use crate::policy::Layer;
use crate::resolve::sources::chain::Link;
use crate::resolve::sources::trust::trust_in;
use crate::resolve::terminal::{confirm, has_user};
use crate::resolve::{Chain, Launch, Place, Selection, profiles, real_path};
use crate::text::printable;

pub const MANAGED_POLICY: &str = "/etc/aixgate/policy.yaml";

pub struct Chosen {
    pub name: String,
    /// In the order in which they add up.
    pub files: Vec<(Link, Layer)>,
}

pub fn choose(
    config: &ConfigDir,
    selection: &Selection,
    place: &Place,
    launch: Option<&Launch>,
    warnings: &mut Vec<String>,
) -> Result<Chosen> {
    // Gathered from the top down, and turned round at the end.
    let mut files = Vec::new();
    let mut name = None;
    let mut open_ended = true;
    let mut take = |chain: Chain, layer: Layer, files: &mut Vec<(Link, Layer)>| {
        if !chain.only_restricts() && name.is_none() {
            name = chain.top().file.profile.clone();
        }
        let open_ended = chain.is_open_ended();
        files.extend(chain.links.into_iter().map(|link| (link, layer)));
        open_ended
    };
    if let Some(file) = selection.policy.as_ref().or(place.policy_file.as_ref()) {
        let chain = Chain::from_file(config, &place.vars, file)?;
        let layer = match selection.policy {
            Some(_) => Layer::Own,
            None => vouch(config, &chain, file, launch.is_some(), warnings)?,
        };
        open_ended = take(chain, layer, &mut files);
        if let (Some(profile), false) = (&selection.profile, open_ended) {
            warnings.push(format!(
                "--profile {profile} has no effect, as {} does not say `extends: auto`",
                file.display()
            ));
        }
    }
    // A user's profile that is open-ended builds on the next choice.
    let agent = launch.and_then(|launch| profiles::agent(launch.name));
    let claiming = launch.and_then(|launch| profiles::claiming(config, launch.name));
    let choices = selection
        .profile
        .iter()
        .cloned()
        .chain(claiming)
        .chain(agent.map(|agent| agent.name.into()));
    for choice in choices.chain(["default".into()]) {
        let same_built_in = profiles::built_in(&choice).map(|_| format!("defaults/{choice}"));
        for choice in std::iter::once(choice).chain(same_built_in) {
            if open_ended {
                open_ended = take(
                    Chain::from_profile(config, &place.vars, &choice)?,
                    Layer::Own,
                    &mut files,
                );
            }
        }
    }
    if let Some(agent) = agent {
        let link = Link::built_in(agent)?;
        match files
            .iter_mut()
            .find(|(file, _)| file.document.origin == link.document.origin)
        {
            Some((_, layer)) => *layer = Layer::Always,
            None => files.push((link, Layer::Always)),
        }
    }
    files.reverse();
    files.extend(
        managed(config, place)?
            .into_iter()
            .rev()
            .map(|link| (link, Layer::Ceiling)),
    );
    Ok(Chosen {
        name: name.unwrap_or_default(),
        files,
    })
}

/// The layer that a repository's file may stand on.
fn vouch(
    config: &ConfigDir,
    chain: &Chain,
    file: &Path,
    launches: bool,
    warnings: &mut Vec<String>,
) -> Result<Layer> {
    let state = match trust_in(config, &chain.pin()) {
        Trust::Trusted => return Ok(Layer::Own),
        _ if chain.only_restricts() => return Ok(Layer::Untrusted),
        Trust::Changed => "has changed since you trusted it",
        Trust::Unknown => "is not trusted",
    };
    let state = format!(
        "{} {state}, and it does more than restrict",
        printable(file)
    );
    if !launches {
        warnings.push(format!(
            "{state}; `run` refuses it until `aixgate policy trust`"
        ));
        return Ok(Layer::Own);
    }
    if has_user() && agrees(chain, &state)? {
        config.trust(&chain.pin())?;
        return Ok(Layer::Own);
    }
    bail!(
        "{state}\nRead it, then run `aixgate policy trust`. Or name another policy with --policy."
    )
}

fn agrees(chain: &Chain, state: &str) -> Result<bool> {
    let mut terminal = std::io::stderr().lock();
    for (origin, text) in chain.pinned_texts() {
        writeln!(terminal, "{}:", printable(origin))?;
        for line in text.lines() {
            writeln!(terminal, "  | {}", printable(line))?;
        }
    }
    confirm(&format!("{state}. Trust it as shown?"))
}

fn managed(config: &ConfigDir, place: &Place) -> Result<Vec<Link>> {
    let path = Path::new(MANAGED_POLICY);
    if path
        .symlink_metadata()
        .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    {
        return Ok(Vec::new());
    }
    let chain = Chain::from_file(config, &place.vars, path)?;
    for file in chain.links.iter().filter_map(|link| link.path.as_deref()) {
        for part in real_path(file).ancestors().take(2).chain(file.parent()) {
            let sound = part
                .metadata()
                .is_ok_and(|found| found.uid() == 0 && found.mode() & 0o022 == 0);
            ensure!(
                sound,
                "the managed policy {MANAGED_POLICY} rests on {}, which must belong to root and be writable by nobody else",
                part.display()
            );
        }
    }
    Ok(chain.links)
}
