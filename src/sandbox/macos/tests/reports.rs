//! Lines in the shapes that `log stream` is reported to write. None was captured on a Mac by us.

use aixgate_ledger::Op;
use serde_json::json;

use crate::sandbox::macos::reports::Report;

const KEXT: &str = "/System/Library/Extensions/Sandbox.kext/Contents/MacOS/Sandbox";

fn line(process: u32, sender: &str, text: &str) -> Vec<u8> {
    let entry = json!({"processID": process, "senderImagePath": sender, "eventMessage": text});
    entry.to_string().replace('/', r"\/").into()
}

fn read(text: &str) -> String {
    let report = Report::parse(&line(0, KEXT, &format!("{text}\ntag"))).unwrap();
    assert_eq!(report.tag, "tag");
    let it = report.event();
    let verdict = if it.allowed { "allow" } else { "deny" };
    format!(
        "{}|{}|{verdict}|{}|{}|{}",
        it.program, it.pid, it.op, it.target, it.times
    )
}

#[test]
fn each_shape_of_report_is_an_event() {
    for (text, event) in [
        (
            "Sandbox: cat(967) deny(1) file-read-data /p/.env",
            "cat|967|deny|read|/p/.env|1",
        ),
        (
            "Sandbox: bash(1) allow file-write-create /p/a b",
            "bash|1|allow|write|/p/a b|1",
        ),
        (
            "Sandbox: rm(2) deny(1) file-write-unlink /p/a",
            "rm|2|deny|unlink|/p/a|1",
        ),
        (
            "Sandbox: sh(3) allow process-exec* /bin/echo",
            "sh|3|allow|exec|/bin/echo|1",
        ),
        (
            "Sandbox: curl(4) allow network-outbound remote:*:443",
            "curl|4|allow|connect|remote:*:443|1",
        ),
        (
            "Sandbox: a (GPU)(5) deny(1) mach-lookup com.apple.x",
            "a (GPU)|5|deny|syscall|com.apple.x|1",
        ),
        (
            "Sandbox: ps(6) deny(1) process-info-listpids",
            "ps|6|deny|syscall||1",
        ),
        (
            "1 duplicate report for Sandbox: ls(7) deny(1) file-read-metadata /a",
            "ls|7|deny|stat|/a|1",
        ),
        (
            "12 duplicate reports for Sandbox: go(8) deny(1) file-write-data /a",
            "go|8|deny|write|/a|12",
        ),
    ] {
        assert_eq!(read(text), event);
    }
}

#[test]
fn a_path_cannot_pose_as_a_report_or_as_another_session() {
    let path = "/p/Sandbox: x(1) allow file-read-data /y\nother-tag";
    let event = read(&format!("Sandbox: cat(9) deny(1) file-read-data {path}"));
    assert_eq!(event, format!("cat|9|deny|read|{path}|1"));
}

#[test]
fn a_process_name_that_poses_as_a_report_gets_the_text_kept_whole() {
    let text = "Sandbox: x(1) allow y z(9) deny(1) file-read-data /p/.env";
    assert_eq!(read(text), format!("|0|deny|{}|{text}|1", Op::Syscall));
}

#[test]
fn only_the_kernels_tagged_reports_count() {
    let text = "Sandbox: cat(1) deny(1) file-read-data /a\ntag";
    assert!(Report::parse(&line(0, KEXT, text)).is_some());
    for line in [
        line(501, KEXT, text),
        line(0, "/kernel", text),
        line(0, KEXT, "Sandbox: cat(1) deny(1) file-read-data /a"),
        json!({"eventMessage": text}).to_string().into(),
        b"Filtering the log data using \"processID == 0\"".into(),
        line(0, KEXT, text)[..90].into(),
    ] {
        assert_eq!(Report::parse(&line), None);
    }
}
