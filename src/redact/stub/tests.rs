use fastrand::Rng;

use super::*;

fn raw(name: &str, content: &[u8]) -> String {
    let stub = stub(name.as_ref(), content, &|name| {
        ["MINE", "OPENAI_API_KEY"].contains(&name)
    });
    assert_eq!(stub.len(), content.len());
    String::from_utf8(stub).unwrap()
}

/// A stub without its notice and padding. That of an opaque stub is empty.
fn body(name: &str, content: &str) -> String {
    let stub = raw(name, content.as_bytes());
    if stub.as_bytes() == opaque(stub.len() as u64) {
        return String::new();
    }
    stub.trim_start_matches(NOTICE).trim().to_owned()
}

/// The stub where there is room, which must not depend on how the file was saved.
#[track_caller]
fn roomy(name: &str, content: &str) -> String {
    let content = format!("{content}{}", "\n".repeat(300));
    let stub = body(name, &content);
    assert_eq!(
        body(name, &format!("\u{feff}{}", content.replace('\n', "\r\n"))),
        stub
    );
    stub
}

#[test]
fn dotenv_keeps_keys_and_drops_values_and_comments() {
    let file =
        "# OLD=pw\nexport A='x\nINNER=y' # note\n  B = it's\nC=\nPASSED\nD: \"a\\\"\nE=b\"\n";
    assert_eq!(
        roomy(".env.local", file),
        "export A=REDACTED\nB=REDACTED\nC=REDACTED\nD=REDACTED"
    );
    assert_eq!(raw(".env", b"A=caf\xe9 # \xff"), "A=REDACTED");
}

#[test]
fn dotenv_leaves_the_agents_own_variables_alone() {
    let file =
        "export MINE=1\nANTHROPIC_API_KEY=1\nhttps_proxy=1\nAIDER_MODEL=1\nGROQ_API_BASE=1\nDB=1";
    let stub = "#export MINE=***\n#ANTHROPIC_API_KEY=***\n#https_proxy=***\n#AIDER_MODEL=***\n#GROQ_API_BASE=***\nDB=REDACTED";
    assert_eq!(roomy(".env", file), stub);
    assert_eq!(body(".env", "MINE="), "#MINE");
    assert_eq!(
        super::stub(".env".as_ref(), b"OPENAI_API_KEY=abc", &|_| false),
        b"OPENAI_API_KEY=***"
    );
}

#[test]
fn lines_of_a_value_never_become_keys() {
    let wrapped = "QUJD".repeat(16);
    for value in [
        format!("{wrapped}\nWFla=="),
        format!("{wrapped}\nWFE="),
        "\nc2VjcmV0cyE=".into(),
        "a\\\nINNER=b".into(),
        "\"\"\"a\nINNER=b\n\"\"\"".into(),
    ] {
        assert_eq!(
            roomy(".env", &format!("A={value}\nB=")),
            "A=REDACTED\nB=REDACTED"
        );
        assert_eq!(
            roomy(".npmrc", &format!("A={value}\nB=")),
            "A=REDACTED\nB=REDACTED"
        );
    }
    assert_eq!(
        roomy(".env", "A=x\"y\nINNER=z\"\nB=1"),
        "A=REDACTED\nB=REDACTED"
    );
}

#[test]
fn ini_keeps_sections_and_keys() {
    let file =
        "; pw\n[default] # pw\nid: a=b\nkey = a\n  inner = b\n\n  more\nhunter2\n[profile b]\nkey=";
    assert_eq!(
        roomy("credentials", file),
        "[default]\nid = REDACTED\nkey = REDACTED\n[profile b]\nkey = REDACTED"
    );
    assert_eq!(
        roomy(".npmrc", "//host/:_authToken=a"),
        "//host/:_authToken=REDACTED"
    );
}

