//! Where a destination's token and certificates come from.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::{Error, Result};

/// Room for a bundle of every public root certificate, several times over.
const MAX_FILE: u64 = 4 << 20;
const MAX_TOKEN: usize = 16 << 10;

#[derive(Debug, Clone)]
pub struct TlsFiles {
    /// Trusted in place of the system's roots.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub enum TokenSource {
    Variable(String),
    File(PathBuf),
}

impl TokenSource {
    /// What editors and `echo` put around a token is not part of it.
    pub fn read(&self) -> Result<String> {
        let (place, bytes) = match self {
            Self::Variable(name) => {
                let unset =
                    || Error::Invalid(format!("the variable {name} (token_env) is not set"));
                let value = std::env::var_os(name).ok_or_else(unset)?;
                (format!("the variable {name}"), value.into_encoded_bytes())
            }
            Self::File(path) => (path.display().to_string(), read_file(path)?),
        };
        let fault = |fault: &str| Error::Invalid(format!("the token in {place} {fault}"));
        let text = str::from_utf8(&bytes).map_err(|_| fault("is not UTF-8 text"))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(fault("is empty")),
            token if token.len() > MAX_TOKEN => Err(fault("is longer than the limit of 16 KiB")),
            token if token.contains(char::is_control) => Err(fault("is not one line of text")),
            token => Ok(token.to_owned()),
        }
    }
}

/// A token's, key's or certificate's file.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        // Opening a FIFO would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut bytes = Vec::new();
        if File::open(path)?
            .take(MAX_FILE + 1)
            .read_to_end(&mut bytes)? as u64
            > MAX_FILE
        {
            return Err(io::Error::other("larger than the limit of 4 MiB"));
        }
        Ok(bytes)
    };
    read().cannot("read", path)
}
