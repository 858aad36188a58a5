//! Exec rules that name a link to a program, as npm makes one for each of a package's commands.

use crate::policy::{events, refused, with_rules};
use crate::world::World;

/// One script, which `deploy` and `lint` are links to.
fn package() -> World {
    let world = World::new();
    world.write("node_modules/tool/cli.js", "#!/bin/sh\nbasename $0\n");
    let link = "cd node_modules; chmod +x tool/cli.js; mkdir .bin; for name in deploy lint; do ln -s ../tool/cli.js .bin/$name; done";
    world.outside(link).ok();
    world
}

#[test]
fn a_program_is_denied_by_the_name_that_it_is_called() {
    for rules in [
        "deny: [deploy]",
        "deny: ['dep*']",
        "deny_args: {deploy: [live]}",
    ] {
        let world = package();
        let flags = with_rules(&world, &format!("exec: {{{rules}}}"));
        let attempts = [
            "node_modules/.bin/deploy live",
            "PATH=node_modules/.bin:$PATH env deploy live",
            "cd node_modules/.bin; exec -a lint ./deploy live",
            "ln -sf node_modules/.bin/deploy other; ./other live",
        ];
        refused(&world, &flags, &attempts);
        let denied = events(&world, "path", "op = 'exec' AND decision = 'deny'");
        assert_eq!(
            denied, ["~/work/project/node_modules/tool/cli.js"; 4],
            "{rules}"
        );
        let other_name = world.inside_with(&flags, "node_modules/.bin/lint live");
        assert_eq!(other_name.ok(), "lint\n", "{rules}");
    }
}

#[test]
fn on_path_only_the_other_installed_names_of_a_denied_program_run() {
    let world = package();
    with_rules(&world, "exec: {deny: [deploy]}");
    let run = |prefix: &str| {
        let calls = "deploy; lint; node_modules/tool/cli.js; ln -s ../tool/cli.js node_modules/.bin/new; new; rm node_modules/.bin/new";
        let script = format!("PATH=$PWD/node_modules/.bin:$PATH {prefix} sh -c '{calls}'");
        world.outside(&script).ok()
    };
    assert_eq!(run(""), "deploy\nlint\ncli.js\nnew\n");
    assert_eq!(run("aixgate run --policy p.yaml --"), "lint\n");
}

#[test]
fn a_script_is_judged_as_itself_even_when_its_interpreter_hides_from_proc() {
    let world = World::new();
    let flags = with_rules(&world, "exec: {deny: [curl]}");
    // A program that cannot be read starts out non-dumpable.
    let script = "cp /bin/sh /dev/shm/sh; chmod 100 /dev/shm/sh; echo '#!/dev/shm/sh' >job; chmod +x job; ./job";
    world.inside_with(&flags, script).ok();
    let ran = events(&world, "path, target", "op = 'exec' AND path LIKE '%/job'");
    assert_eq!(ran, ["~/work/project/job /dev/shm/sh"]);
}
