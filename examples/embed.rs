//! Runs a shell in the sandbox, in the current folder, and lists what it was refused.
//!
//! It needs `aixgate` on PATH: `cargo run --example embed`.

use std::process::Stdio;

use aixgate::{Error, Ledger, Policy};

pub fn main() -> Result<(), Error> {
    let policy = Policy::for_project(".").profile("default").load()?;
    let ruling = policy.reading(".env");
    println!("the policy says {} by {}", ruling.decision, ruling.rule);

    let shell = policy.command("sh").args(["-c", "cat .env; echo done"]);
    let finished = shell.stdout(Stdio::piped()).run()?;
    for warning in &finished.warnings {
        eprintln!("warning: {warning}");
    }
    let output = String::from_utf8_lossy(&finished.stdout);
    println!("status {}, output {output:?}", finished.status);

    for event in Ledger::own()?.events(finished.session)? {
        let event = event?;
        if event.decision.is_refusal() {
            println!("refused {:?} by {}", event.path, event.rule);
        }
    }
    Ok(())
}
