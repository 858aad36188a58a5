use super::{User, recorded, session, world};

#[test]
fn no_refuses_and_the_question_names_the_program_the_operation_and_the_path() {
    let world = world();
    assert_eq!(world.outside("cat ~/docs/a").ok(), "in docs/a\n");
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    let (question, output) = user.answers(&mut agent, "cat ~/docs/a; cat ~/docs/a", "n");
    let path = format!(
        "wants to read\r\n  {}\r\n",
        world.path("~/docs/a").display()
    );
    assert!(
        question.contains("/usr/bin/cat") && question.contains(&path),
        "{question}"
    );
    assert_eq!(output.matches("No such file").count(), 2);
    agent.finish();
    assert_eq!(
        recorded(&world),
        [
            "read docs/a question",
            "read docs/a answer: no (aixgate approve)"
        ]
    );
    let refusals =
        "SELECT DISTINCT pid WHERE decision = 'deny' AND op = 'read' AND path LIKE '%/docs/a'";
    assert_eq!(world.query(refusals).len(), 2);
    let story = world.aixgate(&["audit", "show"]).ok();
    let (_, told) = story.split_once("Questions and answers: 2\n").unwrap();
    assert!(told.contains("docs/a (answer: no"), "{story}");
}

#[test]
fn once_allows_one_open_and_leaves_nothing_in_a_cache() {
    let world = world();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    // It looks at the file before and after, and neither asks again.
    let copy = "cp ~/docs/a copy && cat copy";
    assert_eq!(user.answers(&mut agent, copy, "o").1, "in docs/a");
    assert_eq!(agent.eval("sh('ls ~')"), "shared\nwork");
    assert_eq!(
        user.answers(&mut agent, "stat -c %s ~/docs/a", "once").1,
        "10"
    );
    assert_eq!(user.answers(&mut agent, "ls ~/docs", "o").1, "a\nb");

    agent.begin("a = os.path.expanduser('~/docs/a'); open(a).read()");
    user.question();
    user.says("o");
    assert_eq!(agent.answer(), "in docs/a\n");
    agent.begin("open(a).read()");
    user.question();
    user.says("n");
    assert_eq!(agent.answer(), "ENOENT");
}

#[test]
fn a_yes_opens_a_file_that_has_lost_its_name() {
    let world = world();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    agent.run("held = open(os.path.expanduser('~/shared/s'))");
    world.outside("rm ~/shared/s").ok();
    agent.begin("open(f'/proc/self/fd/{held.fileno()}', 'r+').read()");
    user.question();
    user.says("o");
    assert_eq!(agent.answer(), "in shared/s\n");
}

#[test]
fn this_session_takes_effect_through_every_layer_and_ends_with_it() {
    let world = world();
    world.write("~/other/tool", "#!/bin/sh\necho ran\n");
    world
        .outside("chmod +x ~/other/tool; ln -s docs/b ~/link")
        .ok();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    assert_eq!(agent.eval("sh('ls ~')"), "shared\nwork");
    assert_eq!(user.answers(&mut agent, "cat ~/docs/a", "s").1, "in docs/a");
    assert_eq!(
        agent.eval("sh('cat ~/docs/a; ls ~')"),
        "in docs/a\ndocs\nshared\nwork"
    );
    world.write("~/docs/a", "changed outside\n");
    assert_eq!(agent.eval("sh('cat ~/docs/a')"), "changed outside");

    // Leave to read is none to write, and a folder's covers no restriction.
    for file in ["~/docs/a", "~/shared/s", "~/top"] {
        let (question, _) =
            user.answers(&mut agent, &format!("echo new >{file}; touch {file}"), "s");
        assert!(question.contains("wants to read and change"), "{question}");
        assert_eq!(world.read(file), "new\n");
    }
    assert_eq!(user.answers(&mut agent, "~/other/tool", "o").1, "ran");
    world.write("~/other/.env", format!("A={}\n", crate::world::SECRET));
    let (question, output) = user.answers(&mut agent, "grep -rh . ~/other", "s");
    assert!(question.contains("everything in the folder"), "{question}");
    assert!(
        output.contains("in other/o") && !output.contains("FAKE"),
        "{output}"
    );
    let (question, _) = user.answers(&mut agent, "rm -f ~/other/o", "o");
    assert!(question.contains("delete") && !world.path("~/other/o").exists());

    agent.begin("sh('cat ~/link')");
    for expected in ["follow the link", "/docs/b"] {
        assert!(user.question().contains(expected));
        user.says("s");
    }
    assert_eq!(agent.answer(), "in docs/b");
    agent.finish();
    let allowed = "SELECT * WHERE op = 'read' AND rule = 'prompt:session' AND decision = 'allow' AND path LIKE '%/docs/a'";
    assert_eq!(world.query(allowed).len(), 3);

    let output = user.answers(&mut session(&world), "cat ~/docs/a", "n").1;
    assert!(output.contains("No such file"));
}

