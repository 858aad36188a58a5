//! Redacted files, as programs in the sandbox meet them.

use super::{each, refused, with_rules};
use crate::world::{SECRET, World};

/// Prints each file's keys as its own format's parser reads them.
const KEYS: &str = r#"
import configparser, json, subprocess, tomllib
def keys(tree):
    return {key: keys(value) for key, value in tree.items()} if hasattr(tree, "items") else None
ini = configparser.ConfigParser()
ini.read("s/credentials")
print(keys(ini), keys(json.load(open("s/a.json"))), keys(tomllib.load(open("s/a.toml", "rb"))))
print(subprocess.check_output("set -ae; . s/.env; compgen -e APP_", shell=True, executable="bash"))
"#;

#[test]
fn each_format_keeps_its_keys_and_its_length_and_loses_its_values() {
    let world = World::new();
    for (name, text) in [
        (".env", "# was @\nAPP_A=@\nexport APP_B=\"one\n@\n\" # @\n"),
        ("credentials", "; @\n[default]\nkey = @\nlong = one\n  @\n"),
        (
            "a.json",
            r#"{"db": {"password": "@", "hosts": ["@"], "port": 5432}}"#,
        ),
        ("a.toml", "# @\n[db]\npassword = '''\n@\n'''\n"),
        ("a.yaml", "# @\ndb:\n  password: |\n    @\n"),
        ("broken.json", "{\"a\": \"@"),
        ("blob", "\0@\u{1}"),
    ] {
        world.write(&format!("s/{name}"), text.replace('@', SECRET));
    }
    world.write("keys.py", KEYS);
    world.write(
        "p.yaml",
        "profile: p\nextends: generic\nfilesystem: {redact: [s]}",
    );
    let flags = ["--policy", "p.yaml"];
    let same = "python3 keys.py; grep -o -e ^db: -e ' password:' s/a.yaml; for f in s/* s/.env; do cat $f | wc -c; stat -c '%s %Y %i' $f; done";
    assert_eq!(
        world.inside_with(&flags, same).ok(),
        world.outside(same).ok()
    );
    let all = "cat s/* s/.env";
    assert_eq!(world.outside(all).ok().matches(SECRET).count(), 15);
    assert_eq!(
        world
            .inside_with(&flags, all)
            .ok()
            .matches("SECRET")
            .count(),
        0
    );
}

#[test]
fn nothing_puts_a_stub_over_the_real_file() {
    let changes = [
        "cat $f >copy; cat copy >$f",
        "echo A=1 >>$f",
        "exec 3<>$f",
        "truncate -s 0 $f",
        "python3 -c 'import os, sys; os.truncate(sys.argv[1], 1)' $f",
        "python3 -c 'import os, sys; os.open(sys.argv[1], os.O_RDONLY | os.O_TRUNC)' $f",
        "exec 3<$f; echo A=1 >/proc/self/fd/3",
        "fallocate -l 999 $f",
        "sed -i s/A/B/ $f",
        "cp $f copy && mv -f copy $f",
        "cp $f copy && ln -f copy $f",
        "ln -sf $f link && echo A=1 >link",
        "ln -f $f hard && echo A=1 >hard",
        "chmod 666 $f",
        "touch $f",
        "d=$(dirname $f); cp -r $d twin && rm -r $d && mv twin $d",
        "rm $f",
    ];
    let world = World::new();
    let files = ["app/.env", "conf/keys.json"];
    let real = format!("A={SECRET}\n");
    world.write(
        "p.yaml",
        "profile: p\nextends: generic\nfilesystem: {redact: [conf/keys.json]}",
    );
    let restore = "rm -rf twin copy link hard; mkdir -p $(dirname $f); [ -s $f ] || echo A=1 >$f";
    let attempts = changes
        .map(|change| each(&files, &format!("{restore}; {change}")))
        .concat();
    for name in files {
        world.write(name, &real);
    }
    let script: String = attempts
        .iter()
        .map(|attempt| format!("({attempt})\n"))
        .collect();
    world.inside_with(&["--policy", "p.yaml"], &script).exits(1);
    assert_eq!(files.map(|name| world.read(name)), [&*real; 2]);
    refused(&world, &["--policy", "p.yaml"], &attempts);
}

#[test]
fn loading_a_stub_leaves_the_agents_own_key_alone() {
    let world = World::new();
    world.write(
        ".env",
        format!("ANTHROPIC_API_KEY={SECRET}\nDB_PASSWORD={SECRET}\n"),
    );
    let load = "sh -c 'set -a; . ./.env; echo $ANTHROPIC_API_KEY $DB_PASSWORD'";
    let run = |prefix: &str| {
        world
            .outside(&format!("ANTHROPIC_API_KEY=working {prefix} {load}"))
            .ok()
    };
    assert_eq!(run(""), format!("{SECRET} {SECRET}\n"));
    assert_eq!(
        run("aixgate run --profile claude-code --"),
        "working REDACTED\n"
    );
}

