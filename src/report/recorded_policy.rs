//! The policy that a session's header holds, as lines to read and to compare.

use std::collections::HashSet;

use aixgate_ledger::{Header, SessionId};
use serde::Serialize;
use serde_json::Value;

/// One rule or setting.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Line {
    pub rule: String,
    /// The file and line that a rule came from. A rule that only moved is no difference.
    pub source: String,
}

/// The rules in their recorded order, then every other setting, then the sandbox's layers.
pub fn lines(header: &Header, session: SessionId) -> Vec<Line> {
    let mut lines = Vec::new();
    for (key, value) in header.policy.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("rules", Value::Array(rules)) => lines.extend(rules.iter().map(rule)),
            _ => settings(key, value, &mut lines),
        }
    }
    lines.extend(header.layers.iter().map(|layer| {
        let state = if layer.enforced { "in" } else { "NOT in" };
        Line {
            rule: format!("layer {}: {state} force", layer.name),
            source: layer.detail.clone(),
        }
    }));
    // Each session has a temporary folder with its id in the name.
    let id = session.to_string();
    for line in &mut lines {
        line.rule = line.rule.replace(&id, "SESSION");
    }
    lines
}

/// The lines of `these` that `those` lacks.
pub fn only_in(these: &[Line], those: &[Line]) -> Vec<Line> {
    let known: HashSet<_> = those.iter().map(|line| &line.rule).collect();
    let new = these.iter().filter(|line| !known.contains(&line.rule));
    new.cloned().collect()
}

fn rule(cited: &Value) -> Line {
    let options = cited.as_object().into_iter().flatten();
    let options = options.filter(|(key, _)| !["rule", "source"].contains(&key.as_str()));
    let options = options.map(|(key, value)| format!(" {key}={}", plain(value)));
    Line {
        rule: plain(&cited["rule"]) + &options.collect::<String>(),
        source: cited["source"].as_str().unwrap_or_default().into(),
    }
}

/// Keys that a later release adds are shown like those known today.
fn settings(key: &str, value: &Value, lines: &mut Vec<Line>) {
    let mut add = |value| {
        lines.push(Line {
            rule: format!("{key}: {}", plain(value)),
            source: String::new(),
        });
    };
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(add),
        Value::Object(fields) => {
            for (name, value) in fields {
                settings(&format!("{key}.{name}"), value, lines);
            }
        }
        _ => add(value),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
