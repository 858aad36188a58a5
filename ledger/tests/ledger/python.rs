//! The verifier in `verifier/`, as a second opinion on bundles.

use std::path::{Path, PathBuf};
use std::process::Command;

use aixgate_ledger::*;

fn interpreter() -> PathBuf {
    let tools = std::env::var_os("AIXGATE_TEST_TOOLS");
    PathBuf::from(tools.unwrap_or("/var/tmp/aixgate-test-tools".into())).join("verifier/bin/python")
}

/// Checks that the Python verifier gives the same exit status as aixgate and, unless the host chain
/// itself is broken, the same state for each session.
#[track_caller]
pub fn agrees(bundle: &Path, key: PublicKey) {
    let key_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key_file, key.to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/verifier/verify_bundle.py");
    let mut python = Command::new(interpreter());
    let output = python
        .args([script, "--key"])
        .arg(key_file.path())
        .arg(bundle)
        .output()
        .expect("scripts/tools/basics installs the verifier's Python");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(!complaints.contains("Traceback"), "{complaints}");

    let report = verify(
        bundle,
        &VerifyOptions {
            key: Some(key),
            ..VerifyOptions::default()
        },
    );
    let status = match report.as_ref().map(|report| report.verdict) {
        Ok(Verdict::Intact) => 0,
        Ok(Verdict::Tampered) => 1,
        _ => 2,
    };
    assert_eq!(
        output.status.code(),
        Some(status),
        "{complaints}\n{report:#?}"
    );
    if let Ok(report) = report
        && report.findings.is_empty()
    {
        let checked = report
            .sessions
            .iter()
            .map(|session| format!("{} {}", session.id, session.state));
        let mut ours: Vec<_> = checked
            .chain(report.omitted.iter().map(|id| format!("{id} omitted")))
            .collect();
        let mut theirs: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().collect();
        ours.sort();
        theirs.sort();
        assert_eq!(theirs, ours);
    }
}
