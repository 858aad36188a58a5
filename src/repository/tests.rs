//! These tests make their repositories with real git.

use std::fs;
use std::process::Command;

use aixgate_ledger::SessionId;

use super::*;
use crate::config::ConfigDir;

/// A throwaway home with a repository at `app`, whose `.env` is committed.
pub struct Fixture {
    _home: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub config: ConfigDir,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with("")
    }

    fn with(init_flags: &str) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let home = temporary.path().canonicalize().unwrap();
        let fixture = Self {
            _home: temporary,
            project: home.join("app"),
            config: ConfigDir::at(home.join(".aixgate")),
            home,
        };
        fixture.config.create().unwrap();
        fs::create_dir(&fixture.project).unwrap();
        fixture.sh(&format!(
            "git init -qb main {init_flags}; echo A=1 >.env; save"
        ));
        fixture
    }

    /// Runs a script in the project. `save` commits everything.
    pub fn sh(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.env_clear().env("HOME", &self.home);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        for who in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{who}_NAME"), "T");
            command.env(format!("GIT_{who}_EMAIL"), "t@example.invalid");
        }
        let save = "save() { git add -A; git commit -q --allow-empty -m change; }";
        command.args(["-ec", &format!("{save}\n{script}")]);
        let output = command.current_dir(&self.project).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn watch(&self) -> Watch {
        self.watch_in(&self.project)
    }

    fn watch_in(&self, project: &Path) -> Watch {
        let session = SessionId::generate();
        Watch::begin(&self.config, Some(project), &[project.into()], session).unwrap()
    }

    /// Runs a script as a run's command would.
    fn run(&self, script: &str) {
        let _watch = self.watch();
        self.sh(script);
    }

    fn standing(&self, name: &str) -> Standing {
        let path = self.project.join(name);
        Committed::new(&self.config, Some(&self.project)).standing(&path, &fs::read(&path).unwrap())
    }

    fn vouches_for(&self, content: &str) -> bool {
        drop(self.watch());
        let repository = Repository::at(&self.project).unwrap();
        let blobs = BlobIds::of(content.as_bytes());
        let tips = Tips::of(&self.config, &repository);
        tips.vouch_for(&repository, ".env".as_ref(), |it| blobs.contains(it.id))
    }
}

#[test]
fn committed_changed_and_untracked_files_are_told_apart_in_every_format() {
    for flags in ["", "--object-format=sha256"] {
        for pack in ["", "git gc -q"] {
            let fixture = Fixture::with(flags);
            fixture.sh(&format!("echo B=1 >.env.b; save; {pack}"));
            fixture.run("echo B=2 >.env.b; cp .env .env.local");
            let standings = [".env", ".env.b", ".env.local"].map(|name| fixture.standing(name));
            let expected = [Standing::Committed, Standing::Changed, Standing::Untracked];
            assert_eq!(standings, expected, "{flags} {pack}");
        }
    }
}

