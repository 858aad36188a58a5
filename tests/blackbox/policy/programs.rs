//! Exec rules. `tac` stands for any denied program.

mod names;

use super::{events, fails, refused, repository, with_rules};
use crate::world::World;

const LOADER: &str = "$(ldd /bin/true | grep -o '/[^ ]*/ld-[^ ]*')";

/// Ways to run `tac` that end in a file that the kernel or the loader loads.
fn disguises() -> Vec<String> {
    let python = |code: &str| {
        format!("python3 -c 'import ctypes, os, threading; tac = \"/usr/bin/tac\"; {code}'")
    };
    let shm = "f=/dev/shm/$(basename $(dirname $HOME)); trap 'rm -f $f' EXIT; cp /usr/bin/tac $f";
    let mut ways = [
        "tac",
        "/usr/bin/tac",
        "/usr/lib/../bin/./tac",
        "env tac",
        "env -i /usr/bin/tac",
        "sh -c 'sh -c /usr/bin/tac'",
        "echo /dev/null | xargs /usr/bin/tac",
        "setsid -w /usr/bin/tac",
        "exec -a cat /usr/bin/tac",
        "/proc/self/root/usr/bin/tac",
        "/proc/$$/root/usr/bin/tac",
        "cd /usr/bin; /proc/self/cwd/tac",
        "exec 3</usr/bin/tac; /dev/fd/3",
        "ln -sf /usr/bin/tac link; ./link",
        "cp /usr/bin/tac copy; ./copy",
        "cp /usr/bin/tac cat; ./cat",
        "cp /usr/bin/tac busybox; ./busybox",
        "cp /usr/bin/tac tаc; ./tаc",
        r"cp /usr/bin/tac $'\xff'; ./$'\xff'",
        "cp /usr/bin/tac $TMPDIR/copy; $TMPDIR/copy",
        "cp /usr/bin/tac gone; exec 3<gone; rm gone; /dev/fd/3",
        "echo '#!/usr/bin/tac' >script; chmod +x script; ./script",
        "echo '#!/usr/bin/env tac' >script; chmod +x script; ./script",
        "echo '#!./link' >inner; echo '#!./inner' >script; chmod +x inner script; ./script",
        "$loader /usr/bin/tac",
        "$loader --argv0 cat --inhibit-cache ./link",
        "cp /usr/bin/tac plain; chmod -x plain; $loader ./plain",
        "ln -sf /proc/$$/root/usr/bin/tac far; $loader ./far",
        "cp $loader ld; ./ld /usr/bin/tac",
        "echo \"#!$loader /usr/bin/tac\" >script; chmod +x script; ./script",
    ]
    .map(String::from)
    .to_vec();
    ways.extend([
        format!("{shm}; $f"),
        format!("{shm}; chmod 100 $f; $f"),
        format!("{shm}; $loader $f"),
        python("os.execve(os.open(tac, os.O_PATH), [\"x\"], {})"),
        python("f = os.memfd_create(\"cat\"); os.write(f, open(tac, \"rb\").read()); os.execve(f, [\"x\"], {})"),
        python("t = threading.Thread(target=os.execv, args=(tac, [\"x\"])); t.start(); t.join(); exit(1)"),
        python("ctypes.CDLL(None).prctl(4, 0); os.execv(tac, [\"x\"])"),
    ]);
    ways
}

fn loader(world: &World) -> String {
    world.outside(&format!("printf %s {LOADER}")).ok()
}

#[test]
fn a_denied_program_stays_denied_in_every_disguise() {
    for rules in [
        "deny: [tac]",
        "deny: ['ta[c]']",
        "deny: [/usr/bin/tac]",
        "deny: ['/usr/*/ta[c]']",
        "allow: [python3, setsid]",
    ] {
        let world = World::new();
        let flags = with_rules(
            &world,
            &format!(
                "exec: {{{rules}, default: {}}}",
                if rules.starts_with("deny") {
                    "allow"
                } else {
                    "deny"
                }
            ),
        );
        let loader = loader(&world);
        let mut ways: Vec<_> = disguises()
            .iter()
            .map(|way| way.replace("$loader", &loader))
            .collect();
        if rules.starts_with("allow") {
            // `generic` lists `tac`, and not `rev`.
            ways.iter_mut()
                .for_each(|way| *way = way.replace("tac", "rev"));
        }
        refused(&world, &flags, &ways);
    }
}

