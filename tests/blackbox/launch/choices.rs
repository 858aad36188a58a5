//! The flags and the answers that shape one run.

use super::{assert_has, repository, script};
use crate::pty::{PROMPT, Terminal};
use crate::world::{SECRET, World};

#[test]
fn env_passes_one_variable_and_says_when_it_cannot() {
    let world = World::new();
    world.write(
        "p.yaml",
        "profile: p\nextends: auto\nenv: {strip: [GONE]}\n",
    );
    let run = |flags: &str| {
        let show = "sh -c 'echo $A,$B_1,$GONE'";
        world.outside(&format!(
            "A=a B_1=b GONE=c GOPATH=/g aixgate run {flags} -- {show}"
        ))
    };
    assert_eq!(run("").ok(), ",,\n");
    assert_eq!(run("--env A --env 'B_*'").ok(), "a,b,\n");
    let ran = run("--policy p.yaml --env GONE --env UNSET --env GOPATH");
    for cause in [
        "`env.strip` removes it",
        "it is not set",
        "`env.inject` sets it",
    ] {
        assert_has(&ran.stderr, cause);
    }
    assert_eq!(ran.ok(), ",,\n");
    let with_value = run(&format!("--env A={SECRET}")).exits(125).stderr;
    assert!(with_value.contains("no value") && !with_value.contains(SECRET));
}

#[test]
fn the_managed_policy_bounds_env() {
    let world = World::new();
    world.write(
        "/etc/aixgate/policy.yaml",
        "profile: site\nenv: {pass_through: [PATH, A]}\n",
    );
    let run = format!(
        "chmod -R go-w {0}; unshare -rm sh -c 'mount -t overlay none -o lowerdir={0}:/etc /etc &&
        A=a B=b aixgate run --env A --env B -- printenv A B'",
        world.path("/etc").display()
    );
    let ran = world.outside(&run);
    assert_has(&ran.stderr, "--env B has no effect: the managed policy");
    assert_eq!(ran.stdout, "a\n");
}

#[test]
fn the_repositorys_root_is_offered_once() {
    for (answer, status) in [("y", "status=0"), ("n", "status=1")] {
        let world = repository();
        world.outside("mkdir a b").ok();
        let mut terminal = Terminal::open(&world);
        let run = "aixgate run -q -- cat ../file; echo status=$?\n";
        terminal.press(&format!("cd a; {run}"));
        terminal.expect("Make the whole repository the project");
        terminal.expect("[y/N] ");
        terminal.press(&format!("{answer}\n"));
        terminal.expect(status);
        terminal.expect(PROMPT);
        terminal.press(&format!("cd ../b; {run}"));
        assert!(!terminal.expect(status).contains("[y/N]"));
        assert_has(&world.outside(&format!("cd b; {run}")).ok(), status);
    }
}

#[test]
fn an_identical_policy_is_trusted_in_the_repositorys_other_worktrees_only() {
    let world = repository();
    world.write(
        ".aixgate.yaml",
        "profile: p\nextends: auto\nenv: {pass_through: [A]}\n",
    );
    let set_up = "set -e; git add .; git commit -qm policy; git worktree add -q ../one; git worktree add -q ../two
        git worktree add -q ../changed; echo '# more' >>../changed/.aixgate.yaml; git clone -q . ../clone
        cp -a ../one ../copy; mkdir -p ../clone/.git/worktrees/x; echo ~/work/one/.git >../clone/.git/worktrees/x/gitdir";
    world.outside(set_up).ok();
    let status = |folder| {
        world
            .outside(&format!("cd ../{folder}; aixgate run -- true"))
            .code
    };
    assert_eq!(status("two"), Some(125));
    world.outside("cd ../one; aixgate policy trust").ok();
    let statuses = ["project", "two", "changed", "clone", "copy"].map(status);
    assert_eq!(statuses, [0, 0, 125, 125, 125].map(Some));
}

#[test]
fn a_script_of_an_agents_name_gets_the_notice_only_if_it_hands_its_arguments_on() {
    let world = World::new();
    let run = || world.aixgate(&["run", "--", "claude", "first"]).ok();
    script(&world, "/bin/claude", "echo \"$1\"");
    assert_eq!(run(), "first\n");
    script(&world, "/bin/claude", "echo /opt/claude \"$@\"");
    assert_has(&run(), "aixgate why");
}

#[test]
fn a_folder_that_the_agents_own_flag_adds_is_granted() {
    let world = World::new();
    world.write("~/work/lib/a", "a\n");
    world.write("~/private/key", SECRET);
    script(
        &world,
        "/bin/claude",
        "cat ~/private/key ../lib/a && : ; echo b >../lib/b; true",
    );
    let run = |args: &str| world.outside(&format!("aixgate run -- claude {args}"));
    assert_eq!(run("").ok(), "");
    assert_eq!(run("--add-dir ../lib -p ../../private").ok(), "a\n");
    assert_eq!(world.read("~/work/lib/b"), "b\n");
    world.inside("ln -s ~/private planted").ok();
    for (folder, warning) in [
        ("~", "too wide"),
        ("planted", "does not follow the symlink"),
    ] {
        let ran = run(&format!("--add-dir {folder}"));
        assert_has(&ran.stderr, warning);
        assert_eq!(ran.ok(), "");
    }
}
