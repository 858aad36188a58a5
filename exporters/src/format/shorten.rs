//! Making an event fit a receiver that would otherwise refuse it, or cut it where it no longer parses.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::json::put;
use super::{Event, Format, PRODUCT, cef};

/// Ids and hashes are no longer than this, so they always stay whole.
const SHORTEST: usize = 64;

/// The event in at most `room` bytes, if cutting its longest values can bring that about.
pub fn encode(format: Format, event: &Event, room: usize) -> Vec<u8> {
    let mut out = Vec::new();
    format.event(event, &mut out);
    let mut limit = room;
    while out.len() > room && limit > SHORTEST {
        limit = (limit / 4 * 3).max(SHORTEST);
        out = with_limit(format, event, &out, limit);
    }
    out
}

fn with_limit(format: Format, event: &Event, longer: &[u8], limit: usize) -> Vec<u8> {
    let mut out = Vec::new();
    if format == Format::Cef {
        cef::event(event, limit, &mut out);
        return out;
    }
    let mut json: Value = serde_json::from_slice(longer).expect("it was written as JSON");
    clip_all(&mut json, limit);
    match format {
        Format::Ocsf => json["metadata"]["is_truncated"] = true.into(),
        Format::Ecs => json[PRODUCT]["truncated"] = true.into(),
        Format::Otlp => {
            let mark = json!({"key": "aixgate.truncated", "value": {"boolValue": true}});
            if let Some(attributes) = json["attributes"].as_array_mut() {
                attributes.retain(|it| *it != mark);
                attributes.push(mark);
            }
        }
        _ => json["truncated"] = true.into(),
    }
    put(&mut out, json);
    out
}

fn clip_all(json: &mut Value, limit: usize) {
    match json {
        Value::String(text) => *text = clip(text, limit).into_owned(),
        Value::Object(members) => members.values_mut().for_each(|it| clip_all(it, limit)),
        // OTLP's attributes are a list, and each of them stays.
        Value::Array(items) if items.iter().all(|it| it.get("key").is_some()) => {
            items.iter_mut().for_each(|it| clip_all(it, limit));
        }
        // A list of arguments has as much room as one text.
        Value::Array(items) => {
            let mut used = 0;
            items.retain_mut(|item| {
                let has_room = used < limit;
                clip_all(item, limit.saturating_sub(used));
                used += item.to_string().len() + 1;
                has_room
            });
        }
        _ => {}
    }
}

pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const MARK: &str = "\u{2026}";
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub(MARK.len()));
    [&text[..end], MARK].concat().into()
}