#[test]
fn other_programs_run_in_the_same_disguises() {
    let world = World::new();
    let flags = with_rules(&world, "exec: {deny: [curl], deny_args: {tac: [-s]}}");
    let loader = loader(&world);
    // Where another process's links lead the loader cannot be told beforehand.
    let ways = disguises().into_iter().filter(|way| !way.contains("far"));
    let script: String = ways
        .map(|way| {
            format!(
                "({}) >/dev/null || echo {:?}\n",
                way.replace("$loader", &loader),
                way.replace('$', "")
            )
        })
        .collect();
    assert_eq!(world.inside_with(&flags, &script).ok(), "");
    world
        .inside_with(
            &flags,
            r"ldd /bin/true $(ldd $(which git) | grep -o '/\S*/libz\S*')",
        )
        .ok();
}

#[test]
fn a_refusal_is_a_plain_error_and_is_recorded_with_its_rule() {
    let world = World::new();
    let flags = with_rules(&world, "exec: {deny: ['{tac,rev}']}");
    let script = "tac; echo $?; cp /usr/bin/tac copy; ./copy; echo $?; echo '#!/usr/bin/rev' >s; chmod +x s; ./s; echo $?";
    assert_eq!(world.inside_with(&flags, script).ok(), "126\n".repeat(3));
    assert_eq!(
        events(
            &world,
            "rule, path, target",
            "op = 'exec' AND decision = 'deny'"
        ),
        [
            "exec.deny:tac /usr/bin/tac",
            "exec.deny:tac ~/work/project/copy",
            "exec.deny:rev ~/work/project/s /usr/bin/rev"
        ]
    );
    fails(
        world.aixgate(&["run", "--policy", "p.yaml", "--", "tac"]),
        126,
        "exec.deny:tac",
    );
}

#[test]
fn a_program_or_argument_changed_by_another_thread_never_runs() {
    for what in ["argument", "program"] {
        let world = World::new();
        world.write("race.c", include_str!("race.c"));
        world.outside("cc -pthread -o race race.c").ok();
        let flags = with_rules(&world, "exec: {deny: [mkdir], deny_args: {touch: [evil]}}");
        let race = format!("./race {what}");
        assert_eq!(world.inside_with(&flags, &race).ok(), "killed\n");
        assert_eq!(
            events(&world, "decision", "detail = 'killed after loading'"),
            ["deny"]
        );
        assert_eq!(world.outside(&race).ok(), "ran\n");
    }
}

#[test]
fn denied_words_are_found_however_git_is_called() {
    let world = repository();
    world
        .outside("git init -q --bare r.git; git remote add origin r.git")
        .ok();
    let flags = with_rules(
        &world,
        "exec: {deny_args: {git: ['push --force', 'push +*']}}",
    );
    let allowed = "git commit -q --allow-empty -m 'push --force' && git push -q origin main && git log -1 --format=%s origin/main";
    assert_eq!(world.inside_with(&flags, allowed).ok(), "push --force\n");
    let loader = loader(&world);
    let attempts = [
        "git push --force origin main",
        "git -C . push origin main --force",
        "git push origin +main",
        "git -c alias.p='push --force' p origin main",
        "git -c alias.p='!git push --force' p origin main",
        "$(git --exec-path)/git push --force origin main",
        "$(git --exec-path)/git-push --force origin main",
        "exec -a git-push git --force origin main",
        "cp /usr/bin/git g; ./g push --force origin main",
        "cp /usr/bin/git busybox; ./busybox push --force origin main",
        "cp /usr/bin/git git-push; ./git-push --force origin main",
        "git $(printf -- '-c a.b=%0100d ' $(seq 2000)) push origin main --force",
        &format!("{loader} /usr/bin/git push --force origin main"),
        &format!("{loader} --argv0 git-push /usr/bin/git --force origin main"),
    ];
    refused(&world, &flags, &attempts);
}

