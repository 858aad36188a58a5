//! The record under kills, crowds, a full disk and suspension, and the `audit` settings of a policy.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use aixgate_ledger::{Body, Decision, Filter, Op, Reader};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde_json::Value;

use crate::auditing::{each, report};
use crate::world::{SECRET, World, run};

/// Starts a sandboxed script as a job of its own, as a shell would.
fn start(world: &World, script: &str) -> Child {
    let mut command = world.command(world.binary());
    command
        .args(["run", "--quiet", "--", "bash", "-c", script])
        .process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn next_line(session: &mut Child) -> String {
    BufReader::new(session.stdout.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap()
}

/// How many events of each session read `name` with this decision.
fn reads(world: &World, name: &str, decision: Decision) -> Vec<usize> {
    let filter = Filter {
        path: name.parse().ok(),
        ..Filter::default()
    };
    let reader = Reader::open(&world.path("~/.aixgate")).unwrap();
    let in_session = |info: &aixgate_ledger::SessionInfo| {
        let blocks = info.open().unwrap().blocks(0, &filter).unwrap();
        let count = |block: aixgate_ledger::Block| {
            let wanted = |record: &aixgate_ledger::Record| {
                matches!(&record.body, Body::Event(event) if filter.matches(record.micros, event)
                    && event.decision == decision
                    && (event.op == Op::Read || decision == Decision::Deny))
            };
            block.records().filter(wanted).count()
        };
        blocks
            .map(|block| count(block.unwrap().load().unwrap()))
            .sum()
    };
    reader.sessions(&filter).iter().map(in_session).collect()
}

/// Writes a policy that adds these `audit` settings to the default one, and gives its flags.
fn with_audit(world: &World, settings: &str) -> [&'static str; 2] {
    world.write(
        "policy.yaml",
        format!("profile: test\nextends: defaults/default\naudit: {{{settings}}}\n"),
    );
    ["--policy", "policy.yaml"]
}

fn world_with_notes() -> World {
    let world = World::new();
    world.write("notes", "hello");
    world
}

/// After a kill, the ledger is intact or was not made yet.
#[track_caller]
fn assert_no_alarm(world: &World) {
    let verified = world.aixgate(&["audit", "verify"]);
    let never_made = !world.path("~/.aixgate/ledger/host.redb").exists()
        && verified.stderr.contains("no ledger");
    assert!(verified.code == Some(0) || never_made, "{verified:?}");
}

const TEN_READS: &str = "for _ in {1..10}; do : < notes; done";

#[test]
fn a_killed_session_is_abandoned_with_its_events_and_the_next_one_runs() {
    let world = world_with_notes();
    let mut session = start(&world, &format!("{TEN_READS}; echo done; read"));
    assert_eq!(next_line(&mut session), "done");
    let began = Instant::now();
    while reads(&world, "notes", Decision::Allow) != [10] {
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "nothing is committed"
        );
        assert_eq!(each(&report(&world, &[], 0), "state"), ["open"]);
    }
    session.kill().unwrap();
    session.wait().unwrap();

    assert_eq!(each(&report(&world, &[], 0), "state"), ["abandoned"]);
    world.inside(TEN_READS).ok();
    assert!(
        world
            .aixgate(&["audit", "verify"])
            .ok()
            .contains("unproven")
    );
    assert_eq!(reads(&world, "notes", Decision::Allow), [10, 10]);
}

#[test]
fn two_hundred_kills_at_random_moments_never_look_like_tampering() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut abandoned = 0;
    for _ in 0..10 {
        let (world, began) = (world_with_notes(), Instant::now());
        world.inside(TEN_READS).ok();
        let life = began.elapsed();
        // The first kills then land in the first use.
        fs::remove_dir_all(world.path("~/.aixgate")).unwrap();
        for _ in 0..20 {
            let mut session = start(&world, TEN_READS);
            sleep(life.mul_f64(random.f64()));
            session.kill().unwrap();
            assert!(matches!(session.wait().unwrap().code(), None | Some(0)));
            assert_no_alarm(&world);
        }
        world.inside(TEN_READS).ok();
        let report = report(&world, &[], 0);
        for (state, reads) in
            each(&report, "state")
                .into_iter()
                .zip(reads(&world, "notes", Decision::Allow))
        {
            assert!(state == "abandoned" || (state, reads) == ("sealed", 10));
            abandoned += usize::from(state == "abandoned");
        }
    }
    assert!(
        abandoned >= 10,
        "only {abandoned} kills landed in a session"
    );
}

