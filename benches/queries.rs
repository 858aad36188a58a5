//! `audit query` against DuckDB on two million events, and `--since 1h` against a long history.
//! `docs/queries.md` says how to run it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use aixgate_ledger::{Decision, Event, Header, Ledger, Op, Outcome, SessionId, WriterOptions};
use anyhow::{Context, Result, bail, ensure};

const QUERIES: [&str; 5] = [
    "SELECT count(*) FROM events WHERE decision = 'deny'",
    "SELECT count(*) FROM events WHERE path LIKE '%/module7/%' AND op = 'write'",
    "SELECT op, decision, count(*) FROM events GROUP BY op, decision ORDER BY op, decision",
    "SELECT path, count(*) AS n FROM events GROUP BY path ORDER BY n DESC, path LIMIT 5",
    "SELECT count(*) FROM (SELECT DISTINCT session_id, seq FROM events)",
];

/// It reads the same events as Parquet, and gives its own time, without Python's start.
const DUCKDB: &str = r#"
import csv, sys, time, duckdb
start = time.perf_counter()
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("SET enable_progress_bar = false")
database.read_parquet(sys.argv[1]).create_view("events")
rows = database.execute(sys.argv[2]).fetchall()
print(time.perf_counter() - start)
csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
"#;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let (folder, events) = match args[..] {
        // How `history` has old sessions written, by a process whose clock is set back.
        ["old", ledger, sessions] => return write(ledger.as_ref(), sessions.parse()?, 20),
        [folder] => (Path::new(folder), 2_000_000),
        [folder, events] => (Path::new(folder), events.parse()?),
        _ => {
            bail!("give a folder with 1 GB free; what is written there is used again by later runs")
        }
    };
    against_duckdb(folder, events)?;
    history(folder)
}

/// `AIXGATE_BINARY` names one that is built already, such as a release's.
fn aixgate() -> PathBuf {
    let named = std::env::var_os("AIXGATE_BINARY");
    named.map_or(env!("CARGO_BIN_EXE_aixgate").into(), PathBuf::from)
}

/// Like a build: 200,000 paths, mostly read, and a refusal in every thousand events.
fn write(config: &Path, sessions: u32, events: u32) -> Result<()> {
    std::fs::create_dir_all(config)?;
    let ledger = Ledger::open(config)?;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..sessions {
        let header = Header {
            agent_cmd: "claude".into(),
            profile: "claude-code".into(),
            project: Some("/home/me/shop".into()),
            ..Header::default()
        };
        let writer = ledger.begin(SessionId::generate(), header, WriterOptions::default())?;
        for n in 0..events {
            let (package, module, file) = (random.u8(..100), random.u8(..20), random.u8(..100));
            let path =
                format!("/home/me/shop/packages/package{package}/module{module}/file{file}.ts");
            let (op, decision, rule) = match random.u32(..1000) {
                0 => (Op::Read, Decision::Deny, "default:deny"),
                1..100 => (Op::Write, Decision::Allow, "allow_write:${PROJECT}/**"),
                100..400 => (Op::Stat, Decision::Allow, "allow_write:${PROJECT}/**"),
                _ => (Op::Read, Decision::Allow, "allow_write:${PROJECT}/**"),
            };
            writer.record(&Event {
                rule,
                rule_source: "builtin:generic:52",
                exe: b"/usr/bin/node",
                existed: Some(true),
                ..Event::new(1000 + n / 500, op, decision, path.as_bytes())
            })?;
        }
        writer.seal(Outcome::default())?;
    }
    Ok(())
}

struct Measured {
    seconds: f64,
    megabytes: u64,
    answer: String,
}

fn measure(program: impl AsRef<Path>, args: &[&str]) -> Result<Measured> {
    let mut command = Command::new("/usr/bin/time");
    command.args(["-f", "%M"]).arg(program.as_ref()).args(args);
    let start = Instant::now();
    let output = command.output().context("GNU time is needed")?;
    let seconds = start.elapsed().as_secs_f64();
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{errors}");
    Ok(Measured {
        seconds,
        megabytes: errors.trim().parse::<u64>()? * 1024 / 1_000_000,
        answer: String::from_utf8(output.stdout)?,
    })
}

fn query(ledger: &Path, args: &[&str]) -> Result<Measured> {
    let ledger = ledger.to_string_lossy();
    measure(
        aixgate(),
        &[
            &["audit", "query", "--format", "csv", "--ledger", &ledger],
            args,
        ]
        .concat(),
    )
}

/// The median of each, from runs that take turns.
fn compare(runs: usize, sides: [&dyn Fn() -> Result<Measured>; 2]) -> Result<[Measured; 2]> {
    let mut results = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        for (side, results) in sides.iter().zip(&mut results) {
            results.push(side()?);
        }
    }
    Ok(results.map(|mut results| {
        results.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        results.swap_remove(runs / 2)
    }))
}

fn against_duckdb(folder: &Path, events: u32) -> Result<()> {
    let ledger = folder.join(format!("{events}-events"));
    let parquet = ledger.with_extension("parquet");
    if !ledger.exists() {
        write(&ledger, 10, events / 10)?;
        let mut export = Command::new(aixgate());
        export
            .args(["audit", "export", "--format", "parquet", "--ledger"])
            .arg(&ledger);
        ensure!(export.stdout(File::create(&parquet)?).status()?.success());
    }
    let tools =
        std::env::var_os("AIXGATE_TEST_TOOLS").unwrap_or("/var/tmp/aixgate-test-tools".into());
    let python = PathBuf::from(tools).join("duckdb/bin/python");
    let duckdb = |sql| {
        let mut run = measure(&python, &["-c", DUCKDB, &parquet.to_string_lossy(), sql])?;
        run.seconds = run.answer.lines().next().unwrap_or_default().parse()?;
        Ok(run)
    };
    println!(" aixgate    memory    DuckDB  ratio");
    for sql in QUERIES {
        let [ours, theirs] = compare(7, [&|| query(&ledger, &[sql]), &|| duckdb(sql)])?;
        ensure!(
            ours.answer
                .lines()
                .skip(1)
                .eq(theirs.answer.lines().skip(1)),
            "the answers to {sql} differ"
        );
        let ratio = ours.seconds / theirs.seconds;
        println!(
            "{:6.3} s  {:5} MB  {:6.3} s  {ratio:5.2}  {sql}",
            ours.seconds, ours.megabytes, theirs.seconds
        );
    }
    Ok(())
}

fn history(folder: &Path) -> Result<()> {
    let [short, long] = ["50", "5000"].map(|count| folder.join(count));
    for (ledger, count) in [(&short, "50"), (&long, "5000")] {
        if !ledger.exists() {
            let mut earlier = Command::new("faketime");
            earlier
                .args(["--exclude-monotonic", "-f", "-2d"])
                .arg(std::env::current_exe()?)
                .arg("old");
            ensure!(
                earlier
                    .arg(ledger)
                    .arg(count)
                    .status()
                    .context("faketime is needed")?
                    .success()
            );
        }
        write(ledger, 1, 1000)?;
    }
    let recent = ["--since", "1h", "--denied-only"];
    let [few, many] = compare(21, [&|| query(&short, &recent), &|| query(&long, &recent)])?;
    ensure!(
        few.answer.lines().count() == many.answer.lines().count(),
        "old sessions were in the answer"
    );
    println!(
        "--since 1h: {:.1} ms after 50 old sessions, {:.1} ms after 5,000; ratio {:.2}",
        few.seconds * 1000.0,
        many.seconds * 1000.0,
        many.seconds / few.seconds
    );
    Ok(())
}
