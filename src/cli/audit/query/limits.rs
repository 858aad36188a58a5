//! Limits on this process while it runs SQL.
//!
//! A short query can grow exponentially as it is planned, or ask for a vast value, in more ways than
//! its text can be checked for. So time and memory themselves are watched.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::time::TimeValLike;

/// Processor time, so that a busy machine refuses no more queries than an idle one.
const PLANNING_TIME: Duration = Duration::from_secs(3);
const PLANNING_MEMORY: u64 = 512 << 20;
/// Room for the largest join, beside a sort and the threads' stacks.
const MEMORY: u64 = 4 << 30;
const ADVICE: &str = "it grows too much when its CTEs, types and functions are written out, so split it into simpler queries";

pub struct Limits {
    /// What the process had used at the last look.
    seen: Usage,
    /// How much of that went into planning.
    planning: Usage,
}

#[derive(Default, Clone, Copy)]
struct Usage {
    time: Duration,
    peak_memory: u64,
}

impl Usage {
    fn now() -> Result<Self> {
        let usage = getrusage(UsageWho::RUSAGE_SELF).context("cannot measure the query")?;
        let micros = (usage.user_time() + usage.system_time()).num_microseconds();
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        Ok(Self {
            time: Duration::from_micros(micros.unsigned_abs()),
            peak_memory: usage.max_rss().unsigned_abs() * unit,
        })
    }
}

impl Limits {
    /// Caps the process's memory for good, and starts to count.
    pub fn impose() -> Result<Self> {
        let cannot = "cannot limit the query's memory";
        let (soft, hard) = getrlimit(Resource::RLIMIT_DATA).context(cannot)?;
        // macOS refuses a limit below the address space that is in use, which is always far more.
        if cfg!(target_os = "linux") {
            setrlimit(Resource::RLIMIT_DATA, soft.min(MEMORY), hard).context(cannot)?;
        }
        // SAFETY: the handler makes only calls that are safe in one, and never returns.
        unsafe { signal(Signal::SIGABRT, SigHandler::Handler(refuse)) }.context(cannot)?;
        // The engine reports a panic of its threads as the query's error.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| match std::thread::current().name() {
            Some("main") => report(info),
            _ => tracing::debug!("{info}"),
        }));
        Ok(Self {
            seen: Usage::now()?,
            planning: Usage::default(),
        })
    }

    /// Counts what was used since the last call, if it went into planning, and fails past a limit.
    pub fn check(&mut self, is_planning: bool) -> Result<()> {
        let before = std::mem::replace(&mut self.seen, Usage::now()?);
        if is_planning {
            self.planning.time += self.seen.time.saturating_sub(before.time);
            self.planning.peak_memory += self.seen.peak_memory.saturating_sub(before.peak_memory);
        }
        ensure!(
            self.planning.time <= PLANNING_TIME,
            "planning the query is past the limit of {} seconds: {ADVICE}",
            PLANNING_TIME.as_secs()
        );
        ensure!(
            self.planning.peak_memory <= PLANNING_MEMORY,
            "planning the query is past the limit of {} MiB: {ADVICE}",
            PLANNING_MEMORY >> 20
        );
        Ok(())
    }
}

/// Rust aborts when an allocation fails or a stack overflows.
extern "C" fn refuse(_: libc::c_int) {
    const MESSAGE: &str = "aixgate: the query needs more memory than its limit allows; \
        narrow it, as with --since or --session-id, or make it simpler\n";
    // SAFETY: both calls are async-signal-safe, and the pointer and length are those of a constant.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(1);
    }
}