/// Random kills would seldom fall between two steps of the key ratchet, or of the first use.
#[test]
fn a_kill_at_any_flush_or_rename_of_the_start_is_recovered_from() {
    for (calls, at_least) in [("fdatasync", 6), ("fsync", 6), ("/^rename", 5)] {
        let killed_at = |nth: &u32| {
            let world = world_with_notes();
            let inject = format!("--inject={calls}:signal=KILL:when={nth}");
            let traced = run(world.command("strace").args([
                "-o",
                "/dev/null",
                &inject,
                "aixgate",
                "run",
                "--",
                "true",
            ]));
            assert!(matches!(traced.code, None | Some(0)), "{traced:?}");
            assert_no_alarm(&world);
            world.inside(TEN_READS).ok();
            assert_eq!(
                each(&report(&world, &[], 0), "state").last(),
                Some(&"sealed")
            );
            let slots = fs::read(world.path("~/.aixgate/keys/host.key")).unwrap();
            assert!(
                slots.chunks(32).any(|slot| slot == [0; 32]),
                "an old key was kept"
            );
            traced.code.is_none()
        };
        let kills = (1..).take_while(killed_at).count();
        assert!(kills >= at_least, "only {kills} kills at {calls}");
    }
}

/// A flush takes tens of milliseconds on some disks. strace follows only the main thread here.
#[test]
fn a_command_waits_for_six_flushes_before_it_starts() {
    let world = World::new();
    world.inside("true").ok();
    let flushes = world
        .outside("strace -qq -e signal=none -e fsync,fdatasync -y aixgate run --quiet -- true")
        .exits(0)
        .stderr;
    // The branches' tips are noted after the command has ended.
    let before = flushes.lines().take_while(|it| !it.contains("/held/tips/"));
    assert_eq!(before.count(), 6, "{flushes}");
}

#[test]
fn thirty_two_sessions_share_a_new_ledger_with_readers() {
    let world = world_with_notes();
    let mut sessions: Vec<_> = (0..32).map(|_| start(&world, TEN_READS)).collect();
    while sessions
        .iter_mut()
        .any(|session| session.try_wait().unwrap().is_none())
    {
        let verified = world.aixgate(&["audit", "verify"]);
        if !verified.stderr.contains("no ledger") {
            assert!(!verified.ok().contains("abandoned"));
            if cfg!(feature = "query") {
                assert_eq!(
                    world
                        .aixgate(&["audit", "query", "SELECT count(*)"])
                        .exits(0)
                        .stderr,
                    ""
                );
            }
        }
    }
    assert!(
        sessions
            .iter_mut()
            .all(|session| session.wait().unwrap().success())
    );
    assert_eq!(each(&report(&world, &[], 0), "state"), ["sealed"; 32]);
    assert_eq!(reads(&world, "notes", Decision::Allow), [10; 32]);
}

#[test]
fn a_suspended_session_blocks_neither_other_sessions_nor_readers() {
    let world = world_with_notes();
    let mut session = start(
        &world,
        &format!("{TEN_READS}; echo done; read; {TEN_READS}"),
    );
    assert_eq!(next_line(&mut session), "done");
    let job = Pid::from_raw(session.id() as i32);
    killpg(job, Signal::SIGTSTP).unwrap();
    assert!(matches!(
        waitpid(job, Some(WaitPidFlag::WUNTRACED)),
        Ok(WaitStatus::Stopped(..))
    ));

    world.inside(TEN_READS).ok();
    assert_eq!(each(&report(&world, &[], 0), "state"), ["open", "sealed"]);
    assert_eq!(reads(&world, "notes", Decision::Allow), [10, 10]);

    killpg(job, Signal::SIGCONT).unwrap();
    writeln!(session.stdin.as_ref().unwrap()).unwrap();
    assert!(session.wait().unwrap().success());
    assert_eq!(reads(&world, "notes", Decision::Allow), [20, 10]);
}

