//! OpenTelemetry logs, in the JSON form of the protocol's messages.

use std::fmt::{self, Display};

use aixgate_ledger::Op;
use jiff::Timestamp;
use serde::Serialize;

use super::json::{Encoded, Shown, object, put, to_bytes};
use super::own::{Field, OwnFields};
use super::{Event, Notice, PRODUCT, Severity};

/// An `ExportLogsServiceRequest`. Each log record comes after its host's name and its instance.
///
/// Loki makes a stream of each instance, and refuses a record that is an hour behind its stream.
/// So each session is an instance, and a backlog is never behind a later session or a head.
pub fn request(records: &[([&str; 2], &[u8])]) -> Vec<u8> {
    let instances = records.chunk_by(|a, b| a.0 == b.0).map(|of_instance| {
        let [host, instance] = of_instance[0].0;
        let resource = OwnFields::default()
            .text("service.name", PRODUCT)
            .text("service.instance.id", instance)
            .text("host.name", host);
        let resource = Vec::from_iter(attributes("", resource));
        let records = Vec::from_iter(of_instance.iter().map(|it| Encoded(it.1)));
        let scope = object()
            .with("scope", object().with("name", PRODUCT))
            .with("logRecords", records);
        object()
            .with("resource", object().with("attributes", resource))
            .with("scopeLogs", [scope])
    });
    to_bytes(object().with("resourceLogs", Vec::from_iter(instances)))
}

pub fn event(event: &Event, out: &mut Vec<u8>) {
    let raw = event.raw;
    let peer = (raw.op == Op::Connect).then(|| event.peer());
    let standard = OwnFields::default()
        .text("log.record.uid", event.id().to_string())
        .text("user.name", &event.header.user)
        .number("process.pid", Some(raw.pid))
        .number("process.parent_pid", raw.ppid)
        .text("process.executable.path", &*event.exe)
        .text("process.working_directory", &*event.cwd)
        .text("file.path", &*event.path)
        .words("process.command_args", event.args())
        .text("server.address", peer.as_ref().map_or("", |it| it.address))
        .number("server.port", peer.and_then(|it| it.port));
    let own = (event.own_fields())
        .text("session_id", event.session_id)
        .number("seq", Some(event.seq()))
        .text("hash", event.hash)
        .text("rule", raw.rule);
    let heading = (event.time(), event.severity());
    record(out, heading, event.message(), [standard, own]);
}

pub fn notice(notice: &Notice, out: &mut Vec<u8>) {
    let standard = OwnFields::default()
        .text("log.record.uid", &notice.id)
        .text("user.name", &notice.user);
    let heading = (notice.time, notice.severity());
    record(out, heading, notice.message(), [standard, notice.fields()]);
}

fn record(
    out: &mut Vec<u8>,
    (time, severity): (Timestamp, Severity),
    body: impl Display,
    [standard, own]: [OwnFields; 2],
) {
    let (number, text) = match severity {
        Severity::Info => (9, "INFO"),
        Severity::Warning => (13, "WARN"),
        Severity::Error => (17, "ERROR"),
    };
    let nanos = u64::try_from(time.as_nanosecond()).unwrap_or_default();
    let attributes = attributes("", standard).chain(attributes("aixgate.", own));
    let record = object()
        .with("timeUnixNano", Shown(nanos))
        .with("severityNumber", number)
        .with("severityText", text)
        .with("body", object().with("stringValue", Shown(body)))
        .with("attributes", Vec::from_iter(attributes));
    put(out, record);
}

fn attributes(prefix: &'static str, fields: OwnFields) -> impl Iterator<Item = impl Serialize> {
    fields.0.into_iter().map(move |(key, field)| {
        let key = fmt::from_fn(move |f| write!(f, "{prefix}{key}"));
        let value = AnyValue::from(field);
        object().with("key", Shown(key)).with("value", value)
    })
}

#[derive(Serialize)]
enum AnyValue<'a> {
    #[serde(rename = "stringValue")]
    Text(std::borrow::Cow<'a, str>),
    /// 64-bit numbers are strings in this JSON.
    #[serde(rename = "intValue")]
    Number(Shown<i64>),
    #[serde(rename = "boolValue")]
    Flag(bool),
    #[serde(rename = "arrayValue")]
    List { values: Vec<AnyValue<'a>> },
}

impl<'a> From<Field<'a>> for AnyValue<'a> {
    fn from(field: Field<'a>) -> Self {
        match field {
            Field::Text(text) => Self::Text(text),
            Field::Number(number) => Self::Number(Shown(number)),
            Field::Flag(flag) => Self::Flag(flag),
            Field::Words(words) => Self::List {
                values: words.into_iter().map(Self::Text).collect(),
            },
        }
    }
}
