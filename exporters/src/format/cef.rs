//! ArcSight's Common Event Format.

use std::io::Write;

use aixgate_analysis::words::command_line;
use aixgate_ledger::Op;
use jiff::Timestamp;

use super::json::put;
use super::own::{Field, OwnFields};
use super::shorten::clip;
use super::{About, Event, Notice, PRODUCT, Severity, is_active, summary};

/// Keys that mean what their labels say. Each has one meaning, whatever the kind of message.
type Custom = (&'static str, &'static str);

const SESSION_ID: Custom = ("cs1", "session_id");
const HASH: Custom = ("cs2", "hash");
const RULE: Custom = ("cs3", "rule");
const PROFILE: Custom = ("cs4", "profile");
const ARGV: Custom = ("cs5", "argv");
const TARGET: Custom = ("cs6", "target");
const AGENT_CMD: Custom = ("flexString1", "agent_cmd");
const TOOL_CALL: Custom = ("flexString2", "tool_call");
const SEQ: Custom = ("cn1", "seq");
const PPID: Custom = ("cn2", "ppid");
const EXISTED: Custom = ("cn3", "existed");

/// The most characters that CEF's dictionary allows for a key. Our own keys have no limit.
fn longest(key: &str) -> usize {
    match key {
        "dvchost" => 100,
        _ if key.starts_with("aixgate") => usize::MAX,
        _ if key.starts_with("cs") => 4000,
        _ => 1023,
    }
}

/// A value longer than `limit` bytes is cut short.
pub fn event(event: &Event, limit: usize, out: &mut Vec<u8>) {
    let Event { header, raw, .. } = event;
    let (op, decision) = (raw.op.as_str(), raw.decision.as_str());
    let mut line = Line::begin(out, [op, decision], event.severity(), event.time());
    line.text("externalId", &event.id().to_string())
        .text("dvchost", &header.host)
        .text("suser", &header.user)
        .number("spid", raw.pid)
        .text("act", decision)
        .custom(SESSION_ID, event.session_id)
        .custom_number(SEQ, Some(event.seq()))
        .custom(HASH, event.hash);
    line.limit = limit;
    line.text("sproc", &event.exe)
        .text("filePath", &event.path)
        .custom(TARGET, &event.target)
        .custom(RULE, raw.rule)
        .text("reason", raw.rule_source)
        .custom(PROFILE, &header.profile)
        .custom(AGENT_CMD, &header.agent_cmd)
        .custom(ARGV, &event.command_line())
        .custom(TOOL_CALL, raw.tool_call)
        .custom_number(PPID, raw.ppid.map(u64::from))
        .custom_number(EXISTED, raw.existed.map(u64::from))
        .text("aixgateCwd", &event.cwd)
        .text("msg", raw.detail);
    if raw.op == Op::Connect {
        let peer = event.peer();
        if let Some(port) = peer.port {
            let is_v4 = peer.ip.is_some_and(|ip| ip.is_ipv4());
            line.text(if is_v4 { "dst" } else { "dhost" }, peer.address)
                .number("dpt", port);
        }
        if let Some(traffic) = raw.traffic() {
            // CEF counts `in` from the source to the destination.
            line.number("in", traffic.sent)
                .number("out", traffic.received);
        }
    }
    line.end(op);
}

pub fn notice(notice: &Notice, limit: usize, out: &mut Vec<u8>) {
    let what = match notice.about {
        About::Head(_) | About::Digest(_) => "signed",
        About::Session { state, .. } => state.as_str(),
        About::Summary { .. } => "summary",
    };
    let kind = notice.kind().as_str();
    let mut line = Line::begin(out, [kind, what], notice.severity(), notice.time);
    line.text("externalId", &notice.id)
        .text("dvchost", &notice.host)
        .text("suser", &notice.user)
        .text("deviceExternalId", &notice.ledger);
    line.limit = limit;
    match &notice.about {
        // A signed text is worthless once it is cut.
        About::Head(anchor) if anchor.len() > longest("msg") => line.text("aixgateAnchor", anchor),
        About::Head(anchor) => line.text("msg", anchor),
        About::Digest(digest) => line.text("aixgateDigest", digest),
        About::Session {
            id,
            profile,
            agent_cmd,
            profile_source,
            managed_policy,
            exit_status,
            detail,
            counts,
            ..
        } => line
            .text("act", what)
            .custom(SESSION_ID, &id.to_string())
            .custom(PROFILE, profile)
            .custom(AGENT_CMD, agent_cmd)
            .text("aixgateProfileSource", profile_source)
            .text("aixgateManagedPolicy", managed_policy)
            .text("msg", detail)
            .text(
                "outcome",
                &exit_status.map(|it| it.to_string()).unwrap_or_default(),
            )
            .own(counts.as_ref().map(summary::counts).unwrap_or_default()),
        About::Summary {
            id,
            profile,
            agent_cmd,
            unsealed,
            summary,
        } => line
            .custom(SESSION_ID, &id.to_string())
            .custom(PROFILE, profile)
            .custom(AGENT_CMD, agent_cmd)
            .text("aixgateState", unsealed.map_or("", |it| it.as_str()))
            .text("filePath", &summary.path)
            .text("msg", &summary.message)
            .own(summary.fields.clone()),
    };
    line.end(kind);
}

