//! `aixgate completions`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required_unless_present = "man_pages", ignore_case = true)]
    shell: Option<Shell>,
    /// For packagers: write a man page for each command into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "shell")]
    man_pages: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> ExitCode {
        self.write()
            .map_or_else(|error| super::failed(&error, 1), |()| ExitCode::SUCCESS)
    }

    fn write(self) -> Result<()> {
        if let Some(folder) = self.man_pages {
            std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write man pages to {}", folder.display()))?;
        }
        if let Some(shell) = self.shell {
            // The generator panics when its output is closed.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aixgate", &mut script);
            std::io::stdout().write_all(&script)?;
        }
        Ok(())
    }
}
