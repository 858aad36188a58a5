//! A message as its fields, which stay the same however a log system stores and exports it.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use crate::format::MessageKind;

/// Where a format keeps what every message has, and which fields a fingerprint covers.
struct Layout {
    id: &'static str,
    time: &'static str,
    host: &'static str,
    user: &'static str,
    /// What comes before the names of aixgate's own fields, such as `kind`.
    own: &'static str,
    /// Separated by spaces. A name that ends in a dot stands for all below it. Log systems add
    /// fields of their own, so no others count. A change to this list needs a new digest version.
    covered: &'static str,
}

const LAYOUTS: [Layout; 3] = [
    Layout {
        id: "event.id",
        time: "@timestamp",
        host: "host.name",
        user: "user.name",
        own: "aixgate.",
        covered: "aixgate. @timestamp ecs.version host.name user.name message event.id event.kind \
            event.module event.action event.category event.type event.outcome event.sequence \
            event.hash process.pid process.executable process.name process.working_directory \
            process.args process.command_line process.parent.pid file.path file.name source.bytes \
            destination.address destination.domain destination.ip destination.port \
            destination.bytes rule.name",
    },
    Layout {
        id: "metadata.uid",
        time: "time",
        host: "device.hostname",
        user: "actor.user.name",
        own: "unmapped.",
        covered: "unmapped. actor. file. file_result. process. kernel. traffic. finding_info. metadata.product. \
            time category_uid class_uid class_name activity_id activity_name type_uid severity_id \
            message action_id action disposition_id disposition status_id status_detail \
            metadata.version metadata.profiles metadata.uid metadata.sequence \
            metadata.is_truncated device.type_id device.hostname policy.name dst_endpoint.ip \
            dst_endpoint.hostname dst_endpoint.name dst_endpoint.port app.name",
    },
    Layout {
        id: "id",
        time: "ts",
        host: "host",
        user: "user",
        own: "",
        covered: "id kind ts profile pid session_id op path decision rule agent_cmd seq hash exe \
            argv target detail existed rule_source tool_call ppid cwd host user truncated ledger \
            anchor state exit_status profile_source managed_policy project version backend \
            policy_hash managed unrecorded warnings step command started finding effect files \
            change blake3_before blake3_after connections sent received events steps commands \
            refusals files_changed findings omitted",
    },
];

/// A message in the format `json`, `ocsf` or `ecs`.
pub struct Fields {
    layout: &'static Layout,
    pub kind: MessageKind,
    /// Each value as a list of texts, under its path. Empty ones are left out.
    values: BTreeMap<String, Vec<String>>,
}

/// The start of a hash of a message's fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(pub [u8; 12]);

impl Fields {
    /// `None` if `json` is not one of aixgate's messages.
    pub fn of(json: &Value) -> Option<Self> {
        let mut values = BTreeMap::new();
        flatten(&mut String::new(), json, &mut values);
        let (layout, kind) = LAYOUTS.iter().find_map(|layout| {
            let kind = values.get(&format!("{}kind", layout.own))?;
            let kind = (MessageKind::ALL.into_iter()).find(|it| *kind == [it.as_str()])?;
            values.contains_key(layout.id).then_some((layout, kind))
        })?;
        Some(Self {
            layout,
            kind,
            values,
        })
    }

    fn text(&self, path: &str) -> &str {
        let first = self.values.get(path).and_then(|texts| texts.first());
        first.map_or("", String::as_str)
    }

    /// One of aixgate's own fields.
    pub fn own(&self, name: &str) -> &str {
        self.text(&format!("{}{name}", self.layout.own))
    }

    pub fn id(&self) -> &str {
        self.text(self.layout.id)
    }

    pub fn host(&self) -> &str {
        self.text(self.layout.host)
    }

    pub fn user(&self) -> &str {
        self.text(self.layout.user)
    }

    pub fn time(&self) -> Option<Timestamp> {
        let text = self.text(self.layout.time);
        match text.parse() {
            Ok(millis) => Timestamp::from_millisecond(millis).ok(),
            Err(_) => text.parse().ok(),
        }
    }

