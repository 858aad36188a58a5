//! `audit verify`, `key`, `head`, `bundle` and `prune`, on sessions that really ran.

use std::fs;

use serde_json::Value;

use crate::world::World;

/// What `audit verify --json` says, which must come with this exit status.
#[track_caller]
pub fn report(world: &World, flags: &[&str], status: i32) -> Value {
    let ran = world.aixgate(&[&["audit", "verify", "--json"], flags].concat());
    serde_json::from_str(&ran.exits(status).stdout).unwrap()
}

/// One member of each session in a report.
pub fn each<'a>(report: &'a Value, member: &str) -> Vec<&'a str> {
    let sessions = report["sessions"].as_array().unwrap();
    sessions
        .iter()
        .map(|session| session[member].as_str().unwrap())
        .collect()
}

fn world_with_two_sessions() -> (World, [String; 2]) {
    let world = World::new();
    world.write("notes.txt", "hello");
    for _ in 0..2 {
        assert_eq!(world.inside("cat notes.txt").ok(), "hello");
    }
    let report = report(&world, &[], 0);
    let ids = [0, 1].map(|place| each(&report, "session_id")[place].to_owned());
    (world, ids)
}

#[test]
fn verify_says_where_its_key_came_from() {
    let world = World::new();
    world.outside("aixgate audit key > ~/enrolled.pub").ok();
    world.inside("true").ok();

    let local = world.aixgate(&["audit", "verify"]).ok();
    assert!(local.contains("sealed") && local.contains("Intact") && local.contains("same machine"));
    let enrolled = world
        .outside("rm -r ~/.aixgate/keys; aixgate audit verify --key ~/enrolled.pub")
        .ok();
    assert!(enrolled.contains("Intact") && !enrolled.contains("same machine"));

    world
        .outside("AIXGATE_CONFIG_DIR=~/other aixgate audit key > ~/other.pub")
        .ok();
    let refused = world
        .outside("aixgate audit verify --key ~/other.pub")
        .exits(1);
    assert!(refused.stdout.contains("not to the trusted one"));
}

#[test]
fn a_changed_event_makes_verify_name_the_session_and_the_block() {
    let (world, [changed, _]) = world_with_two_sessions();
    let file = world.path(&format!("~/.aixgate/ledger/sessions/{changed}.redb"));
    let bodies = redb::TableDefinition::<u64, &[u8]>::new("bodies");
    let database = redb::Database::open(file).unwrap();
    let transaction = database.begin_write().unwrap();
    {
        let mut table = transaction.open_table(bodies).unwrap();
        let body = redb::ReadableTable::get(&table, 1)
            .unwrap()
            .unwrap()
            .value()
            .to_vec();
        let mut records = zstd::decode_all(&body[..]).unwrap();
        let at = records
            .windows(9)
            .rposition(|name| name == b"notes.txt")
            .unwrap();
        records[at] = b'v';
        table
            .insert(1, &zstd::bulk::compress(&records, 1).unwrap()[..])
            .unwrap();
    }
    transaction.commit().unwrap();
    drop(database);

    let said = world.aixgate(&["audit", "verify"]).exits(1).stdout;
    let line = said
        .lines()
        .find(|line| line.starts_with(&changed))
        .unwrap();
    assert!(
        line.contains("tampered") && line.contains("block 1, events 1 to "),
        "{said}"
    );
    assert_eq!(
        each(&report(&world, &[], 1), "state"),
        ["tampered", "sealed"]
    );

    let unbundled = world.aixgate(&["audit", "bundle", "-o", "out"]).exits(1);
    assert!(unbundled.stderr.contains(&changed) && !world.path("out").exists());
}

#[test]
fn a_removed_session_or_ledger_makes_verify_fail() {
    let (world, [_, removed]) = world_with_two_sessions();
    fs::remove_file(world.path(&format!("~/.aixgate/ledger/sessions/{removed}.redb"))).unwrap();
    let said = world.aixgate(&["audit", "verify"]).exits(1).stdout;
    assert!(
        said.lines()
            .any(|line| line.starts_with(&removed) && line.contains("is missing"))
    );
    // A reader that has gone does not turn the answer into success.
    world
        .outside("exec 3> >(true); wait $!; aixgate audit verify >&3")
        .exits(1);

    fs::remove_dir_all(world.path("~/.aixgate/ledger")).unwrap();
    assert!(
        world
            .aixgate(&["audit", "verify"])
            .exits(1)
            .stdout
            .contains("was removed")
    );
    let refused = world.inside("echo ran").exits(125);
    assert!(refused.stdout.is_empty() && refused.stderr.contains("To start a new ledger"));
}