#[test]
fn a_full_disk_ends_the_session_and_leaves_a_valid_ledger() {
    let world = world_with_notes();
    world.mkdir(&world.path("~/.aixgate"));
    // The small disk needs a mount namespace. aixgate itself runs as the user again.
    let script = r#"
        mount -t tmpfs -o size=1m,mode=700 small ~/.aixgate
        as_user() { unshare --map-user="$1" --map-group="$1" aixgate "${@:2}"; echo "status $?"; }
        as_user "$1" run --quiet -- cat notes
        head -c -200000 < <(head -c "$(df -B1 --output=avail ~/.aixgate | tail -1)" /dev/zero) > ~/.aixgate/filler
        as_user "$1" run --quiet -- bash -c '
            echo started; while ((SECONDS < 20)); do /bin/true "$(head -c 9000 /dev/urandom | od -An)"; done; echo survived'
        cat /dev/zero >> ~/.aixgate/filler
        as_user "$1" run --quiet -- echo unrecorded
        aixgate audit verify | grep -oE ' (sealed|abandoned) |^Intact'
        rm ~/.aixgate/filler
        as_user "$1" run --quiet -- cat notes
        aixgate audit verify | grep -o ^Intact"#;
    let uid = world.outside("id -u").ok();
    let ran = run(world
        .command("unshare")
        .args(["-Urm", "bash", "-c", script, "-", uid.trim()]))
    .exits(0);
    let expected =
        "hellostatus 0 started status 125 status 125 sealed sealed Intact hellostatus 0 Intact";
    assert_eq!(
        ran.stdout.split_whitespace().collect::<Vec<_>>().join(" "),
        expected,
        "{}",
        ran.stderr
    );
    assert!(
        ran.stderr.contains(".redb: No space left"),
        "{}",
        ran.stderr
    );
}

#[test]
fn the_audit_log_has_every_event_and_rotates_as_config_yaml_says() {
    let world = world_with_notes();
    let flags = with_audit(&world, "log: ~/logs/audit.jsonl");
    world.inside_with(&flags, TEN_READS).ok();
    let log = world.read("~/logs/audit.jsonl");
    let rows: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(report(&world, &[], 0)["sessions"][0]["events"], rows.len());
    let notes = world.path("notes");
    let of_notes: Vec<_> = rows
        .iter()
        .filter(|row| row["path"].as_str() == notes.to_str() && row["op"] == "read")
        .collect();
    assert_eq!(
        (of_notes.len(), &of_notes[0]["agent_cmd"]),
        (10, &"bash".into())
    );

    world.write(
        "~/.aixgate/config.yaml",
        "audit_log: {max_size: 2 KB, keep: 3}\n",
    );
    world.inside_with(&flags, &[TEN_READS; 3].join(";")).ok();
    assert_eq!(
        world.outside("cd ~/logs; find * -size -2001c").ok(),
        "audit.jsonl\naudit.jsonl.1\naudit.jsonl.2\n"
    );
}

#[test]
fn sessions_that_share_a_rotating_audit_log_lose_and_tear_no_line() {
    let world = world_with_notes();
    let flags = with_audit(&world, "log: ~/logs/audit.jsonl");
    world.write(
        "~/.aixgate/config.yaml",
        "audit_log: {max_size: 20 KB, keep: 1000}\n",
    );
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                world
                    .inside_with(&flags, &[TEN_READS; 10].join("; sleep 0.02; "))
                    .ok()
            });
        }
    });
    let files = fs::read_dir(world.path("~/logs")).unwrap();
    let logs: Vec<_> = files
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert!(logs.len() > 10 && logs.iter().all(|log| log.len() <= 20_000));

    let hash = |line| serde_json::from_str::<Value>(line).unwrap()["hash"].to_string();
    let copied: Vec<_> = logs.iter().flat_map(|log| log.lines()).map(hash).collect();
    let report = report(&world, &[], 0);
    let sessions = report["sessions"].as_array().unwrap().iter();
    let recorded: u64 = sessions
        .map(|session| session["events"].as_u64().unwrap())
        .sum();
    let distinct = copied.iter().collect::<HashSet<_>>().len();
    assert_eq!([copied.len(), distinct], [recorded as usize; 2]);
}

