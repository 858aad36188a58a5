//! What the file layer works with in one run. Seatbelt leaves files to the kernel, and needs only
//! a folder for its profile.

use std::path::Path;
use std::sync::Arc;

use aixgate_ledger::SessionId;
use anyhow::Result;

use crate::config::ConfigDir;
use crate::gate::Gate;
use crate::kept::Keeping;
use crate::sandbox::{Job, Native, Sandbox};

#[cfg(target_os = "linux")]
pub fn setup(
    config: &ConfigDir,
    (id, project): (SessionId, Option<&Path>),
    job: &Job,
    gate: &Arc<Gate>,
    keeping: Option<Arc<Keeping>>,
) -> Result<<Native as Sandbox>::Files> {
    use anyhow::Context;

    use crate::files::{Journal, Setup};
    use crate::held::Copies;
    use crate::repository::Committed;

    let copies = Copies::open(config, project, id).context("cannot read the held changes")?;
    let names = job.env.iter().filter_map(|(name, _)| name.to_str());
    Ok(Setup {
        journal: Journal::new(gate.clone(), project.map(Path::to_owned))?
            .keeping(keeping)
            .into(),
        copies: copies.into(),
        committed: Committed::new(config, project),
        scratch: job.scratch.clone(),
        variables: names.map(String::from).collect(),
    })
}

#[cfg(not(target_os = "linux"))]
pub fn setup(
    config: &ConfigDir,
    _: (SessionId, Option<&Path>),
    _: &Job,
    _: &Arc<Gate>,
    _: Option<Arc<Keeping>>,
) -> Result<<Native as Sandbox>::Files> {
    Ok(config.path().into())
}