#[test]
fn verify_exits_2_when_it_cannot_check() {
    let world = World::new();
    assert!(
        world
            .aixgate(&["audit", "verify"])
            .exits(2)
            .stderr
            .contains("no ledger")
    );
    assert!(!world.path("~/.aixgate").exists());

    world.inside("true").ok();
    world.write("junk", "junk");
    for (flag, cause) in [
        ("--key", "not a public key"),
        ("--anchor", "not an anchor"),
        ("--ledger", "nor a bundle"),
    ] {
        let stderr = world
            .aixgate(&["audit", "verify", flag, "junk"])
            .exits(2)
            .stderr;
        assert!(
            stderr.contains("junk") && stderr.contains(cause),
            "{stderr}"
        );
    }
    let closed = world.outside("chmod 0 ~/.aixgate/ledger/sessions/*; aixgate audit verify");
    assert!(closed.exits(2).stdout.contains("Permission denied"));
}

#[test]
fn a_read_only_copy_is_verified_and_left_as_it_was() {
    let (world, _) = world_with_two_sessions();
    let script = "
        cp -r ~/.aixgate/ledger copy; chmod -R a-w copy; trap 'chmod -R u+w copy' EXIT
        state() { find copy -printf '%p %s %T@\n'; find copy -type f -exec cksum {} +; }
        before=$(state)
        aixgate audit verify --ledger copy --key <(aixgate audit key) && [ \"$before\" = \"$(state)\" ]";
    assert!(world.outside(script).ok().contains("Intact: 2 sessions"));
}

#[test]
fn a_ledger_is_verified_on_a_read_only_mount() {
    let (world, _) = world_with_two_sessions();
    let script =
        "mount --bind -o ro ~/.aixgate ~/.aixgate && ! touch ~/.aixgate/x && aixgate audit verify";
    let verified = world
        .outside(&format!("unshare -Urm bash -c '{script}'"))
        .ok();
    assert!(verified.contains("Intact: 2 sessions"));
}

#[test]
fn a_bundle_is_verified_and_queried_on_another_machine() {
    let (world, [left_out, taken]) = world_with_two_sessions();
    world
        .aixgate(&["audit", "bundle", "--session-id", "last", "-o", "evidence"])
        .ok();
    let auditor = World::new();
    auditor.write("evidence", fs::read(world.path("evidence")).unwrap());
    auditor.write("key", world.aixgate(&["audit", "key"]).ok());
    auditor.write("anchor", world.aixgate(&["audit", "head"]).ok());

    let report = report(
        &auditor,
        &["--ledger", "evidence", "--key", "key", "--anchor", "anchor"],
        0,
    );
    assert_eq!(each(&report, "session_id"), [&taken]);
    assert_eq!(
        (&report["omitted"][0], &report["anchors"]),
        (&left_out.into(), &1.into())
    );
    if cfg!(feature = "query") {
        let sql = "SELECT session_id WHERE op = 'read' AND path LIKE '%/notes.txt'";
        let rows = auditor
            .aixgate(&[
                "audit", "query", sql, "--ledger", "evidence", "--format", "csv",
            ])
            .ok();
        assert_eq!(rows.lines().collect::<Vec<_>>(), ["session_id", &taken]);
    }
    assert!(!auditor.path("~/.aixgate").exists());
}

#[test]
fn a_bundle_never_replaces_what_it_is_made_from() {
    let (world, _) = world_with_two_sessions();
    world
        .outside("aixgate audit bundle -o all && aixgate audit bundle -o all")
        .ok();
    for rest in [
        "~/.aixgate/ledger/host.redb",
        "~/.aixgate/keys/host.key",
        "all --ledger all --session-id last",
    ] {
        let refused = world
            .outside(&format!("aixgate audit bundle -o {rest}"))
            .exits(1);
        assert!(refused.stderr.contains("part of the ledger"), "{refused:?}");
    }
}

#[test]
fn keys_and_anchors_are_read_as_editors_save_them() {
    let world = World::new();
    for (flag, command) in [("--key", "key"), ("--anchor", "head")] {
        let text = world.aixgate(&["audit", command]).ok();
        world.write(
            "saved",
            format!("\u{feff}{}\r\n\r\n", text.replace('\n', " \r\n")),
        );
        report(&world, &[flag, "saved"], 0);

        let utf16 = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>();
        world.write("saved", utf16);
        let refused = world.aixgate(&["audit", "verify", flag, "saved"]).exits(2);
        assert!(refused.stderr.contains("save it as UTF-8"));
    }
}

#[test]
fn a_ruined_session_is_named_and_the_others_are_still_checked_and_queried() {
    let (world, [ruined, sound]) = world_with_two_sessions();
    world.write(
        &format!("~/.aixgate/ledger/sessions/{ruined}.redb"),
        [0xa5; 10_000],
    );
    assert_eq!(
        each(&report(&world, &[], 1), "state"),
        ["tampered", "sealed"]
    );
    if cfg!(feature = "query") {
        let queried = world.aixgate(&[
            "audit",
            "query",
            "SELECT DISTINCT session_id",
            "--format",
            "csv",
        ]);
        assert_eq!(
            queried.stdout.lines().collect::<Vec<_>>(),
            ["session_id", &sound]
        );
        assert!(queried.stderr.contains(&ruined), "{queried:?}");
    }
    world.inside("true").ok();
}

#[test]
fn an_anchor_shows_that_the_config_folder_was_restored_from_a_backup() {
    let world = World::new();
    world.inside("true").ok();
    world.outside("cp -a ~/.aixgate ~/backup").ok();
    world.inside("true").ok();
    world
        .outside("aixgate audit head > anchor; rm -r ~/.aixgate; mv ~/backup ~/.aixgate")
        .ok();

    world.aixgate(&["audit", "verify"]).ok();
    assert!(
        world
            .aixgate(&["audit", "verify", "--anchor", "anchor"])
            .exits(1)
            .stdout
            .contains("rollback")
    );
}

#[test]
fn prune_deletes_only_what_is_old_enough_and_verify_asks_about_it() {
    let (world, ids) = world_with_two_sessions();
    let prune =
        |flags: &[&str]| world.aixgate(&[&["audit", "prune", "--older-than"], flags].concat());
    let files = || {
        fs::read_dir(world.path("~/.aixgate/ledger/sessions"))
            .unwrap()
            .count()
    };
    assert_eq!(prune(&["1h"]).ok(), "");
    assert!(prune(&["30"]).exits(2).stderr.contains("7d"));
    assert_eq!(prune(&["0s", "--dry-run"]).ok(), ids.join("\n") + "\n");
    assert_eq!(files(), 2);

    let advice = prune(&["0s"]).exits(0).stderr;
    assert_eq!(files(), 0);
    world.inside("true").ok();
    assert_eq!(
        each(&report(&world, &[], 2), "state"),
        ["pruned", "pruned", "sealed"]
    );
    report(&world, &["--allow-pruned-before", "2001-01-01"], 2);
    report(
        &world,
        &[
            "--allow-pruned-before",
            advice.split_whitespace().last().unwrap(),
        ],
        0,
    );
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "no `{words}` in:\n{text}");
}

