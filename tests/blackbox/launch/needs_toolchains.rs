//! Real hook managers and pnpm, installed where the built-in profiles grant nothing.

use super::{assert_has, commit_is_refused, repository, script};
use crate::world::tool;

#[test]
fn pre_commit_runs_the_hooks_that_it_installed_outside() {
    let world = repository();
    script(&world, "~/hooks/no", "echo the hook says no; exit 1");
    let hook = "[{id: no, name: no, entry: no, language: script, always_run: true}]";
    world.write(
        "~/hooks/.pre-commit-hooks.yaml",
        hook.replace("no,", "'no',"),
    );
    world.write("~/.cache/pre-commit/patch1", "another project's changes");
    let set_up = format!(
        "(cd ~/hooks; git init -q; git add .; git commit -qm one; git tag v1)
        echo \"repos: [{{repo: $HOME/hooks, rev: v1, hooks: [{{id: 'no'}}]}}]\" >.pre-commit-config.yaml
        git add .; {} install",
        tool("pre-commit/bin/pre-commit").display()
    );
    commit_is_refused(&world, &set_up, "the hook says no");
    let patch = world.inside("cat ~/.cache/pre-commit/patch1").exits(1);
    assert_has(&patch.stderr, "No such file");
}

#[test]
fn lefthook_runs_its_hooks() {
    let world = repository();
    let settings = "pre-commit: {commands: {check: {run: 'echo the hook says no; exit 1'}}}";
    world.write("lefthook.yml", settings);
    let bin = tool("lefthook/bin");
    let set_up = format!(
        "export PATH={}:$PATH\ngit add .; lefthook install",
        bin.display()
    );
    commit_is_refused(&world, &set_up, "the hook says no");
}

#[test]
fn git_lfs_in_the_users_own_folder_filters_and_pushes() {
    let world = repository();
    let set_up = "set -e; mkdir ~/bin; cp $(command -v git-lfs) ~/bin; PATH=~/bin:$PATH
        git lfs install >/dev/null; git init -q --bare r.git; git remote add o file://$PWD/r.git";
    let work = "command -v git-lfs; git lfs track '*.bin' >/dev/null; seq 999 >big.bin
        git add .gitattributes big.bin; git commit -qm big; git push -q o main >&2
        find r.git/lfs/objects -type f | wc -l";
    let ran = world.outside(&format!("{set_up}\naixgate run -- sh -ec \"{work}\""));
    assert_eq!(
        ran.ok(),
        format!("{}\n1\n", world.path("~/bin/git-lfs").display())
    );
}
