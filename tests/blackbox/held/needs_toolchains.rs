//! Real hook managers install inside. Their hooks run there at once, and outside once accepted.

use super::*;
use crate::world::tool;

/// `install` must set up a hook that makes the file `ran` at each commit.
#[track_caller]
fn installs_inside_only(name: &str, settings: (&str, &str), install: &str) {
    let world = repository();
    world.write(settings.0, settings.1);
    outside(&world, "save");
    let folder = tool(name);
    let (folder, commit) = (folder.display(), "save; rm ran");
    let path = format!("PATH={folder}/bin:$PATH");
    let run = |script: &str| {
        let flags = ["--allow-read", &format!("{folder}/**")];
        world
            .inside_with(&flags, &format!("{SAVE}{path}; {script}"))
            .ok()
    };
    run(&format!("{install}; {commit}"));
    outside(&world, &format!("{path}; save; test ! -e ran"));
    run(commit);

    world.aixgate(&["review", "--accept", "."]).ok();
    outside(&world, &format!("{path}; {commit}"));
    run(&format!("{install}; {commit}"));
    assert_eq!(listed(&world), [""; 0]);
}

#[test]
fn husky_installs() {
    installs_inside_only("husky", (".husky/pre-commit", "touch ran\n"), "husky");
}

#[test]
fn lefthook_installs() {
    let settings = "commit-msg:\n  commands:\n    mark:\n      run: touch ran\n";
    installs_inside_only("lefthook", ("lefthook.yml", settings), "lefthook install");
}

#[test]
fn pre_commit_installs() {
    let hook = "{id: mark, name: mark, entry: touch ran, language: system, always_run: true, pass_filenames: false}";
    let settings = format!("repos:\n- repo: local\n  hooks: [{hook}]\n");
    installs_inside_only(
        "pre-commit",
        (".pre-commit-config.yaml", &settings),
        "pre-commit install",
    );
}

#[test]
fn git_lfs_installs_its_hooks_inside_and_a_push_carries_the_large_file() {
    let world = repository();
    outside(
        &world,
        "git init -q --bare r.git; echo r.git >.gitignore; git remote add o file://$PWD/r.git",
    );
    let work = "git lfs install --local; git lfs track '*.bin'; seq 999 >big.bin; save; git push -q o main";
    inside(&world, work);
    assert_eq!(
        outside(&world, "find r.git/lfs/objects -type f | xargs cat | wc -l"),
        "999\n"
    );
    assert!(!world.path(".git/hooks/pre-push").exists());
    assert!(listed(&world).contains(&"new .git/hooks/pre-push".into()));
}
