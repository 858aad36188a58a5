use super::{policy, vars};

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
