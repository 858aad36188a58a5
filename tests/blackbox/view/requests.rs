//! How many requests everyday work makes of the view. Each is a round trip, and those are its cost.

use std::collections::BTreeMap;

use super::ahead::{FILES, FOLDERS, repository};

/// What starting a program and finding its settings may take, of each kind.
const SLACK: usize = 60;

/// Runs the steps in one session. Each has the kinds of request that it may make more than a few of.
#[track_caller]
fn expect(steps: &[(&str, &[(&str, usize)])]) {
    let marked =
        |(step, _): &(&str, _)| format!("test ! -e next-step-$((++n)); {step} >/dev/null\n");
    let script = String::from_iter(steps.iter().map(marked));
    let world = repository();
    world.outside("tar -cf .git/src.tar src").ok();
    let mut run = world.command(world.binary());
    run.args(["run", "-q", "--", "bash", "-ec", &script]);
    let log = crate::world::run(run.env("AIXGATE_LOG", "debug"))
        .exits(0)
        .stderr;

    let logs: Vec<_> = log.split("name \"next-step-").skip(1).collect();
    assert_eq!(logs.len(), steps.len());
    for ((step, limits), log) in steps.iter().zip(logs) {
        let mut counts = BTreeMap::new();
        for request in log.split(") ino 0x").skip(1) {
            *counts
                .entry(request.split(' ').nth(1).unwrap())
                .or_insert(0) += 1;
        }
        // Nothing waits for these.
        counts.retain(|kind, _| !["RELEASE", "FORGET", "BATCHFORGET"].contains(kind));
        for (kind, count) in &counts {
            let limit = limits.iter().find(|it| it.0 == *kind).map_or(0, |it| it.1);
            assert!(*count <= limit + SLACK, "{step}: {kind}: {counts:?}");
        }
        // The step did run.
        if let Some((kind, limit)) = limits.first() {
            assert!(counts[kind] >= limit / 2, "{step}: {counts:?}");
        }
    }
}

#[test]
fn git_status_lists_each_folder_once_and_looks_few_files_up() {
    // How many lookups overtake a listing depends on the scheduler.
    let first = [
        ("READDIRPLUS", 2 * FOLDERS),
        ("LOOKUP", FILES * 3 / 4),
        ("GETATTR", FOLDERS),
    ];
    expect(&[("git status", &first), ("git status", &[])]);
}

#[test]
fn reading_a_small_file_is_one_request() {
    // ripgrep looks for five kinds of settings in each folder.
    let first = [
        ("OPEN", FILES),
        ("LOOKUP", 5 * FOLDERS),
        ("READDIRPLUS", 2 * FOLDERS),
    ];
    expect(&[("rg -j2 text", &first), ("rg -j2 text", &[("OPEN", FILES)])]);
}

#[test]
fn unpacking_a_file_is_five_requests_and_removing_it_one() {
    let unpack =
        ["CREATE", "LOOKUP", "WRITE", "SETATTR", "FLUSH"].map(|kind| (kind, FILES + FOLDERS));
    let remove = [("UNLINK", FILES), ("READDIRPLUS", 3 * FOLDERS)];
    expect(&[
        ("tar -xf .git/src.tar --one-top-level=copy", &unpack),
        ("rm -r copy", &remove),
    ]);
}

#[test]
fn starting_a_program_is_one_request() {
    // The dynamic loader opens its cache.
    expect(&[("for _ in {1..100}\ndo /bin/true\ndone", &[("OPEN", 100)])]);
}

#[test]
fn the_supervisor_opens_an_unpacked_file_once_and_reads_it_once() {
    let world = repository();
    world.outside("tar -cf .git/src.tar src").ok();
    let unpack = "aixgate run -q -- tar -xf .git/src.tar --one-top-level=copy";
    // With `-b`, strace lets go of the sandbox's own processes.
    let trace = "strace -f -qq -y -b execve -e trace=%file,pread64,read -o ../calls";
    world
        .outside(&format!("{trace} {unpack}; diff -r src copy/src"))
        .ok();
    let calls = world
        .outside("grep -E '/copy/src/[0-9]+/[0-9]+[\">]' ../calls")
        .ok();
    let count = |call: &str| calls.lines().filter(|it| it.contains(call)).count();
    assert_eq!(count("O_CREAT"), FILES);
    // With `O_PATH`, a file is only looked at.
    assert_eq!(
        count(" openat(") + count(" openat2(") - count("O_PATH"),
        FILES
    );
    assert_eq!(count(" pread64(") + count(" read("), FILES);
}
