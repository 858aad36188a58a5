//! opencode takes settings from a variable, and adds their `instructions` to those of its files.

use std::io;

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
    set_variable(
        &mut start.job.env,
        VARIABLE,
        Value::from(settings).to_string(),
    );
    Ok(())
}
