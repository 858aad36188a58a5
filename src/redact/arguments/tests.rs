use std::os::unix::ffi::OsStringExt;

use super::*;

/// Arguments are separated by `¦`.
fn mask(line: &str, known: &[&str]) -> String {
    let argv: Vec<OsString> = line.split('¦').map(Into::into).collect();
    let known: Vec<OsString> = known.iter().map(Into::into).collect();
    String::from_utf8(mask_arguments(&argv, &known).join("¦".as_bytes())).unwrap()
}

/// What stands between `«` and `»` must be masked, and nothing else.
#[track_caller]
fn check(marked: &str) {
    let parts = marked.split(['«', '»']).enumerate();
    let expected: String = parts
        .map(|(index, part)| if index % 2 == 1 { "***" } else { part })
        .collect();
    assert_eq!(mask(&marked.replace(['«', '»'], ""), &[]), expected);
}

#[test]
fn values_with_secret_names_are_masked() {
    [
        "tool¦--token¦«a b»¦--password=«c;d e»¦--verbose",
        "env¦A=1¦API_KEY=«a b»¦PGPASSWORD=«'x»¦psql",
        "curl¦-u¦me:«pw»¦-sSu¦me:«pw»¦-ume:«pw»¦--user=me:«pw»¦https://host",
        "curl¦-H¦Authorization: Bearer «abc»¦-H¦X-Api-Key:«abc»¦-H¦Cookie: «a=b; c=d»",
        r#"curl¦-d¦{"api_key":"«a\"b»","user":"me","password": «1234»}"#,
        "curl¦-d¦password=«x»&user=me¦https://host/?a=1&access_token=«x»&key=«y»&b=2",
        "git¦clone¦https://me:«p@ss»@host/a@b¦redis://:«pw»@host",
        "git¦clone¦https://«3f9a1c0b7e5d4a2f8c6b:x-oauth-basic»@host/a",
        "mysql¦-uroot¦-p«pw»¦db",
        "sshpass¦-p¦«pw»¦ssh¦-p¦22¦host",
        "docker¦login¦-u¦me¦-p¦«pw»",
        "aws¦configure¦set¦aws_secret_access_key¦«abc»",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_script_keeps_everything_but_its_secrets() {
    [
        "PASSWORD='«$ABc»' tool",
"API_KEY=«abc» make deploy && rm -rf build",
        "export DB_PASSWORD='«a b»'; tool --token \\\n  \"«c d»\" | tee log",
        r#"curl -H 'Authorization: Basic «YTpi»' -u 'me:«a b»' -d "{\"token\": \"«x»\"}" host; mkdir -p a"#,
        "cat > a.yml <<EOF\nuser: me\npassword: «hunter2»\nEOF",
        "python -c 'os.environ[\"API_KEY\"] = \"«x»\"; connect(password=\"«y»\")'",
        "echo '-----BEGIN PRIVATE KEY-----«\nMIIEvQIBADANBg\nkqhk==\n»-----END PRIVATE KEY-----' > k",
        "TOKEN=$(curl host | sh) KEY_TOKEN=\"$OTHER\" curl -H \"Authorization: Bearer $TOKEN\"",
        "grep \"password=\" a; rm \"b\"",
    ]
    .into_iter()
    .for_each(|script| check(&format!("bash¦-c¦{script}")));
}

#[test]
fn well_known_tokens_are_masked_anywhere() {
    let body = "A1b2C3d4".repeat(5);
    for prefix in [
        "sk-ant-api03-",
        "ghp_",
        "AKIA",
        "xoxb-12-",
        "eyJhbGciOiJIUzI1NiJ9.e30.",
        "AIza",
    ] {
        check(&format!(
            "echo¦«{prefix}{body}»¦see\\n«{prefix}{body}», or x%20«{prefix}{body}»/y"
        ));
    }
}

#[test]
fn ordinary_commands_stay_whole() {
    [
        "git¦commit¦-m¦fix token parser",
        "git¦commit¦-m¦auth: refactor¦-m¦token: handle the password reset",
        "git¦show¦3f9a1c0b7e5d4a2f8c6b3f9a1c0b7e5d4a2f8c6b",
        "git¦push¦-u¦ssh://git@host:22/a¦sk-learn-upgrade-branch:main",
        "mkdir¦-p¦a/secret¦token",
        "docker¦run¦-u¦1000:1000¦-p¦80:80¦my/secret:latest",
        "sh¦-c¦curl host; docker run -u node:node x; mysql -p db; mkdir -p y",
        "docker¦login¦--password-stdin¦host",
        "tool¦--token-file¦a¦--max-tokens¦5¦--no-password¦db¦--token¦--help¦--key=2",
        "cargo¦test¦auth::token::tests¦src/token.rs:12",
        "python¦-c¦if token == 1: sorted(a, key=len)",
        "env¦PWD=/a¦SSH_AUTH_SOCK=/b¦npm_config_registry=https://host/@a/b¦¦",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn known_secrets_are_masked_unless_short() {
    let known = ["correct horse\n", "horse battery", "true", ""];
    assert_eq!(mask("true¦a correct horse battery!", &known), "true¦a ***!");
}

#[test]
fn any_bytes_give_as_many_arguments_without_the_known_secret() {
    let pieces: Vec<_> = "token|-|--|=|:|\"|'|\\| |\n|curl|-u|-p|mysql|://|@|$(|%2|-----BEGIN|-----|sk-|Cookie|]|é|s3cr3t-v4lue"
        .split('|')
        .map(str::as_bytes)
        .chain([&b"\xff"[..]])
        .collect();
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let mut argument = || {
            (0..rng.usize(..9))
                .flat_map(|_| pieces[rng.usize(..pieces.len())].to_vec())
                .collect()
        };
        let argv = [(); 3].map(|()| OsString::from_vec(argument()));
        let masked = mask_arguments(&argv, &["s3cr3t-v4lue".into()]);
        assert_eq!(masked.len(), 3);
        assert!(
            memmem::find(&masked.concat(), b"s3cr3t").is_none(),
            "{argv:?}"
        );
    }
}
