//! The Elastic Common Schema.

use std::fmt::Display;

use aixgate_ledger::{Decision, Op};
use jiff::Timestamp;

use super::event::{FileAction, file_name};
use super::{About, Event, Notice, Object, PRODUCT};

const VERSION: &str = "8.17.0";

pub fn event(event: &Event, out: &mut Vec<u8>) {
    let Event { header, raw, .. } = event;
    Object::write(out, |json| {
        heading(json, event.time(), &header.host, &header.user);
        json.shown("message", event.message())
            .object("event", |json| {
                identity(json, event.id(), raw.op.as_str());
                let (category, kinds) = classify(event);
                let outcome = match raw.decision {
                    Decision::Allow if event.connection_error().is_some() => "failure",
                    Decision::Allow => "success",
                    Decision::Deny | Decision::Redact => "failure",
                    Decision::Prompt => "unknown",
                };
                json.optional("category", category.map(|it| [it]))
                    .value("type", kinds)
                    .word("outcome", outcome)
                    .value("sequence", event.seq())
                    .text("hash", event.hash);
            })
            .object("process", |json| process(json, event));
        if event.file_action().is_some() {
            json.object("file", |json| {
                json.text("path", &event.path)
                    .text("name", file_name(&event.path));
            });
        } else if raw.op == Op::Connect {
            let traffic = raw.traffic();
            if let Some(traffic) = traffic {
                json.object("source", |json| {
                    json.value("bytes", traffic.sent);
                });
            }
            json.object("destination", |json| {
                let peer = event.peer();
                json.text("address", peer.address)
                    .optional("domain", peer.domain())
                    .optional("ip", peer.ip)
                    .optional("port", peer.port)
                    .optional("bytes", traffic.map(|it| it.received));
            });
        }
        if !raw.rule.is_empty() {
            json.object("rule", |json| {
                json.text("name", raw.rule);
            });
        }
        json.object(PRODUCT, |json| {
            event.own_fields(json);
            json.text("session_id", event.session_id);
            if raw.op == Op::Exec {
                json.text("exe", &event.exe);
            }
        });
    });
}

pub fn notice(notice: &Notice, out: &mut Vec<u8>) {
    Object::write(out, |json| {
        heading(json, notice.time, &notice.host, &notice.user);
        json.text("message", &notice.message())
            .object("event", |json| {
                identity(json, &notice.id, notice.kind().as_str());
                match notice.about {
                    About::Head(_) | About::Digest(_) => json.value("type", ["info"]),
                    About::Session { .. } => {
                        json.value("category", ["session"]).value("type", ["end"])
                    }
                };
            })
            .object(PRODUCT, |json| notice.fields(json));
    });
}

fn heading(json: &mut Object, time: Timestamp, host: &str, user: &str) {
    json.time("@timestamp", time)
        .object("ecs", |json| {
            json.word("version", VERSION);
        })
        .object("host", |json| {
            json.value("name", host);
        })
        .object("user", |json| {
            json.value("name", user);
        });
}

fn identity(json: &mut Object, id: impl Display, action: &'static str) {
    json.shown("id", id)
        .word("kind", "event")
        .word("module", PRODUCT)
        .word("action", action);
}

/// `event.category` and `event.type`, in the pairs that the schema expects.
fn classify(event: &Event) -> (Option<&'static str>, &'static [&'static str]) {
    let (category, kinds): (_, &[_]) = match (event.file_action(), event.raw.op) {
        (Some(FileAction::Create), _) => ("file", &["creation"]),
        (Some(FileAction::Delete), _) => ("file", &["deletion"]),
        (Some(FileAction::Read), _) => ("file", &["access"]),
        (Some(FileAction::Inspect), _) => ("file", &["info"]),
        (Some(_), _) => ("file", &["change"]),
        (None, Op::Exec) => ("process", &["start"]),
        (None, Op::Syscall) => ("process", &["info"]),
        (None, Op::Connect) if event.is_refused() => ("network", &["connection", "denied"]),
        (None, Op::Connect) if event.raw.traffic().is_some() => ("network", &["connection", "end"]),
        (None, Op::Connect) => ("network", &["connection", "allowed"]),
        (None, _) => return (None, &["info"]),
    };
    (Some(category), kinds)
}

/// On a start, the schema means the program that is started, and not the one that asks.
fn process(json: &mut Object, event: &Event) {
    let program = match event.raw.op {
        Op::Exec => &event.path,
        _ => &event.exe,
    };
    json.value("pid", event.raw.pid)
        .text("executable", program)
        .text("name", file_name(program))
        .text("working_directory", &event.cwd);
    if !event.raw.argv.is_empty() {
        json.value("args", event.args().collect::<Vec<_>>())
            .text("command_line", &event.command_line());
    }
    if let Some(ppid) = event.raw.ppid {
        json.object("parent", |json| {
            json.value("pid", ppid);
        });
    }
}
