//! Where Seatbelt gives less than a policy asks for. Each is shown at the start, and is kept in
//! the session's header.

use aixgate_ledger::Layer;
use anyhow::{Result, bail};

use super::profile::Setting;
use crate::policy::{List, OnDeny, PathRule, Pattern, Policy, Rule, Segment};
use crate::sandbox::Coverage;

const UNRECORDED: [&str; 6] = [
    "the system's own files, and /dev",
    "allowed stat calls",
    "arguments, process ends and content hashes",
    "the address of a connection's peer, where macOS gives only its port",
    "reports that the system log drops under load; a gap is recorded where it says so",
    "processes that outlive the command",
];

const KEYCHAIN_IS_CLOSED: &str = "a login that Claude Code keeps in the keychain is out of reach: \
use /login once inside, which saves to a file, or export CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`";

/// Fails for a policy that would promise a boundary and not have one.
pub fn coverage(policy: &Policy, setting: &Setting) -> Result<Coverage> {
    if let Some(network) = &policy.spec().network {
        let source = network.default.rule.source();
        bail!(
            "{source}: macOS cannot enforce `network`; remove the section to run with an open network"
        );
    }
    let layer = |name: &str, detail: &str| Layer {
        name: name.into(),
        enforced: true,
        detail: detail.into(),
    };
    let direct = policy.direct().iter();
    let direct = direct.map(|it| it.path.display().to_string());
    Ok(Coverage {
        layers: vec![
            layer("seatbelt", "a profile, applied by sandbox-exec"),
            layer(
                "system-log",
                "events are the kernel's reports, after the fact",
            ),
        ],
        unrecorded: direct.chain(UNRECORDED.map(String::from)).collect(),
        warnings: warnings(policy, setting),
    })
}

fn warnings(policy: &Policy, setting: &Setting) -> Vec<String> {
    let spec = policy.spec();
    let paths = |chosen: fn(&PathRule) -> bool| {
        let rules = spec.paths.iter().filter(|rule| chosen(rule));
        Vec::from_iter(rules.map(|it| &it.rule))
    };
    let with_arguments = spec.exec.rules.iter().filter(|it| it.needs_arguments());
    let gaps = [
        (
            "cannot see arguments, so `deny_args` is not enforced",
            with_arguments.map(|it| &it.rule).collect(),
        ),
        (
            "cannot serve stubs, so redacted files are denied",
            paths(|it| it.list == List::Redact),
        ),
        (
            "cannot mask values, so these files are denied",
            paths(|it| it.list == List::Mask && !it.is_optional_mask()),
        ),
        (
            "cannot mask values, so tokens in these files can be read",
            paths(PathRule::is_optional_mask),
        ),
        (
            "cannot hold changes for review, so they are refused",
            paths(PathRule::holds),
        ),
        (
            "cannot check a file's keys, so such files cannot change at all",
            paths(PathRule::is_checked),
        ),
        (
            "cannot stop a folder's move from taking a file out of a rule's reach",
            paths(can_be_left),
        ),
    ];
    let mut warnings = vec![
        "macOS shows the names of denied files, refuses with EPERM, and has no private /tmp: use $TMPDIR".into(),
    ];
    for (gap, rules) in gaps {
        warnings.extend(some_of(&rules).map(|rules| format!("macOS {gap}: {rules}")));
    }
    if spec.audit.on_deny == OnDeny::Prompt {
        warnings.push("macOS cannot wait for an answer, so `on_deny: prompt` denies".into());
    }
    if setting.opens_keychain(policy) {
        warnings.push("the policy opens the login keychain, with every item in it".into());
    } else if setting.needs_login(policy) {
        warnings.push(KEYCHAIN_IS_CLOSED.into());
    }
    warnings
}

/// The folders that `**` stands for have no name in the profile, so they can be moved: to a place
/// that the rule excepts, or does not reach.
fn can_be_left(rule: &PathRule) -> bool {
    let has_outside = |it: &Pattern| !it.floats() || rule.except.iter().any(|it| it.below);
    let is_loose = |it: &Pattern| it.segments.contains(&Segment::AnyDepth) && has_outside(it);
    rule.list >= List::Protect && rule.patterns.iter().any(is_loose)
}

/// Names the last rule, which is the user's own if any is.
fn some_of(rules: &[&Rule]) -> Option<String> {
    let (last, others) = rules.split_last()?;
    Some(match others.len() {
        0 => last.name().into(),
        more => format!("{:.60} and {more} more", last.name()),
    })
}
