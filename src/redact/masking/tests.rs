use memchr::memmem;

use super::*;

fn masked(name: &str, text: &str) -> String {
    let masked = mask(name.as_ref(), text.as_bytes()).unwrap_or_else(|| text.into());
    assert_eq!(masked.len(), text.len());
    String::from_utf8(masked).unwrap()
}

/// What the host gets when the masked file is saved with one replacement.
fn saved(name: &str, original: &str, from: &str, to: &str) -> String {
    let shown = masked(name, original);
    assert!(shown.contains(from), "{shown}");
    let saved = shown.replace(from, to);
    String::from_utf8(unmask(name.as_ref(), original.as_bytes(), saved.as_bytes())).unwrap()
}

#[test]
fn a_file_without_secrets_is_left_alone() {
    let settings = "# Token: see the wiki\nPORT=9999\nDATABASE_URL=file:test.db\nLOG_LEVEL=silent\n\
        JWT_EXPIRES_IN=7d\nACCESS_TOKEN_EXPIRE_MINUTES=30\nAUTH_URL=http://localhost:3000/@me\n\
        SMTP_PASSWORD=\nNPM_TOKEN=${NPM_TOKEN}\nUSE_AUTH=true\nPROJECT_NAME=\"Full Stack Project\"\n\
        API_KEY= # ask the team\nDB=postgres://${USER}:${PASSWORD}@db/app\n";
    for (name, text) in [
        (".env.test", settings),
        (
            ".npmrc",
            "always-auth=true\n//r.test/:_authToken=${NPM_TOKEN}\n@a:registry=https://r.test/\n",
        ),
        (
            "a.json",
            r#"{"port": 1, "auth": {"enabled": true}, "token": null}"#,
        ),
        (".envrc", "use flake\nexport TOKEN=\"$(pass show shop)\"\n"),
        ("a.key", ""),
    ] {
        assert_eq!(masked(name, text), text);
        assert_eq!(mask(name.as_ref(), text.as_bytes()), None);
    }
}

#[test]
fn only_the_secret_is_masked_and_it_keeps_its_kind() {
    for (line, expected) in [
        ("SECRET_KEY=changethis", "SECRET_KEY=REDACTEDxx"),
        (
            "export PASSWORD='a b' # mine",
            "export PASSWORD='xxx' # mine",
        ),
        ("# API_KEY=old-secret", "# API_KEY=REDACTEDxx"),
        (
            "DB=postgres://me:a/b+c@db:5432/x",
            "DB=postgres://me:xxxxx@db:5432/x",
        ),
        (
            "SENTRY_DSN=https://abc@o1.test/2",
            "SENTRY_DSN=https://xxx@o1.test/2",
        ),
        (
            "HOOK=https://h.test/s/aB3dE5gH7jK9mN1pQ3",
            "HOOK=https://h.test/s/REDACTEDxxxxxxxxxx",
        ),
        ("A=sk_test_4eC39HqLyjWDarjt", "A=sk_test_REDACTEDxxxxxxxx"),
        ("A=0123456789abcdef0123", "A=00000000000000000000"),
        ("A=aB3dE5gH7jK9mN1pQ3==", "A=REDACTEDxxxxxxxxxx=="),
        ("PIN_SECRET=4821", "PIN_SECRET=1111"),
        ("SECRET=\"a\nb\"", "SECRET=\"x\nx\""),
        ("SECRET=a\\\nb", "SECRET=x\\\nx"),
    ] {
        let framed = |line: &str| format!("PORT=1\n{line}\nHOST=h\n");
        assert_eq!(masked(".env", &framed(line)), framed(expected));
        let windows = |line: &str| format!("\u{feff}{line}\nHOST=h\n").replace('\n', "\r\n");
        assert_eq!(masked(".env", &windows(line)), windows(expected));
    }
}

