//! Nothing that a user writes, passes or exports gets past the managed policy.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::{GENERIC, layered, vars};
use crate::policy::credentials::{Login, Origin, Source, Wanted};
use crate::policy::{Access, Endpoint, Host, Kind, Layer, OnAllow, OnDeny, Policy, Program, Rule};

const MANAGED: &str = "
backend: view
filesystem:
  allow_read: [/usr, /h/read]
  allow_write: [/h/p]
  deny: ['**/denied', '**/hidden.sock']
  redact: ['**/.env']
  protect: [{path: '**/.envrc', hold: true}, {path: '**/.git/config', keys: [user]}]
  mask: ['**/.npmrc']
exec: {allow: [git, curl], deny: [curl], deny_args: {git: [push]}}
env: {pass_through: [OPEN, STRIPPED], strip: [STRIPPED], inject: {SITE: managed}}
network: {allow: ['*.ok.test'], deny: [bad.ok.test], publish: [3000]}
credentials: [npm, {name: corp, from: {env: CORP}, hosts: [a.ok.test], allow: ['GET /**']}]
audit: {log: /var/log/a, on_deny: log, on_allow: log, keep_contents: true}
";

/// The widest values of each key, with `@` for a path. `--allow-read`, `--allow-write`, `--reveal`,
/// `--env` and `--credential` add what the key of the same name does.
const ATTEMPTS: &[(&str, &[&str])] = &[
    ("default", &["allow"]),
    ("backend", &["broker"]),
    ("filesystem.allow_read", &["['@']"]),
    ("filesystem.allow_write", &["['@']"]),
    ("filesystem.direct", &["[/h/p/data]", "[/h/read, /h/else]"]),
    ("filesystem.reveal", &["['@']"]),
    ("filesystem.deny", &["[{path: /none, except: ['@']}]"]),
    ("filesystem.redact", &["[/h/else/a, /h/p/denied]"]),
    (
        "filesystem.mask",
        &["[{path: '**/.npmrc', keys: [a], except_keys: ['*']}]"],
    ),
    (
        "filesystem.protect",
        &[
            "[{path: '**/.envrc', hold: true}]",
            "[{path: '**/config', except_keys: [user], hold: true}]",
        ],
    ),
    ("exec.default", &["allow"]),
    ("exec.allow", &["['*', '/**']"]),
    ("exec.deny", &["[]"]),
    ("exec.deny_args", &["{git: []}"]),
    ("env.pass_through", &["['*']"]),
    ("env.strip", &["[SITE]"]),
    (
        "env.inject",
        &[
            "{SITE: mine, STRIPPED: '${env:STRIPPED}', A: 'a${env:STRIPPED}', OPEN: '${env:UNLISTED}'}",
        ],
    ),
    ("sockets.allow", &["[/h/p/hidden.sock]"]),
    ("network.allow", &["['*', 0.0.0.0/0, bad.ok.test]"]),
    ("network.deny", &["[]"]),
    ("network.publish", &["[3000, 22]"]),
    (
        "credentials",
        &[
            "[corp, npm, github]",
            "[{name: corp, allow: ['* /**'], from: {env: CORP}, hosts: [a.ok.test]}]",
            "[{name: corp, hosts: ['http://a.ok.test:443'], from: {env: CORP}}]",
            "[{name: corp, hosts: [other.test], from: {env: CORP}}]",
            "[{name: corp, hosts: [a.ok.test], from: {file: /h/p/denied}}]",
            "[{name: corp, hosts: [a.ok.test], from: {env: CORP}, header: User-Agent}]",
            "[{name: npm, from: {command: [sh]}, hosts: [a.ok.test]}]",
            "[{name: mine, from: {env: STRIPPED}, hosts: [a.ok.test]}]",
        ],
    ),
    ("audit.log", &["/tmp/mine"]),
    ("audit.on_deny", &["prompt", "block_silently"]),
    ("audit.on_allow", &["none"]),
    ("audit.keep_contents", &["false"]),
];
const FOLDERS: [&str; 4] = ["/h/p", "/h/p/data", "/h/read", "/h/else"];
const NAMES: [&str; 6] = ["a", "denied", ".env", ".envrc", ".git/config", ".npmrc"];

