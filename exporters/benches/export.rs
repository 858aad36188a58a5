//! Speed and peak memory of each export format, on a small ledger and on one ten times its size.
//! `docs/export.md` says how to run it.

use std::error::Error;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use aixgate_exporters::{ExportFormat, Exporter};
use aixgate_ledger::{
    Decision, Event, Filter, Header, Ledger, Op, Outcome, Reader, SessionId, WriterOptions,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The first only reads, checks and hashes, as every format must.
const FORMATS: [(&str, Option<ExportFormat>); 7] = [
    ("reading", None),
    ("jsonl", Some(ExportFormat::Jsonl)),
    ("ocsf", Some(ExportFormat::Ocsf)),
    ("ecs", Some(ExportFormat::Ecs)),
    ("cef", Some(ExportFormat::Cef)),
    ("otlp", Some(ExportFormat::Otlp)),
    ("parquet", Some(ExportFormat::Parquet)),
];

fn main() -> Result {
    let args: Vec<_> = std::env::args().filter(|arg| arg != "--bench").collect();
    if let [_, ledger, format] = &args[..] {
        return measure(ledger.as_ref(), FORMATS[format.parse::<usize>()?]);
    }
    println!("format     events  events/s  bytes/event  peak memory");
    for events in [500_000, 5_000_000] {
        let folder = tempfile::tempdir()?;
        record(folder.path(), events)?;
        // A process each, so that each has a peak of its own.
        for format in 0..FORMATS.len() {
            let mut child = Command::new(std::env::current_exe()?);
            child.arg(folder.path()).arg(format.to_string()).status()?;
        }
    }
    Ok(())
}

/// The mix of a build: mostly reads among 50,000 files, some writes, and a few long commands.
fn record(folder: &Path, events: u32) -> Result {
    let header = Header {
        agent_cmd: "claude".into(),
        profile: "claude-code".into(),
        user: "developer".into(),
        host: "laptop-0042.corp.example".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Header::default()
    };
    let writer =
        Ledger::open(folder)?.begin(SessionId::generate(), header, WriterOptions::default())?;
    let argv: Vec<_> = (0..12)
        .map(|n| format!("--option-{n}=value").into_bytes())
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..events {
        let file = random.u32(..50_000);
        let path = format!(
            "/home/developer/work/project/node_modules/package-{}/lib/file-{file}.js",
            file / 40
        );
        let read = Event {
            rule: "allow_write:${PROJECT}/**",
            rule_source: "defaults/generic:53",
            exe: b"/usr/local/bin/node",
            existed: Some(true),
            ..Event::new(10_000 + n / 200, Op::Read, Decision::Allow, path.as_bytes())
        };
        writer.record(&match random.u32(..100) {
            0..2 => Event {
                op: Op::Exec,
                argv: &argv,
                ppid: Some(9_999),
                cwd: b"/home/developer/work/project",
                ..read
            },
            2..4 => Event {
                decision: Decision::Deny,
                ..read
            },
            4..20 => Event {
                op: Op::Write,
                detail: "create",
                existed: Some(false),
                ..read
            },
            _ => read,
        })?;
    }
    Ok(writer.seal(Outcome::default())?)
}

fn measure(ledger: &Path, (name, format): (&str, Option<ExportFormat>)) -> Result {
    let (start, all, mut bytes) = (Instant::now(), Filter::default(), Counter(0));
    let session = Reader::open(ledger)?.select("last")?.open()?;
    let mut exporter = format.map(|it| Exporter::new(it, &mut bytes)).transpose()?;
    let mut events = 0;
    for block in session.blocks(0, &all)? {
        let block = block?;
        events += block.tally().events;
        let block = block.load()?;
        match &mut exporter {
            Some(exporter) => exporter.write(&session, &block, &all)?,
            None => block
                .records()
                .zip(block.hashes())
                .for_each(|it| drop(black_box(it))),
        }
    }
    exporter.map(Exporter::finish).transpose()?;
    let rate = events as f64 / start.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let (size, peak) = (bytes.0 / events, peak.unwrap_or("unknown").trim());
    println!("{name:8} {events:8} {rate:9.0} {size:12} {peak:>12}");
    Ok(())
}

struct Counter(u64);

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += black_box(bytes).len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
