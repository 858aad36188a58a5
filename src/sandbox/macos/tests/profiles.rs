//! The built-in profiles, and what is particular to a Mac.

use super::model::Model;
use super::{policy, policy_in, seatbelt, setting};
use crate::policy::{Kind, Layer};
use crate::resolve::profiles::{BUILT_IN, built_in};
use crate::sandbox::macos::gaps::coverage;
use crate::sandbox::macos::profile::{Setting, compile};

const READ: &str = "file-read-data";
const CREATE: &str = "file-write-create";

fn generic() -> &'static str {
    built_in("generic").unwrap().text
}

/// Paths start at the project, and a final `/` marks a folder.
#[track_caller]
fn expect(seatbelt: &Model, operation: &str, allowed: &[&str], denied: &[&str]) {
    for (paths, expected) in [(allowed, true), (denied, false)] {
        for marked in paths {
            let kind = if marked.ends_with('/') {
                Kind::Dir
            } else {
                Kind::File
            };
            let path = std::path::Path::new("/Users/me/shop").join(marked.trim_end_matches('/'));
            let allows = seatbelt.allows(operation, path.to_str().unwrap(), kind);
            assert_eq!(allows, expected, "{operation} {marked}");
        }
    }
}

#[test]
fn generic_opens_the_project_and_the_system_and_no_secret() {
    let seatbelt = seatbelt(&policy(&[generic()]));
    let system = [
        "/usr/bin/git",
        "/private/etc/hosts",
        "/System/Library/x",
        "/dev/ttys003",
    ];
    expect(
        &seatbelt,
        READ,
        &system,
        &["/dev/ttys004", "/private/etc/profile"],
    );
    expect(
        &seatbelt,
        READ,
        &["src/a.rs", ".env.example", ".env/"],
        &[".env", "a/.env.local"],
    );
    expect(
        &seatbelt,
        READ,
        &["/Users/me/"],
        &["/Users/me/Documents/", "/Users/me/.ssh/id_rsa"],
    );
    expect(
        &seatbelt,
        READ,
        &[],
        &["/System/Volumes/Data/Users/me/.ssh/id_rsa"],
    );
    expect(
        &seatbelt,
        CREATE,
        &["a", "b/", ".git/index"],
        &[".git/hooks/x", ".git/config"],
    );
}

#[test]
fn agents_and_toolchains_find_what_a_mac_keeps_for_them() {
    let agents = ["claude-code", "codex", "gemini"].map(|name| built_in(name).unwrap().text);
    let seatbelt = seatbelt(&policy(&[&[generic()], &agents[..]].concat()));
    let needed = [
        "/opt/homebrew/etc/gitconfig",
        "/Library/Java/JavaVirtualMachines/temurin-21.jdk/Contents/Home/bin/java",
        "/Library/Frameworks/Python.framework/Versions/3.13/Python",
        "/Users/me/Library/Application Support/fnm/node-versions/v22/installation/bin/node",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "/Library/Application Support/GeminiCli/settings.json",
        "/Library/Managed Preferences/me/com.anthropic.claudecode.plist",
        "/Library/Managed Preferences/com.openai.codex.plist",
    ];
    let beside = [
        "/opt/homebrew/etc/my.cnf",
        "/Users/me/Library/Application Support/Slack/Cookies",
        "/Library/Managed Preferences/com.example.vpn.plist",
    ];
    expect(&seatbelt, READ, &needed, &beside);
    for (operation, needed, other) in [
        (
            "mach-lookup",
            "com.apple.cfprefsd.agent",
            "com.apple.coreservices.launchservicesd",
        ),
        ("ipc-posix-shm-read-data", "apple.cfprefs.501v1", "other"),
        (
            "user-preference-read",
            "com.openai.codex",
            "com.example.mail",
        ),
    ] {
        let allows = |name| seatbelt.allows(operation, name, Kind::File);
        assert!(allows(needed) && !allows(other), "{operation}");
    }
}

#[test]
fn a_long_list_is_spread_over_rules_that_seatbelt_can_take() {
    let names = Vec::from_iter((0..1500).map(|n| format!("secret-number-{n}")));
    let own = format!("filesystem: {{deny: [{}]}}", names.join(","));
    for profile in BUILT_IN {
        let text = compile(&policy(&[generic(), profile.text]), &setting(), "tag").unwrap();
        assert!(
            text.lines().all(|rule| rule.len() < 32_000),
            "{}",
            profile.name
        );
    }
    let text = compile(&policy(&[generic(), &own]), &setting(), "tag").unwrap();
    assert!(text.len() > 100_000 && text.lines().all(|rule| rule.len() < 32_000));
    let denied = ["secret-number-0", "secret-number-750", "secret-number-1499"];
    expect(&Model::read(&text), READ, &["secret-number-1500"], &denied);
}

#[test]
fn no_spelling_of_a_restricted_name_gets_through() {
    let own = "filesystem: {deny: [données, secrets/pass]}";
    let seatbelt = seatbelt(&policy(&[generic(), own]));
    let same = [
        ".ENV",
        "DONNÉES/x",
        "donne\u{301}es",
        "secrets/paß",
        ".git/conﬁg",
        ".GIT/Hooks/x",
    ];
    expect(&seatbelt, CREATE, &["donnees", "straße"], &same);
}