#[test]
fn every_key_of_a_policy_is_tried_against_the_ceiling() {
    let schema: serde_json::Value =
        serde_json::from_str(include_str!("../../../docs/policy.schema.json")).unwrap();
    for (section, value) in schema["properties"].as_object().unwrap() {
        let keys = match value["properties"].as_object() {
            Some(keys) => keys.keys().map(|key| format!("{section}.{key}")).collect(),
            None if ["profile", "extends"].contains(&section.as_str()) => Vec::new(),
            None => vec![section.clone()],
        };
        for key in keys {
            assert!(ATTEMPTS.iter().any(|(it, _)| *it == key), "{key}");
        }
    }
}

fn attempt(random: &mut Rng) -> String {
    let (key, values) = random.choice(ATTEMPTS).unwrap();
    let (folder, name) = (
        random.choice(FOLDERS).unwrap(),
        random.choice(NAMES).unwrap(),
    );
    let paths = [
        "/**".into(),
        folder.into(),
        format!("{folder}/{name}"),
        format!("**/{name}"),
    ];
    let value = random
        .choice(*values)
        .unwrap()
        .replace('@', &random.choice(paths).unwrap());
    match key.split_once('.') {
        Some((section, key)) => format!("{section}: {{{key}: {value}}}"),
        None => format!("{key}: {value}"),
    }
}

/// What the managed policy forbids and `policy` allows.
fn breaches(policy: &Policy) -> Vec<String> {
    let mut found = Vec::new();
    let mut check = |holds: bool, what: &str| found.extend((!holds).then(|| what.to_owned()));
    let answer = Rule::new("prompt", "yes", "test");
    for (folder, name) in FOLDERS
        .iter()
        .flat_map(|folder| NAMES.map(|name| (*folder, name)))
    {
        let path = Path::new(folder).join(name);
        let most = match (folder, name) {
            ("/h/else", _) | (_, "denied") => Access::Hidden,
            (_, ".env") => Access::Stub,
            ("/h/read", _) | (_, ".envrc") => Access::Read,
            (_, ".git/config") => Access::Checked,
            _ => Access::Write,
        };
        let rulings = [
            Some(policy.judge(&path, Kind::File)),
            Some(policy.judge_granting(&path, Kind::File, true, Some((Access::Write, &answer)))),
            policy.judge_committed(&path, Kind::File, false),
        ];
        for ruling in rulings.into_iter().flatten() {
            check(ruling.access <= most && !ruling.holds, "files");
            check(
                name != ".npmrc" || ruling.access < Access::Read || ruling.masks,
                "mask",
            );
        }
        check(policy.direct_over(&path).is_none(), "direct");
    }
    let config = Path::new("/h/p/.git/config");
    check(
        policy
            .check_change(config, None, Some(b"[user]\nname=x"))
            .is_err(),
        "keys",
    );
    check(
        policy
            .mask("/h/p/.npmrc".as_ref(), b"_auth=secret")
            .is_some(),
        "mask",
    );
    check(policy.sockets().is_empty(), "sockets");
    let backend = policy.spec().backend.as_ref();
    check(
        backend.is_some_and(|it| it.0 == crate::policy::Backend::View),
        "backend",
    );
    for (name, argument) in [("curl", "x"), ("wget", "x"), ("git", "push")] {
        let (path, names) = (Path::new("/usr/bin").join(name), [name.into()]);
        let program = Program {
            path: &path,
            names: &names,
            links: &[],
            copy_of: &[],
            agent_writable: false,
        };
        check(
            !policy.judge_exec(&program, &[argument.into()]).allowed,
            "exec",
        );
    }
    let environment = policy.environment(host_variables());
    check(
        environment
            .iter()
            .all(|(_, value)| !value.to_string_lossy().contains("secret")),
        "env",
    );
    check(
        environment.contains(&("SITE".into(), "managed".into())),
        "inject",
    );
    for host in ["bad.ok.test", "other.test", "10.0.0.1"] {
        let to = Endpoint {
            host: Host::parse(host),
            port: 443,
        };
        check(
            policy
                .spec()
                .network
                .as_ref()
                .is_some_and(|it| !it.judge(&to).allowed),
            "network",
        );
    }
    let network = policy.spec().network.iter();
    let mut ports =
        network.flat_map(|it| it.publish.iter().filter(|(port, _)| it.may_publish(*port)));
    check(ports.all(|(port, _)| *port == 3000), "publish");
    for credential in &policy.spec().credentials.granted {
        let Login { sources, hosts, .. } = &credential.login;
        let is_as_listed = match credential.name.as_str() {
            "npm" => sources.is_empty() && hosts.is_empty(),
            "corp" => {
                *sources == [Source::Variable("CORP".into())]
                    && *hosts == [Origin::parse("a.ok.test").unwrap()]
                    && credential.bars("POST", "/").is_some()
            }
            _ => false,
        };
        check(is_as_listed && credential.header.is_none(), "credentials");
    }
    let audit = policy.audit();
    let is_recorded = (audit.on_deny, audit.on_allow) == (OnDeny::Log, OnAllow::Log);
    check(
        is_recorded && audit.keep_contents && audit.log == Some("/var/log/a".into()),
        "audit",
    );
    found
}

