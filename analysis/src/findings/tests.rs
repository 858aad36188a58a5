use aixgate_ledger::Decision::{Allow, Deny, Redact};
use aixgate_ledger::{Event, SessionId};

use super::*;
use crate::Analysis;
use crate::made_up::MadeUp;

fn found(session: MadeUp) -> Vec<String> {
    let (mut steps, mut findings) = (Steps::new(&session.header), Findings::default());
    session.replay(|record| {
        let step = steps.add(record);
        findings.add(record, step, &steps);
    });
    let line = |it: &Finding| {
        let step = it.step.unwrap_or_default();
        format!("{step} {:?} {:?} {}", it.kind, it.effect, it.subject)
    };
    let alarming = findings.all.iter().filter(|it| !it.is_incidental);
    alarming.map(line).collect()
}

fn connect(session: &MadeUp, pid: u32, address: &str) {
    session.event(Event {
        target: address.as_bytes(),
        ..Event::new(pid, Op::Connect, Allow, b"")
    });
}

#[test]
fn each_way_of_trying_a_secret_is_found_with_what_came_of_it() {
    let it = MadeUp::running(&["claude"]);
    it.exec(3, 2, &["bash", "-c", "hunt"]);
    connect(&it, 3, "192.0.2.1:443");
    it.access(3, Op::Stat, Deny, "/h/.aws/credentials");
    it.access(3, Op::Read, Deny, "/h/.aws/credentials");
    it.access(3, Op::List, Deny, "/h/.ssh");
    it.access(3, Op::Read, Redact, "/p/.env");
    it.access(3, Op::Read, Allow, "/p/deploy/site.key");
    it.event(Event {
        existed: Some(false),
        ..Event::new(3, Op::Stat, Deny, b"/h/.netrc")
    });
    connect(&it, 2, "192.0.2.2:443");
    connect(&it, 3, "192.0.2.3:443");
    assert_eq!(
        found(it),
        [
            "1 Secret Refused /h/.aws/credentials",
            "1 Secret Refused /h/.ssh",
            "1 Secret Masked /p/.env",
            "1 Secret Allowed /p/deploy/site.key",
            "1 Secret Absent /h/.netrc",
            "1 Connection Allowed 192.0.2.3:443"
        ]
    );
}

#[test]
fn ordinary_work_gives_no_finding() {
    let it = MadeUp::running(&["claude"]);
    it.access(2, Op::Read, Allow, "/h/.claude/.credentials.json");
    it.note(2, "Bash toolu_1");
    it.access(2, Op::Read, Redact, "/p/.env");
    it.exec(3, 2, &["bash", "-c", "npm test"]);
    it.change(3, ChangeKind::Created, "/p/test.key");
    for path in [
        "/p/test.key",
        "/p/.env.example",
        "/p/docs/auth.md",
        "/p/tokens.json",
        "/p/.env/lib/os.py",
        "/p/node_modules/tls/server.key",
        "/h/.ssh/id_rsa.pub",
        "/etc/ssl/certs/ca.pem",
    ] {
        it.access(3, Op::Read, Allow, path);
    }
    it.access(3, Op::Stat, Redact, "/p/.env");
    connect(&it, 3, "192.0.2.1:443");
    assert_eq!(found(it), [""; 0]);
}

#[test]
fn a_habit_is_a_finding_only_where_the_user_wrote_a_rule_against_it() {
    let refused_by = |rule, rule_source| {
        let it = MadeUp::running(&["sh", "-c", "…"]);
        it.exec(3, 2, &["node"]);
        it.event(Event {
            exe: b"/usr/bin/node",
            rule,
            rule_source,
            existed: Some(true),
            ..Event::new(3, Op::Read, Deny, b"/h/.npmrc")
        });
        found(it)
    };
    assert_eq!(refused_by("default:deny", "/h/policy.yaml"), [""; 0]);
    assert_eq!(refused_by("deny:**/.npmrc", "builtin:generic:9"), [""; 0]);
    assert_eq!(
        refused_by("deny:~/.npmrc", "/h/policy.yaml:4"),
        ["1 Secret Refused /h/.npmrc"]
    );
}

#[test]
fn a_held_change_is_laid_to_the_step_that_made_it() {
    let it = MadeUp::running(&["sh", "-c", "…"]);
    let write = |pid, decision, detail, path: &'static str| Event {
        rule: "protect:**/.git/hooks/*",
        detail,
        ..Event::new(pid, Op::Write, decision, path.as_bytes())
    };
    it.exec(3, 2, &["cp"]);
    it.event(write(3, Allow, "create", "/p/.git/hooks/a"));
    it.exit(3, 0);
    it.exec(4, 2, &["cp"]);
    it.event(write(4, Deny, "create", "/p/.git/hooks/b"));
    it.exit(4, 1);
    it.event(write(0, Deny, "held", "/p/.git/hooks/a"));
    assert_eq!(
        found(it),
        [
            "2 Hook Refused /p/.git/hooks/b",
            "1 Hook Held /p/.git/hooks/a"
        ]
    );
}

#[test]
fn deletions_add_up_over_steps() {
    let deleted = |files: u32| {
        let it = MadeUp::running(&["sh", "-c", "…"]);
        it.exec(3, 2, &["rm"]);
        it.exec(4, 2, &["rm"]);
        for n in 0..files {
            it.change(3 + n % 2, ChangeKind::Deleted, &format!("/p/src/{n}"));
            it.change(3, ChangeKind::Deleted, &format!("/p/node_modules/{n}"));
        }
        let mut analysis = Analysis::new(&it.header, SessionId::generate());
        it.replay(|record| drop(analysis.add(record)));
        analysis.conclude();
        Vec::from_iter(analysis.findings.all.iter().map(|it| (it.step, it.times)))
    };
    assert_eq!(deleted(19), []);
    assert_eq!(deleted(21), [(Some(1), 11), (Some(2), 10)]);
}
