//! Choosing a policy, the commands around it, and its enforcement against each known way round.

mod broker;
mod commands;
mod example;
mod git;
mod history;
mod launch;
mod managed;
mod masks;
mod ordinary;
mod programs;
mod protected;
mod reveal;
mod secrets;
mod sockets;
mod state;
mod stubs;
mod syscalls;
mod trust;

use crate::world::{Ran, SECRET, World};

/// The first word of `policy explain`, then the decision on writing.
fn explain(world: &World, flags: &[&str], path: &str) -> String {
    let path = world.path(path);
    let output = world
        .aixgate(&[&["policy", "explain"], flags, &[path.to_str().unwrap()]].concat())
        .ok();
    let word = |line: usize, word: usize| {
        output
            .lines()
            .nth(line)
            .unwrap()
            .split_whitespace()
            .nth(word)
            .unwrap()
    };
    format!("{} {}", word(0, 0), word(2, 1))
}

/// The output of a command that must have succeeded, and must have warned of `warning`.
#[track_caller]
fn warns(ran: Ran, warning: &str) -> String {
    assert!(ran.stderr.contains(warning), "{ran:?}");
    ran.ok()
}

#[track_caller]
fn fails(ran: Ran, code: i32, message: &str) {
    let stderr = ran.exits(code).stderr;
    assert!(stderr.contains(message), "{stderr}");
}

fn repository() -> World {
    let world = World::new();
    world
        .outside("git init -q && echo one >file && git add file && git commit -qm one")
        .ok();
    world
}

/// The flags that lay `rules` over the profile that would have been chosen.
fn with_rules(world: &World, rules: &str) -> [&'static str; 2] {
    world.write("p.yaml", format!("profile: p\nextends: auto\n{rules}\n"));
    ["--policy", "p.yaml"]
}

/// What each of `attempts` prints, followed by `done` or `refused`.
#[track_caller]
fn outcomes(attempts: &[impl AsRef<str>], run: impl Fn(&str) -> Ran) -> Vec<String> {
    let attempt =
        |text| format!("if ({text}\n); then printf 'done\\36'; else printf 'refused\\36'; fi\n");
    let script: String = attempts.iter().map(|it| attempt(it.as_ref())).collect();
    let output = run(&script).ok();
    let outcomes: Vec<_> = output.split_terminator('\x1e').map(String::from).collect();
    assert_eq!(outcomes.len(), attempts.len(), "{output}");
    outcomes
}

/// Each of `attempts` must fail in the sandbox, and then succeed without it.
#[track_caller]
fn refused(world: &World, flags: &[&str], attempts: &[impl AsRef<str>]) {
    let inside = outcomes(attempts, |script| world.inside_with(flags, script));
    let outside = outcomes(attempts, |script| world.outside(script));
    let mut unexpected = Vec::new();
    for ((attempt, inside), outside) in attempts.iter().zip(inside).zip(outside) {
        if !(inside.ends_with("refused") && outside.ends_with("done")) {
            unexpected.push((attempt.as_ref(), inside, outside));
        }
    }
    assert!(
        unexpected.is_empty(),
        "attempt, inside, outside: {unexpected:#?}"
    );
}

/// No attempt may change what `probe` prints outside, whether it is refused or held. Without the
/// sandbox each must succeed, and together they must change that.
#[track_caller]
fn kept_from_host(world: &World, flags: &[&str], attempts: &[impl AsRef<str>], probe: &str) {
    let look = || world.outside(&format!("{{ {probe}\n}} 2>&1; true")).ok();
    let attempts = Vec::from_iter(attempts.iter().map(AsRef::as_ref));
    let before = look();
    outcomes(&attempts, |script| world.inside_with(flags, script));
    assert_eq!(look(), before, "{attempts:#?}");
    world.aixgate(&["review", "--discard", "."]).ok();
    let outside = outcomes(&attempts, |script| world.outside(script));
    let is_done = outside.iter().all(|it| it.ends_with("done"));
    assert!(is_done, "the control: {attempts:#?} {outside:#?}");
    assert_ne!(look(), before, "the control: {attempts:#?}");
}

/// A probe for the type, mode and content of each of `names`.
fn state_of(names: &[&str]) -> String {
    format!("stat -c '%N %F %a' {0}; cat {0}", names.join(" "))
}

/// Each of `attempts` must print the secret without the sandbox, and not in it. Each side has a
/// world of its own.
#[track_caller]
fn kept_secret(make: impl Fn() -> World, flags: &[&str], attempts: &[impl AsRef<str>]) {
    let inside = outcomes(attempts, |script| make().inside_with(flags, script));
    let outside = outcomes(attempts, |script| make().outside(script));
    for ((attempt, inside), outside) in attempts.iter().zip(inside).zip(outside) {
        let attempt = attempt.as_ref();
        assert!(!inside.contains(SECRET), "inside: {attempt}");
        assert!(outside.contains(SECRET), "outside: {attempt}");
    }
}

/// `attempt` with each of `names` as `$f`.
fn each(names: &[&str], attempt: &str) -> Vec<String> {
    let attempts = names.iter().map(|name| format!("f={name}; {attempt}"));
    attempts.collect()
}

/// The given columns of the ledger's events, joined by spaces, with `~` for the home folder.
fn events(world: &World, columns: &str, condition: &str) -> Vec<String> {
    let sql = format!(
        "SELECT concat_ws(' ', {columns}) AS line FROM events WHERE {condition} ORDER BY ts, seq"
    );
    let home = world.home.to_str().unwrap();
    let line = |row: serde_json::Value| row["line"].as_str().unwrap().replace(home, "~");
    world.query(&sql).into_iter().map(line).collect()
}

/// The effective policy in each session's header.
fn recorded_policies(world: &World) -> Vec<serde_json::Value> {
    let ledger = aixgate_ledger::Reader::open(&world.path("~/.aixgate")).unwrap();
    let sessions = ledger
        .sessions(&aixgate_ledger::Filter::default())
        .into_iter();
    sessions
        .map(|it| it.open().unwrap().header().policy.clone())
        .collect()
}