    /// A head or an unsealed session's end that is sent again has a new time, and a head a new
    /// signature. A receiver may keep either copy, so those parts are left out.
    pub fn fingerprint(&self) -> Fingerprint {
        let has_fixed_time = match self.kind {
            MessageKind::Head => false,
            MessageKind::Session => self.own("state") == "sealed",
            _ => true,
        };
        let mut input = Vec::with_capacity(2048);
        let mut add = |text: &str| {
            input.extend((text.len() as u32).to_le_bytes());
            input.extend(text.as_bytes());
        };
        for (path, texts) in self.values.iter().filter(|it| self.layout.covers(it.0)) {
            let texts: &[String] = match self.time_at(path) {
                Some(_) if !has_fixed_time => continue,
                Some(Some(time)) => &[time.as_microsecond().to_string()],
                _ if path.strip_prefix(self.layout.own) == Some("anchor") => {
                    &[lasting_lines(&texts.concat())]
                }
                _ => texts,
            };
            add(path);
            add(&texts.len().to_string());
            texts.iter().for_each(|text| add(text));
        }
        let mut start = [0; 12];
        start.copy_from_slice(&blake3::hash(&input).as_bytes()[..12]);
        Fingerprint(start)
    }

    /// `Some` if `path` is that of the message's time.
    fn time_at(&self, path: &str) -> Option<Option<Timestamp>> {
        (path == self.layout.time).then(|| self.time())
    }
}

impl Layout {
    fn covers(&self, path: &str) -> bool {
        (self.covered.split(' '))
            .any(|name| name == path || (name.ends_with('.') && path.starts_with(name)))
    }
}

/// An anchor without its time and signature.
fn lasting_lines(anchor: &str) -> String {
    let text = anchor.lines().take_while(|line| !line.is_empty());
    let lines: Vec<_> = text.filter(|line| !line.starts_with("time ")).collect();
    lines.join("\n")
}

/// `{"a": {"b": 1}}`, `{"a.b": "1"}` and `{"a": {"b": [1.0], "c": null}}` all give the same.
fn flatten(path: &mut String, json: &Value, values: &mut BTreeMap<String, Vec<String>>) {
    let texts = match json {
        Value::Object(members) => {
            let length = path.len();
            for (name, value) in members {
                path.push_str(if length == 0 { "" } else { "." });
                path.push_str(name);
                flatten(path, value, values);
                path.truncate(length);
            }
            return;
        }
        Value::Null => return,
        Value::Array(items) => items.iter().map(scalar).collect(),
        _ => vec![scalar(json)],
    };
    if !texts.is_empty() && texts != [""] {
        // A field that comes under both spellings has both values, so neither hides behind the other.
        values.entry(path.clone()).or_default().extend(texts);
    }
}

fn scalar(json: &Value) -> String {
    match (json, json.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if json.is_f64() => number.to_string(),
        _ => json.to_string(),
    }
}

impl Fingerprint {
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fingerprint(more: Value) -> Fingerprint {
        let mut message = json!({"event": {"id": "s:1"}, "aixgate": {"kind": "event"}});
        (message.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
        Fields::of(&message).unwrap().fingerprint()
    }

    #[test]
    fn a_fingerprint_survives_a_log_system_and_no_edit() {
        let time = "2026-01-31T08:00:00.500000Z";
        let sent = json!({"@timestamp": time, "process": {"pid": 7, "args": ["a", "b"]}});
        let stored = json!({
            "process.args": ["a", "b"], "process.pid": [7.0], "file": {"path": null},
            "@timestamp": "2026-01-31T09:00:00.5+01:00", "event.ingested": "later",
        });
        assert_eq!(fingerprint(sent.clone()), fingerprint(stored));
        for edit in [
            json!({"process": {"pid": 7, "args": ["ab"]}}),
            json!({"process": {"pid": 7, "args": ["b", "a"]}}),
            json!({"@timestamp": "2026-01-31T08:00:00.500001Z"}),
            json!({"process.pid": 8}),
            json!({"aixgate.tool_call": "x"}),
        ] {
            let mut edited = sent.clone();
            (edited.as_object_mut().unwrap()).extend(edit.as_object().unwrap().clone());
            assert_ne!(fingerprint(sent.clone()), fingerprint(edited), "{edit}");
        }
    }
}