#[test]
fn json_toml_and_yaml_keep_their_structure() {
    let json = "{\"a\": [1, {}], // pw\n \"b\\n\": true,}";
    assert_eq!(
        roomy("a.json", json),
        "{\n  \"a\": [\n    \"Redacted by aixgate.\",\n    {}\n  ],\n  \"b\\n\": \"REDACTED\"\n}"
    );
    let toml =
        "[[a.'b c']] # pw\nd = '''\ne = 1\n'''\nf = [ # pw\n 1979-05-27 07:32:00Z,\n {g=1.5}]";
    assert_eq!(
        roomy("a.toml", toml),
        "[[a.'b c']]\nd = \"REDACTED\"\nf = [\"REDACTED\", {g = \"REDACTED\"}]"
    );
    let yaml = "---\na: &pw\n  b: |\n    c: d\nlist:\n- <<: *pw # pw\n  e: !!str f\n- [g]";
    assert_eq!(
        roomy("a.yml", yaml),
        "a:\n  b: REDACTED\nlist:\n - <<:\n     b: REDACTED\n   e: REDACTED\n - - REDACTED"
    );
    assert_eq!(roomy("config", "apiVersion: v1"), "apiVersion: REDACTED");
}

#[test]
fn masks_shrink_to_fit() {
    let deep = "[".repeat(510) + &"]".repeat(510);
    for (name, content, expected) in [
        (".env", "A=1\nB=", "A=\nB="),
        ("a.json", &deep, &deep),
        (".env", "A=1234\nB=56", "A=***\nB=***"),
        ("a.json", "{\"a\":[7,8]}", "{\"a\":[0,0]}"),
        ("a.toml", "a.b=7", "a.b=0"),
        ("a.yaml", "a:\nb:", "a:\nb:"),
        (
            "a.yaml",
            "a: &x {long: 7, longer: 8}\nb: [*x, *x]",
            "{a: &1 {long: 0,longer: 0},b: [*1,*1]}",
        ),
    ] {
        assert_eq!(body(name, content), expected);
    }
}

#[test]
fn masks_give_way_to_the_notice() {
    assert_eq!(
        raw(".env", b"A=0123456789abcde\nB=0123456789abcde\n"),
        "# Redacted by aixgate.\nA=***\nB=***\n\n"
    );
    assert_eq!(
        raw("a.json", b"{\"a\":\"0123456789abcdefghij\"}"),
        "{\"a\":\"Redacted by aixgate.\"}"
    );
}

#[test]
fn keys_that_are_secrets_are_hidden() {
    for key in [
        "ghp_abcdefghijklmnopqrst",
        "3f9a1c0b-7e5d-4a2f-8c6b-3f9a1c0b7e5d",
        "q8Zr2LmX0vTb",
        "JBSWY3DPEHPK3PXP",
    ] {
        assert_eq!(roomy(".env", &format!("{key}=1\nA=1")), "A=REDACTED");
        assert_eq!(roomy("a.ini", &format!("[{key}]\n{key}=1")), "[KEY1]");
        assert_eq!(roomy("a.toml", &format!("['{key}']")), "[KEY1]");
        assert_eq!(
            roomy("a.json", &format!("{{\"{key}\": []}}")),
            "{\n  \"KEY1\": []\n}"
        );
    }
    assert_eq!(roomy("a.toml", "['https://me:pw@host']"), "[KEY1]");
    assert_eq!(
        roomy("a.yaml", "a: &p hunter2\n*p : x\nb: {swordfish}"),
        "a: REDACTED\nKEY1: REDACTED\nb:\n  KEY2: REDACTED"
    );
    for key in [
        "AWS_S3_ACCESS_KEY_ID",
        "oauth2ClientSecretValue",
        "K8S_E2E_V2_TOKEN",
        "client_x509_cert_url",
    ] {
        assert_eq!(roomy(".env", &format!("{key}=")), format!("{key}=REDACTED"));
    }
}

#[test]
fn what_does_not_parse_is_opaque() {
    let deep = "[".repeat(100_000);
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!("a0: &a0 x\n{}", String::from_iter((1..12).map(level)));
    for (name, content) in [
        ("id_rsa", "A=1"),
        (".env", "A=\"open\nB=1"),
        (".env", "A=\"open\nB=\"x\nC=1\""),
        (".env", "A=-----BEGIN KEY-----\nabc=\n-----END KEY-----"),
        (".env", "A\0=\0"),
        (".env", "hunter2"),
        ("redis.conf", "requirepass a=b"),
        ("a.json", "{\"a\": \"open}"),
        ("a.json", &deep),
        ("a.toml", "a = 1\na = 2"),
        ("a.toml", &format!("a = {deep}")),
        ("a.yaml", "just a secret"),
        ("a.yaml", "a: !vault x"),
        ("a.yaml", &deep),
        ("a.yaml", &bomb),
    ] {
        assert_eq!(roomy(name, content), "", "{name}: {content:.40}");
    }
}

