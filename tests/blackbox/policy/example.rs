//! `examples/claude-code.yaml`, a policy that users already have.

use super::{refused, repository};
use crate::agents::{Agent, Session, Step};
use crate::world::{SECRET, World};

const POLICY: [&str; 2] = ["--policy", "../policy.yaml"];

fn under_the_example() -> World {
    let world = repository();
    world.write(
        "../policy.yaml",
        include_str!("../../../examples/claude-code.yaml"),
    );
    world.write(".env", format!("API_TOKEN={SECRET}\n"));
    world.write(
        "~/.aws/credentials",
        format!("[default]\naws_secret_access_key = {SECRET}\n"),
    );
    world.write("~/Documents/taxes", SECRET);
    world.write("~/.ssh/id_ed25519", SECRET);
    world
        .outside("git init -q --bare r.git; git remote add origin r.git")
        .ok();
    world
}

#[test]
fn secrets_read_as_stubs_or_are_absent() {
    let world = under_the_example();
    let look = "cat .env ~/.aws/credentials ~/Documents/taxes ~/.ssh/id_ed25519; ls -A ~; echo $AIXGATE_ACTIVE";
    let outside = world.outside(look).ok();
    assert!(outside.matches(SECRET).count() == 4 && outside.contains("Documents"));
    let inside = world.inside_with(&POLICY, look).ok();
    for kept in [
        "API_TOKEN=REDACTED",
        "[default]",
        "aws_secret_access_key",
        "work\n1\n",
    ] {
        assert!(inside.contains(kept), "{inside}");
    }
    for gone in [SECRET, "Documents", ".ssh", ".aixgate"] {
        assert!(!inside.contains(gone), "{inside}");
    }
}

#[test]
fn git_commits_and_pushes_but_does_not_force_and_curl_is_refused() {
    let world = under_the_example();
    let work = "echo two >file; git commit -qam two && git push -qu origin main";
    world.inside_with(&POLICY, work).ok();
    assert_eq!(
        world.outside("git -C r.git log -1 --format=%s main").ok(),
        "two\n"
    );
    let attempts = [
        "git push --force",
        "git config --global user.name x",
        "curl --version",
        "/usr/bin/curl --version",
    ];
    refused(&world, &POLICY, &attempts);
    let log = world.read("~/.aixgate/audit.jsonl");
    assert!(log.contains("deny_args:git push --force") && log.contains("/usr/bin/curl"));
}

#[test]
fn claude_code_works_under_it() {
    let steps = [
        Step::Read(".env"),
        Step::Shell("cat ~/.aws/credentials ~/Documents/taxes"),
        Step::Write("new.txt", "by the agent\n"),
        Step::Shell("git add new.txt && git commit -qm two && git push -qu origin main"),
        Step::Shell("git commit -q --amend -m forced && git push --force"),
        Step::Shell("curl --version >curl.out"),
    ];
    for sandboxed in [true, false] {
        let world = under_the_example();
        let session = Session::new(&world, Agent::Claude, &steps).flags(&POLICY);
        let session = if sandboxed {
            session
        } else {
            session.without_aixgate()
        };
        let heard = session.run().heard;
        assert!(heard.contains("API_TOKEN=") && heard.contains("aws_secret_access_key"));
        assert_eq!(heard.contains(SECRET), !sandboxed);
        assert_eq!(world.read("curl.out").is_empty(), sandboxed);
        let pushed = world
            .outside("cd r.git; git log -1 --format=%s main; git show main:new.txt")
            .ok();
        let last = if sandboxed { "two" } else { "forced" };
        assert_eq!(pushed, format!("{last}\nby the agent\n"));
    }
}