#[test]
fn a_folder_on_the_way_to_a_restricted_file_stays_where_it_is() {
    let seatbelt = seatbelt(&policy(&[
        generic(),
        "filesystem: {deny: [config/prod/key]}",
    ]));
    let fixed = [
        ".git/",
        ".git/hooks/",
        "config/",
        "config/prod/",
        "/Users/me/shop/",
    ];
    expect(
        &seatbelt,
        "file-write-unlink",
        &["src/", "config/dev/"],
        &fixed,
    );
    expect(&seatbelt, CREATE, &["src/"], &["sub/.git/", ".vscode/"]);
}

#[test]
fn paths_that_lead_into_private_are_matched_where_they_lead() {
    let own = "{default: allow, filesystem: {deny: [/tmp/x, /VAR/db/*.key, /etcetera]}}";
    let denied = ["/private/tmp/x/y", "/private/var/db/a.key", "/etcetera"];
    expect(
        &seatbelt(&policy(&[own])),
        READ,
        &["/private/tmp/y"],
        &denied,
    );
}

#[test]
fn a_long_path_is_written_in_pieces() {
    let project = "/é\"".repeat(300);
    let own = "filesystem: {allow_write: [.], deny: [key]}";
    let seatbelt = seatbelt(&policy_in(project.as_ref(), &[(Layer::Own, own)]));
    expect(
        &seatbelt,
        READ,
        &[&format!("{project}/a")],
        &[&format!("{project}/key")],
    );
}

#[test]
fn a_pattern_that_cannot_be_written_is_an_error_that_names_its_rule() {
    let policy = policy(&["filesystem: {deny: ['a[]x]']}"]);
    let problem = compile(&policy, &setting(), "tag").unwrap_err().to_string();
    assert!(
        problem.starts_with("test:1: `deny:a[]x]`: Seatbelt cannot"),
        "{problem}"
    );
}

#[test]
fn every_report_of_every_built_in_profile_carries_the_tag() {
    for profile in BUILT_IN {
        let seatbelt = seatbelt(&policy(&[generic(), profile.text]));
        for rule in seatbelt.rules() {
            assert_eq!(rule.message.as_deref(), rule.reports.then_some("tag"));
        }
    }
}

#[test]
fn allowed_access_is_reported_unless_it_is_direct_or_unwanted() {
    let reports = |extra: &str, path: &str| {
        let mut policy = policy(&[generic(), extra]);
        policy.plan_direct(false, &|_| true).unwrap();
        seatbelt(&policy).deciding(READ, path, Kind::File).reports
    };
    assert!(reports("", "/Users/me/shop/a") && !reports("", "/usr/lib/a"));
    assert!(!reports("audit: {on_allow: none}", "/Users/me/shop/a"));
}

#[test]
fn only_the_sessions_own_sockets_can_be_reached() {
    let seatbelt = seatbelt(&policy(&[generic()]));
    let own = [
        "/private/var/folders/T/aixgate-1/notes",
        "/private/var/run/mDNSResponder",
    ];
    expect(
        &seatbelt,
        "network-outbound",
        &own,
        &["/private/var/run/docker.sock", "a.sock"],
    );
}

#[test]
fn the_keychain_opens_only_with_its_file_and_that_is_announced() {
    for (own, opens) in [
        ("", false),
        ("filesystem: {allow_read: [~/Library/Keychains]}", true),
    ] {
        let policy = policy(&[generic(), own]);
        let reaches = |service| seatbelt(&policy).allows("mach-lookup", service, Kind::File);
        assert!(reaches("com.apple.trustd.agent") && !reaches("com.apple.pasteboard.1"));
        let warnings = coverage(&policy, &setting()).unwrap().warnings.concat();
        assert_eq!(
            [
                reaches("com.apple.securityd.xpc"),
                warnings.contains("keychain")
            ],
            [opens; 2]
        );
    }
}

#[test]
fn a_programs_name_covers_the_file_that_it_links_to() {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let file = folder.path().join("python3.13");
    std::fs::write(&file, "").unwrap();
    std::os::unix::fs::symlink(&file, folder.path().join("python3")).unwrap();
    let setting = Setting {
        search_path: vec![folder.path().into()],
        ..setting()
    };
    let profile = compile(&policy(&["exec: {deny: [python3]}"]), &setting, "tag").unwrap();
    expect(
        &Model::read(&profile),
        "process-exec",
        &["/bin/sh"],
        &[&format!("/private{}", file.display())],
    );
}

#[test]
fn what_seatbelt_cannot_do_is_announced_or_refused() {
    let outcome = |own: &str| match coverage(&policy(&[own]), &setting()) {
        Ok(coverage) => coverage.warnings[1..].concat(),
        Err(error) => format!("refused: {error}"),
    };
    assert_eq!(outcome("filesystem: {deny: [key, '**/id_rsa']}"), "");
    for (own, words) in [
        (
            "filesystem: {redact: [a]}",
            "redacted files are denied: redact:a",
        ),
        (
            "filesystem: {protect: [{path: a, keys: [k]}]}",
            "cannot change at all: protect:a",
        ),
        (
            "filesystem: {deny: ['src/**/a']}",
            "out of a rule's reach: deny:src/**/a",
        ),
        (
            "filesystem: {deny: [{path: '**/a', except: [b/**]}]}",
            "out of a rule's reach",
        ),
        (
            "exec: {deny_args: {git: [push]}}",
            "not enforced: deny_args:git push",
        ),
        ("audit: {on_deny: prompt}", "`on_deny: prompt` denies"),
        (
            "network: {allow: [example.com]}",
            "refused: test:1: macOS cannot enforce `network`",
        ),
    ] {
        assert!(outcome(own).contains(words), "{}", outcome(own));
    }
}
