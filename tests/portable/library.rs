//! The library, called from a program that is not aixgate and has threads of its own: this one.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use aixgate::{Decision, Error, Ledger, Op, Policy, Verdict};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use crate::example;
use crate::world::{SECRET, World, run};

const AS_HOST: &str = "AIXGATE_TEST_AS_HOST";

/// Runs the calling test again as a world's user, and there calls `body`. Gives what that printed.
fn in_a_world(body: impl FnOnce()) -> Option<String> {
    if std::env::var_os(AS_HOST).is_some() {
        body();
        return None;
    }
    let world = World::new();
    world.write(".env", SECRET);
    let (this, host) = (std::env::current_exe().unwrap(), world.path("/bin/host"));
    if std::fs::hard_link(&this, &host).is_err() {
        run(Command::new("cp").args([&this, &host])).ok();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = world.command(host);
    let printed = run(command
        .args(["--exact", &test, "--nocapture"])
        .env(AS_HOST, ""))
    .ok();
    assert!(printed.contains("1 passed"), "{printed}");
    Some(printed)
}

fn policy() -> Policy {
    Policy::for_project(".").load().unwrap()
}

#[test]
fn the_example_runs_a_command_and_reads_its_refusal() {
    if let Some(printed) = in_a_world(|| example::main().unwrap()) {
        for line in [
            "the policy says deny by deny:**/.env",
            r#"status 0, output "done\n""#,
            r#"/project/.env" by deny:**/.env"#,
        ] {
            assert!(printed.contains(line), "{printed}");
        }
    }
}

#[test]
fn threads_run_sessions_at_once_and_keep_their_signals() {
    in_a_world(|| {
        let policy = policy();
        let session = |status: u8| {
            let mask = SigSet::thread_get_mask().unwrap();
            let shell = policy.command("sh").args(["-c", &format!("exit {status}")]);
            let finished = shell.run().unwrap();
            assert_eq!(
                (finished.status, SigSet::thread_get_mask().unwrap()),
                (status, mask)
            );
            finished.session
        };
        let ids = std::thread::scope(|scope| {
            let threads = [3, 125, 127].map(|status| scope.spawn(move || session(status)));
            threads.map(|thread| thread.join().unwrap())
        });
        let ledger = Ledger::own().unwrap();
        for id in ids {
            assert!(ledger.sessions().unwrap().contains(&id));
            assert!(
                ledger
                    .events(id)
                    .unwrap()
                    .any(|it| it.unwrap().op == Op::Exec)
            );
        }
        let key = ledger.key().unwrap();
        assert_eq!(ledger.verify(key).unwrap(), Verdict::Intact);

        let file = format!("../../.aixgate/ledger/sessions/{}.redb", ids[0]);
        std::fs::remove_file(file).unwrap();
        assert_eq!(ledger.verify(key).unwrap(), Verdict::Tampered);
        assert!(matches!(ledger.events(ids[0]), Err(Error::Tampered(_))));
    });
}

#[test]
fn a_running_command_can_be_heard_and_stopped() {
    in_a_world(|| {
        let shell = policy()
            .command("sh")
            .args(["-c", "echo $TZ$OTHER; exec sleep 100000"]);
        let shell = shell.env("TZ", "passed").env("OTHER", "withheld");
        let mut running = shell.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(running.child().stdout.take().unwrap()).lines();
        let first = lines.next().unwrap().unwrap();
        kill(Pid::from_raw(running.child().id() as i32), Signal::SIGTERM).unwrap();
        assert_eq!(
            (first.as_str(), running.wait().unwrap().status),
            ("passed", 143)
        );
    });
}

#[test]
fn options_reach_both_the_rulings_and_the_command() {
    in_a_world(|| {
        std::fs::write("../note", "hello").unwrap();
        let wider = Policy::for_project(".")
            .allow_read("../note")
            .load()
            .unwrap();
        assert_eq!(wider.writing("../note").decision, Decision::Deny);
        for (policy, decision, status) in
            [(policy(), Decision::Deny, 1), (wider, Decision::Allow, 0)]
        {
            assert_eq!(policy.reading("../note").decision, decision);
            assert_eq!(
                policy
                    .command("cat")
                    .args(["../note"])
                    .run()
                    .unwrap()
                    .status,
                status
            );
        }
    });
}

#[test]
fn each_failure_is_an_error_of_its_kind() {
    in_a_world(|| {
        let missing = Policy::for_project(".").file("nowhere.yaml").load();
        assert!(matches!(missing, Err(Error::Policy(it)) if it.contains("nowhere.yaml")));
        assert!(matches!(
            policy().command("no-such").run(),
            Err(Error::NotFound(_))
        ));
        for (binary, cause) in [
            ("no-such", "cannot find no-such"),
            ("false", "without an answer"),
        ] {
            let ran = policy().command("true").binary(binary).run();
            assert!(matches!(ran, Err(Error::Sandbox(it)) if it.contains(cause)));
        }
        std::fs::write(".aixgate.yaml", "{profile: mine, default: allow}").unwrap();
        let untrusted = policy().command("true").run();
        assert!(matches!(untrusted, Err(Error::Sandbox(it)) if it.contains("not trusted")));
        assert!(matches!(
            Ledger::at("nowhere").sessions(),
            Err(Error::Ledger(_))
        ));
    });
}
