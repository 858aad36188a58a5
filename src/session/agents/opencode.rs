//! opencode takes settings from a variable, and adds their `instructions` and plugins to those of its files.

use std::io;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::Start;
use crate::session::set_variable;

const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub fn brief(start: &mut Start) -> io::Result<()> {
    let own = start.variable(VARIABLE).filter(|own| !own.is_empty());
    let own = own.map_or(&b"{}"[..], |own| own.as_encoded_bytes());
    // Settings that are not plain JSON are passed on as they are.
    let Ok(mut settings) = serde_json::from_slice::<Map<String, Value>>(own) else {
        return Ok(());
    };
    if let Value::Array(files) = settings.entry("instructions").or_insert(json!([])) {
        files.push(start.notice_file()?.to_string_lossy().into());
    }
    if loads_plugins_at_once(start)
        && let Value::Array(plugins) = settings.entry("plugin").or_insert(json!([]))
    {
        let source = include_str!("opencode_labels.js");
        let file = start.support.file("opencode/labels.js", source)?;
        plugins.push(file.to_string_lossy().into());
    }
    set_variable(
        &mut start.job.env,
        VARIABLE,
        Value::from(settings).to_string(),
    );
    Ok(())
}

/// With any plugin, opencode waits until it has installed a package in each of its settings
/// folders. Where npm's registry cannot be reached, that holds up its start for over a minute.
fn loads_plugins_at_once(start: &Start) -> bool {
    let settings = start.variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let settings = settings.unwrap_or_else(|| start.home.join(".config"));
    let of_projects = start.files_upward(".opencode").filter(|it| it.exists());
    let mut folders = of_projects.chain([settings.join("opencode")]);
    start.variable("npm_config_offline") == Some("true".as_ref())
        || folders.all(|folder| folder.join("node_modules").exists())
}
