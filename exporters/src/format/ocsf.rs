//! The Open Cybersecurity Schema Framework, with its `host` and `security_control` profiles.

use std::fmt::Display;

use aixgate_ledger::{Decision, Op, Traffic};
use jiff::Timestamp;

use super::event::{FileAction, file_name};
use super::{About, Event, Notice, Object, PRODUCT, Severity};

const VERSION: &str = "1.8.0";

/// A number of the schema's, and its caption.
type Code = (u32, &'static str);

const BASE: Code = (0, "Base Event");
const FILE: Code = (1001, "File System Activity");
const KERNEL: Code = (1003, "Kernel Activity");
const PROCESS: Code = (1007, "Process Activity");
const NETWORK: Code = (4001, "Network Activity");
const LIFECYCLE: Code = (6002, "Application Lifecycle");

const OTHER: u32 = 99;
const FAILURE: u32 = 2;
const UNKNOWN_TYPE: u32 = 0;

pub fn event(event: &Event, out: &mut Vec<u8>) {
    let (class, activity) = classify(event);
    let (action, disposition) = match event.raw.decision {
        Decision::Allow => ((1, "Allowed"), (1, "Allowed")),
        // A question or its answer. The access that follows is an event of its own.
        Decision::Prompt => ((3, "Observed"), (23, "Challenge")),
        Decision::Deny => ((2, "Denied"), (2, "Blocked")),
        Decision::Redact => ((4, "Modified"), (OTHER, "Redacted")),
    };
    Object::write(out, |json| {
        heading(json, class, activity, event.time(), event.severity());
        json.shown("message", event.message())
            .value("action_id", action.0)
            .word("action", action.1)
            .value("disposition_id", disposition.0)
            .word("disposition", disposition.1)
            .object("metadata", |json| {
                metadata(json, event.id(), &event.header.version);
                json.value("sequence", event.seq());
            })
            .object("device", |json| device(json, &event.header.host))
            .object("actor", |json| actor(json, event));
        if !event.raw.rule.is_empty() {
            json.object("policy", |json| {
                json.text("name", event.raw.rule);
            });
        }
        subject(json, event);
        if let Some(traffic) = event.raw.traffic() {
            json.object("traffic", |json| {
                json.value("bytes_out", traffic.sent)
                    .value("bytes_in", traffic.received);
            });
        }
        if let Some(error) = event.connection_error() {
            json.value("status_id", FAILURE)
                .text("status_detail", error);
        }
        json.object("unmapped", |json| {
            event.own_fields(json);
            json.text("hash", event.hash);
        });
    });
}

pub fn notice(notice: &Notice, out: &mut Vec<u8>) {
    let (class, activity) = match notice.about {
        About::Head(_) => (BASE, (OTHER, "Signed Head")),
        About::Digest(_) => (BASE, (OTHER, "Signed Digest")),
        About::Session { .. } => (LIFECYCLE, (4, "Stop")),
    };
    Object::write(out, |json| {
        heading(json, class, activity, notice.time, notice.severity());
        json.text("message", &notice.message())
            .object("metadata", |json| {
                metadata(json, &notice.id, env!("CARGO_PKG_VERSION"));
            })
            .object("device", |json| device(json, &notice.host))
            .object("actor", |json| {
                json.object("user", |json| {
                    json.value("name", &notice.user);
                });
            })
            .object("unmapped", |json| notice.fields(json));
        if class == LIFECYCLE {
            json.object("app", |json| {
                json.word("name", PRODUCT);
            });
        }
    });
}

fn classify(event: &Event) -> (Code, Code) {
    match (event.file_action(), event.raw.op) {
        (Some(FileAction::Create), _) => (FILE, (1, "Create")),
        (Some(FileAction::Read), _) => (FILE, (2, "Read")),
        (Some(FileAction::Update), _) => (FILE, (3, "Update")),
        (Some(FileAction::Delete), _) => (FILE, (4, "Delete")),
        (Some(FileAction::Rename), _) => (FILE, (5, "Rename")),
        (Some(FileAction::SetTimes), _) => (FILE, (6, "Set Attributes")),
        (Some(FileAction::SetAccess), _) => (FILE, (7, "Set Security")),
        (Some(FileAction::Inspect), _) => (FILE, (8, "Get Attributes")),
        (None, Op::Exec) => (PROCESS, (1, "Launch")),
        (None, Op::Connect) => match (event.raw.traffic(), event.connection_error()) {
            (None, _) => (NETWORK, (1, "Open")),
            (Some(traffic), Some(_)) if traffic == Traffic::default() => (NETWORK, (4, "Fail")),
            (Some(_), _) => (NETWORK, (2, "Close")),
        },
        (None, Op::Syscall) => (KERNEL, (4, "Invoke")),
        (None, _) => (BASE, (OTHER, "Note")),
    }
}

fn heading(json: &mut Object, class: Code, activity: Code, time: Timestamp, severity: Severity) {
    let severity = match severity {
        Severity::Info => 1,
        Severity::Warning => 3,
        Severity::Error => 4,
    };
    json.value("time", time.as_millisecond())
        .value("category_uid", class.0 / 1000)
        .value("class_uid", class.0)
        .word("class_name", class.1)
        .value("activity_id", activity.0)
        .word("activity_name", activity.1)
        .value("type_uid", class.0 * 100 + activity.0)
        .value("severity_id", severity);
}

fn metadata(json: &mut Object, id: impl Display, release: &str) {
    json.word("version", VERSION)
        .member("profiles", |out| {
            out.extend_from_slice(br#"["host","security_control"]"#);
        })
        .object("product", |json| {
            json.word("name", PRODUCT)
                .word("vendor_name", PRODUCT)
                .text("version", release);
        })
        .shown("uid", id);
}

fn device(json: &mut Object, host: &str) {
    json.value("type_id", UNKNOWN_TYPE).string("hostname", host);
}

fn actor(json: &mut Object, event: &Event) {
    json.object("user", |json| {
        json.string("name", &event.header.user)
            .shown("uid", event.header.uid);
    })
    .object("session", |json| {
        json.text("uid", event.session_id);
    })
    .object("process", |json| {
        json.value("pid", event.raw.pid);
        if !event.exe.is_empty() {
            json.object("file", |json| file(json, &event.exe));
        }
    });
}

/// What the class requires the event to be about.
fn subject(json: &mut Object, event: &Event) {
    match event.raw.op {
        Op::Note => json,
        Op::Exec => json.object("process", |json| launched(json, event)),
        Op::Connect => json.object("dst_endpoint", |json| {
            let peer = event.peer();
            match (peer.ip, peer.port) {
                (Some(ip), _) => json.value("ip", ip),
                (None, Some(_)) => json.value("hostname", peer.address),
                (None, None) => json.value("name", peer.address),
            }
            .optional("port", peer.port);
        }),
        Op::Syscall => json.object("kernel", |json| {
            const SYSTEM_CALL: u32 = 2;
            json.value("type_id", SYSTEM_CALL)
                .value("name", event.raw.detail)
                .text("system_call", event.raw.detail);
        }),
        Op::Rename => json
            .object("file", |json| file(json, &event.path))
            .object("file_result", |json| file(json, &event.target)),
        Op::Read | Op::Write | Op::Stat | Op::Unlink | Op::List => {
            json.object("file", |json| file(json, &event.path))
        }
    };
}

fn launched(json: &mut Object, event: &Event) {
    json.value("pid", event.raw.pid)
        .text("name", file_name(&event.path))
        .object("file", |json| file(json, &event.path))
        .text("cmd_line", &event.command_line())
        .text("working_directory", &event.cwd);
    if let Some(ppid) = event.raw.ppid {
        json.object("parent_process", |json| {
            json.value("pid", ppid);
        });
    }
}

fn file(json: &mut Object, path: &str) {
    json.value("type_id", UNKNOWN_TYPE)
        .string("name", file_name(path))
        .text("path", path);
}
