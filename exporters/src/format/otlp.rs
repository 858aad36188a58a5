//! OpenTelemetry logs, in the JSON form of the protocol's messages.

use std::fmt::Display;

use aixgate_ledger::Op;
use jiff::Timestamp;

use super::json::{close, put};
use super::{Event, Fields, Notice, Object, PRODUCT, Severity};

/// An `ExportLogsServiceRequest`. Each log record comes after its host's name and its instance.
///
/// Loki makes a stream of each instance, and refuses a record that is an hour behind its stream.
/// So each session is an instance, and a backlog is never behind a later session or a head.
pub fn request(records: &[([&str; 2], &[u8])], out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"resourceLogs":["#);
    for of_instance in records.chunk_by(|a, b| a.0 == b.0) {
        let [host, instance] = of_instance[0].0;
        Object::write(out, |json| {
            json.object("resource", |json| {
                attributes(json, |list| {
                    list.text("service.name", PRODUCT)
                        .text("service.instance.id", instance)
                        .text("host.name", host);
                });
            })
            .member("scopeLogs", |out| {
                out.extend_from_slice(br#"[{"scope":{"name":"aixgate"},"logRecords":["#);
                for (_, record) in of_instance {
                    out.extend_from_slice(record);
                    out.push(b',');
                }
                close(out, b']');
                out.extend_from_slice(b"}]");
            });
        });
        out.push(b',');
    }
    close(out, b']');
    out.push(b'}');
}

pub fn event(event: &Event, out: &mut Vec<u8>) {
    let raw = event.raw;
    record(
        out,
        event.time(),
        event.severity(),
        event.message(),
        |list| {
            list.add("log.record.uid", |json| json.shown(STRING, event.id()))
                .text("user.name", &event.header.user)
                .number("process.pid", Some(raw.pid.into()))
                .number("process.parent_pid", raw.ppid.map(i64::from))
                .text("process.executable.path", &event.exe)
                .text("process.working_directory", &event.cwd)
                .text("file.path", &event.path);
            if !raw.argv.is_empty() {
                let item = |arg| serde_json::json!({STRING: arg});
                list.add("process.command_args", |json| {
                    json.object("arrayValue", |json| {
                        json.value("values", event.args().map(item).collect::<Vec<_>>());
                    })
                });
            }
            if raw.op == Op::Connect {
                let peer = event.peer();
                list.text("server.address", peer.address)
                    .number("server.port", peer.port.map(i64::from));
            }
            list.prefix = OWN;
            event.own_fields(list);
            list.text("session_id", event.session_id)
                .number("seq", event.seq().try_into().ok())
                .text("hash", event.hash)
                .text("rule", raw.rule);
        },
    );
}

pub fn notice(notice: &Notice, out: &mut Vec<u8>) {
    record(
        out,
        notice.time,
        notice.severity(),
        notice.message(),
        |list| {
            list.text("log.record.uid", &notice.id)
                .text("user.name", &notice.user);
            list.prefix = OWN;
            notice.fields(list);
        },
    );
}

const STRING: &str = "stringValue";
const OWN: &str = "aixgate.";

fn record(
    out: &mut Vec<u8>,
    time: Timestamp,
    severity: Severity,
    body: impl Display,
    fill: impl FnOnce(&mut Attributes),
) {
    let (number, text) = match severity {
        Severity::Info => (9, "INFO"),
        Severity::Warning => (13, "WARN"),
        Severity::Error => (17, "ERROR"),
    };
    Object::write(out, |json| {
        let nanos = u64::try_from(time.as_nanosecond()).unwrap_or_default();
        json.shown("timeUnixNano", nanos)
            .value("severityNumber", number)
            .word("severityText", text)
            .object("body", |json| {
                json.shown(STRING, body);
            });
        attributes(json, fill);
    });
}

fn attributes(json: &mut Object, fill: impl FnOnce(&mut Attributes)) {
    json.member("attributes", |out| {
        out.push(b'[');
        fill(&mut Attributes { out, prefix: "" });
        close(out, b']');
    });
}

struct Attributes<'a> {
    out: &'a mut Vec<u8>,
    prefix: &'static str,
}

impl Attributes<'_> {
    #[inline]
    fn add(
        &mut self,
        key: &'static str,
        value: impl for<'j, 'o> FnOnce(&'j mut Object<'o>) -> &'j mut Object<'o>,
    ) -> &mut Self {
        for part in [r#"{"key":""#, self.prefix, key, r#"","value":"#] {
            self.out.extend_from_slice(part.as_bytes());
        }
        Object::write(self.out, |json| {
            value(json);
        });
        self.out.extend_from_slice(b"},");
        self
    }
}

impl Fields for Attributes<'_> {
    fn text(&mut self, key: &'static str, value: &str) -> &mut Self {
        match value {
            "" => self,
            _ => self.add(key, |json| json.text(STRING, value)),
        }
    }

    /// 64-bit numbers are strings in this JSON.
    fn number(&mut self, key: &'static str, value: Option<i64>) -> &mut Self {
        let Some(value) = value else { return self };
        self.add(key, |json| {
            json.member("intValue", |out| {
                out.push(b'"');
                put(&mut *out, value);
                out.push(b'"');
            })
        })
    }

    fn flag(&mut self, key: &'static str, value: Option<bool>) -> &mut Self {
        let Some(value) = value else { return self };
        self.add(key, |json| json.value("boolValue", value))
    }
}
