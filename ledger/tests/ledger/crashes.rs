//! Writers killed at random. The victim is this test program, started again.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use aixgate_ledger::*;

use crate::support::*;

const VICTIM_DIR: &str = "AIXGATE_TEST_VICTIM_DIR";

/// Runs one session, and prints how many events it knows to be committed.
fn be_victim(config_dir: &Path) {
    println!("\n@ready");
    let id = SessionId::generate();
    let writer = Ledger::open(config_dir)
        .unwrap()
        .begin(id, header(), WriterOptions::default())
        .unwrap();
    for committed in [0, 10, 20] {
        println!("@{id} {committed}");
        reads(&writer, 10);
        commit(&writer);
    }
    writer.seal(Outcome::default()).unwrap();
    println!("@{id} 30");
}

struct Victim(Child, Lines<BufReader<ChildStdout>>);

impl Victim {
    fn start(config_dir: &Path) -> Self {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                "crashes::random_kills_lose_nothing_and_raise_no_alarm",
                "--nocapture",
            ])
            .env(VICTIM_DIR, config_dir)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "@ready"));
        Self(child, lines)
    }

    /// The session and its count of committed events, if it got so far.
    fn last_words(mut self) -> Option<(SessionId, u64)> {
        let lines: Vec<_> = self.1.map(Result::unwrap).collect();
        assert!(
            matches!(self.0.wait().unwrap().code(), None | Some(0)),
            "{lines:?}"
        );
        let (id, count) = lines
            .iter()
            .rev()
            .find_map(|line| line.strip_prefix('@')?.split_once(' '))?;
        Some((id.parse().unwrap(), count.parse().unwrap()))
    }
}

fn check(config_dir: &Path) -> Vec<SessionReport> {
    match verify(config_dir, &Ledger::local_trust(config_dir).unwrap()) {
        Err(Error::NoLedger(_)) => Vec::new(),
        Ok(report) if report.verdict == Verdict::Intact => report.sessions,
        alarm => panic!("{alarm:#?}"),
    }
}

/// Kills `kills` writers of a new ledger while another thread keeps checking it.
fn kill_writers(
    kills: usize,
    mut delay: impl FnMut() -> std::time::Duration,
) -> Vec<SessionReport> {
    let dir = tempfile::tempdir().unwrap();
    let mut promised = HashMap::new();
    std::thread::scope(|scope| {
        let killer = scope.spawn({
            let delays: Vec<_> = (0..kills).map(|_| delay()).collect();
            || {
                for delay in delays {
                    let mut victim = Victim::start(dir.path());
                    std::thread::sleep(delay);
                    victim.0.kill().unwrap();
                    promised.extend(victim.last_words());
                    let sessions = check(dir.path());
                    for (id, &count) in &promised {
                        let session = sessions.iter().find(|session| session.id == *id).unwrap();
                        assert!(
                            session.events >= count && session.state != State::Open,
                            "{session:?}"
                        );
                    }
                }
                assert_eq!(Victim::start(dir.path()).last_words().unwrap().1, 30);
            }
        });
        while !killer.is_finished() {
            check(dir.path());
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    });
    assert_eq!(files(&dir.path().join("ledger/running")).len(), 0);
    check(dir.path())
}

#[test]
fn random_kills_lose_nothing_and_raise_no_alarm() {
    if let Some(config_dir) = std::env::var_os(VICTIM_DIR) {
        return be_victim(config_dir.as_ref());
    }
    let mut random = fastrand::Rng::with_seed(9);
    let mut sessions = Vec::new();
    for _ in 0..25 {
        // Measured each time, so that kills land all over a session's life under any load.
        let dir = tempfile::tempdir().unwrap();
        let (victim, start) = (Victim::start(dir.path()), Instant::now());
        victim.last_words();
        let life = start.elapsed();
        sessions.extend(kill_writers(8, || life.mul_f64(random.f64())));
    }
    assert!(sessions.iter().all(|session| session.pinned));
    assert!(
        sessions
            .iter()
            .filter(|session| session.state == State::Abandoned)
            .count()
            > 20
    );
}

/// The ratchet's steps are too close together for random kills to be sure to part them.
#[test]
fn a_crash_between_any_two_steps_of_the_ratchet_is_recovered_from() {
    let host = Host::new();
    let before = host.copy();
    let (_, _writer) = host.begin();
    let after = host.copy();
    let slots = |host: &Host| std::fs::read(host.dir.path().join("keys/host.key")).unwrap();
    let both: Vec<_> = slots(&before)
        .iter()
        .zip(slots(&after))
        .map(|(old, new)| old | new)
        .collect();

    for crashed in [before, after] {
        std::fs::write(crashed.dir.path().join("keys/host.key"), &both).unwrap();
        crashed.sealed(1);
        assert_eq!(crashed.verify().verdict, Verdict::Intact);
        assert!(
            !both
                .chunks(32)
                .any(|old| old == crashed.current_key().as_bytes())
        );
    }
}

#[test]
fn a_session_that_was_named_but_not_yet_moved_into_place_is_abandoned() {
    let host = Host::new();
    let (id, _) = host.begin();
    std::fs::rename(
        host.session_file(id),
        host.folder().join(format!("running/{id}.redb")),
    )
    .unwrap();
    assert_eq!(states(&host.verify()), [State::Abandoned]);
    host.sealed(0);
    assert_eq!(states(&host.verify()), [State::Abandoned, State::Sealed]);
}

#[test]
fn checking_and_reading_what_a_crash_left_changes_no_byte() {
    let live = Host::new();
    let (_, writer) = live.begin();
    reads(&writer, 5);
    commit(&writer);
    let crashed = live.copy();

    let before = files(crashed.dir.path());
    assert_eq!(states(&crashed.verify()), [State::Abandoned]);
    assert_eq!(
        events(&crashed.folder(), &Filter::default()).unwrap().len(),
        5
    );
    assert!(files(crashed.dir.path()) == before);
}
