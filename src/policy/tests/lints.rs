use super::{GENERIC, layered, policy, vars};
use crate::policy::Layer;

fn warnings(text: &str) -> Vec<String> {
    policy(&[text])
        .lint(&vars())
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn a_doubtful_rule_gets_one_warning() {
    for (text, warning) in [
        (
            "filesystem: {allow_read: [~/**]}",
            "over-broad: it opens the home folder",
        ),
        (
            "filesystem: {allow_write: [/**]}",
            "over-broad: it opens the home folder",
        ),
        (
            "filesystem: {allow_read: [~/.ssh]}",
            "over-broad: it opens ~/.ssh",
        ),
        (
            "filesystem: {allow_read: ['**/*.md']}",
            "over-broad: a leading `**/`",
        ),
        ("default: allow", "over-broad"),
        (
            "env: {pass_through: ['*']}",
            "over-broad: it passes secrets",
        ),
        (
            "sockets: {allow: [/var/run/docker.sock]}",
            "over-broad: through this socket",
        ),
        (
            "filesystem: {allow_read: [~/Documents/notes/*.md], deny: [~/Documents/**]}",
            "shadowed: `deny:~/Documents/**` (f0:1)",
        ),
        (
            "filesystem: {redact: ['**/.env'], deny: ['**/.env']}",
            "shadowed: `deny:**/.env`",
        ),
        (
            "filesystem: {allow_write: [a/b], protect: [a]}",
            "shadowed: `protect:a`",
        ),
        (
            "exec: {allow: [curl], deny: [curl]}",
            "shadowed: `exec.deny:curl`",
        ),
        (
            "exec: {allow: [curl], default: allow}",
            "shadowed: `exec.default`",
        ),
        (
            "env: {pass_through: [A_TOKEN], strip: ['*_TOKEN']}",
            "shadowed: `env.strip:*_TOKEN`",
        ),
        ("filesystem: {deny: [/proc/cpuinfo]}", "unenforceable"),
        ("exec: {deny: [eval]}", "unenforceable"),
        (
            "network: {allow: [a.b.test], deny: ['*.b.test']}",
            "shadowed",
        ),
        ("network:", "the network is open"),
        ("network: {allow: [0.0.0.0/0]}", "over-broad"),
        (
            "network: {allow: ['localhost:3000']}",
            "allow 127.0.0.1 too",
        ),
        ("filesystem: {deny: ['*.pem']}", "write '**/*.pem'"),
        ("filesystem: {deny: ['${env:UNSET}']}", "no effect"),
    ] {
        let warnings = warnings(text);
        assert!(
            matches!(&warnings[..], [only] if only.starts_with("f0:1: ") && only.contains(warning)),
            "{text}: {warnings:?}"
        );
    }
}

#[test]
fn sound_rules_get_none() {
    for text in [
        "filesystem: {allow_write: ['**'], allow_read: [~/notes, ~/.npmrc], deny: [a/b], redact: ['**/.env'], protect: [a]}",
        "filesystem: {allow_read: [~/d/a], deny: [{path: ~/d, except: [~/d/a]}]}",
        "filesystem: {allow_read: ['~/d/*'], deny: ['~/d/?']}",
        "exec: {allow: [git], deny_args: {git: [push]}}\nenv: {pass_through: [LC_*, GITHUB_TOKEN]}",
    ] {
        assert_eq!(warnings(text), [""; 0], "{text}");
    }
}

fn idle(files: &[(Layer, &str)]) -> Vec<String> {
    let files = [&[(Layer::Own, GENERIC)], files].concat();
    let policy = layered(&vars(), &files).unwrap();
    let problems = policy.idle_rules(&vars(), &|_| None);
    problems.iter().map(ToString::to_string).collect()
}

#[test]
fn a_grant_or_an_exception_without_effect_gets_its_remedy() {
    for (rules, remedy) in [
        ("allow_read: [.env.test]", "--reveal /h/p/.env.test"),
        ("allow_read: ['certs/*.key']", "--reveal '/h/p/certs/*.key'"),
        ("allow_write: [.vscode/tasks.json]", "aixgate review"),
        ("allow_write: [~/.bashrc]", "outside the sandbox"),
        ("allow_read: [a/b], deny: [a]", "give that rule an `except`"),
        (
            "deny: [{path: '**/.env*', except: [.env.test]}]",
            "--reveal /h/p/.env.test",
        ),
        (
            "deny: [{path: exports, except: [README.md]}]",
            "starts at the project",
        ),
        (
            "allow_write: [{path: '**', except: [docs]}]",
            "add it to `protect`",
        ),
        (
            "reveal: [~/.aws/credentials]",
            "--allow-read /h/.aws/credentials",
        ),
        (
            "reveal: [.env], redact: [.env]",
            "give that rule an `except`",
        ),
    ] {
        let warnings = idle(&[(Layer::Own, &format!("filesystem: {{{rules}}}"))]);
        assert!(
            matches!(&warnings[..], [only] if only.contains(remedy)),
            "{rules}: {warnings:?}"
        );
    }
    let own = (
        Layer::Own,
        "filesystem: {allow_write: [/srv], reveal: [.env]}",
    );
    let managed = (
        Layer::Ceiling,
        "filesystem: {allow_write: [/h/p], redact: ['**/.env']}",
    );
    let warnings = idle(&[own, managed]);
    assert!(
        warnings.len() == 2 && warnings.iter().all(|it| it.contains("administrator")),
        "{warnings:?}"
    );
    let held = (
        Layer::Untrusted,
        "filesystem: {protect: [{path: a, hold: true}]}",
    );
    assert!(idle(&[held])[0].contains("policy trust"));
}

#[test]
fn rules_that_have_an_effect_get_no_such_warning() {
    for rules in [
        "allow_read: [~/notes, ~/.npmrc, '${env:UNSET}'], allow_write: ['**', ~/out]",
        "allow_read: [.env.test], reveal: [.env.test]",
        "deny: [{path: exports, except: [exports/README.md]}], redact: [exports/README.md]",
        "allow_read: [{path: ~/notes, except: [~/notes/private]}]",
    ] {
        assert_eq!(
            idle(&[(Layer::Own, &format!("filesystem: {{{rules}}}"))]),
            [""; 0]
        );
    }
}

#[test]
fn comparing_thousands_of_wildcards_stops_and_says_so() {
    let globs: String = (0..3000).map(|n| format!("'**/*x{n}*y',")).collect();
    let warnings = warnings(&format!("filesystem: {{redact: [{globs}]}}"));
    assert!(
        matches!(&warnings[..], [only] if only.contains("too many")),
        "{warnings:?}"
    );
}
