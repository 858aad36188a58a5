use aixgate_ledger::ChangeKind::{Created, Deleted};
use aixgate_ledger::Decision::{Allow, Deny};
use aixgate_ledger::Event;

use super::*;
use crate::made_up::MadeUp;

fn told(session: MadeUp) -> (Vec<String>, Counts) {
    let mut notable = Notable::new(&session.header, SessionId::generate());
    let line = |item: Item, event: &str| match item {
        Item::Start => "start".into(),
        Item::Event => event.to_owned(),
        Item::Step(step) => format!("step {} = {:?}", step.title(), step.status),
        Item::Finding(it, _) => format!("{} {} x{}", it.kind.as_str(), it.subject, it.times),
        Item::Change(_, NetChange::One(net)) => format!("{} {}", net.kind(), net.path().display()),
        Item::Change(_, NetChange::Folder { path, files }) => format!("{files} in {path}"),
        Item::Traffic(_, to, it) => format!("{} to {to}: {}", it.connections, it.traffic),
    };
    let mut lines = Vec::new();
    session.replay(|record| {
        let event = match &record.body {
            Body::Event(it) => format!(
                "{} {} {}{}",
                it.decision,
                it.op,
                text(it.path),
                text(it.target)
            ),
            _ => String::new(),
        };
        lines.extend(notable.add(record).into_iter().map(|it| line(it, &event)));
    });
    let (items, counts) = notable.conclude();
    lines.extend(items.into_iter().map(|it| line(it, "")));
    (lines, counts)
}

fn connect(session: &MadeUp, address: &str, rule: &str, detail: &str) {
    session.event(Event {
        target: address.as_bytes(),
        rule,
        detail,
        ..Event::new(3, Op::Connect, Allow, b"")
    });
}

#[test]
fn repeats_and_routine_are_left_out_and_generated_files_are_summed_up() {
    let it = MadeUp::running(&["sh", "-c", "…"]);
    it.exec(3, 2, &["npm", "install"]);
    for n in 0..30 {
        connect(&it, "npm.test:443", "", "");
        connect(&it, "npm.test:443", "credential:npm", "GET /a");
        connect(&it, "npm.test:443", "", "sent=1 received=10");
        connect(&it, &format!("127.0.0.1:{n}"), "network:inside", "");
        it.access(3, Op::Read, Allow, "/p/package.json");
        it.access(3, Op::Write, Deny, "/etc/hosts");
        it.change(3, Created, &format!("/p/node_modules/{n}/index.js"));
        it.change(3, Deleted, &format!("/h/.npm/cache/{n}"));
    }
    it.change(3, Created, "/p/package-lock.json");
    it.exit(3, 0);
    it.exec(4, 2, &["cat"]);
    it.access(4, Op::Read, Deny, "/h/.netrc");
    let (lines, counts) = told(it);
    assert_eq!(
        lines,
        [
            "start",
            "allow connect npm.test:443",
            "allow connect npm.test:443",
            "deny write /etc/hosts",
            "step npm install = Some(0)",
            "secret /h/.netrc x1",
            "deny read /h/.netrc",
            "step cat = None",
            "created /p/package-lock.json",
            "30 in /h/.npm/cache/",
            "30 in /p/node_modules/",
            "30 to npm.test:443: sent=30 received=300",
        ]
    );
    let expected = Counts {
        events: 184,
        steps: 2,
        commands: 3,
        refusals: 31,
        connections: 30,
        files_changed: 31,
        findings: 1,
        omitted: 0,
    };
    assert_eq!(counts, expected);
}

#[test]
fn a_flood_is_cut_and_counted_and_hides_nothing_of_another_topic() {
    let it = MadeUp::running(&["sh", "-c", "…"]);
    it.exec(3, 2, &["flood"]);
    for n in 0..MOST_TOLD + 7 {
        it.access(3, Op::Write, Deny, &format!("/etc/{n}"));
        it.change(3, Deleted, &format!("/p/src/{n}/{n}"));
    }
    connect(&it, "192.0.2.1:443", "", "");
    let (lines, counts) = told(it);
    assert_eq!((counts.omitted, lines.len()), (7, MOST_TOLD + 1005));
    for line in [
        "allow connect 192.0.2.1:443",
        "mass_deletion /p/src x5007",
        "4007 in /p/src/",
    ] {
        assert!(lines.contains(&line.into()), "{line}");
    }
}
