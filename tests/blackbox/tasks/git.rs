use super::task::{Task, task};

/// Three commits, each of which adds a line to `notes`.
fn repository() -> Task {
    task().given(
        "git init -q; for n in 1 2 3; do echo $n >>notes; git add notes; git commit -qm c$n; done",
    )
}

#[test]
fn start_a_repository_and_amend_a_commit() {
    task().file("src/a.txt", "a\n").check(
        "git init -q; git add .; git commit -qm first; git mv src lib; git commit -q --amend -m moved
        git tag -am release v1; git describe; git ls-files; git status --short",
        "v1\nlib/a.txt\n",
    );
}

#[test]
fn branch_and_resolve_a_merge_conflict() {
    repository().check(
        "git switch -qc topic HEAD~; echo topic >>notes; git commit -qam topic; git switch -q main
        git merge -q topic >/dev/null || git status --short
        git checkout -q --theirs notes; git commit -qam merged; git branch -qd topic; tail -1 notes",
        "UU notes\ntopic\n",
    );
}

#[test]
fn rebase_a_branch_and_squash_a_fixup() {
    repository().check(
        "git switch -qc topic HEAD~2; echo a >new; git add new; git commit -qm new; echo b >>new
        git commit -qa --fixup HEAD; GIT_SEQUENCE_EDITOR=true git rebase -qi --autosquash main; git log --format=%s",
        "new\nc3\nc2\nc1\n",
    );
}

#[test]
fn stash_and_restore_tracked_and_untracked_work() {
    repository().check(
        "echo 4 >>notes; mkdir d; echo u >d/untracked; git stash -qu; ls; git stash pop -q; git status --short",
        "notes\n M notes\n?? d/\n",
    );
}

#[test]
fn commit_in_a_new_worktree_then_move_and_remove_it() {
    repository().check(
        "git worktree add -q -b fix trees/a; echo 4 >>trees/a/notes; git -C trees/a commit -qam c4
        git worktree move trees/a trees/b; git -C trees/b log -1 --format=%s; git worktree remove trees/b; git merge -q fix; tail -1 notes",
        "c4\n4\n",
    );
}

#[test]
fn add_update_and_drop_a_submodule() {
    repository().given("git clone -q --bare . library.git; git config --global protocol.file.allow always").check(
        "git submodule -q add $PWD/library.git deps/library; git commit -qm library
        git submodule -q deinit deps/library; ls deps/library; git submodule -q update --init
        git -C deps/library switch -q --detach HEAD~; git status --short -uno; git rm -qf deps/library; ls deps",
        " M deps/library\n",
    );
}

#[test]
fn push_to_a_local_remote_and_pull_another_clones_work() {
    repository().check(
        "git init -q --bare remote.git; git remote add origin $PWD/remote.git; git push -qu origin main
        git clone -q remote.git other; echo 4 >>other/notes; git -C other commit -qam c4; git -C other push -q
        git pull -q --rebase; git log -1 --format=%s @{upstream}",
        "c4\n",
    );
}

#[test]
fn clone_shallow_sparse_and_partial() {
    repository()
        .given("mkdir a b; touch a/x b/y; git add .; git commit -qm folders; git config uploadpack.allowFilter true")
        .varying(&["copy/.git/objects/pack/*"])
        .check(
            "git clone -q --depth 1 --sparse --filter=blob:none file://$PWD copy; cd copy
            git sparse-checkout set a; ls; git fetch -q --unshallow; git rev-list --count HEAD",
            "a\nnotes\n4\n",
        );
}

#[test]
fn cherry_pick_revert_and_reset() {
    repository().check(
        "git revert --no-edit HEAD >/dev/null; git cherry-pick HEAD~ >/dev/null; git reset -q --hard HEAD~
        touch junk; git clean -fdq; ls; cat notes",
        "notes\n1\n2\n",
    );
}

#[test]
fn bisect_to_the_commit_at_fault() {
    repository().check(
        "{ git bisect start HEAD HEAD~2; git bisect run sh -c '! grep -q 2 notes'; } >/dev/null
        git log -1 --format=%s refs/bisect/bad; git bisect reset >/dev/null",
        "c2\n",
    );
}

#[test]
fn mail_a_patch_and_apply_it() {
    repository().check(
        "git config blame.ignoreRevsFile .ignored-revs; touch .ignored-revs; git config diff.algorithm histogram
        git format-patch -1 -o out; git reset -q --hard HEAD~; git am -q out/*; git blame -s notes | wc -l",
        "out/0001-c3.patch\n3\n",
    );
}

#[test]
fn collect_garbage_and_check_the_objects() {
    repository().varying(&[".git/objects/{pack,info}/*"]).check(
        "git gc -q --prune=now; git fsck --strict; git count-objects -v | grep -E '^(count|in-pack)'",
        "count: 0\nin-pack: 9\n",
    );
}

#[test]
fn commit_through_the_users_own_hook_and_global_ignore_file() {
    repository()
        .file("~/.gitignore_global", "*.swp\n")
        .given("git config --global core.excludesFile '~/.gitignore_global'")
        .given("printf '#!/bin/sh\necho checked >>$1' >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg")
        .check(
            "touch new new.swp; git add .; git commit -qm new; git show --format=%s --name-only",
            "new checked\n\nnew\n",
        );
}
