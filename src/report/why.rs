//! The words of `aixgate why`: what was refused, and what would allow it.

use std::fmt::Write;
use std::path::Path;

use super::secrets::is_secret;
use crate::gate::{FailedLogin, Latest, Refused};
use crate::policy::{Explanation, Outcome, Pattern, Spec, Verdict};
use crate::text::printable;

const CLOSING: &str = "Do not work round a refusal. If the task needs one of these, tell the user what it takes; flags go after `aixgate run`, at the next start.\n";

pub fn latest(latest: &Latest, for_agent: bool) -> String {
    let mut text = String::new();
    for (heading, list) in [
        ("Refused or masked, newest first:", &latest.refused),
        (
            "Hidden names that were looked for, newest first. Whether they exist is not told:",
            &latest.hidden,
        ),
    ] {
        if !list.is_empty() {
            text += heading;
            text += "\n";
        }
        for refused in list {
            let op = if refused.op == "stat" {
                "look at"
            } else {
                &refused.op
            };
            let [subject, program, rule, source] = [
                &refused.subject,
                &refused.program,
                &refused.rule,
                &refused.source,
            ]
            .map(printable);
            let _ = writeln!(text, "  {op} {subject}, by {program}: {rule} ({source})");
            let _ = writeln!(text, "    {}", printable(remedy(refused)));
        }
    }
    for login in &latest.logins {
        let _ = writeln!(text, "{}", failed_login(login));
    }
    match (text.is_empty(), for_agent) {
        (true, true) => {
            "Nothing has been refused. To ask about one file, run `aixgate why PATH`.\n".into()
        }
        (true, false) => "Nothing was refused.\n".into(),
        (false, true) => text + CLOSING,
        (false, false) => text,
    }
}

pub fn failed_login(login: &FailedLogin) -> String {
    let [program, name] = [&login.program, &login.credential].map(printable);
    let name = shlex::try_quote(&name).unwrap_or_default();
    format!(
        "{program} failed. If it lacked a login, --credential {name} lets it use the user's, unseen."
    )
}

pub fn path(explained: &Explanation, for_agent: bool) -> String {
    let subject = explained.path.to_string_lossy();
    let state = match (explained.read.decision, explained.write.decision) {
        (Outcome::Deny, _) if for_agent => "is hidden: it looks absent, whether or not it exists",
        (Outcome::Deny, _) => "is hidden",
        (Outcome::Redact, _) => "reads with its secrets masked",
        (_, Outcome::Deny) => "may be read, but not changed",
        (_, Outcome::Allow) => "may be read and changed",
        _ => "may be read, and changed on conditions",
    };
    let mut text = format!("{} {state}.\n", printable(&explained.path));
    let mut last_remedy = String::new();
    for (op, verdict) in [("read", &explained.read), ("write", &explained.write)] {
        let Verdict { rule, source, .. } = verdict;
        let _ = writeln!(text, "  {op}: {} ({})", printable(rule), printable(source));
        if verdict.decision != Outcome::Allow {
            let refused = Refused {
                op: op.into(),
                subject: subject.to_string(),
                program: String::new(),
                rule: rule.clone(),
                source: source.clone(),
            };
            let remedy = remedy(&refused);
            if remedy != last_remedy {
                let _ = writeln!(text, "    {}", printable(&remedy));
            }
            last_remedy = remedy;
        }
    }
    for note in &explained.notes {
        let _ = writeln!(text, "  note: {}", printable(note));
    }
    text + if for_agent && !last_remedy.is_empty() {
        CLOSING
    } else {
        ""
    }
}

/// It goes by names alone, and looks at no file.
fn remedy(refused: &Refused) -> String {
    let Refused {
        op,
        subject,
        rule,
        source,
        ..
    } = refused;
    let glob = Pattern::escape(subject);
    let glob = shlex::try_quote(&glob).unwrap_or_default();
    let is_built_in = source.starts_with("builtin:");
    let list = rule.split(':').next().unwrap_or_default();
    let reads = ["read", "list", "stat"].contains(&op.as_str());
    match list {
        _ if list == "managed" || source.starts_with("/etc/aixgate/") => {
            "This machine's managed policy forbids it, and only an administrator can change that.".into()
        }
        "default" if is_secret(Path::new(subject)) => {
            "It may hold a secret, so the user should do this step outside the sandbox.".into()
        }
        "default" if op == "stat" => format!("It takes --allow-read {glob}, or --allow-write to change it."),
        "default" if reads => format!("It takes --allow-read {glob}"),
        "default" => format!("It takes --allow-write {glob}"),
        "exec.default" => format!("It takes {glob} under `exec.allow` in the policy."),
        "network.default" => format!("It takes {subject} under `network.allow` in the policy."),
        "sockets" if subject.starts_with('/') => format!("It takes {glob} under `sockets.allow` in the policy."),
        "credentials.allow" if is_built_in => "This credential only installs, unless the policy gives it an `allow` list.".into(),
        "credentials.allow" => format!("It takes the method and path under the credential's `allow`, at {source}"),
        "credentials.hosts" => "The credential goes to that host only by https, unless its `hosts` has it with http://".into(),
        "credentials.from" => "The user should log in, or try the credential's source, outside the sandbox. It is run again at the next request.".into(),
        "prompt" => "The user was asked, and did not allow it.".into(),
        "redact" | "deny" if is_built_in && source != Spec::OWN_SOURCE && !source.ends_with(')') => format!(
            "It is kept as a secret. The user can do this step outside the sandbox, or lift the rule with --reveal {glob}, and allow it too if it is outside the project."
        ),
        "protect" if is_built_in => {
            "What is written there runs later, outside the sandbox, so the change is the user's to make or to review.".into()
        }
        _ if is_built_in => "No flag allows it, so the user must do this step outside the sandbox.".into(),
        _ => format!("The user's own rule forbids it. It stands at {source}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remedy_for(op: &str, subject: &str, rule: &str, source: &str) -> String {
        let [op, subject, rule, source] = [op, subject, rule, source].map(str::to_owned);
        remedy(&Refused {
            op,
            subject,
            program: String::new(),
            rule,
            source,
        })
    }

    #[test]
    fn each_kind_of_refusal_has_its_own_remedy() {
        let built_in = "builtin:generic:3";
        for (op, subject, rule, source, part) in [
            (
                "read",
                "/h/a;b",
                "default:deny",
                built_in,
                "--allow-read '/h/a;b'",
            ),
            (
                "write",
                "/h/a",
                "default:deny",
                built_in,
                "--allow-write /h/a",
            ),
            (
                "stat",
                "/h/.ssh",
                "default:deny",
                built_in,
                "may hold a secret",
            ),
            (
                "read",
                "/p/.env",
                "redact:**/.env",
                built_in,
                "--reveal /p/.env",
            ),
            (
                "read",
                "/p/x",
                "deny:x",
                "/p/.aixgate.yaml:4",
                "at /p/.aixgate.yaml:4",
            ),
            (
                "read",
                "/h/.aixgate",
                "deny:/h/.aixgate",
                Spec::OWN_SOURCE,
                "No flag",
            ),
            (
                "write",
                "/srv",
                "managed:allow_write",
                "/x:1",
                "administrator",
            ),
            (
                "connect",
                "a.test:443",
                "network.default:deny",
                "/x:1",
                "`network.allow`",
            ),
        ] {
            let remedy = remedy_for(op, subject, rule, source);
            assert!(remedy.contains(part), "{remedy}");
        }
    }
}
