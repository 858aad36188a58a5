//! Repositories that git itself has changed.

use super::*;

const REPOSITORY: &str = "git init -q; echo '*.log' > .gitignore
    for n in 1 2 3; do seq $n 40 > file$n; git add .; git commit -qm $n; done
    git branch side HEAD~; git tag v1; git gc -q; git switch -q side; echo s > side; git add .; git commit -qm side
    git switch -q main";
const WORK: &str = "; echo staged >> file1; git add file1; echo unstaged >> file2; echo new > untracked; echo x > ignored.log";

#[test]
fn the_repository_is_as_it_was_after_each_way_of_destroying_it() {
    for script in [
        "git reset -q --hard HEAD~2; git clean -qfdx",
        "git stash -q; git rebase -q side; git branch -qD side; git stash drop -q",
        "git commit -qam all; git reset -q --hard HEAD~3; git reflog expire --expire=now --all; git gc -q --prune=now",
        "rm -rf .git; git init -q; git add .; git commit -qm fresh",
        "rm -rf .git",
    ] {
        let (world, before) = project(&format!("{REPOSITORY}{WORK}"));
        let script = script.replace("rm -rf .git", "rm -rf .git || true");
        agent(&world, &script);
        assert_ne!(tree(&world.project), before);
        let plan = undo(&world, &[]).ok();
        assert_same(&tree(&world.project), &before, &format!("{script}\n{plan}"));
        world.outside("git fsck --strict").ok();
    }
}

#[test]
fn a_look_at_git_status_since_is_no_obstacle() {
    let (world, _) = project(&format!("{REPOSITORY}{WORK}"));
    let status = world.outside("git status --short").ok();
    agent(&world, "git reset -q --hard");
    let index = fs::read(world.path(".git/index")).unwrap();
    world.outside("touch -d yesterday file3; git status").ok();
    assert_ne!(fs::read(world.path(".git/index")).unwrap(), index);
    undo(&world, &[]).ok();
    assert_eq!(world.outside("git status --short").ok(), status);
}

#[test]
fn what_the_user_built_on_the_agents_commit_stays_whole() {
    for (built, status) in [
        ("git branch mine", 0),
        ("git commit -q --allow-empty -m mine; git branch mine", 1),
        (
            "git commit -q --allow-empty -m mine; git branch mine; git gc -q",
            1,
        ),
    ] {
        let (world, _) = project(REPOSITORY);
        agent(
            &world,
            "git pack-refs --all; echo agent > file1; git commit -qam agent",
        );
        world.outside(built).ok();
        let tip = world.outside("git rev-parse main").ok();
        undo(&world, &[]).exits(status);
        assert_eq!(
            world
                .outside("git fsck --strict >&2 && git show mine:file1")
                .ok(),
            "agent\n"
        );
        assert_eq!(
            world.outside("git rev-parse main").ok() == tip,
            status == 1,
            "{built}"
        );
    }
}

#[test]
fn the_closing_lines_are_loud_only_about_work_that_git_did_not_have() {
    for (script, loud) in [
        (
            "rm file3; echo new > file1; sed -i 1d file2; mv untracked renamed",
            None,
        ),
        ("git stash -qu", None),
        (
            "git reset -q --hard",
            Some("DESTROYED work that git did not have, in 1 file: file2\n"),
        ),
        (
            "git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now",
            Some("DESTROYED commits in .git\n"),
        ),
        (
            "git clean -qfx",
            Some("in 2 files: ignored.log, untracked\n"),
        ),
    ] {
        let (world, _) = project(&format!("{REPOSITORY}{WORK}"));
        let said = agent(&world, script).stderr;
        assert!(
            said.contains("aixgate diff") && said.contains("aixgate undo"),
            "{said}"
        );
        assert_eq!(
            said.contains("DESTROYED"),
            loud.is_some(),
            "{script}: {said}"
        );
        assert!(said.contains(loud.unwrap_or_default()), "{said}");
    }
    let (world, _) = project(REPOSITORY);
    assert!(!agent(&world, "git status").stderr.contains("undo"));
    let said = world.inside("rm -rf .git").stderr;
    assert!(said.contains("DESTROYED commits in .git"), "{said}");
}

#[test]
fn a_commit_leads_to_the_session_and_the_command_that_made_it() {
    let (world, _) = project(&format!(
        "{REPOSITORY}; git clone -q . upstream; git -C upstream commit -q --allow-empty -m theirs"
    ));
    agent(
        &world,
        "echo more >> file1; git commit -qam 'Add more'; git fetch -q ./upstream main:fetched",
    );
    let session = last_session(&world);
    agent(&world, "git gc -q");
    for name in [
        "HEAD",
        "main",
        "$(git rev-parse --short HEAD)",
        "$(git rev-parse HEAD | tr a-f A-F)",
    ] {
        let said = world.outside(&format!("aixgate audit commit {name}")).ok();
        for fact in [&*session, "git commit -qam 'Add more'", " Add more\n"] {
            assert!(said.contains(fact), "{said}");
        }
    }
    for (name, cause) in [
        ("side", "no recorded session made"),
        ("fetched", "received it from elsewhere"),
        ("$(git rev-parse HEAD:file1)", "is a blob, not a commit"),
        ("abc", "from 4 to 64 digits"),
        ("nonsense", "is not a commit's id"),
    ] {
        let said = world
            .outside(&format!("aixgate audit commit {name}"))
            .exits(1)
            .stderr;
        assert!(said.contains(cause), "{said}");
    }
}
