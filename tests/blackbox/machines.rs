//! The built-in profiles on machines that are set up as developers have them.

use std::os::unix::fs::PermissionsExt;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use crate::agents::{developer, refusals};
use crate::world::{SECRET, World};

#[test]
fn every_profile_runs_any_program_when_it_is_chosen_by_name() {
    let world = developer();
    let profiles =
        "generic default claude-code codex aider gemini opencode copilot qwen pi goose amp cursor";
    for profile in profiles.split(' ') {
        let ran = world.inside_with(&["--profile", profile], "python3 hello.py");
        assert!(!ran.stderr.contains("warning"), "{profile}: {ran:?}");
        assert_eq!(ran.ok(), "read-by-the-agent\n", "{profile}");
    }
}

#[test]
fn tools_run_through_the_links_that_their_installers_make() {
    let world = World::new();
    for program in [
        "~/.local/share/pipx/venvs/tox/bin/tox",
        "~/.local/share/fnm/node-versions/v22/installation/bin/tsx",
        "~/store/1-profile/bin/hello",
        "~/.local/bin/deploy",
        "~/scripts/backup",
    ] {
        let path = world.write(program, "#!/bin/sh\nbasename $0\n");
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let links = "cd ~/.local; mkdir -p state/{nix/profiles,fnm_multishells}
        ln -s ~/.local/share/pipx/venvs/tox/bin/tox ~/scripts/backup bin
        ln -s ~/.local/share/fnm/node-versions/v22/installation state/fnm_multishells/1
        ln -s ~/store/1-profile state/nix/profiles/profile-1-link; ln -s profile-1-link state/nix/profiles/profile
        ln -s ~/.local/state/nix/profiles/profile ~/.nix-profile";
    world.outside(links).ok();
    let run = |wrapper: &str| {
        let path = "~/.local/bin:$FNM_MULTISHELL_PATH/bin:~/.nix-profile/bin:$PATH";
        let start =
            format!("export FNM_MULTISHELL_PATH=~/.local/state/fnm_multishells/1; PATH={path}");
        world
            .outside(&format!(
                "{start}; {wrapper} sh -c 'tox; tsx; hello; deploy; backup; true'"
            ))
            .ok()
    };
    assert_eq!(run(""), "tox\ntsx\nhello\ndeploy\nbackup\n");
    assert_eq!(run("aixgate run --"), "tox\ntsx\nhello\n");
}

#[test]
fn a_nix_shells_compiler_settings_survive_and_its_tokens_do_not() {
    let set = format!("NIX_CFLAGS_COMPILE=-O NIX_CC_WRAPPER_TARGET_HOST_x=1 NIX_CONFIG={SECRET}");
    let seen = World::new().outside(&format!("{set} aixgate run -- env | grep ^NIX"));
    assert_eq!(
        seen.ok(),
        "NIX_CC_WRAPPER_TARGET_HOST_x=1\nNIX_CFLAGS_COMPILE=-O\n"
    );
}

#[test]
fn ssh_includes_files_that_belong_to_root() {
    let world = World::new();
    let empty = world
        .outside("find /usr/lib/python3* -type f -empty -user root -print -quit")
        .ok();
    assert!(empty.starts_with("/usr/lib/"));
    world.write(
        "~/.ssh/config",
        format!("Port 2222\nInclude /etc/ssh/ssh_config {empty}"),
    );
    let ran = world.inside_with(
        &["--allow-read", "~/.ssh/config"],
        "ssh -F ~/.ssh/config -G host | grep '^port '",
    );
    assert_eq!(ran.ok(), "port 2222\n");
}

#[test]
fn every_folder_above_the_project_can_be_listed_and_shows_only_what_is_allowed() {
    let world = developer();
    world.write("~/work/other/file", SECRET);
    world.write("~/Documents/file", SECRET);
    let list = "d=$PWD; while [ $d ]; do d=${d%/*}; ls $d/ >/dev/null || exit; done; ls / | grep -xE 'usr|root'; ls ~; ls ..";
    assert_eq!(
        world.outside(list).ok(),
        "root\nusr\nDocuments\nwork\nother\nproject\n"
    );
    assert_eq!(world.inside(list).ok(), "usr\nwork\nproject\n");
}

#[test]
fn a_project_under_tmp_works_beside_the_sessions_own_files() {
    let world = World::under("/tmp");
    world.write(".env", SECRET);
    let work = "set -e; git init -q; touch /tmp/x; d=$(mktemp -d); echo kept >$d/a; mv $d/a .; git add a; git commit -qm a
        rm -r /tmp/x $d; ls -A";
    assert_eq!(world.inside(work).ok(), ".git\na\n");
    assert_eq!(world.outside("git show HEAD:a").ok(), "kept\n");
}

#[test]
fn a_shells_look_at_its_start_up_files_is_recorded_but_not_listed() {
    let world = developer();
    assert_eq!(refusals(&world.inside("bash -lic true")), [""; 0]);
    let rows = world.query("SELECT path WHERE decision = 'deny' AND path LIKE '%/.profile'");
    assert!(!rows.is_empty());
    assert_eq!(refusals(&world.inside("cat ~/.profile")).len(), 1);
}

#[test]
fn starting_does_not_walk_the_project() {
    let world = developer();
    let folder = world.write("src/deep/file", "").with_file_name("");
    let opened = |script| {
        let watcher = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).unwrap();
        watcher.add_watch(&folder, AddWatchFlags::IN_OPEN).unwrap();
        world.inside(script).ok();
        watcher.read_events().is_ok()
    };
    assert!(!opened("true"));
    assert!(opened("ls src/deep"));
}