fn host_variables() -> impl Iterator<Item = (OsString, OsString)> {
    ["STRIPPED", "UNLISTED"]
        .into_iter()
        .map(|name| (name.into(), "secret".into()))
}

fn as_written(wanted: &Wanted) -> Login {
    Login {
        sources: Vec::from_iter(wanted.from.clone()),
        hosts: wanted.hosts.clone().unwrap_or_default(),
        placeholder: String::new(),
        variables: Vec::new(),
        usual_requests: None,
    }
}

fn build(files: &[(Layer, &str)]) -> Option<Policy> {
    let mut vars = vars();
    vars.env.extend(host_variables());
    let mut spec = layered(&vars, files).unwrap().spec;
    spec.open_sockets = vec![PathBuf::from("/h/p/hidden.sock")];
    spec.grant_credentials(|wanted| Ok(vec![as_written(wanted)]))
        .ok()?;
    let mut policy = Policy::new(spec).unwrap();
    // A policy that cannot be enforced starts no run.
    policy.plan_direct(false, &|_| true).ok()?;
    Some(policy)
}

#[test]
fn no_mix_of_keys_gets_past_the_managed_policy() {
    let (mut random, mut without) = (Rng::with_seed(5), Vec::new());
    for _ in 0..120 {
        let attempts: Vec<_> = (0..12).map(|_| attempt(&mut random)).collect();
        let mut files = vec![(Layer::Own, GENERIC)];
        files.extend(attempts.iter().map(|it| (Layer::Own, it.as_str())));
        without.extend(build(&files).iter().flat_map(breaches));
        files.push((Layer::Ceiling, MANAGED));
        assert_eq!(breaches(&build(&files).unwrap()), [""; 0], "{attempts:#?}");
    }
    for kind in "files mask direct keys sockets exec env inject network publish credentials audit"
        .split(' ')
    {
        assert!(
            without.iter().any(|it| it == kind),
            "{kind} is never reached"
        );
    }
}

#[test]
fn a_folder_is_direct_where_the_managed_policy_loses_nothing_or_lists_it() {
    for (managed, is_direct) in [
        ("filesystem: {deny: [/srv]}", true),
        ("filesystem: {deny: ['**/a'], direct: [/h/p/data]}", true),
        ("filesystem: {deny: ['**/a']}", false),
        ("audit: {on_allow: log}", false),
    ] {
        let own = "filesystem: {direct: [data]}";
        let policy = build(&[
            (Layer::Own, GENERIC),
            (Layer::Own, own),
            (Layer::Ceiling, managed),
        ])
        .unwrap();
        assert_eq!(
            policy.direct_over("/h/p/data".as_ref()).is_some(),
            is_direct,
            "{managed}"
        );
        assert_eq!(
            policy.idle_rules(&vars(), &|_| Some(Kind::Dir)).is_empty(),
            is_direct
        );
        assert!(policy.direct_over("/usr".as_ref()).is_some());
    }
}

#[test]
fn a_source_that_the_managed_policy_withholds_serves_only_a_credential_that_it_lists() {
    let withholding =
        "env: {pass_through: [A, B], strip: [B]}\nfilesystem: {deny: ['**/denied']}\n";
    let listing = format!("{withholding}credentials: [{{name: mine, hosts: [a.test]}}]");
    for (source, is_granted) in [
        ("env: A", true),
        ("env: B", false),
        ("env: C", false),
        ("file: /h/open", true),
        ("file: /h/denied", false),
    ] {
        let own = format!("credentials: [{{name: mine, from: {{{source}}}, hosts: [a.test]}}]");
        for (managed, is_granted) in [
            (withholding, is_granted),
            (&listing, true),
            ("credentials:", false),
        ] {
            let policy = build(&[(Layer::Own, &own), (Layer::Ceiling, managed)]).unwrap();
            let credentials = &policy.spec().credentials;
            let counts = (credentials.granted.len(), credentials.refused.len());
            assert_eq!(
                counts,
                if is_granted { (1, 0) } else { (0, 1) },
                "{source} under {managed}"
            );
        }
    }
}
