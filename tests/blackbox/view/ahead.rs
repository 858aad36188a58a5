//! Folders that are listed ahead of git's lookups.

use nix::sys::ptrace;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde_json::json;

use crate::repl::Repl;
use crate::world::{SECRET, World};

pub const FOLDERS: usize = 50;
pub const FILES: usize = 20 * FOLDERS;
const STATUS: &str = "git status --short";

pub fn repository() -> World {
    let world = World::new();
    for number in 0..FILES {
        world.write(&format!("src/{}/{number}", number % FOLDERS), "text\n");
    }
    // git reads a file again at every look if it is as new as the index.
    let commit =
        "find src -type f | xargs touch -d yesterday; git init -q; git add .; git commit -qm all";
    world.outside(commit).ok();
    world
}

#[test]
fn each_file_still_has_its_look_in_the_record_and_each_folder_its_listing() {
    let world = repository();
    assert_eq!(world.inside(STATUS).ok(), "");
    let seen = |op, depth| {
        let sql = format!(
            "SELECT count(DISTINCT path) AS paths, bool_or(detail = 'read ahead') AS ahead
            WHERE op = '{op}' AND existed AND exe LIKE '%/git' AND glob(path, '**/src/{depth}')"
        );
        world.query(&sql)
    };
    assert_eq!(
        seen("stat", "*/*"),
        [json!({"paths": FILES, "ahead": true})]
    );
    assert_eq!(
        seen("list", "*"),
        [json!({"paths": FOLDERS, "ahead": true})]
    );
}

#[test]
fn a_project_below_a_direct_folder_is_read_ahead_too() {
    let world = repository();
    let policy = "{profile: p, extends: auto, filesystem: {direct: [~/work]}}";
    world.write("~/p.yaml", policy);
    let run = format!("aixgate run --policy ~/p.yaml -- {STATUS}");
    assert_eq!(world.outside(&run).ok(), "");
    let sql = "SELECT path WHERE op = 'list' AND detail = 'read ahead'";
    assert!(!world.query(sql).is_empty());
}

#[test]
fn one_tracked_file_does_not_get_a_huge_ignored_folder_listed() {
    let world = repository();
    let fill = "mkdir tmp; touch -d yesterday tmp/.keep; echo /tmp >.gitignore
        git add -f .; git commit -qm keep; cd tmp; seq 5000 | xargs touch";
    world.outside(fill).ok();
    assert_eq!(world.inside(STATUS).ok(), "");
    assert_eq!(looks_ahead(&world, "tmp"), 0);
    assert_ne!(looks_ahead(&world, "src"), 0);
}

#[test]
fn a_huge_folder_of_tracked_files_is_read_ahead() {
    let world = repository();
    let fill = "mkdir wide; cd wide; seq 3000 | xargs touch -d yesterday
        git add .; git commit -qm wide; git config core.preloadIndex false";
    world.outside(fill).ok();
    assert_eq!(world.inside(STATUS).ok(), "");
    assert_eq!(looks_ahead(&world, "wide"), 3000);
}

fn looks_ahead(world: &World, folder: &str) -> usize {
    let sql = format!(
        "SELECT DISTINCT path WHERE detail = 'read ahead' AND path LIKE '%/project/{folder}/%'"
    );
    world.query(&sql).len()
}

#[test]
fn nothing_is_read_ahead_for_other_programs() {
    let world = repository();
    world.outside("git ls-files >.git/names").ok();
    let found = world.inside("xargs ls -d <.git/names").ok();
    assert_eq!(found.lines().count(), FILES);
    assert!(
        world
            .query("SELECT path WHERE detail = 'read ahead'")
            .is_empty()
    );
}

#[test]
fn a_hidden_file_stays_hidden_and_each_look_at_it_is_refused() {
    let world = repository();
    for folder in 0..FOLDERS {
        world.write(&format!("src/{folder}/dev.key"), SECRET);
    }
    // The built-in rules would show a stub for a key that is committed.
    let policy = "profile: p\nextends: auto\nfilesystem: {deny: ['**/dev.key']}\n";
    world.write(".aixgate.yaml", policy);
    world.outside("git add .; git commit -qm keys").ok();
    let look =
        format!("{STATUS} | grep -c '^ D.*key'; cat src/*/dev.key; ls src/* | grep -c key; true");
    assert!(world.outside(&look).ok().contains(SECRET));
    assert_eq!(world.inside(&look).ok(), format!("{FOLDERS}\n0\n"));
    let sql = "SELECT decision, count(DISTINCT path) AS keys WHERE exe LIKE '%/git' AND path LIKE '%/dev.key' GROUP BY decision";
    assert_eq!(
        world.query(sql),
        [json!({"decision": "deny", "keys": FOLDERS})]
    );
}

#[test]
fn git_sees_what_either_side_changes_meanwhile_and_afterwards() {
    let world = repository();
    let (mut inside, mut outside) = (Repl::inside(&world), Repl::outside(&world));
    let meanwhile = format!(
        "{STATUS} >/dev/null & for n in $(seq 0 {}); do : >src/$n/new; done; wait $!",
        FOLDERS - 1
    );
    assert_eq!(inside.eval(&format!("sh('{meanwhile}; echo $?')")), "0");
    outside.run("sh('echo more | tee -a src/*/?7; rm src/*/?9')");
    let status = format!("sh('{STATUS}')");
    let expected = outside.eval(&status);
    assert_eq!(expected.lines().count(), FOLDERS + 18);
    assert_eq!(inside.eval(&status), expected);
}

#[test]
fn git_goes_on_when_no_listing_comes() {
    let world = repository();
    world.write("src/7/7", "changed\n");
    let mut inside = Repl::inside(&world);
    let supervisor = inside.process.id();
    let children =
        std::fs::read_to_string(format!("/proc/{supervisor}/task/{supervisor}/children"));
    let threads = std::fs::read_dir(format!("/proc/{}/task", children.unwrap().trim()));
    let listers: Vec<_> = (threads.unwrap().map(Result::unwrap))
        .filter(|it| std::fs::read(it.path().join("comm")).unwrap() == b"read-ahead\n")
        .map(|it| Pid::from_raw(it.file_name().to_str().unwrap().parse().unwrap()))
        .collect();
    assert!(!listers.is_empty());
    // SIGSTOP would stop all of the monitor, and with it every process that it traces.
    for &thread in &listers {
        ptrace::seize(thread, ptrace::Options::empty()).unwrap();
        ptrace::interrupt(thread).unwrap();
        waitpid(thread, Some(WaitPidFlag::__WALL)).unwrap();
    }
    let status = inside.eval(&format!("sh('{STATUS}')"));
    for &thread in &listers {
        ptrace::detach(thread, None).unwrap();
    }
    assert_eq!(status, "M src/7/7");
    assert!(inside.finish().success());
}
