//! Configuration files of several formats, read into one kind of tree.
//!
//! No error from here quotes the file, whose text may be secret.

pub mod ini;
pub mod json;
pub mod toml;
pub mod yaml;

use std::ffi::OsStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Dotenv,
    Ini(ini::Dialect),
    Json,
    Toml,
    Yaml,
}

impl Format {
    /// The format that a file's name announces. The last telling part of the name decides, so
    /// `.env.yaml` is YAML and `secrets.json.bak` is JSON.
    pub fn of(file_name: &OsStr) -> Option<Self> {
        let name = file_name.to_string_lossy().to_ascii_lowercase();
        let name = name.trim_end_matches('~');
        match name {
            "credentials" | ".sentryclirc" => return Some(Self::Ini(ini::Dialect::Python)),
            ".secrets" | ".secret.local" | ".renviron" => return Some(Self::Dotenv),
            _ => {}
        }
        name.rsplit('.').find_map(|part| match part {
            "env" | "envrc" | "flaskenv" | "vars" | "properties" => Some(Self::Dotenv),
            "npmrc" => Some(Self::Ini(ini::Dialect::Npm)),
            "ini" | "cfg" | "cnf" | "conf" | "pypirc" | "boto" | "s3cfg" | "databrickscfg" => {
                Some(Self::Ini(ini::Dialect::Python))
            }
            "json" | "jsonc" | "code-workspace" | "tfstate" | "dockercfg" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" | "kubeconfig" => Some(Self::Yaml),
            _ if part.starts_with("env-") || part.starts_with("env_") => Some(Self::Dotenv),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Node>),
    /// In the file's order, with repeated keys kept.
    Map(Vec<(String, Node)>),
}

/// A file's text, without its byte-order mark.
pub fn text(content: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(content).map_err(|_| "it is not UTF-8")?;
    if text.contains('\0') {
        return Err("it holds a NUL byte".into());
    }
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}
