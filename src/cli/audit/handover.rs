//! `aixgate audit handover`

use std::path::PathBuf;

use aixgate_ledger::{Ledger, PublicKey};
use anyhow::{Context, Result, ensure};
use clap::Args;

use super::ship::Ship;
use super::verify::parse_file;
use crate::cli::say;
use crate::config::{ConfigDir, Settings};

#[derive(Args)]
pub struct Handover {
    /// The new machine's public key, as `audit key` printed it there
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
}

impl Handover {
    pub fn run(self) -> Result<()> {
        let to: PublicKey = parse_file(&self.to, str::parse)?;
        let config = ConfigDir::locate()?;
        let from = Ledger::stored_key(config.path())?;
        let from =
            from.context("there is no ledger here to hand over; run this on the old machine")?;
        ensure!(
            from != to,
            "{} holds this machine's own key; give the one that `aixgate audit key` prints on the new machine",
            self.to.display()
        );
        ensure!(
            (Settings::load(&config)?.destinations().iter()).any(|it| it.has_digests()),
            "a handover goes out in a digest, and no destination here gets those"
        );
        aixgate_exporters::hand_over(config.path(), from, to)?;
        let shipped = Ship::default().run();
        shipped
            .context("the handover is noted, and goes out with the next `aixgate audit ship`")?;
        say(&format!(
            "handed over from {} to {}",
            from.name(),
            to.name()
        ));
        Ok(())
    }
}