#[test]
fn stubs_have_the_files_length_up_to_the_limit() {
    (0..40).for_each(|len| assert_eq!(opaque(len).len() as u64, len));
    assert_eq!(opaque(u64::MAX).len() as u64, MAX_INPUT);
    let large = "A=1\n".repeat(MAX_INPUT as usize);
    assert_eq!(
        stub(".env".as_ref(), large.as_bytes(), &|_| false),
        opaque(MAX_INPUT)
    );
}

/// A file's name, start and end, and its ways to write an entry: `K` is the key and `§` a secret.
const FORMATS: [(&str, &str, &str, &[&str]); 5] = [
    (
        ".env",
        "",
        "",
        &[
            "K=§\n",
            "export K='§\n§=§' # §\n",
            "K=\"§\\\"\n§=\"\n",
            "# §=§\nK=§ §\n",
            "K=§\\\n§=§\n",
        ],
    ),
    (
        "a.ini",
        "[s]\n",
        "",
        &[
            "K = §\n",
            "K: §\n  §=§\n",
            "; §\nK=\"§\n§=§\"\n",
            "§\nK=§:§\n",
        ],
    ),
    (
        "a.json",
        "{",
        "\"z\":0}",
        &[
            "\"K\":\"§\",",
            "\"K\": [\"§\\\":\", {\"a\": \"§\"}],\n",
            "/* § */\"K\":1,",
        ],
    ),
    (
        "a.toml",
        "",
        "",
        &[
            "K='§' # §\n",
            "K=\"\"\"\n§=1\n\"\"\"\n",
            "[K]\na={b=['§']}\n",
        ],
    ),
    (
        "a.yaml",
        "",
        "",
        &[
            "K: §\n",
            "K: |\n §: §\n",
            "K: &§ ['§', {a: §}] # §\n",
            "K: \"§\n §: §\"\n",
            "K:\n- a: §\n  b: [[§]]\n",
        ],
    ),
];

/// Secrets are short words here, so that only parsing can tell them from keys.
fn fill(form: &str, rng: &mut Rng) -> String {
    let mut secret = || {
        format!(
            "qq{}",
            String::from_iter((0..rng.usize(..9)).map(|_| rng.lowercase()))
        )
    };
    form.chars()
        .map(|c| if c == '§' { secret() } else { c.into() })
        .collect()
}

#[test]
fn a_stub_parses_and_depends_only_on_the_keys_and_the_length() {
    let mut rng = Rng::with_seed(1);
    for (name, start, end, entries) in FORMATS.into_iter().cycle().take(2000) {
        let count = rng.usize(1..6);
        let entry = |n| entries[rng.usize(..entries.len())].replace('K', &format!("name{n}"));
        let form = format!("{start}{}{end}", String::from_iter((0..count).map(entry)));
        let (one, other) = (fill(&form, &mut rng), fill(&form, &mut rng));

        let stub = raw(name, one.as_bytes());
        assert!(!stub.contains("qq"), "{one}\n{stub}");
        assert!(
            (0..count).all(|n| stub.contains(&format!("name{n}"))),
            "{one}\n{stub}"
        );
        assert_eq!(roomy(name, &stub), roomy(name, &one), "{one}\n{stub}");

        let width = one.len().max(other.len());
        assert_eq!(
            body(name, &format!("{one:\n<width$}")),
            body(name, &format!("{other:\n<width$}"))
        );
    }
}

#[test]
fn a_file_cut_short_shows_no_value_and_a_damaged_one_keeps_its_length() {
    let mut rng = Rng::with_seed(2);
    for (name, start, end, entries) in FORMATS.into_iter().cycle().take(5000) {
        let entry = entries[rng.usize(..entries.len())];
        let mut file = fill(&format!("{start}{entry}{end}"), &mut rng).into_bytes();
        let cut = raw(name, &file[..rng.usize(..file.len())]);
        assert!(!cut.contains("qq"), "{cut}");
        for _ in 0..3 {
            file.insert(
                rng.usize(..file.len()),
                rng.choice(*b"\"'\\\n\r=:#[{ \xc3\xa9").unwrap(),
            );
            raw(name, &file);
        }
    }
}
