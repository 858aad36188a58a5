//! Making an event fit a receiver that would otherwise refuse it, or cut it where it no longer parses.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::json::put;
use super::{Event, Format, MessageKind, Notice, PRODUCT, cef};

/// Ids and hashes are no longer than this, so they always stay whole.
const SHORTEST: usize = 72;

/// The event in at most `room` bytes, if cutting its longest values can bring that about.
pub fn event(format: Format, event: &Event, room: usize) -> Vec<u8> {
    let mut whole = Vec::new();
    format.event(event, &mut whole);
    fit(format, whole, room, |limit, out| {
        cef::event(event, limit, out)
    })
}

/// The same for a notice. A signed text is worthless once it is cut, so that stays whole.
pub fn notice(format: Format, notice: &Notice, room: usize) -> Vec<u8> {
    let mut whole = Vec::new();
    format.notice(notice, &mut whole);
    match notice.kind() {
        MessageKind::Head | MessageKind::Digest => whole,
        _ => fit(format, whole, room, |limit, out| {
            cef::notice(notice, limit, out)
        }),
    }
}

fn fit(
    format: Format,
    mut out: Vec<u8>,
    room: usize,
    cef: impl Fn(usize, &mut Vec<u8>),
) -> Vec<u8> {
    let mut limit = room;
    while out.len() > room && limit > SHORTEST {
        limit = (limit / 4 * 3).max(SHORTEST);
        let longer = std::mem::take(&mut out);
        match format {
            Format::Cef => cef(limit, &mut out),
            _ => put(&mut out, with_limit(format, &longer, limit)),
        }
    }
    out
}

fn with_limit(format: Format, longer: &[u8], limit: usize) -> Value {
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
    json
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
