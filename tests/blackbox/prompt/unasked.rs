use super::{RUN, User, recorded, session, world};
use crate::pty::Terminal;

#[test]
fn restrictions_and_missing_files_raise_no_question() {
    let world = world();
    world.write("~/.ssh/id_rsa", "key\n");
    world.write("~/other/.env", "A=1\n");
    let attempts =
        "cat ~/docs/private; cat ~/.ssh/id_rsa; cat ~/other/.env; ls ~/.aixgate; touch HEAD
        cat ~/docs/none; cat ~/none/a; cat ~/top/below; cat ~/docs/a/below; touch ~/docs/new";
    let _user = User::arrives(&world);
    let output = session(&world).eval(&format!("sh({attempts:?})"));
    let refusals = output.matches("No such file").count() + output.matches("denied").count();
    assert_eq!(refusals, 10, "{output}");
    assert_eq!(recorded(&world), [""; 0]);
    assert_eq!(world.outside(attempts).stderr.lines().count(), 4);
}

#[test]
fn nobody_to_ask_means_no_and_so_does_no_answer_in_time() {
    let world = world();
    let ran = world.outside(&format!("{RUN} cat ~/docs/a")).exits(1);
    assert!(ran.stderr.contains("unless `aixgate approve` runs") && ran.stdout.is_empty());

    world.write("~/.aixgate/config.yaml", "prompt_timeout: 2s\n");
    let mut user = User::arrives(&world);
    // The no covers the rest of this program's burst.
    let ran = world
        .outside(&format!("{RUN} cat ~/docs/a ~/docs/b"))
        .exits(1);
    assert_eq!(ran.stderr.matches("No such file").count(), 2);
    user.0.expect("no longer open");
    assert_eq!(
        recorded(&world),
        [
            "read docs/a question",
            "read docs/a answer: no (nobody to ask)",
            "read docs/a question",
            "read docs/a answer: no (no answer in time)",
        ]
    );
}

#[test]
fn nothing_inside_can_answer() {
    let world = world();
    // A notifier of the agent's making, first on PATH.
    world.write("bin/notify-send", "#!/bin/sh\necho always\n");
    world
        .outside("chmod +x bin/notify-send; cp -r bin ~/fixed")
        .ok();
    let with =
        |folder: &str| world.outside(&format!("DISPLAY= PATH={folder}:$PATH {RUN} cat ~/other/o"));
    world.write("~/.aixgate/config.yaml", "prompt_timeout: 1s\n");
    with("$PWD/bin").exits(1);
    world.write("~/.aixgate/config.yaml", "");
    assert_eq!(with("~/fixed").ok(), "in other/o\n");

    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    agent.run("cat = subprocess.Popen('cat ~/docs/a', shell=True, stdout=-1, stderr=-2)");
    user.question();
    let answer = r#"for question in ~/.aixgate/prompts/*.json; do ln -s once "${question%json}answer"; done"#;
    let attempts = format!(
        "echo o | aixgate approve; echo o | env -u AIXGATE_ACTIVE aixgate approve; {answer}"
    );
    let output = agent.eval(&format!("sh({attempts:?})"));
    for refusal in [
        "cannot work inside a sandbox",
        "failed to create",
        "No such file",
    ] {
        assert!(output.contains(refusal), "{output}");
    }
    assert_eq!(agent.eval("cat.poll()"), "None");
    world.outside(answer).ok();
    assert_eq!(agent.eval("cat.communicate()[0].decode()"), "in docs/a\n");
}

#[test]
fn no_question_appears_on_the_agents_own_terminal() {
    let world = world();
    let mut terminal = Terminal::open(&world);
    terminal.press(&format!("{RUN} cat ~/docs/a & aixgate approve\n"));
    let screen = terminal.expect("an agent runs on this terminal");
    assert!(!screen.contains("wants to"));
    terminal.expect("No such file");
}