#[test]
fn secrets_are_found_in_each_format() {
    for (name, text) in [
        (
            "a.json",
            r#"{"plain": "kept", "db": {"password": "a\"hunter2"}, "token": ["hunter2"]}"#,
        ),
        ("a.json", "{\"plain\": \"kept\"} // token=hunter2"),
        (
            "a.yaml",
            "plain: kept\ndb:\n  password: hunter2\n  secret: |\n    a: hunter2\ntoken:\n- hunter2\n",
        ),
        (
            "a.toml",
            "plain = 'kept'\n[registry]\ntoken = \"hunter2\"\nx = { password = \"hunter2\" }\n",
        ),
        (
            "wp.config",
            "define( 'PLAIN', 'kept' );\ndefine( 'DB_PASSWORD', 'hunter2' );\n",
        ),
        ("secrets.yml", "plain: kept\nsecret_key_base: hunter2\n"),
        (
            ".npmrc",
            "plain=kept\n//r.test/npm/:_authToken=hunter2\n_auth = hunter2\n",
        ),
        (
            ".yarnrc",
            "plain \"kept\"\n\"//r.test/:_authToken\" \"hunter2\"\n",
        ),
        (
            "nuget.config",
            "<add key=\"plain\" value=\"kept\" />\n<add key=\"ClearTextPassword\" value=\"hunter2\" />\n<password>hunter2</password>\n",
        ),
        (
            "config",
            "[a] plain = kept\n[url \"https://me:hunter2@h/\"]\n[http]\n\textraheader = AUTHORIZATION: basic hunter2\n",
        ),
        (
            ".env",
            "plain=kept\nA=-----BEGIN PRIVATE KEY-----\nhunter2hunter2hunter2\n-----END PRIVATE KEY-----\n",
        ),
    ] {
        let shown = masked(name, text);
        assert!(
            shown.contains("kept") && !shown.contains("hunter2"),
            "{shown}"
        );
        if name == "a.json" {
            crate::redact::document::json::parse_with_comments(&shown).unwrap();
        }
        assert_eq!(
            saved(name, text, "kept", "edited"),
            text.replace("kept", "edited")
        );
    }
}

#[test]
fn a_key_and_a_file_of_unknown_format_are_masked_whole() {
    let text = "a secret that is long enough for a notice\n";
    for name in [
        "key.pem",
        "id_rsa",
        "master.key",
        "a.conf.key",
        "a.p12",
        ".netrc",
        ".pgpass",
    ] {
        assert_eq!(
            masked(name, text).trim_end(),
            "# Redacted by aixgate.",
            "{name}"
        );
        assert_eq!(saved(name, text, "#", "#"), text);
    }
    assert!(!masked(".env", "A\0=\0h\0").contains('h'));
    assert!(!masked("a.json", &format!("{}\"secret", "[".repeat(600))).contains("secret"));
}

#[test]
fn a_secret_goes_back_only_where_it_was() {
    let git = "[remote \"origin\"]\n\turl = https://me:hunter2@good.test/a\n[http \"https://good.test/\"]\n\textraheader = Authorization: Bearer swordfish\n";
    assert_eq!(
        saved("config", git, "origin", "upstream"),
        git.replace("origin", "upstream")
    );
    for (from, to, secret) in [
        ("@good.test", "@evil.test", "hunter2"),
        ("url =", "description =", "hunter2"),
        (
            "\"https://good.test/\"",
            "\"https://evil.test/\"",
            "swordfish",
        ),
        (
            "\turl",
            "\tpushurl = https://evil.test/\\\n\turl",
            "hunter2",
        ),
    ] {
        assert!(!saved("config", git, from, to).contains(secret), "{to}");
    }
    assert!(!saved(".env", "TOKEN=hunter2\n", "TOKEN", "SHOWN").contains("hunter2"));
    let yarn = "npmRegistries:\n  //good.test:\n    npmAuthToken: hunter2\n"
        .replace("//good.test", "\"//good.test\"");
    assert!(!saved("a.yml", &yarn, "good", "evil").contains("hunter2"));
}

#[test]
fn whatever_is_saved_no_secret_becomes_readable() {
    let pieces = [
        "\n",
        "\r\n",
        "\"",
        "'",
        "\\",
        "#",
        " ",
        "=",
        ": ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "A",
        "|",
        "- ",
        "<a>",
        "://",
        "@",
        "/*",
        "*/",
        "-----BEGIN",
        "é",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut restored = 0;
    for _ in 0..3000 {
        let (name, original) = *random
            .choice(&[
                (".env", "TOKEN=hunter2\nU=https://me:hunter2@h/\n"),
                ("a.yaml", "a:\n  token: hunter2\n"),
                ("a.json", "{\"a\": {\"token\": \"hunter2\"}}"),
            ])
            .unwrap();
        let mut edited = masked(name, original).into_bytes();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..=edited.len());
            edited.splice(at..at, random.choice(pieces).unwrap().bytes());
        }
        let host = unmask(name.as_ref(), original.as_bytes(), &edited);
        restored += usize::from(host != edited);
        let shown = mask(name.as_ref(), &host).unwrap_or(host);
        assert_eq!(shown.len(), edited.len());
        assert_eq!(
            memmem::find(&shown, b"hunter2"),
            None,
            "{}",
            edited.escape_ascii()
        );
    }
    assert!(restored > 300, "{restored}");
}
