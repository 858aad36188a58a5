//! Speed, size and memory of the ledger. `docs/auditing.md` says how to run it.
//!
//! It replays the largest session of the ledger that it is given, so that the events are real.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use aixgate_ledger::{
    Block, Body, Event, EventJson, Filter, Header, Ledger, Outcome, Reader, Session, SessionId,
    StoredEvent, Verdict, VerifyOptions, WriterOptions, verify,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let args: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    match &args[..] {
        [ledger] => {
            size(ledger.as_ref())?;
            println!("\n    events  appended/s  verified/s  read/s  peak memory");
            // A process each, so that each has a peak of its own.
            for count in ["1000000", "10000000"] {
                let mut again = Command::new(std::env::current_exe()?);
                assert!(again.args([ledger, count]).status()?.success());
            }
            history()
        }
        [ledger, count] => throughput(ledger.as_ref(), count.parse()?),
        _ => Err("give the full path of a ledger folder with a recorded build in it".into()),
    }
}

fn largest_session(ledger: &Path) -> Result<(Session, Vec<Block>)> {
    let sessions = Reader::open(ledger)?.sessions(&Filter::default());
    let session = sessions
        .iter()
        .max_by_key(|info| info.records)
        .ok_or("the ledger has no sessions")?
        .open()?;
    let blocks = session
        .blocks(0, &Filter::default())?
        .map(|block| block?.load());
    let blocks = blocks.collect::<aixgate_ledger::Result<_>>()?;
    Ok((session, blocks))
}

/// Measured on the session as it was recorded: a replay repeats itself, and would compress better.
fn size(ledger: &Path) -> Result {
    let (session, blocks) = largest_session(ledger)?;
    let (mut events, mut json) = (0, 0);
    for (record, hash) in blocks
        .iter()
        .flat_map(|block| block.records().zip(block.hashes()))
    {
        if let Body::Event(event) = &record.body {
            let line = EventJson {
                session_id: session.id(),
                header: session.header(),
                record: &record,
                event,
                hash,
            };
            json += serde_json::to_vec(&line)?.len() as u64 + 1;
            events += 1;
        }
    }
    let stored = ledger
        .join(format!("sessions/{}.redb", session.id()))
        .metadata()?
        .len();
    let (each, ratio) = (
        stored as f64 / f64::from(events),
        json as f64 / stored as f64,
    );
    println!(
        "{events} events of `{}`",
        session.header().command.join(" ")
    );
    println!("{each:.1} bytes an event on disk; JSON Lines takes {ratio:.0} times as much");
    Ok(())
}

fn replayed<'a>(stored: &StoredEvent<'a>, argv: &'a [Vec<u8>]) -> Event<'a> {
    Event {
        rule: stored.rule,
        rule_source: stored.rule_source,
        exe: stored.exe,
        argv,
        target: stored.target,
        detail: stored.detail,
        existed: stored.existed,
        ppid: stored.ppid,
        cwd: stored.cwd,
        ..Event::new(stored.pid, stored.op, stored.decision, stored.path)
    }
}

fn timed(work: impl FnOnce() -> Result) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

fn throughput(source: &Path, count: usize) -> Result {
    let (_, blocks) = largest_session(source)?;
    let stored = blocks
        .iter()
        .flat_map(Block::records)
        .filter_map(|record| match record.body {
            Body::Event(event) => Some((
                event,
                event.argv.iter().map(<[u8]>::to_vec).collect::<Vec<_>>(),
            )),
            _ => None,
        });
    let stored: Vec<_> = stored.collect();
    let events: Vec<_> = stored
        .iter()
        .map(|(event, argv)| replayed(event, argv))
        .collect();

    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let writer = Ledger::open(dir.path())?.begin(
        SessionId::generate(),
        Header::default(),
        WriterOptions::default(),
    )?;
    let append = timed(|| {
        events
            .iter()
            .cycle()
            .take(count)
            .try_for_each(|event| writer.record(event))?;
        Ok(writer.seal(Outcome::default())?)
    })?;
    let check = timed(|| {
        let report = verify(dir.path(), &VerifyOptions::default())?;
        assert_eq!(
            (report.verdict, report.sessions[0].events),
            (Verdict::Intact, count as u64)
        );
        Ok(())
    })?;
    let read = timed(|| read_all(dir.path(), &Filter::default()))?;
    let [append, check, read] =
        [append, check, read].map(|time| count as f64 / time.as_secs_f64() / 1e6);
    println!(
        "{count:10}  {append:8.2} M  {check:8.2} M  {read:4.1} M  {:>11}",
        peak_memory()
    );
    Ok(())
}

/// Decodes every record, on one thread.
fn read_all(ledger: &Path, filter: &Filter) -> Result {
    for info in Reader::open(ledger)?.sessions(filter) {
        for block in info.open()?.blocks(0, filter)? {
            block?
                .load()?
                .records()
                .for_each(|record| drop(black_box(record)));
        }
    }
    Ok(())
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    peak.unwrap_or("unknown").trim().to_owned()
}

/// How long it takes to begin an empty session, and to seal it.
fn empty_session(config_dir: &Path) -> Result<[Duration; 2]> {
    let (id, start) = (SessionId::generate(), Instant::now());
    let writer =
        Ledger::open(config_dir)?.begin(id, Header::default(), WriterOptions::default())?;
    let begin = start.elapsed();
    Ok([begin, timed(|| Ok(writer.seal(Outcome::default())?))?])
}

/// What earlier sessions cost a new one, and a reader who wants only that one.
fn history() -> Result {
    let mut ledgers = Vec::new();
    for count in [5, 5000] {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        (0..count).try_for_each(|_| empty_session(dir.path()).map(drop))?;
        ledgers.push((count, dir, Vec::new()));
    }
    // In turns, so that both meet the same load.
    for _ in 0..31 {
        for (_, dir, rounds) in &mut ledgers {
            let recent = Filter {
                since: Some(jiff::Timestamp::now()),
                ..Filter::default()
            };
            let [begin, seal] = empty_session(dir.path())?;
            rounds.push([begin, seal, timed(|| read_all(dir.path(), &recent))?]);
        }
    }
    println!("\n  sessions     begin      seal  read the last    verify");
    for (count, dir, mut rounds) in ledgers {
        let [begin, seal, read] = [0, 1, 2].map(|column| {
            rounds.sort_by_key(|round| round[column]);
            rounds[rounds.len() / 2][column]
        });
        let check = timed(|| Ok(verify(dir.path(), &VerifyOptions::default()).map(drop)?))?;
        println!("{count:10}  {begin:8.1?}  {seal:8.1?}  {read:13.1?}  {check:8.1?}");
    }
    Ok(())
}