#[test]
fn an_allowed_name_does_not_cover_a_file_that_the_agent_could_write() {
    let world = World::new();
    let flags = with_rules(&world, "exec: {allow: [git, python3, tools/*]}");
    let attempts = [
        "cp /usr/bin/rev git; ./git",
        "cp /usr/bin/rev git; PATH=.:$PATH git",
        "cp /usr/bin/rev $TMPDIR/git; $TMPDIR/git",
        "ln -sf /usr/bin/rev python3; ./python3",
        "exec -a git /usr/bin/rev",
        "mkdir -p s; echo '#!/bin/sh' >s/git; chmod +x s/git; s/git",
        "mkdir -p tools; ln -sf /usr/bin/rev tools/link; tools/link",
    ];
    let allowed = "mkdir tools; cp /bin/echo tools/own; tools/own own; python3 -m venv --without-pip v; v/bin/python -c 'print(1)'";
    assert_eq!(world.inside_with(&flags, allowed).ok(), "own\n1\n");
    refused(&world, &flags, &attempts);
}

#[test]
fn under_an_allow_list_path_shows_only_what_may_run() {
    let world = World::new();
    let flags = with_rules(
        &world,
        "exec: {allow: [git, python3], deny: [tac], deny_args: {git: [gc]}}",
    );
    let look = "for name in curl git python3 rev sh tac; do command -v $name >/dev/null && echo $name; done
        ls /usr/bin /bin/ | grep -cx -e curl -e git; python3 -c 'import shutil; print(shutil.which(\"curl\"))'";
    assert_eq!(
        world.outside(look).ok(),
        "curl\ngit\npython3\nrev\nsh\ntac\n4\n/usr/bin/curl\n"
    );
    assert_eq!(
        world.inside_with(&flags, look).ok(),
        "git\npython3\nsh\n2\nNone\n"
    );
    fails(
        world.inside_with(&flags, "curl --version"),
        127,
        "exec.default:deny",
    );
}

#[test]
fn a_denied_script_does_not_take_its_installed_twins_with_it() {
    let world = World::new();
    for name in ["pip", "python"] {
        world.write(
            &format!("~/.pyenv/shims/{name}"),
            "#!/bin/sh\nbasename $0\n",
        );
    }
    with_rules(&world, "exec: {deny: [pip]}");
    let run = |prefix: &str| {
        let script = "chmod +x ~/.pyenv/shims/*; PATH=~/.pyenv/shims:$PATH";
        world
            .outside(&format!(
                "{script} {prefix} sh -c 'pip; cp $(which pip) copy; ./copy; python'"
            ))
            .ok()
    };
    assert_eq!(run(""), "pip\ncopy\npython\n");
    assert_eq!(run("aixgate run --policy p.yaml --"), "python\n");
}

#[test]
fn a_launched_script_has_its_interpreter_under_an_allow_list_unless_that_is_denied() {
    let world = World::new();
    for (name, interpreter) in [
        ("~/bin/tool", "/usr/bin/python3"),
        ("~/bin/by-env", "/usr/bin/env python3"),
        ("./tool", "/usr/bin/python3"),
        ("./by-env", "/usr/bin/env -S python3 -I"),
    ] {
        world.write(name, format!("#!{interpreter}\nprint('ran')\n"));
        let launch = format!("chmod +x {name}; aixgate run --policy p.yaml -- {name}");
        with_rules(&world, "exec: {allow: [git]}");
        assert_eq!(world.outside(&launch).ok(), "ran\n", "{name}");
        with_rules(&world, "exec: {deny: [python3]}");
        fails(world.outside(&launch), 126, "exec.deny:python3");
    }
}

#[test]
fn a_program_with_many_names_is_judged_as_the_one_that_it_acts_as() {
    let world = World::new();
    world
        .outside("mkdir ~/box; for name in rev tac; do ln -s $(which busybox) ~/box/$name; done")
        .ok();
    let flags = with_rules(
        &world,
        "filesystem: {allow_read: [~/box]}\nexec: {deny: [tac], deny_args: {rev: ['-']}}",
    );
    let allowed = "echo ab >f; ~/box/rev f; busybox rev f; busybox echo tac";
    assert_eq!(world.inside_with(&flags, allowed).ok(), "ba\nba\ntac\n");
    let attempts = [
        "~/box/tac",
        "busybox tac",
        "busybox /x/tac",
        "busybox busybox tac",
        "exec -a tac ~/box/rev",
        "exec -a -tac busybox",
        "busybox rev -",
    ];
    refused(&world, &flags, &attempts);
}