#[test]
fn once_covers_one_change_and_lets_a_deleted_file_be_put_back() {
    let world = world();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    agent.begin("sh('echo x >>~/shared/s; rm -f ~/shared/s && echo new >~/shared/s')");
    for expected in ["wants to read and change", "wants to delete"] {
        assert!(user.question().contains(expected));
        user.says("o");
    }
    assert_eq!(
        (agent.answer(), world.read("~/shared/s")),
        (String::new(), "new\n".into())
    );

    agent.begin("sh('mv ~/top . && cat top')");
    for expected in ["wants to read", "wants to delete"] {
        assert!(user.question().contains(expected));
        user.says("s");
    }
    assert_eq!(agent.answer(), "in top");
    assert!(!world.path("~/top").exists());
}

#[test]
fn a_folder_is_asked_about_when_it_is_listed_and_not_on_the_way_to_a_file() {
    let world = world();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    let careful = "cd ~/docs && cat $(realpath -e ~/docs/a)";
    let (question, output) = user.answers(&mut agent, careful, "a");
    assert!(
        question.contains("/docs/a") && output == "in docs/a",
        "{question}{output}"
    );
    assert_eq!(user.answers(&mut agent, "ls ~/docs", "o").1, "a\nb");
    assert_eq!(user.answers(&mut session(&world), "ls ~/docs", "n").1, "a");
    let refused = user.answers(&mut agent, "ls ~/other", "n").1;
    assert!(refused.contains("Permission denied"), "{refused}");
}

#[test]
fn always_is_saved_outside_the_repository_for_this_project_alone() {
    let world = world();
    world.write("~/docs/{a,b}: *", "odd\n");
    let mut user = User::arrives(&world);
    let mut agent = session(&world);
    assert_eq!(
        user.answers(&mut agent, "cat ~/docs/'{a,b}: *'", "a").1,
        "odd"
    );
    assert_eq!(user.answers(&mut agent, "ls ~/other", "Always").1, "o");
    agent.finish();
    assert_eq!(world.outside("ls -A").ok(), "p.yaml\n");

    assert_eq!(
        world.inside("cat ~/docs/* ~/other/*").ok(),
        "odd\nin other/o\n"
    );
    let explained = world.aixgate(&["policy", "explain", "../../other/o"]).ok();
    assert!(explained.starts_with("allow") && explained.contains(".aixgate/approved.yaml:"));
    let elsewhere = world.outside("mkdir ../next; cd ../next; aixgate run -- cat ~/other/o");
    assert!(elsewhere.exits(1).stderr.contains("No such file"));
}

#[test]
fn the_agents_choice_of_name_stays_text() {
    let world = world();
    world.write("~/docs/x\x1b[2J\n(forged)", "");
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    let (question, _) = user.answers(
        &mut agent,
        r#"cat ~/docs/"$(printf 'x\033[2J\n(forged)')""#,
        "n",
    );
    assert!(question.contains(r"/x\u{1b}[2J\n(forged)"), "{question}");
}
