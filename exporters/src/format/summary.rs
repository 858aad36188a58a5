//! The notices that sum a session up: its start, steps, findings, net changes and traffic.
//! `docs/notable.md` lists their fields.

use aixgate_analysis::changes::bytes;
use aixgate_analysis::findings::{Finding, Kind};
use aixgate_analysis::history::{Net, State};
use aixgate_analysis::notable::{Carried, Counts, Item, NetChange};
use aixgate_analysis::steps::Step;
use aixgate_analysis::{Origin, recorded_policy};
use aixgate_ledger::{ChangeKind, Hash, Header, text};
use jiff::Timestamp;

use super::MessageKind;
use super::own::OwnFields;
use super::shorten::clip;

/// A step's title can hold twenty whole scripts. The ledger has them.
const LONGEST_TITLE: usize = 4000;
const LONGEST_MESSAGE: usize = 300;

pub struct Summary {
    pub kind: MessageKind,
    /// The part of its id after the session's.
    pub name: String,
    pub message: String,
    /// The file that it is about, if it is about one.
    pub path: String,
    pub change: Option<ChangeKind>,
    pub fields: OwnFields<'static>,
}

impl Summary {
    /// `None` for an event, which goes as it is.
    pub fn of(item: Item, header: &Header) -> Option<Self> {
        Some(match item {
            Item::Event => return None,
            Item::Start => start(header),
            Item::Step(it) => step(&it),
            Item::Finding(it, title) => finding(&it, &title),
            Item::Change(number, NetChange::One(net)) => change(number, &net),
            Item::Change(number, NetChange::Folder { path, files }) => folder(number, path, files),
            Item::Traffic(number, address, carried) => traffic(number, address, carried),
        })
    }

    fn new(kind: MessageKind, name: String, message: &str, fields: OwnFields<'static>) -> Self {
        Self {
            kind,
            name,
            message: clip(message, LONGEST_MESSAGE).into(),
            path: String::new(),
            change: None,
            fields,
        }
    }

    fn about_file(mut self, path: &str) -> Self {
        self.path = path.into();
        self.fields = self.fields.text("path", path.to_owned());
        self
    }
}

fn start(header: &Header) -> Summary {
    let of_policy = |key: &str| header.policy[key].as_str().unwrap_or_default().to_owned();
    let words = |words: &[String]| Vec::from(words).into_iter().map(Into::into);
    let fields = OwnFields::default()
        .words("argv", words(&header.command))
        .text("project", header.project.clone().unwrap_or_default())
        .text("cwd", header.cwd.clone())
        .text("version", header.version.clone())
        .text("backend", recorded_policy::backend(header))
        .text("policy_hash", recorded_policy::hash(header))
        .text("profile_source", of_policy("profile_source"))
        .flag("managed", recorded_policy::is_managed(header))
        .text("managed_policy", of_policy("managed_policy"))
        .words("unrecorded", words(&recorded_policy::unrecorded(header)))
        .words("warnings", words(&header.warnings));
    Summary::new(
        MessageKind::Start,
        "start".into(),
        "session started",
        fields,
    )
}

fn step(step: &Step) -> Summary {
    let (number, title) = (step.number, step.title());
    let started = Timestamp::from_microsecond(step.started).unwrap_or_default();
    let fields = OwnFields::default()
        .number("step", Some(number))
        .text("command", clip(&title, LONGEST_TITLE).into_owned())
        .text("tool_call", step.tool_call.clone())
        .text("started", format!("{started:.6}"))
        .number("exit_status", step.status)
        .number("seq", Some(step.first_seq));
    let message = format!("step {number}: {title}");
    Summary::new(
        MessageKind::Step,
        format!("step-{number}"),
        &message,
        fields,
    )
}

fn finding(finding: &Finding, title: &str) -> Summary {
    let (kind, effect) = (finding.kind.as_str(), finding.effect.as_str());
    let files = (finding.kind == Kind::MassDeletion).then_some(finding.times);
    let fields = OwnFields::default()
        .text("finding", kind)
        .text("effect", effect)
        .text("target", finding.address().to_owned())
        .number("files", files)
        .number("step", finding.step)
        .text("command", clip(title, LONGEST_TITLE).into_owned())
        .number("seq", Some(finding.seq))
        .number("pid", Some(finding.pid))
        .text("exe", finding.exe.clone());
    let name = format!("finding-{kind}-{}", finding.seq);
    let message = format!("{kind} {effect} {}", finding.subject);
    Summary::new(MessageKind::Finding, name, &message, fields).about_file(finding.path())
}

fn change(number: usize, net: &Net<Origin>) -> Summary {
    let path = text(bytes(net.old_path.as_deref().unwrap_or(net.path())));
    let target = net.moved.then(|| text(bytes(net.path())).into_owned());
    let hash = |state: &State| state.hash().map(|it| Hash(it).to_string());
    let fields = OwnFields::default()
        .text("change", net.kind().as_str())
        .text("target", target.unwrap_or_default())
        .text("blake3_before", hash(&net.before).unwrap_or_default())
        .text("blake3_after", hash(&net.after).unwrap_or_default())
        .number("step", net.last.step)
        .number("seq", Some(net.last.seq));
    let (name, message) = (format!("change-{number}"), format!("{} {path}", net.kind()));
    Summary {
        change: Some(net.kind()),
        ..Summary::new(MessageKind::Change, name, &message, fields).about_file(&path)
    }
}

fn folder(number: usize, path: String, files: u64) -> Summary {
    let fields = OwnFields::default()
        .text("change", "many")
        .number("files", Some(files));
    let message = format!("{files} files changed in {path}");
    Summary::new(
        MessageKind::Change,
        format!("change-{number}"),
        &message,
        fields,
    )
    .about_file(&path)
}

fn traffic(number: usize, address: String, carried: Carried) -> Summary {
    let message = format!("traffic {address} {}", carried.traffic);
    let fields = OwnFields::default()
        .text("target", address)
        .number("connections", Some(carried.connections))
        .number("sent", Some(carried.traffic.sent))
        .number("received", Some(carried.traffic.received));
    Summary::new(
        MessageKind::Traffic,
        format!("traffic-{number}"),
        &message,
        fields,
    )
}

/// What a session's end adds in the notable feed.
pub fn counts(counts: &Counts) -> OwnFields<'static> {
    OwnFields::default()
        .number("events", Some(counts.events))
        .number("steps", Some(counts.steps))
        .number("commands", Some(counts.commands))
        .number("refusals", Some(counts.refusals))
        .number("connections", Some(counts.connections))
        .number("files_changed", Some(counts.files_changed))
        .number("findings", Some(counts.findings))
        .number("omitted", Some(counts.omitted))
}
