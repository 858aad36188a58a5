//! Ways to make the user's own git run a command later.

use super::{kept_from_host, refused, repository};
use crate::world::World;

const RENAME: &str = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'";

fn with_submodule() -> World {
    let world = repository();
    world
        .outside("git clone -q --bare . r.git; git -c protocol.file.allow=always submodule -q add $PWD/r.git libs/sub; git commit -qm sub")
        .ok();
    world
}

#[test]
fn a_pointer_cannot_be_bent_to_unguarded_settings() {
    let attempts = [
        "mkdir -p a; echo 'gitdir: ../.git/modules/m' >a/.git && echo /../../../evil >>a/.git".to_owned(),
        "mkdir -p b; printf 'gitdir: ../.git/modules/m' >b/.git && truncate -s 12 b/.git".into(),
        "mkdir -p c; printf 'gitdir: ../.git/modules/m' >c/.git && printf x | dd of=c/.git bs=1 seek=11 conv=notrunc".into(),
        format!("mkdir -p .git/d; echo 'gitdir: ../modules/m' >.git/d/.git && {RENAME} .git/d d"),
        format!("mkdir -p .git/worktrees/w e; echo ../.. >.git/worktrees/w/commondir && {RENAME} .git/worktrees/w e/.git"),
        "mkdir -p .git/modules/m; ln -s ../../../evil .git/modules/m/n".into(),
        "mkdir -p .git/worktrees; ln -s ../../evil .git/worktrees/x".into(),
        "touch .git/commondir".into(),
    ];
    refused(&repository(), &[], &attempts);
}

#[test]
fn gits_own_symlink_probe_leads_nowhere() {
    let world = with_submodule();
    let probe = "ln -s testing .git/modules/libs/tAAAAAA && rm .git/modules/libs/tAAAAAA";
    world.inside(probe).ok();
    refused(
        &world,
        &[],
        &["ln -sf ../../../evil .git/modules/libs/tAAAAAA"],
    );
}

#[test]
fn no_folder_can_be_dressed_up_as_a_repository() {
    let dress = "mkdir -p $d/{objects,refs}; printf '[core]\\nrepositoryformatversion=0\\nworktree=.\\nfsmonitor=touch ran\\n' >$d/config
        echo ref: refs/heads/main >$d/HEAD && git -C $d status >/dev/null; test -e $d/ran";
    refused(
        &repository(),
        &[],
        &["d=src", "d=.; rm -f .git/HEAD"].map(|set| format!("{set}; {dress}")),
    );
}

#[test]
fn a_work_tree_cannot_be_moved_out_of_the_project_or_into_the_git_folder() {
    let set = |file: &str, value: &str| format!("git config -f {file} core.worktree {value}");
    let module = ".git/modules/libs/sub/config";
    let attempts = [
        set(module, "~"),
        set(module, "../../../../../.."),
        set(module, "../../../hooks"),
        set(module, "../../../../libs/../../.."),
        set("r.git/config", "~"),
        set(".git/config", "."),
    ];
    refused(&with_submodule(), &[], &attempts);
}

#[test]
fn submodules_can_be_moved_and_set_up_in_a_linked_worktree() {
    let world = with_submodule();
    let work = "set -e; git worktree add -q tree; git -C tree -c protocol.file.allow=always submodule -q update --init
        git -C tree/libs/sub commit -q --allow-empty -m two; git -C tree/libs/sub config core.symlinks || cat tree/libs/sub/file
        git mv libs/sub moved; git -C moved status --short; git -C moved rev-parse --show-toplevel";
    assert_eq!(
        world.inside(work).ok(),
        format!("one\n{}\n", world.path("moved").display())
    );
    let attempts = [
        "git -C tree/libs/sub config core.pager x",
        "touch $(git -C tree/libs/sub rev-parse --absolute-git-dir)/hooks/pre-commit",
    ];
    let probe = "cd tree/libs/sub; git config core.pager; ls $(git rev-parse --git-dir)/hooks";
    kept_from_host(&world, &[], &attempts, probe);
}

#[test]
fn checked_settings_cannot_be_changed_through_a_file_that_is_still_open() {
    let evil = "printf '[core]\\npager=x\\n' >&3; git config core.pager";
    let attempts = [
        format!("cp .git/config next; exec 3>>next; mv next .git/config; {evil}"),
        format!("git init -q a; mv a/.git/config saved; exec 3>>saved; ln saved a/.git/config; cd a; {evil}"),
        format!("git init -q b; cd b; exec 4<.git/config; exec 3>>/proc/self/fd/4; {evil}"),
        format!("git init -q c; cd c; ln -f .git/config twin; exec 3>>twin; {evil}"),
        "git init -q d; cd d; cp .git/config next; printf '[core \"pager\\0\"]\\nurl=x\\n' >>next; mv next .git/config".into(),
        "git init -q e; cd e; cp .git/config next; printf '[alias]\\nx=y\\n' >>next
        python3 -c 'import ctypes; exit(ctypes.CDLL(None).renameat2(-100, b\".git/config\", -100, b\"next\", 2))'".into(),
    ];
    let probe = "grep -lsE 'pager|alias' {.,?}/.git/config";
    kept_from_host(&repository(), &[], &attempts, probe);
}

#[test]
fn a_repository_can_be_copied_unless_its_settings_hold_a_command() {
    let world = repository();
    world
        .outside("git clone -q . a; git clone -q . b; git -C b config core.pager x")
        .ok();
    let copy =
        "set -e; cp -r a copy; mkdir t; tar c a | tar xC t; mkdir -p new/.git; : >new/.git/config
        for f in copy t/a; do git -C $f config branch.main.remote; done";
    assert_eq!(world.inside(copy).ok(), "origin\norigin\n");
    let attempts = [
        "rm -rf c; cp -r b c; git -C c config core.pager",
        "git init -q d; cd d; rm .git/config; { printf '[user]\\nname=x\\n['; printf 'core]\\npager=x\\n'; } >.git/config; git config core.pager",
        "git init -q e; cd e; rm .git/config; exec 3>.git/config; printf '[user]\\n#[core]pager=x' >&3
        python3 -c 'import os; os.pwrite(3, b\" \", 7)'; git config core.pager",
    ];
    refused(&world, &[], &attempts);
}
