//! Running a session for a program that uses the library.
//!
//! A supervisor takes over its process's signals and limits, and starts its own binary again. So
//! it is a process of its own: `aixgate --supervise FILE CMD [ARGS…]`. FILE holds the request and
//! then the answer, and lies in the config folder, which no command can reach.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::config::ConfigDir;
use crate::resolve::Selection;
use crate::session::{self, CommandNotFound, FAILED};

pub const FLAG: &str = "--supervise";
/// Changes when a request or an answer does, unless the older side can safely ignore what is new.
const PROTOCOL: u32 = 1;

/// Paths are `OsString`s because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Serialize, Deserialize)]
struct Request {
    protocol: u32,
    profile: Option<String>,
    policy: Option<OsString>,
    project: Option<OsString>,
    allow_read: Vec<String>,
    allow_write: Vec<String>,
    #[serde(default)]
    reveal: Vec<String>,
    #[serde(default)]
    env: Vec<String>,
    #[serde(default)]
    credentials: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Ended {
        session: String,
        status: u8,
        warnings: Vec<String>,
    },
    NotFound(String),
    Failed(String),
}

/// The caller's end. The file goes when this does.
#[derive(Debug)]
pub struct Exchange(TempPath);

impl Exchange {
    pub fn ask(selection: &Selection) -> Result<Self> {
        let selection = selection.clone();
        let request = serde_json::to_vec(&Request {
            protocol: PROTOCOL,
            profile: selection.profile,
            policy: selection.policy.map(Into::into),
            project: selection.project.map(Into::into),
            allow_read: selection.allow_read,
            allow_write: selection.allow_write,
            reveal: selection.reveal,
            env: selection.env,
            credentials: selection.credentials,
        })?;
        let config = ConfigDir::locate()?;
        config.create()?;
        let file = tempfile::Builder::new()
            .prefix("request.")
            .tempfile_in(config.path())?;
        fs::write(&file, request)?;
        Ok(Self(file.into_temp_path()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn answer(self) -> Option<Answer> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }
}

/// In a process that the library started, runs the session.
pub fn serve_if_asked() -> Option<ExitCode> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let [flag, file, argv @ ..] = &args[..] else {
        return None;
    };
    let request = (flag == FLAG).then(|| fs::read(file))?.ok()?;
    // Anything else is not ours to overwrite, and gets the usual complaint about the flag.
    let request: Request = serde_json::from_slice(&request).ok()?;
    let answer = serve(request, file.as_ref(), argv).unwrap_or_else(|error| match error
        .is::<CommandNotFound>(
    ) {
        true => Answer::NotFound(error.to_string()),
        false => Answer::Failed(format!("{error:#}")),
    });
    // Without the file, the caller no longer waits.
    if let Ok(file) = fs::File::options().write(true).truncate(true).open(file) {
        let _ = serde_json::to_writer(std::io::BufWriter::new(file), &answer);
    }
    Some(match answer {
        Answer::Ended { status, .. } => status.into(),
        _ => FAILED.into(),
    })
}

fn serve(request: Request, file: &Path, argv: &[OsString]) -> Result<Answer> {
    ensure!(
        request.protocol == PROTOCOL,
        "the aixgate binary, of version {}, does not fit the library; install the same version of both",
        env!("CARGO_PKG_VERSION")
    );
    let config = ConfigDir::at(file.parent().context("the request is in no folder")?.into());
    let selection = Selection {
        profile: request.profile,
        policy: request.policy.map(Into::into),
        project: request.project.map(Into::into),
        allow_read: request.allow_read,
        allow_write: request.allow_write,
        reveal: request.reveal,
        env: request.env,
        credentials: request.credentials,
        ..Selection::default()
    };
    let warnings = RefCell::new(Vec::new());
    let warn = |warning: &str| warnings.borrow_mut().push(warning.to_owned());
    let ended = session::run(&config, &selection, argv, &warn)?;
    ended.not_run.iter().for_each(|why| warn(why));
    Ok(Answer::Ended {
        session: ended.id.to_string(),
        status: ended.status,
        warnings: warnings.take(),
    })
}
