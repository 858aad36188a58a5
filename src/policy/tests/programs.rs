use std::ffi::OsString;
use std::path::Path;

use super::{GENERIC, layered, policy, vars};
use crate::policy::{Layer, Policy, Program};

/// The verdict's rule, after `+` or `-`. Words are separated by `|`.
fn judge(policy: &Policy, line: &str, agent_writable: bool) -> String {
    let words: Vec<OsString> = line.split('|').map(Into::into).collect();
    let path = Path::new(&words[0]);
    let ruling = policy.judge_exec(
        &Program {
            path,
            names: &[path.file_name().unwrap().into()],
            copy_of: &[],
            links: &[],
            agent_writable,
        },
        &words[1..],
    );
    format!(
        "{}{}",
        if ruling.allowed { '+' } else { '-' },
        ruling.rule.name()
    )
}

#[test]
fn denied_words_count_in_order_among_the_arguments() {
    let policy = policy(&[
        "exec: {deny_args: {git: ['push --force', 'push +*'], /opt/*/tool: ['--out=/etc/*']}}",
    ]);
    for (line, verdict) in [
        (
            "/bin/git|-C|.|push|origin|main|--force",
            "-deny_args:git push --force",
        ),
        (
            "/bin/git|push|origin|+refs/heads/main",
            "-deny_args:git push +*",
        ),
        (
            "/opt/x/tool|--out=/etc/a/b",
            "-deny_args:/opt/*/tool --out=/etc/*",
        ),
        ("/bin/git|commit|-m|push --force", "+exec.default:allow"),
        ("/bin/git|--force|push", "+exec.default:allow"),
        ("/bin/git|push|--force-with-lease", "+exec.default:allow"),
        ("/bin/hg|push|--force", "+exec.default:allow"),
    ] {
        assert_eq!(judge(&policy, line, false), verdict);
    }
}

#[test]
fn a_name_does_not_vouch_for_a_file_that_the_agent_could_write() {
    let policy = policy(&[
        GENERIC,
        "exec: {allow: [git, 'python3*', scripts/*], deny: [sed]}",
    ]);
    for (line, writable, verdict) in [
        ("/usr/bin/git", false, "+exec.allow:git"),
        ("/usr/bin/python3.11", false, "+exec.allow:python3*"),
        ("/h/p/git", true, "-exec.default:deny"),
        ("/h/p/scripts/build", true, "+exec.allow:scripts/*"),
        ("/h/p/scripts/sed", true, "-exec.deny:sed"),
        ("/usr/bin/curl", false, "-exec.default:deny"),
    ] {
        assert_eq!(judge(&policy, line, writable), verdict);
    }
    assert_eq!(judge(&policy, "/usr/bin/[", false), "+exec.allow:\\[");
    assert!(policy.exec_is_allow_list() && !super::policy(&[GENERIC]).exec_is_allow_list());
}

#[test]
fn managed_lists_of_programs_and_variables_intersect_with_the_users() {
    let own = "exec: {allow: [a, b]}\nenv: {pass_through: [A, B, S], inject: {I: own, S: again}}";
    let managed =
        "exec: {allow: [b, c]}\nenv: {pass_through: [B, C, S], strip: [S], inject: {I: managed}}";
    let policy = layered(&vars(), &[(Layer::Own, own), (Layer::Ceiling, managed)]).unwrap();
    assert_eq!(
        ["/a", "/b", "/c"].map(|line| judge(&policy, line, false)),
        ["-managed:exec.allow", "+exec.allow:b", "-exec.default:deny"]
    );
    assert_eq!(
        environment(&policy, &["A", "B", "C", "S"]),
        "AIXGATE_ACTIVE=1 B=host I=managed"
    );
}

fn environment(policy: &Policy, host: &[&str]) -> String {
    let environment = policy.environment(host.iter().map(|name| (name.into(), "host".into())));
    let pairs: Vec<_> = environment
        .iter()
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .collect();
    pairs.join(" ")
}

#[test]
fn injected_values_keep_their_spelling_and_stay_out_of_the_description() {
    let policy = policy(&["env:
      pass_through: [A_*, B]
      strip: ['*_TOKEN', AIXGATE_ACTIVE]
      inject: {B: 1.10, C: true, D: 007, E: '${PROJECT}/x $${y} $z', F: , G: '${env:UNSET}'}"]);
    assert_eq!(
        environment(&policy, &["A_1", "A_TOKEN", "B", "Z", "/B"]),
        "AIXGATE_ACTIVE=1 A_1=host B=1.10 C=true D=007 E=/h/p/x ${y} $z F="
    );
    let described = policy.describe().to_string();
    assert!(described.contains("env.inject:B") && !described.contains("1.10"));
}
