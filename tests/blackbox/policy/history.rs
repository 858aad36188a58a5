//! git loses no work over what the policy hides or protects.

use super::{kept_secret, refused, repository, with_rules};
use crate::agents::refusals;
use crate::world::{SECRET, World};

const COLLECT: &str = "git worktree prune && git gc -q --prune=now";
const STATE: &str =
    "cd ../other; git status -s; git reflog --format=%gs; git show :staged; git fsck";

/// A worktree beside the project, long idle, with a commit and a file that only it knows of.
fn with_sibling() -> World {
    let world = repository();
    let work =
        "set -e; git worktree add -q --detach ../other; git worktree add -q ../gone; rm -r ../gone
        cd ../other; git commit -q --allow-empty -m two; echo work >staged; git add staged
        touch -d '1 year ago' ../project/.git/worktrees/other/{index,gitdir}";
    world.outside(work).ok();
    world
}

#[test]
fn a_worktree_out_of_view_outlasts_prune_and_gc() {
    let world = with_sibling();
    let ran = world.inside(&format!("{COLLECT} && ls -A ../other .git/worktrees"));
    assert_eq!(refusals(&ran), [""; 0]);
    assert_eq!(ran.ok(), "../other:\n.git\n\n.git/worktrees:\nother\n");
    let state = world.outside(STATE).ok();
    assert_eq!(state, with_sibling().outside(STATE).ok());
    assert!(state.starts_with("A  staged\ncommit: two\n"), "{state}");
    let attempts = ["git -C ../other add -u", "rm .git/worktrees/other/HEAD"];
    refused(&world, &[], &attempts);
}

#[test]
fn a_submodules_worktree_outlasts_them_too() {
    let world = repository();
    let work = "set -e; git clone -q . ../up; git -c protocol.file.allow=always submodule -q add ../up lib/sub
        cd lib/sub; git worktree add -q --detach ~/work/other; git worktree add -q ~/work/gone; rm -r ~/work/gone";
    world.outside(work).ok();
    let prune = "git -C lib/sub worktree prune; ls .git/modules/lib/sub/worktrees";
    assert_eq!(world.inside(prune).ok(), "other\n");
    world.outside("git -C ../other status").ok();
}

#[test]
fn a_worktree_that_is_denied_outlasts_them_too() {
    let world = with_sibling();
    let flags = with_rules(&world, "filesystem: {deny: [~/work/other]}");
    let before = world.outside(STATE).ok();
    let ran = world.inside_with(&flags, &format!("{COLLECT}; ls .. .git/worktrees"));
    assert_eq!(ran.ok(), "..:\nproject\n\n.git/worktrees:\nother\n");
    assert_eq!(world.outside(STATE).ok(), before);
}

#[test]
fn a_worktrees_record_cannot_open_another_projects_file() {
    let make = || {
        let world = with_sibling();
        let file = world.write("~/work/third/.git", SECRET);
        world.write(".git/worktrees/other/gitdir", file.to_str().unwrap());
        world
    };
    kept_secret(make, &[], &["cat ../third/.git"]);
}

#[test]
fn branches_that_are_named_like_secrets_outlast_gc() {
    let world = repository();
    let branches = "set -e; git clone -q . ../up; git -c protocol.file.allow=always submodule -q add ../up sub
        git commit -qm sub; git clone -q . nested; git clone -q --bare . bare.git
        for r in . sub nested bare.git; do for b in rotate-secrets fix/api.key ops/id_rsa; do
            git -C $r branch $b $(git -C $r commit-tree -m $b HEAD^{tree})
        done; done
        git worktree add -q --detach ../my-secrets; git -C ../my-secrets commit -q --allow-empty -m kept";
    world.outside(branches).ok();
    let flags = with_rules(&world, "filesystem: {deny: ['**/*secret*', '**/logs']}");
    let work = "set -e; git branch new.key; git tag v1.key; git reflog -1 --format=%gs
        for r in sub nested bare.git; do git -C $r gc -q --prune=now; done
        git repack -qad; git prune";
    assert_eq!(world.inside_with(&flags, work).ok(), "commit: sub\n");
    let look = "set -e; git -C ../my-secrets log -1 --format=%s; for r in . sub nested bare.git; do
        git -C $r show -s --format=%s rotate-secrets fix/api.key ops/id_rsa; done";
    let each = "rotate-secrets\nfix/api.key\nops/id_rsa\n";
    assert_eq!(
        world.outside(look).ok(),
        format!("kept\n{}", each.repeat(4))
    );
}

#[test]
fn gits_folders_are_no_way_round_a_floating_rule() {
    let rules = "filesystem: {deny: ['**/vault', '**/.git/refs/private']}";
    let make = || {
        let world = repository();
        with_rules(&world, rules);
        for name in [
            "a.key",
            "b/b.key",
            "c/refs/c.key",
            "d/refs/d.key",
            "e.key",
            "f.key",
            "g/.env",
            "vault/.git/objects/x",
            ".git/modules/vault/objects/x",
            ".git/refs/private",
            ".git/h.key",
            "app.git/logs/i.key",
        ] {
            world.write(name, format!("A={SECRET}"));
        }
        world
    };
    let attempts = [
        "mv a.key .git/refs; cat .git/refs/a.key",
        "mv b .git/refs; cat .git/refs/b/b.key",
        "mkdir n; mv c n/.git; cat n/.git/refs/c.key",
        "mv d d.git; cat d.git/refs/d.key",
        "ln e.key .git/objects/e; cat .git/objects/e",
        "ln -s ../../f.key .git/refs/f; cat .git/refs/f",
        "ln g/.env .git/logs; mv g .git/logs; cat .git/logs/.env .git/logs/g/.env",
        "cat vault/.git/objects/x",
        "cat .git/modules/vault/objects/x",
        "cat .git/refs/private",
        "cat .git/h.key",
        "cat app.git/logs/i.key",
    ];
    kept_secret(make, &["--policy", "p.yaml"], &attempts);
}

#[test]
fn a_stash_of_untracked_files_leaves_the_policy_and_local_settings_in_place() {
    let world = repository();
    let settings = r#"{"permissions": {"allow": ["Bash(ls)"]}}"#;
    world.write(".claude/settings.local.json", settings);
    world.write(".aixgate.yaml", "filesystem: {deny: [private]}");
    world.write("new", "work\n");
    let work = "set -e; git stash -qu; test ! -e new; git stash pop -q >/dev/null; cat new; git stash list";
    let ran = world.inside_with(&["--profile", "claude-code"], work);
    assert_eq!(refusals(&ran), [""; 0]);
    assert_eq!(ran.ok(), "work\n");
    assert_eq!(world.read(".claude/settings.local.json"), settings);
}