#[test]
fn every_object_of_a_pack_with_deltas_reads_as_git_has_it() {
    for offsets in ["true", "false"] {
        let fixture = Fixture::new();
        let ids = fixture.sh(&format!(
            "for n in 1 2 3 4 5 6; do (seq 30000; seq $n 9) >big; save; git rev-parse :big; done
            git -c repack.useDeltaBaseOffset={offsets} repack -adfq
            git verify-pack -s .git/objects/pack/*.idx | grep -q 'chain length'"
        ));
        let repository = Repository::at(&fixture.project).unwrap();
        let found = ids
            .lines()
            .filter(|id| repository.has_blob(id.parse().unwrap()));
        assert_eq!(found.count(), 6);
    }
}

#[test]
fn worktrees_submodules_and_nested_and_shallow_clones_are_read() {
    let fixture = Fixture::new();
    fixture.sh(
        "git worktree add -q --detach w; git worktree add -q --detach half; rm half/.git
        git clone -q --depth 1 file://$PWD shallow; git clone -q . ../library
        git -c protocol.file.allow=always submodule -q add ../library module",
    );
    for folder in ["w", "half", "shallow", "module"] {
        let standing = fixture.standing(&format!("{folder}/.env"));
        assert_eq!(standing, Standing::Committed, "{folder}");
    }
}

#[test]
fn a_checkout_with_crlf_and_an_older_version_count_as_committed() {
    let fixture = Fixture::new();
    fixture.sh(
        "rm .env; git -c core.autocrlf=true checkout -q .env; grep -q \"$(printf '\\r')\" .env",
    );
    assert_eq!(fixture.standing(".env"), Standing::Committed);
    fixture.sh("echo A=2 >.env; save; echo A=1 >.env");
    assert_eq!(fixture.standing(".env"), Standing::Committed);
}

#[test]
fn a_run_cannot_make_an_untracked_secret_look_tracked() {
    let fixture = Fixture::new();
    fixture.sh("mkdir sub; echo SECRET=1 | tee .env.local >sub/.env");
    let commit_with = "git update-index --add --cacheinfo 100644,$id,.env.local
        git update-ref HEAD $(git commit-tree -m forged $(git write-tree --missing-ok))";
    for forgery in [
        format!("id=$(echo other | git hash-object -w --stdin); {commit_with}"),
        // Even the right id is not enough without the blob, or with another blob under its name.
        format!("id=$(git hash-object .env.local); {commit_with}"),
        "at() { echo .git/objects/$(git hash-object $1 | sed 's,..,&/,'); }
        mkdir -p $(dirname $(at .env.local)); cp $(at .env) $(at .env.local)"
            .into(),
        "git worktree add -q --detach --no-checkout w main@{2}; mv w/.git sub
        echo $PWD/sub/.git >.git/worktrees/w/gitdir"
            .into(),
    ] {
        fixture.run(&forgery);
        for name in [".env.local", "sub/.env"] {
            assert_eq!(fixture.standing(name), Standing::Untracked, "{forgery}");
        }
    }
}

#[test]
fn no_pointer_leads_to_another_repositorys_objects() {
    let fixture = Fixture::new();
    fixture.sh("cp -a . ../other");
    assert_eq!(fixture.standing(".env"), Standing::Committed);
    for pointer in [
        "rm -rf .git/objects; mkdir -p .git/objects/info
        echo $HOME/other/.git/objects >.git/objects/info/alternates",
        "rm -rf .git/objects; ln -s $HOME/other/.git/objects .git/objects",
        "rm -rf .git; echo gitdir: $HOME/other/.git >.git",
        "rm .git; ln -s ../other/.git .git",
    ] {
        fixture.sh(pointer);
        assert_eq!(fixture.standing(".env"), Standing::Untracked, "{pointer}");
    }
}

#[test]
fn fifos_and_huge_files_in_a_repository_are_refused_without_waiting() {
    for spoil in [
        "mkfifo $file",
        "dd of=$file bs=1 seek=500000000000 count=0 2>/dev/null",
    ] {
        let fixture = Fixture::new();
        fixture.sh(&format!(
            "git gc -q; for file in .git/HEAD .git/packed-refs .git/objects/pack/*.pack; do
            rm -f $file; {spoil}; done"
        ));
        drop(fixture.watch());
        assert_eq!(fixture.standing(".env"), Standing::Untracked);
    }
}

#[test]
fn a_damaged_pack_causes_no_panic() {
    let fixture = Fixture::new();
    fixture.sh("for n in 1 2 3; do seq $n 300 >.env; save; done; git gc -q; chmod -R u+w .git");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for file in fixture
        .sh("ls $PWD/.git/objects/pack/*.pack $PWD/.git/objects/pack/*.idx")
        .lines()
    {
        let sound = fs::read(file).unwrap();
        for _ in 0..150 {
            let mut damaged = sound.clone();
            (0..4).for_each(|_| damaged[rng.usize(..sound.len())] = rng.u8(..));
            fs::write(file, damaged).unwrap();
            refused += usize::from(fixture.standing(".env") != Standing::Committed);
        }
        fs::write(file, sound).unwrap();
    }
    assert!(refused > 50, "{refused}");
}

#[test]
fn the_users_tips_vouch_and_a_runs_do_not() {
    let fixture = Fixture::new();
    fixture.run("git switch -qc agent; echo A=agent >.env; save");
    fixture.sh("git switch -qc mine main; echo A=mine >.env; save");
    assert!(fixture.vouches_for("A=1\n"));
    assert!(fixture.vouches_for("A=mine\n"));
    assert!(!fixture.vouches_for("A=agent\n"));
    // Neither a new name, nor packing, nor a commit on top makes it the user's.
    fixture.sh("git branch copy agent; git switch -q agent; save; git gc -q");
    assert!(!fixture.vouches_for("A=agent\n"));
    // A tip that a run has moved on from still vouches.
    fixture.run("git branch -qD mine");
    assert!(fixture.vouches_for("A=mine\n"));
}

#[test]
fn runs_that_are_killed_overlap_or_start_above_the_repository_count_too() {
    let fixture = Fixture::new();
    let commit = |content: &str| fixture.sh(&format!("echo {content} >.env; save"));
    let mut killed = fixture.watch();
    commit("killed");
    killed.forget();
    drop(killed);
    assert!(!fixture.vouches_for("killed\n"));

    let long = fixture.watch();
    drop(fixture.watch());
    commit("overlapping");
    assert!(!fixture.vouches_for("overlapping\n"));
    drop(long);

    let elsewhere = fixture.home.join("elsewhere");
    let writable = [fixture.home.clone()];
    let above = Watch::begin(
        &fixture.config,
        Some(&elsewhere),
        &writable,
        SessionId::generate(),
    );
    commit("above");
    drop(above.unwrap());
    assert!(!fixture.vouches_for("above\n"));

    commit("user");
    assert!(fixture.vouches_for("user\n"));
}

#[test]
fn a_branch_that_a_run_leaves_unreadable_is_not_the_users_once_it_is_mended() {
    let fixture = Fixture::new();
    fixture.run("echo A=agent >.env; save; mkfifo .git/refs/heads/pipe");
    fixture.sh("rm .git/refs/heads/pipe");
    assert!(!fixture.vouches_for("A=agent\n"));
}

#[test]
fn a_repository_that_a_run_cloned_is_not_the_users_when_a_later_run_starts_in_it() {
    let fixture = Fixture::new();
    fixture.run("git clone -q . clone");
    let clone = fixture.project.join("clone");
    drop(fixture.watch_in(&clone));
    let repository = Repository::at(&clone).unwrap();
    let tips = Tips::of(&fixture.config, &repository);
    assert_eq!(tips.commits().count(), 1);
    assert!(!tips.vouch_for(&repository, ".env".as_ref(), |_| true));
}

/// Reftables came with git 2.45.
mod needs_toolchains {
    use super::*;

    #[test]
    fn reftables_read_as_git_reads_them() {
        for hash in ["sha1", "sha256"] {
            let fixture = Fixture::with(&format!("--ref-format=reftable --object-format={hash}"));
            let listing = fixture.sh(
                "seq 900 | sed 's,.*,create refs/heads/topic/& HEAD,' | git update-ref --stdin
                git tag -am tag v1; save; git branch -qD topic/7; git branch late
                git for-each-ref --format='%(refname) %(objectname)' refs/heads",
            );
            let tips = Repository::at(&fixture.project).unwrap().tips().unwrap();
            let lines = tips.iter().map(|(name, id)| format!("{name} {id}\n"));
            assert_eq!(lines.collect::<String>(), listing);
            assert_eq!(fixture.standing(".env"), Standing::Committed);
        }
    }
}
