//! The Elastic Common Schema.

use std::fmt::Display;

use aixgate_ledger::{Decision, Op};
use jiff::Timestamp;
use serde::Serialize;

use super::event::{FileAction, file_name};
use super::json::{self, Members, Object, Shown, object, put};
use super::{Event, MessageKind, Notice, PRODUCT};

const VERSION: &str = "8.17.0";

pub fn event(event: &Event, out: &mut Vec<u8>) {
    let Event { header, raw, .. } = event;
    let (category, kinds) = classify(event);
    let outcome = match raw.decision {
        Decision::Allow if event.connection_error().is_some() => "failure",
        Decision::Allow => "success",
        Decision::Deny | Decision::Redact => "failure",
        Decision::Prompt => "unknown",
    };
    let about = identity(event.id(), "event", raw.op.as_str())
        .optional("category", category.map(|it| [it]))
        .with("type", kinds)
        .with("outcome", outcome)
        .with("sequence", event.seq())
        .text("hash", event.hash);
    let traffic = raw.traffic();
    let destination = (raw.op == Op::Connect).then(|| event.peer());
    let destination = destination.as_ref().map(|peer| {
        object()
            .text("address", peer.address)
            .optional("domain", peer.domain())
            .optional("ip", peer.ip)
            .optional("port", peer.port)
            .optional("bytes", traffic.map(|it| it.received))
    });
    let rule = (!raw.rule.is_empty()).then(|| object().with("name", raw.rule));
    let own = (event.own_fields())
        .text("session_id", event.session_id)
        .text("exe", if raw.op == Op::Exec { &*event.exe } else { "" });
    let document = heading(event.time(), &header.host, &header.user)
        .with("message", Shown(event.message()))
        .with("event", about)
        .with("process", process(event))
        .optional("file", event.file_action().map(|_| file(&event.path)))
        .optional("source", traffic.map(|it| object().with("bytes", it.sent)))
        .optional("destination", destination)
        .optional("rule", rule)
        .with(PRODUCT, object().and(own));
    put(out, document);
}

pub fn notice(notice: &Notice, out: &mut Vec<u8>) {
    let summary = notice.summary();
    let (category, kind) = match notice.kind() {
        MessageKind::Start => (Some("session"), "start"),
        MessageKind::Session => (Some("session"), "end"),
        MessageKind::Step => (Some("process"), "info"),
        MessageKind::Finding => (Some("intrusion_detection"), "info"),
        MessageKind::Traffic => (Some("network"), "info"),
        MessageKind::Change => {
            let action = FileAction::of_change(summary.and_then(|it| it.change));
            (Some("file"), file_type(action)[0])
        }
        MessageKind::Event | MessageKind::Head | MessageKind::Digest => (None, "info"),
    };
    let is_alert = notice.kind() == MessageKind::Finding;
    let path = summary.map(|it| &*it.path).filter(|it| !it.is_empty());
    let about = identity(
        &notice.id,
        if is_alert { "alert" } else { "event" },
        notice.kind().as_str(),
    )
    .optional("category", category.map(|it| [it]))
    .with("type", [kind]);
    let document = heading(notice.time, &notice.host, &notice.user)
        .with("message", notice.message())
        .with("event", about)
        .optional("file", path.map(file))
        .with(PRODUCT, object().and(notice.fields()));
    put(out, document);
}

fn heading(time: Timestamp, host: &str, user: &str) -> Object<impl Members> {
    object()
        .with("@timestamp", json::time(time))
        .with("ecs", object().with("version", VERSION))
        .with("host", object().with("name", host))
        .with("user", object().with("name", user))
}

fn identity(id: impl Display, kind: &str, action: &str) -> Object<impl Members> {
    object()
        .with("id", Shown(id))
        .with("kind", kind)
        .with("module", PRODUCT)
        .with("action", action)
}

fn file(path: &str) -> impl Serialize {
    object().text("path", path).text("name", file_name(path))
}

/// `event.category` and `event.type`, in the pairs that the schema expects.
fn classify(event: &Event) -> (Option<&'static str>, &'static [&'static str]) {
    let (category, kinds): (_, &[_]) = match (event.file_action(), event.raw.op) {
        (Some(action), _) => ("file", file_type(action)),
        (None, Op::Exec) => ("process", &["start"]),
        (None, Op::Syscall) => ("process", &["info"]),
        (None, Op::Connect) if event.is_refused() => ("network", &["connection", "denied"]),
        (None, Op::Connect) if event.raw.traffic().is_some() => ("network", &["connection", "end"]),
        (None, Op::Connect) => ("network", &["connection", "allowed"]),
        (None, _) => return (None, &["info"]),
    };
    (Some(category), kinds)
}

fn file_type(action: FileAction) -> &'static [&'static str] {
    match action {
        FileAction::Create => &["creation"],
        FileAction::Delete => &["deletion"],
        FileAction::Read => &["access"],
        FileAction::Inspect => &["info"],
        _ => &["change"],
    }
}

/// On a start, the schema means the program that is started, and not the one that asks.
fn process(event: &Event) -> impl Serialize {
    let program = match event.raw.op {
        Op::Exec => &event.path,
        _ => &event.exe,
    };
    let has_args = !event.raw.argv.is_empty();
    let parent = event.raw.ppid.map(|pid| object().with("pid", pid));
    object()
        .with("pid", event.raw.pid)
        .text("executable", program)
        .text("name", file_name(program))
        .text("working_directory", &event.cwd)
        .optional("args", has_args.then(|| Vec::from_iter(event.args())))
        .optional("command_line", has_args.then(|| event.command_line()))
        .optional("parent", parent)
}