#[test]
fn secret_values_and_file_contents_stay_out_of_the_ledger() {
    let world = World::new();
    world.write("notes", SECRET);
    world.write(
        "policy.yaml",
        format!(
            "profile: test\nextends: defaults/default\nenv: {{inject: {{API_TOKEN: {SECRET}}}}}\n"
        ),
    );
    let script = "cat notes > copy; /bin/echo --password \"$API_TOKEN\"";
    let password = format!("--password={SECRET}");
    let ran = world.aixgate(&[
        "run",
        "--policy",
        "policy.yaml",
        "--",
        "bash",
        "-c",
        script,
        &password,
    ]);
    assert!(ran.ok().contains(SECRET) && world.read("copy") == SECRET);

    let session = Reader::open(&world.path("~/.aixgate"))
        .unwrap()
        .select("last")
        .unwrap()
        .open()
        .unwrap();
    let mut stored = format!("{:?}", session.header());
    for block in session.blocks(0, &Filter::default()).unwrap() {
        for record in block.unwrap().load().unwrap().records() {
            if let Body::Event(event) = record.body {
                stored.extend(
                    event
                        .argv
                        .iter()
                        .chain([event.path, event.detail.as_bytes()])
                        .map(aixgate_ledger::text),
                );
            }
        }
    }
    assert!(
        stored.contains("/bin/echo--password") && !stored.contains(SECRET),
        "{stored}"
    );
}

#[test]
fn the_audit_log_and_its_older_files_are_out_of_the_agents_reach() {
    let world = world_with_notes();
    let flags = with_audit(&world, "log: '${PROJECT}/audit.jsonl'");
    world.write("audit.jsonl.1", "older\n");
    let script = "for name in notes audit.jsonl audit.jsonl.1; do echo forged >> $name && echo $name; done; true";
    assert_eq!(world.inside_with(&flags, script).ok(), "notes\n");
    assert_eq!(world.outside(script).ok().lines().count(), 3);
}

#[test]
fn an_audit_log_may_lie_in_any_folder_but_needs_a_name_that_is_text() {
    let world = World::new();
    let run = |log: &str| {
        let policy = format!("{{profile: p, extends: auto, audit: {{log: '{log}'}}}}");
        world.write("~/p.yaml", policy);
        let each = r#"for odd in $'a\nb' $'\xff'; do mkdir -p ~/"$odd"; cd ~/"$odd" || exit; echo older >audit.jsonl.1
            cat audit.jsonl.1; aixgate run -q --policy ~/p.yaml -- cat audit.jsonl.1; echo $?; done"#;
        world.outside(each).exits(0)
    };
    assert_eq!(run("${PROJECT}/audit.jsonl").stdout, "older\n1\n".repeat(2));
    let refused = run("${PROJECT}.jsonl");
    assert_eq!(refused.stdout, "older\n125\n".repeat(2));
    assert_eq!(refused.stderr.matches("is not plain text").count(), 2);
}

#[test]
fn on_allow_none_counts_what_it_leaves_out_and_keeps_refusals() {
    let world = world_with_notes();
    world.write(".env", SECRET);
    let flags = with_audit(&world, "on_allow: none");
    for script in [String::new(), format!("{TEN_READS}; {TEN_READS}")] {
        world
            .inside_with(&flags, &format!("{TEN_READS}; ! : < .env; {script}"))
            .ok();
    }
    assert_eq!(reads(&world, "notes", Decision::Allow), [0, 0]);
    assert_eq!(reads(&world, ".env", Decision::Deny), [1, 1]);
    let report = report(&world, &[], 0);
    let [few, many] = [0, 1].map(|place| report["sessions"][place]["skipped"].as_u64().unwrap());
    assert!(few >= 10 && many >= 30, "{few} and {many}");
}

#[test]
fn block_silently_keeps_a_denial_off_the_screen_but_in_the_ledger() {
    let world = World::new();
    world.write(".env", SECRET);
    for (on_deny, shown) in [("log", true), ("block_silently", false)] {
        let flags = with_audit(&world, &format!("on_deny: {on_deny}"));
        let ran = world
            .inside_with(&flags, "{ : < .env; } 2> /dev/null || echo refused")
            .exits(0);
        assert_eq!(
            (&*ran.stdout, ran.stderr.contains(".env")),
            ("refused\n", shown)
        );
    }
    assert_eq!(reads(&world, ".env", Decision::Deny), [1, 1]);
}
