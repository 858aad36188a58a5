//! The verifier in `verifier/`, as a second opinion on bundles.

use std::path::{Path, PathBuf};
use std::process::Command;

use aixgate_ledger::*;

/// `None` among the core tests, which have no tools. The group `peers` runs the same tests with them.
fn interpreter() -> Option<PathBuf> {
    let tools =
        std::env::var_os("AIXGATE_TEST_TOOLS").unwrap_or("/var/tmp/aixgate-test-tools".into());
    (tools != "none").then(|| Path::new(&tools).join("verifier/bin/python"))
}

#[track_caller]
pub fn agrees(bundle: &Path, key: PublicKey) {
    agrees_given(bundle, key, None);
}

/// Checks that the Python verifier gives the same exit status as aixgate and, unless the host chain
/// itself is broken, the same state for each session.
#[track_caller]
pub fn agrees_given(bundle: &Path, key: PublicKey, anchors: Option<&str>) {
    let Some(interpreter) = interpreter() else {
        return;
    };
    let dir = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/verifier/verify_bundle.py");
    let mut python = Command::new(interpreter);
    python.arg(script).arg(bundle);
    for (flag, text) in [("--key", Some(&*key.to_string())), ("--anchor", anchors)] {
        if let Some(text) = text {
            std::fs::write(dir.path().join(flag), text).unwrap();
            python.arg(flag).arg(dir.path().join(flag));
        }
    }
    let output = python
        .output()
        .expect("scripts/tools/peers installs the verifier's Python");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(!complaints.contains("Traceback"), "{complaints}");

    let anchors = anchors.map_or(Ok(Vec::new()), Anchor::parse_all);
    let report = anchors.and_then(|anchors| {
        let options = VerifyOptions {
            key: Some(key),
            anchors,
            ..VerifyOptions::default()
        };
        verify(bundle, &options)
    });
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
