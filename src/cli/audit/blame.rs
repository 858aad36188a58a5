//! `aixgate audit blame`

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use unicode_width::UnicodeWidthStr;

use crate::cli::diff::printable_with_tabs;
use crate::config::ConfigDir;
use crate::kept::blame::{Origin, blame};
use crate::kept::choose;
use crate::kept::patch::{LARGEST_COMPARED, is_binary, lines};
use crate::nofollow;
use crate::report::steps::commands::file_name;
use crate::report::words::clip;
use crate::text::printable;

#[derive(Args)]
pub struct Blame {
    /// A text file, as it is now
    file: PathBuf,
}

impl Blame {
    pub fn run(self) -> Result<()> {
        ensure!(
            cfg!(target_os = "linux"),
            "on macOS aixgate keeps no contents, so it cannot tell who wrote a line; `aixgate audit query --path` finds who wrote to the file"
        );
        let name = printable(&self.file);
        let read = |file: PathBuf| Ok((nofollow::read(&file, LARGEST_COMPARED)?, file));
        let (content, file) = (self.file.canonicalize().and_then(read))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(
            !is_binary(&content),
            "{name} is not text; `aixgate audit query --path` finds its changes"
        );
        let config = ConfigDir::locate()?;
        let origins = blame(&config, &choose::ledger(&config)?, &file, &content)?;
        let labels: Vec<_> = origins.iter().map(label).collect();
        let width = labels.iter().map(|it| it.width()).max().unwrap_or(0);
        let digits = labels.len().to_string().len();
        let mut out = BufWriter::new(stdout().lock());
        for (number, (label, line)) in (1..).zip(labels.iter().zip(lines(&content))) {
            let line = printable_with_tabs(line.strip_suffix(b"\r\n").unwrap_or(line));
            let padding = " ".repeat(width - label.width());
            writeln!(out, "{label}{padding} {number:digits$}) {line}")?;
        }
        Ok(out.flush()?)
    }
}

fn label(origin: &Origin) -> String {
    let author = match origin {
        Origin::Written(author) => author,
        Origin::Unrecorded => return "no recorded session".into(),
        Origin::Unknown => return "unknown: a version was not kept".into(),
    };
    let mut words = vec![author.session.to_string(), format!("{:.0}", author.time)];
    words.extend(author.step.map(|number| format!("step {number}")));
    let told = [
        file_name(&author.process.program),
        &author.process.tool_call,
    ];
    words.extend(
        told.iter()
            .filter(|it| !it.is_empty())
            .map(|it| clip(&printable(it), 48).into_owned()),
    );
    words.join(" ")
}