#[test]
fn a_redacted_name_that_is_a_symlink_reads_as_a_stub_and_so_does_its_target() {
    let world = World::new();
    world.write("config/dev.env", format!("A={SECRET}\n"));
    world.write("~/elsewhere", format!("A={SECRET}\n"));
    world
        .outside("ln -s config/dev.env .env; ln -s ~/elsewhere config/.env")
        .ok();
    let read = "cat .env config/dev.env config/.env";
    assert_eq!(world.outside(read).ok().matches(SECRET).count(), 3);
    let inside = world.inside_with(&["--profile", "generic"], read).ok();
    assert!(
        inside.matches("A=REDACTED").count() == 2 && !inside.contains(SECRET),
        "{inside}"
    );
}

#[test]
fn a_floating_redact_shows_nothing_that_is_not_otherwise_readable() {
    let world = World::new();
    for name in ["../client/secrets.toml", "../client/named.toml"] {
        world.write(name, format!("a = '{SECRET}'\n"));
    }
    let flags = with_rules(
        &world,
        "filesystem: {redact: ['**/secrets.toml', ../client/named.toml]}",
    );
    let look = "ls ../client; grep -rh ^a ../client";
    assert_eq!(world.outside(look).ok().matches(SECRET).count(), 2);
    assert_eq!(
        world.inside_with(&flags, look).ok(),
        "named.toml\na = \"REDACTED\"\n"
    );
}

#[test]
fn a_restriction_below_a_read_only_direct_folder_holds() {
    let world = World::new();
    for name in [
        "~/sdk2/etc/key.env",
        "~/sdk2/etc/denied",
        "~/sdk2/etc/plain",
    ] {
        world.write(name, format!("A={SECRET}\n"));
    }
    let flags = with_rules(
        &world,
        "filesystem: {direct: [~/sdk2], redact: [~/sdk2/etc/key.env], deny: [~/sdk2/etc/denied]}",
    );
    let look = "cd ~/sdk2/etc; ls; grep -l FAKE *";
    assert_eq!(
        world.outside(look).ok(),
        "denied\nkey.env\nplain\n".repeat(2)
    );
    assert_eq!(
        world.inside_with(&flags, look).ok(),
        "key.env\nplain\nplain\n"
    );
}

#[test]
fn git_neither_commits_a_stub_nor_loses_the_real_file() {
    let work = "set -e; echo two >file; echo B=2 >.env.example; touch by-user.swp
        git commit -qam two; git add -A; git commit -qm three; git add -f .env.local || true; git commit -qm four >/dev/null || true";
    // The same second as the commit, a new time, and new content: git reads the file again in each case.
    for change in [
        "true",
        "touch -d tomorrow .env 'a b/é.json'",
        "echo B=1 >>.env",
    ] {
        let world = World::new();
        for name in [".env", "a b/é.json", "file"] {
            world.write(name, format!("A={SECRET}\n"));
        }
        world.write("~/.config/git/ignore", "*.swp");
        world.write(
            "p.yaml",
            "profile: p\nextends: generic\nfilesystem: {redact: ['a b/*.json']}",
        );
        let prepare = format!(
            "git init -q; git add -A; git commit -qm one; cp .env .env.local; {change}; cat .env"
        );
        let real = world.outside(&prepare).ok();
        let stash = "echo aside >file; git stash -q; git diff --name-only HEAD stash; true";
        assert_eq!(
            world.inside_with(&["--policy", "p.yaml"], stash).ok(),
            "file\n",
            "{change}"
        );
        world.inside_with(&["--policy", "p.yaml"], work).ok();
        let changed = world
            .outside("git diff --name-only $(git rev-list --max-parents=0 HEAD) HEAD")
            .ok();
        assert_eq!(changed, ".env.example\nfile\n", "{change}");
        assert_eq!(world.read(".env"), real);
        assert_eq!(world.read(".env.local"), format!("A={SECRET}\n"));
    }
}

#[test]
fn without_its_settings_git_would_commit_the_stub() {
    let world = World::new();
    world.write(".env", format!("A={SECRET}\n"));
    let work = "unset GIT_CONFIG_PARAMETERS; git init -q; git add -A; git show :.env";
    assert!(
        world
            .inside_with(&["--profile", "generic"], work)
            .ok()
            .contains("A=REDACTED")
    );
}

#[test]
fn a_repository_cannot_have_a_secret_copied_as_its_ignore_list() {
    let world = super::repository();
    world.write("~/private", SECRET);
    world.outside("git config core.excludesFile ~/private").ok();
    let look = "cat $(git config core.excludesFile)";
    assert_eq!(world.outside(look).ok(), SECRET);
    let inside = world.inside(look).ok();
    assert!(
        inside.contains("/.env") && !inside.contains(SECRET),
        "{inside}"
    );
}

#[test]
fn the_settings_for_git_are_not_written_through_a_symlink() {
    let world = World::new();
    world.write("~/.ssh/config", "mine");
    let flags = ["--allow-write", "~/.cache/**"];
    let plant = "f=$(echo ~/.cache/aixgate/git/*); rm -r $f; ln -s ~/.ssh $f";
    world.inside_with(&flags, plant).ok();
    super::warns(world.inside_with(&flags, "true"), "is a symlink");
    assert_eq!(world.outside("cat ~/.cache/aixgate/git/*/*").ok(), "mine");
}
