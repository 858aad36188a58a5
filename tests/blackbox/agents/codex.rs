//! Codex's own sandbox and background server cannot work inside, and `run` says what to add.

use super::agent::PROMPT;
use super::{Agent, Session, Step, developer};

const FLAG: &str = "Add `--sandbox danger-full-access`";

#[test]
fn run_names_the_flag_without_which_codex_cannot_run_commands() {
    let world = developer();
    let steps = [Step::Shell("echo ran-$((6 * 7))")];
    let session = || Session::new(&world, Agent::Codex, &steps);
    let plain = session().args(&["exec", PROMPT]).run();
    assert!(plain.heard.contains("bwrap") && !plain.heard.contains("ran-42"));
    assert!(plain.ran.stderr.contains(FLAG), "{:#?}", plain.ran);

    let advised = session().run();
    assert!(advised.heard.contains("ran-42"));
    assert!(!advised.ran.stderr.contains(FLAG), "{:#?}", advised.ran);
}

#[test]
fn advice_is_given_only_where_it_is_needed() {
    let world = developer();
    world.outside("ln -s /bin/true ~/../bin/codex").ok();
    let advice = |line: &str| {
        let stderr = world.outside(line).exits(0).stderr;
        [FLAG, "Add `--no-daemon`", "CODEX_HOME is not passed on"].map(|it| stderr.contains(it))
    };
    assert_eq!(advice("aixgate run -- codex"), [true, true, false]);
    assert_eq!(
        advice("aixgate run -- codex exec hello"),
        [true, false, false]
    );
    assert_eq!(
        advice("aixgate run -- codex --no-daemon --sandbox=danger-full-access"),
        [false; 3]
    );
    assert_eq!(
        advice("CODEX_HOME=other aixgate run -- codex login"),
        [false, false, true]
    );
    world.write(
        "~/.codex/config.toml",
        "sandbox_mode = 'danger-full-access'\n",
    );
    assert_eq!(advice("aixgate run -- codex"), [false, true, false]);
    assert_eq!(
        advice("aixgate run -- codex -s read-only"),
        [true, true, false]
    );
}