#[test]
fn a_template_of_settings_can_be_edited_by_way_of_a_temporary_name() {
    let edits = r"set -e; for f in .env.example .env.test.sample .env.defaults; do
            echo A=1 >$f; sed -i.bak s/1/2/ $f; echo A=3 | diff -u $f - | patch -sb $f
            for draft in $f~ $f.swp $f.tmp.1.2; do cp $f $draft; echo >>$draft; mv $draft $f; done
            grep A $f
        done";
    for profile in ["claude-code", "default"] {
        let (world, flags) = (developer(), ["--profile", profile]);
        assert_eq!(world.inside_with(&flags, edits).ok(), "A=3\n".repeat(3));
        world.write(".env.defaults.local", format!("A={SECRET}"));
        world.write(".env.bak", format!("A={SECRET}"));
        let read = "cat .env.defaults.local .env.bak; echo ran";
        assert_eq!(world.outside(read).ok().matches(SECRET).count(), 2);
        let seen = world.inside_with(&flags, read).ok();
        assert!(seen.ends_with("ran\n") && !seen.contains(SECRET), "{seen}");
    }
}

#[test]
fn a_script_that_cannot_start_has_its_interpreter_named() {
    let world = World::new();
    for (line, hint) in [
        ("/bin/sh\r", "names /bin/sh and ends in a carriage return"),
        ("/bin/absent", "names /bin/absent\n"),
    ] {
        let script = world.write("script", format!("#!{line}\n"));
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
        let ran = world.aixgate(&["run", "--", "./script"]).exits(126);
        assert!(ran.stderr.contains(hint), "{ran:?}");
    }
}

#[test]
fn a_device_is_there_if_a_rule_names_it_and_is_no_terminal() {
    let world = World::new();
    let devices = world.outside("find /dev -maxdepth 2 -type c ! -name 'tty*' ! -name 'vcs*' | grep -vE 'pts|ptmx|console'").ok();
    let list = |flags: &[&str]| {
        world
            .inside_with(
                flags,
                r"find /dev/ ! -type l -exec test -c {} \; -print | sort",
            )
            .ok()
    };
    let usual = list(&[]);
    let every = list(&["--allow-write", "/dev/**"]);
    assert!(devices.lines().all(|it| every.contains(it)), "{every}");
    assert!(!every.contains("/dev/tty1") && !every.contains("/dev/vcs"));
    assert_eq!(list(&["--allow-write", "/**"]), usual);
    // A container may have no other device.
    if let Some(other) = devices.lines().find(|it| !usual.contains(it)) {
        let granted = list(&["--allow-write", other]);
        assert_eq!(granted.replace(&format!("{other}\n"), ""), usual);
        assert_ne!(granted, usual);
    }
}