struct Line<'a> {
    out: &'a mut Vec<u8>,
    limit: usize,
    is_truncated: bool,
}

impl<'a> Line<'a> {
    /// The header holds only words of our own, so nothing in it needs an escape.
    fn begin(
        out: &'a mut Vec<u8>,
        [class, what]: [&'static str; 2],
        severity: Severity,
        time: Timestamp,
    ) -> Self {
        const RELEASE: &str = env!("CARGO_PKG_VERSION");
        let severity = match severity {
            Severity::Info => 1,
            Severity::Warning => 5,
            Severity::Error => 8,
        };
        let _ = write!(
            out,
            "CEF:0|{PRODUCT}|{PRODUCT}|{RELEASE}|{class}:{what}|{class} {what}|{severity}|rt={}",
            time.as_millisecond()
        );
        Self {
            out,
            limit: usize::MAX,
            is_truncated: false,
        }
    }

    /// Parsers drop the spaces that end the last value, so that one is never the agent's.
    fn end(mut self, category: &'static str) {
        if self.is_truncated {
            self.number("aixgateTruncated", 1);
        }
        self.text("cat", category);
    }

    fn key(&mut self, parts: &[&str]) {
        self.out.push(b' ');
        for part in parts {
            self.out.extend_from_slice(part.as_bytes());
        }
    }

    fn text(&mut self, key: &str, value: &str) -> &mut Self {
        if !value.is_empty() {
            self.key(&[key, "="]);
            let limit = self.limit.min(longest(key));
            self.is_truncated |= value.len() > limit;
            escape(&clip(value, limit), self.out);
        }
        self
    }

    fn number(&mut self, key: &str, value: impl serde::Serialize) -> &mut Self {
        self.key(&[key, "="]);
        put(self.out, value);
        self
    }

    /// Each under a key of our own: `policy_hash` becomes `aixgatePolicyHash`.
    fn own(&mut self, fields: OwnFields) -> &mut Self {
        for (name, field) in fields.0 {
            let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
            let key = PRODUCT.to_owned() + &String::from_iter(name.split('_').map(capitalised));
            match field {
                Field::Text(text) => self.text(&key, &text),
                Field::Words(words) => self.text(&key, &command_line(words)),
                Field::Number(number) => self.number(&key, number),
                Field::Flag(flag) => self.number(&key, flag),
            };
        }
        self
    }

    fn custom(&mut self, (key, label): Custom, value: &str) -> &mut Self {
        if !value.is_empty() {
            self.key(&[key, "Label=", label]);
        }
        self.text(key, value)
    }

    fn custom_number(&mut self, (key, label): Custom, value: Option<u64>) -> &mut Self {
        if let Some(value) = value {
            self.key(&[key, "Label=", label]);
            self.number(key, value);
        }
        self
    }
}

/// CEF has no escape for other controls, so they are written like bytes that are not UTF-8.
fn escape(value: &str, out: &mut Vec<u8>) {
    if is_plain(value.as_bytes(), b'=') {
        return out.extend_from_slice(value.as_bytes());
    }
    let mut written = 0;
    let special = |c: char| matches!(c, '\\' | '=') || is_active(c);
    for (at, found) in value.match_indices(special) {
        out.extend_from_slice(&value.as_bytes()[written..at]);
        written = at + found.len();
        match found {
            "\n" => out.extend_from_slice(br"\n"),
            "\r" => out.extend_from_slice(br"\r"),
            "\\" => out.extend_from_slice(br"\\"),
            "=" => out.extend_from_slice(br"\="),
            _ => found.bytes().for_each(|byte| {
                let _ = write!(out, "\u{fffd}{byte:02x}");
            }),
        }
    }
    out.extend_from_slice(&value.as_bytes()[written..]);
}

/// Whether it is all printable ASCII, with no backslash and no `special`. Never stopping early lets
/// the compiler test many bytes at once.
#[inline]
fn is_plain(text: &[u8], special: u8) -> bool {
    let is_odd = |byte: u8| !matches!(byte, b' '..=b'~') | (byte == b'\\') | (byte == special);
    !text.iter().fold(false, |any, &byte| any | is_odd(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_can_start_neither_a_key_nor_a_line() {
        let mut out = Vec::new();
        escape("a|b act=allow\\\r\n\x1b[2J\u{85}é", &mut out);
        let expected = "a|b act\\=allow\\\\\\r\\n\u{fffd}1b[2J\u{fffd}c2\u{fffd}85é";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
