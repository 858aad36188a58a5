//! The Open Cybersecurity Schema Framework, with its `host` and `security_control` profiles.

use std::fmt::Display;

use aixgate_ledger::{Decision, Op, Traffic};
use jiff::Timestamp;
use serde::Serialize;

use super::event::{FileAction, file_name};
use super::json::{Members, Object, Shown, object, put};
use super::{Event, MessageKind, Notice, PRODUCT, Severity};

const VERSION: &str = "1.8.0";

/// A number of the schema's, and its caption.
type Code = (u32, &'static str);

const BASE: Code = (0, "Base Event");
const FILE: Code = (1001, "File System Activity");
const KERNEL: Code = (1003, "Kernel Activity");
const PROCESS: Code = (1007, "Process Activity");
const FINDING: Code = (2004, "Detection Finding");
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
    let Event { header, raw, .. } = event;
    let metadata = metadata(event.id(), &header.version).with("sequence", event.seq());
    let policy = (!raw.rule.is_empty()).then(|| object().with("name", raw.rule));
    let traffic = raw.traffic().map(|traffic| {
        object()
            .with("bytes_out", traffic.sent)
            .with("bytes_in", traffic.received)
    });
    let error = event.connection_error();
    let own = event.own_fields().text("hash", event.hash);
    // Each class requires the member that says what the event is about.
    let document = heading(class, activity, event.time(), event.severity())
        .with("message", Shown(event.message()))
        .with("action_id", action.0)
        .with("action", action.1)
        .with("disposition_id", disposition.0)
        .with("disposition", disposition.1)
        .with("metadata", metadata)
        .with("device", device(&header.host))
        .with("actor", actor(event))
        .optional("policy", policy)
        .optional("process", (class == PROCESS).then(|| launched(event)))
        .optional("dst_endpoint", (class == NETWORK).then(|| endpoint(event)))
        .optional("kernel", (class == KERNEL).then(|| kernel(raw.detail)))
        .optional("file", (class == FILE).then(|| file(&event.path)))
        .optional(
            "file_result",
            (raw.op == Op::Rename).then(|| file(&event.target)),
        )
        .optional("traffic", traffic)
        .optional("status_id", error.map(|_| FAILURE))
        .text("status_detail", error.unwrap_or_default())
        .with("unmapped", object().and(own));
    put(out, document);
}

pub fn notice(notice: &Notice, out: &mut Vec<u8>) {
    let summary = notice.summary();
    let (class, activity) = match notice.kind() {
        MessageKind::Head => (BASE, (OTHER, "Signed Head")),
        MessageKind::Digest => (BASE, (OTHER, "Signed Digest")),
        MessageKind::Start => (LIFECYCLE, (3, "Start")),
        MessageKind::Session => (LIFECYCLE, (4, "Stop")),
        MessageKind::Finding => (FINDING, (1, "Create")),
        MessageKind::Change => {
            let action = FileAction::of_change(summary.and_then(|it| it.change));
            (FILE, file_activity(action))
        }
        MessageKind::Traffic => (BASE, (OTHER, "Traffic")),
        MessageKind::Step | MessageKind::Event => (BASE, (OTHER, "Step")),
    };
    let changed = summary.filter(|_| class == FILE).map(|it| file(&it.path));
    let finding = object()
        .with("uid", &notice.id)
        .with("title", notice.message());
    let actor = object().with("user", object().with("name", &notice.user));
    let app = (class == LIFECYCLE).then(|| object().with("name", PRODUCT));
    let document = heading(class, activity, notice.time, notice.severity())
        .with("message", notice.message())
        .with("metadata", metadata(&notice.id, env!("CARGO_PKG_VERSION")))
        .with("device", device(&notice.host))
        .with("actor", actor)
        .with("unmapped", object().and(notice.fields()))
        .optional("file", changed)
        .optional("finding_info", (class == FINDING).then_some(finding))
        .optional("app", app);
    put(out, document);
}

fn classify(event: &Event) -> (Code, Code) {
    match (event.file_action(), event.raw.op) {
        (Some(action), _) => (FILE, file_activity(action)),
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

fn file_activity(action: FileAction) -> Code {
    match action {
        FileAction::Create => (1, "Create"),
        FileAction::Read => (2, "Read"),
        FileAction::Update => (3, "Update"),
        FileAction::Delete => (4, "Delete"),
        FileAction::Rename => (5, "Rename"),
        FileAction::SetTimes => (6, "Set Attributes"),
        FileAction::SetAccess => (7, "Set Security"),
        FileAction::Inspect => (8, "Get Attributes"),
    }
}

fn heading(
    class: Code,
    activity: Code,
    time: Timestamp,
    severity: Severity,
) -> Object<impl Members> {
    let severity = match severity {
        Severity::Info => 1,
        Severity::Warning => 3,
        Severity::Error => 4,
    };
    object()
        .with("time", time.as_millisecond())
        .with("category_uid", class.0 / 1000)
        .with("class_uid", class.0)
        .with("class_name", class.1)
        .with("activity_id", activity.0)
        .with("activity_name", activity.1)
        .with("type_uid", class.0 * 100 + activity.0)
        .with("severity_id", severity)
}

fn metadata(id: impl Display, release: &str) -> Object<impl Members> {
    let product = object()
        .with("name", PRODUCT)
        .with("vendor_name", PRODUCT)
        .text("version", release);
    object()
        .with("version", VERSION)
        .with("profiles", ["host", "security_control"])
        .with("product", product)
        .with("uid", Shown(id))
}

fn device(host: &str) -> impl Serialize {
    object()
        .with("type_id", UNKNOWN_TYPE)
        .with("hostname", host)
}

fn actor(event: &Event) -> impl Serialize {
    let user = object()
        .with("name", &event.header.user)
        .with("uid", Shown(event.header.uid));
    let process = object()
        .with("pid", event.raw.pid)
        .optional("file", (!event.exe.is_empty()).then(|| file(&event.exe)));
    object()
        .with("user", user)
        .with("session", object().text("uid", event.session_id))
        .with("process", process)
}

fn endpoint(event: &Event) -> impl Serialize {
    let peer = event.peer();
    let key = if peer.port.is_some() {
        "hostname"
    } else {
        "name"
    };
    object()
        .optional("ip", peer.ip)
        .optional(key, peer.ip.is_none().then_some(peer.address))
        .optional("port", peer.port)
}

fn kernel(call: &str) -> impl Serialize {
    const SYSTEM_CALL: u32 = 2;
    object()
        .with("type_id", SYSTEM_CALL)
        .with("name", call)
        .text("system_call", call)
}

fn launched(event: &Event) -> impl Serialize {
    let has_args = !event.raw.argv.is_empty();
    let parent = event.raw.ppid.map(|pid| object().with("pid", pid));
    object()
        .with("pid", event.raw.pid)
        .text("name", file_name(&event.path))
        .with("file", file(&event.path))
        .optional("cmd_line", has_args.then(|| event.command_line()))
        .text("working_directory", &event.cwd)
        .optional("parent_process", parent)
}

fn file(path: &str) -> impl Serialize {
    object()
        .with("type_id", UNKNOWN_TYPE)
        .with("name", file_name(path))
        .text("path", path)
}
