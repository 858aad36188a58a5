//! Stands in for `held.rs` on macOS, where no change is ever held.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::config::ConfigDir;
use crate::held::{Project, Proposal};

pub fn recover(_: &ConfigDir, _: &Project, _: &dyn Fn(&str)) -> Result<()> {
    Ok(())
}

pub fn accept(
    _: &ConfigDir,
    _: &Project,
    _: &[&Proposal],
    _: &dyn Fn(&str),
) -> Result<Vec<(PathBuf, Result<()>)>> {
    bail!("on macOS aixgate holds no changes, so it cannot accept one")
}
