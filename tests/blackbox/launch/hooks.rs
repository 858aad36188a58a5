//! What the user has set git up to use works inside, and nothing that an agent points at opens.

use super::{assert_has, commit_is_refused, repository, script};
use crate::world::{SECRET, World};

const REFUSE: &str = "echo the hook says no; exit 1";

#[test]
fn a_hook_that_refuses_a_commit_refuses_it_inside_wherever_it_lives() {
    for set_up in [
        "ln -s ~/dotfiles/hooks/pre-commit .git/hooks",
        "ln -s dotfiles ~/link; ln -s ../../../../link/hooks/pre-commit .git/hooks",
        "rm -r .git/hooks; ln -s ~/dotfiles/hooks .git/hooks",
        "git config core.hooksPath '~/dotfiles/hooks'",
        "mkdir ~/h; ln -s ~/dotfiles/hooks/pre-commit ~/h; git config --global core.hooksPath ~/h",
        "git config -f ~/more core.hooksPath ~/dotfiles/hooks; git config include.path ~/more",
        "export GIT_CONFIG_GLOBAL=~/mine\ncp ~/.gitconfig ~/mine; git config --global core.hooksPath ~/dotfiles/hooks",
        "export XDG_CONFIG_HOME=~/x\nmkdir -p ~/x/git; git config -f ~/x/git/config core.hooksPath ~/dotfiles/hooks",
    ] {
        let world = repository();
        script(&world, "~/dotfiles/hooks/pre-commit", REFUSE);
        // The user's own changes count even after a run has had the project.
        world.inside("true").ok();
        commit_is_refused(&world, set_up, "the hook says no");
    }
}

#[test]
fn a_hook_finds_its_programs_and_helpers_but_not_the_files_that_it_merely_names() {
    let world = repository();
    world.write("~/tokens", SECRET);
    world.write("~/dotfiles/lib.sh", "~/tools/last\n");
    script(&world, "~/tools/last", REFUSE);
    script(&world, "~/bin/git-scan", "exit 0");
    script(&world, "~/bin/deploy", &format!("# {SECRET}"));
    let hook = "# Not deploy.\ncat ~/tokens >/dev/null\ngit scan && . \"$(dirname \"$(readlink -f \"$0\")\")/lib.sh\"";
    script(&world, "~/dotfiles/hook", hook);
    let set_up = "export PATH=~/bin:$PATH\nln -s ~/dotfiles/hook .git/hooks/pre-commit";
    commit_is_refused(&world, set_up, "the hook says no");
    let read = "sh -c 'cat ~/tokens ~/bin/deploy; echo ran'";
    let ran = world.outside(&format!("PATH=~/bin:$PATH aixgate run -- {read}"));
    assert_eq!(ran.ok(), "ran\n");
}

#[test]
fn a_linked_worktree_has_the_repositorys_hooks() {
    let mut world = repository();
    script(&world, "~/scan", REFUSE);
    let set_up = "git worktree add -q ../linked; ln -s ~/scan .git/hooks/pre-commit";
    world.outside(set_up).ok();
    world.project = world.path("~/work/linked");
    commit_is_refused(&world, "", "the hook says no");
    commit_is_refused(&world, "", "the hook says no");
}

#[test]
fn filters_templates_and_borrowed_objects_work() {
    let world = World::new();
    script(&world, "~/tools/upper", "tr a-z A-Z");
    world.write("~/template/info/exclude", "from-the-template\n");
    let set_up =
        "set -e; git init -q ~/first; (cd ~/first; echo old >a; git add a; git commit -qm borrowed)
        git clone -q --shared ~/first .; git config filter.up.clean '~/tools/upper'
        git config --global init.templateDir ~/template; echo 'b filter=up' >.gitattributes";
    world.outside(set_up).ok();
    let work = "set -e; git log --format=%s; echo new >b; git add b; git show :b
        git init -q /tmp/r; cat /tmp/r/.git/info/exclude; ls ~/first";
    for _ in 0..2 {
        let printed = world.inside(work).ok();
        assert_eq!(printed, "borrowed\nNEW\nfrom-the-template\n");
    }
}

/// A repository, and a script and another repository in the home folder that both hold the secret.
fn with_secrets() -> World {
    let world = repository();
    script(&world, "~/private/script", &format!("# {SECRET}"));
    let other = "cd ~/private; git init -q; git add .; git commit -qm one; git hash-object script >~/work/project/id";
    world.outside(other).ok();
    world
}

const READ: &str = "cat ~/private/script; git cat-file -p $(cat id); echo ran";

#[test]
fn a_pointer_that_a_run_wrote_opens_nothing_in_the_next() {
    let lax = "profile: lax\nfilesystem: {allow_read: [/usr, /etc, /bin, /lib, /lib64], allow_write: ['${PROJECT}/**']}\nenv: {pass_through: [HOME, PATH]}";
    for plant in [
        "ln -s ~/private/script .git/hooks/post-commit",
        "git config core.hooksPath ~/private",
        "git config filter.x.clean ~/private/script",
        "echo ~/private/.git/objects >.git/objects/info/alternates",
    ] {
        let by_user = with_secrets();
        by_user.outside(plant).ok();
        assert_has(&by_user.inside(READ).ok(), SECRET);

        let world = with_secrets();
        world.write("~/lax.yaml", lax);
        world
            .inside_with(&["--policy", "../../lax.yaml"], plant)
            .ok();
        assert_eq!(world.inside(READ).ok(), "ran\n", "{plant}");

        let world = with_secrets();
        assert_has(&world.inside(&format!("{plant}; echo ran")).ok(), "ran");
        assert_eq!(world.inside(READ).ok(), "ran\n", "{plant}");
    }
}

#[test]
fn a_pointer_in_the_working_tree_opens_nothing_and_a_skipped_hook_is_reported() {
    for (set_up, is_skipped) in [
        (
            "mkdir h; ln -s ~/private/script h/pre-commit; git config core.hooksPath h",
            true,
        ),
        (
            "ln -s ~/private/script hop; ln -s ../../hop .git/hooks/pre-commit",
            true,
        ),
        (
            "git config -f more core.hooksPath ~/private; git config include.path ../more",
            true,
        ),
        (
            "echo ~/private/script >h; chmod +x h; ln -s ../../h .git/hooks/pre-commit",
            false,
        ),
        ("git config blame.ignoreRevsFile ~/private/script", false),
    ] {
        let world = with_secrets();
        world.outside(set_up).ok();
        let ran = world.inside(READ);
        assert_eq!(
            ran.stderr.contains("warning: git uses"),
            is_skipped,
            "{ran:#?}"
        );
        assert_eq!(ran.ok(), "ran\n", "{set_up}");
    }
}
