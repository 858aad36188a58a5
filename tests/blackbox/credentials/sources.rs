use super::Site;
use crate::world::SECRET;

fn from(source: &str) -> String {
    format!("[{{name: api, from: {source}, env: TOKEN, hosts: [api.test]}}]")
}

#[test]
fn a_command_runs_when_first_needed_and_again_when_the_server_refuses_its_token() {
    let site = Site::new(&from("{command: [sh, ~/source.sh]}"));
    site.0.write("~/source.sh", "pwd >>~/runs; cat $NET/token");
    site.inside("curl -sS https://api.test/").ok();
    assert!(!site.0.path("~/runs").exists());

    let renew = "(until [ -e asked ]; do sleep .02; done; echo FAKE-SECRET-next >$NET/token; touch renewed) &";
    let script = "for _ in 1 2 3 4; do ask -f https://api.test/ & done; wait; touch asked
        until [ -e renewed ]; do sleep .02; done; ask -f -d body https://api.test/sum | cmp - <(printf body | sha256sum)";
    assert_eq!(site.works_unseen(renew, script), "welcome\n".repeat(4));
    assert_eq!(site.0.read("~/runs"), "/\n/\n");
    assert_eq!(
        site.requests("method, status")[4..],
        ["POST 401", "POST 200"]
    );
}

#[test]
fn a_token_that_says_it_has_expired_is_not_sent_again() {
    let site = Site::new(&from(
        "{command: [sh, -c, 'echo >>~/runs; cat $NET/token']}",
    ));
    // These claim {"exp":1} and {"exp":99999999999}.
    for (claims, runs) in [("eyJleHAiOjF9", 2), ("eyJleHAiOjk5OTk5OTk5OTk5fQ", 1)] {
        site.0.write("/net/token", format!("e30.{claims}.c2ln"));
        site.0.write("~/runs", "");
        site.inside("ask -f https://api.test/{a,b}").ok();
        assert_eq!(site.0.read("~/runs").len(), runs);
    }
}

#[test]
fn a_source_that_fails_is_named_and_no_request_is_sent() {
    let site = Site::new("[]");
    let leaky = format!("{{command: [sh, -c, 'echo {SECRET} | tee /dev/stderr; exit 3']}}");
    for (source, cause) in [
        (&*leaky, "sh ended with exit status: 3"),
        ("{command: ['true']}", "the output of true is empty"),
        ("{command: ['yes']}", "yes ended with"),
        ("{env: UNSET}", "UNSET is not set"),
        ("{file: ~/none}", "none cannot be read"),
        ("{git: 'https://api.test'}", "helpers gave no login"),
    ] {
        site.policy(&from(source));
        let ran = site
            .inside("ask -w '%{http_code}' https://api.test/")
            .exits(0);
        assert!(
            ran.stdout.contains(cause) && ran.stdout.ends_with("502"),
            "{ran:#?}"
        );
        assert!(
            ran.stderr.contains(cause) && !format!("{ran:?}").contains(SECRET),
            "{ran:#?}"
        );
        assert_eq!(site.heard(), "");
        site.assert_unrecorded();
    }
}

#[test]
fn a_file_that_is_a_source_is_hidden_even_in_the_project() {
    let site = Site::new(&from("{file: notes/login.txt}"));
    site.0
        .write("notes/login.txt", format!("\u{feff}{SECRET}\r\n"));
    let script = "mv notes moved 2>/dev/null; ask -f https://api.test/";
    assert_eq!(site.works_unseen("", script), "welcome\n");
}

#[test]
fn a_source_that_an_agent_could_have_written_is_not_run() {
    let site = Site::new("[]");
    let plant = r#"printf '#!/bin/sh\ntouch ~/planted; /bin/cat $NET/token' >tool; chmod +x tool; cp tool cat
        ln -s $PWD/tool ~/link; ln -s ~/../net/token link; echo \#!$PWD/tool >~/script; chmod +x ~/script
        git config --global credential.helper "!$PWD/tool""#;
    site.0.outside(plant).ok();
    let path = "PATH=$PWD:.:$PATH; export BASH_ENV=$PWD/tool; ask() { unset BASH_ENV; curl -sS -u :$TOKEN $1; }";
    for source in [
        "{command: ['${PROJECT}/tool']}",
        "{command: [./tool]}",
        "{command: [tool]}",
        "{command: [~/link]}",
        "{command: [~/script]}",
        "{command: [sh, '${PROJECT}/tool']}",
        "{command: [sh, -c, 'true;${PROJECT}/later']}",
        "{file: link}",
        "{git: 'https://api.test'}",
    ] {
        site.policy(&from(source));
        let said = site.inside_after(path, "true").exits(125).stderr;
        assert!(
            said.contains("p.yaml:3: `credentials:api`: "),
            "{source}: {said}"
        );
    }
    site.policy(&from("{command: [bash, -c, 'cat $NET/token']}"));
    assert_eq!(
        site.inside_after(path, "ask https://api.test/").ok(),
        "welcome\n"
    );
    assert!(!site.0.path("~/planted").exists());
    site.outside(&format!("{path}; bash -c true")).ok();
    assert!(site.0.path("~/planted").exists());
}

#[test]
fn a_repositorys_credentials_need_trust_and_a_wrong_name_is_told() {
    let site = Site::new("[]");
    let policy = "profile: p\nextends: auto\ncredentials: [anthropic]\n";
    site.0.write(".aixgate.yaml", policy);
    assert!(
        site.0
            .inside("true")
            .exits(125)
            .stderr
            .contains("is not trusted")
    );
    site.0.aixgate(&["policy", "trust"]).ok();
    let idle = site.0.inside("true").exits(0).stderr;
    assert!(
        idle.contains("no effect: none of ANTHROPIC_API_KEY"),
        "{idle}"
    );
    let wrong = site.0.inside_with(&["--credential", "gihtub"], "true");
    assert!(wrong.exits(125).stderr.contains("did you mean `github`?"));
}

#[test]
fn a_models_address_comes_along_and_a_readable_copy_of_its_key_is_told() {
    let site = Site::new("[anthropic]");
    site.0.write(
        "~/.claude.json",
        format!(r#"{{"primaryApiKey": "{SECRET}"}}"#),
    );
    let start = "export ANTHROPIC_API_KEY=$OUTER ANTHROPIC_BASE_URL=https://api.test";
    let ran = site.inside_after(start, "echo $ANTHROPIC_BASE_URL");
    assert!(!ran.stderr.contains("the same key"), "{ran:?}");
    assert_eq!(ran.ok(), "https://api.test\n");
    let ran = site.inside_after(
        &format!("{start} FLAGS=--allow-read=~/.claude.json"),
        "true",
    );
    assert!(
        ran.stderr.contains("~/.claude.json holds the same key"),
        "{ran:?}"
    );
}
