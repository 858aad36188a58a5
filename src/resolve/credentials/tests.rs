use std::fs;

use super::*;
use crate::policy::Document;

/// The policy's credentials, for a user with these files in their home folder and these variables.
fn found(entries: &str, files: &[(&str, &str)], env: &[(&str, &str)]) -> Result<Spec, Problem> {
    let home = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = home.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    let vars = Vars {
        home: Some(home.path().into()),
        env: env.iter().map(|it| (it.0.into(), it.1.into())).collect(),
        ..Vars::default()
    };
    let mut spec = Spec::new("test");
    let document = Document::parse("f", format!("credentials: {entries}").as_bytes())?;
    spec.add(&document, Layer::Own, &vars)?;
    add(&mut spec, &[], &vars).map(|()| spec)
}

/// "HOST VALUE" or "HOST VARIABLE" for each login.
fn logins(spec: &Spec) -> Vec<String> {
    let line = |login: &Login| match &login.sources[0] {
        Source::Setting { value, .. } => format!("{} {}", login.hosts[0], value.0),
        other => format!("{} {}", login.hosts[0], other.variable().unwrap_or("?")),
    };
    spec.credentials
        .granted
        .iter()
        .map(|it| line(&it.login))
        .collect()
}

#[test]
fn each_login_in_an_npmrc_is_for_its_own_registry_and_none_is_in_its_stand_in() {
    let npmrc = "registry=http://plain.test:4873\n_authToken = 'hush-1'\n\
        @a:registry=https://me:hush%402@a.test/npm/\n\
        //b.test/x/:username=me\n//b.test/x/:_password=aHVzaC0z\n\
        //c.test/:_authToken=${SET} ; a comment\n//d.test/:_authToken=${UNSET}\n\
        #//e.test/:_authToken=hush\nproxy=http://me:hush@proxy.test\nignore-scripts=true";
    let (files, env) = ([(".npmrc", npmrc)], [("SET", "hush-4")]);
    let spec = found("[npm]", &files, &env).unwrap();
    assert_eq!(
        logins(&spec),
        [
            "https://a.test hush@2",
            "https://b.test hush-3",
            "https://c.test hush-4",
            "http://plain.test:4873 hush-1"
        ]
    );
    let shown = format!("{:?}", spec.credentials);
    assert!(shown.contains("ignore-scripts=true") && !shown.contains("hush"));
    let chosen = found("[{name: npm, hosts: [b.test]}]", &files, &env).unwrap();
    assert_eq!(logins(&chosen), ["https://b.test hush-3"]);
}

#[test]
fn each_index_of_pips_has_its_login_from_its_url_or_from_netrc() {
    let settings = "[global]\nindex_url: https://hush-1@a.test/simple\nextra-index-url =\n  \
        https://b.test/simple\n  https://open.test/simple\n[other]\nindex-url = https://x:hush@x.test";
    let netrc = "machine x.test login x password hush\nmachine b.test login me@b password hush-2\ndefault login d password hush";
    let files = [(".pip/pip.conf", settings), (".netrc", netrc)];
    let env = [("UV_INDEX", "corp=https://me:hush-3@c.test:8443/")];
    let spec = found("[pypi]", &files, &env).unwrap();
    assert_eq!(
        logins(&spec),
        [
            "https://a.test hush-1",
            "https://b.test hush-2",
            "https://c.test:8443 hush-3"
        ]
    );
    let shown = format!("{:?}", spec.credentials.variables);
    for part in [
        "https://me%40b:aixgate-",
        " https://open.test/simple",
        "corp=https://me:aixgate-",
    ] {
        assert!(shown.contains(part) && !shown.contains("hush"), "{shown}");
    }
}

#[test]
fn a_models_entry_follows_its_base_url_and_has_a_login_for_each_variable_that_is_set() {
    let env = [
        ("ANTHROPIC_BASE_URL", "https://gateway.test:8443/v1"),
        ("ANTHROPIC_API_KEY", ""),
        ("ANTHROPIC_AUTH_TOKEN", "a"),
        ("CLAUDE_CODE_OAUTH_TOKEN", "b"),
    ];
    assert_eq!(
        logins(&found("[anthropic, openai]", &[], &env).unwrap()),
        [
            "https://gateway.test:8443 ANTHROPIC_AUTH_TOKEN",
            "https://gateway.test:8443 CLAUDE_CODE_OAUTH_TOKEN"
        ]
    );
    let spec = found("[{name: openai, from: {env: MINE}}, openai]", &[], &[]).unwrap();
    assert_eq!(logins(&spec), ["https://api.openai.com MINE"]);
    assert_eq!(
        spec.credentials.granted[0].login.variables,
        ["OPENAI_API_KEY"]
    );
}

#[test]
fn a_wrong_entry_is_refused_with_its_line_and_a_remedy() {
    for (entry, remedy) in [
        ("'a b'", "only letters"),
        ("'git:https://a.test/b'", "write `git:HOST`"),
        ("mine", "give it `from` and `hosts`"),
        ("{name: a, from: {env: A}}", "`hosts` is missing"),
        ("{name: a, hosts: [a.test]}", "`from` is missing"),
        ("{name: a, from: {env: A, file: b}}", "takes one of"),
        ("{name: a, from: {command: []}}", "takes one of"),
        ("{name: a, from: {env: $A}}", "without `$`"),
        ("{name: a, from: {file: '/a/*'}}", "one file"),
        ("{name: a, from: {git: a.test}}", "starts with https://"),
        ("{name: github, hosts: []}", "from 1 to 64"),
        ("{name: github, hosts: ['*.a.test']}", "without wildcards"),
        ("{name: github, hosts: [a.test/b]}", "no path"),
        ("{name: github, hosts: ['a.test:0']}", "a port is"),
        ("{name: github, header: 'a: b'}", "a header's name"),
        ("{name: github, allow: [/a]}", "a method and a path"),
        ("{name: github, allow: ['GTE /a']}", "a method and a path"),
        ("{name: github, allow: ['GET /a?b']}", "leave out the query"),
        ("{name: github, allow: ['GET /[a']}", "unclosed"),
    ] {
        let problem = found(&format!("\n  - {entry}"), &[], &[]).unwrap_err();
        assert!(
            problem.place == "f:2" && problem.message.contains(remedy),
            "{problem}"
        );
    }
}

#[test]
fn an_allow_list_matches_methods_and_whole_segments_and_an_empty_one_nothing() {
    let entries =
        "[{name: github, allow: ['get /a/**', 'POST,PUT /b/*/c']}, {name: 'git:a.test', allow: }]";
    let spec = found(entries, &[], &[]).unwrap();
    let [listed, empty] = &spec.credentials.granted[..] else {
        panic!("{spec:?}")
    };
    for (method, path, is_allowed) in [
        ("GET", "/a", true),
        ("HEAD", "/a/b/c", true),
        ("PUT", "/b/x/c", true),
        ("GET", "/ab", false),
        ("POST", "/a/b", false),
        ("POST", "/b/x/y/c", false),
        ("POST", "/b/x%2Fy/c", false),
        ("GET", "/a/%00", false),
    ] {
        assert_eq!(
            listed.bars(method, path).is_none(),
            is_allowed,
            "{method} {path}"
        );
        assert!(empty.bars(method, path).is_some());
    }
}