#[test]
fn the_audit_log_cannot_be_aimed_at_what_aixgate_depends_on() {
    let world = World::new();
    world.inside("true").ok();
    world.outside("ln -s ~/.aixgate/keys ~/alias").ok();
    let aim = |log| {
        world.write(
            "p.yaml",
            format!("profile: p\nextends: auto\naudit: {{log: '{log}'}}"),
        )
    };
    for log in [
        "~/.aixgate/ledger/host.redb",
        "~/.aixgate/config.yaml",
        "~/alias/host.key",
        "${PROJECT}/p.yaml",
    ] {
        aim(log);
        let checked = world.aixgate(&["policy", "check", "p.yaml"]).exits(1);
        assert_has(&checked.stderr, "which aixgate depends on");
        world
            .inside_with(&["--policy", "p.yaml"], "true")
            .exits(125);
    }
    aim("~/.aixgate/audit.jsonl");
    world.inside_with(&["--policy", "p.yaml"], "true").ok();
}

#[test]
fn verify_and_doctor_tell_of_a_host_chain_that_cannot_be_continued() {
    let world = World::new();
    world.inside("true").ok();
    let verify = || world.aixgate(&["audit", "verify"]).ok();
    assert!(!verify().contains("not continued"));
    world
        .outside("echo '{}' >>~/.aixgate/ledger/host.redb")
        .ok();
    world.inside("true").exits(125);
    assert_has(&verify(), "not continued");
    assert_has(&world.aixgate(&["doctor"]).exits(1).stdout, "not continued");
}

#[test]
fn an_anchor_that_is_newer_than_the_bundle_is_explained() {
    let world = World::new();
    let script = "aixgate run -- true; aixgate audit bundle -o b; aixgate run -- true
        aixgate audit head >a; aixgate audit verify --ledger b --anchor a";
    let said = world.outside(script).exits(1).stdout;
    let anchor = world.read("a");
    assert_has(
        &said,
        anchor
            .lines()
            .find_map(|it| it.strip_prefix("time "))
            .unwrap(),
    );
    assert_has(&said, "older than the anchor");
}

#[test]
fn a_lost_note_key_session_file_or_ledger_is_named() {
    let (world, [lost, _]) = world_with_two_sessions();
    let prune = format!(
        "rm ~/.aixgate/ledger/sessions/{lost}.redb; aixgate audit prune --older-than 2999-01-01"
    );
    assert_has(
        &world.outside(&prune).exits(0).stderr,
        &format!("warning: session {lost}"),
    );

    let head = world.outside("rm ~/.aixgate/keys/note.key; aixgate audit head");
    assert_has(&head.exits(1).stderr, "Restore the file");
    assert_has(
        &world.aixgate(&["doctor"]).exits(1).stdout,
        "note.key is missing",
    );

    world.outside("rm -r ~/.aixgate/ledger").ok();
    for command in ["query", "sessions"] {
        assert_has(
            &world.aixgate(&["audit", command]).exits(1).stderr,
            "was removed",
        );
    }
}
