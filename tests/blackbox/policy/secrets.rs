//! Ways to read a file that the policy hides or redacts.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use super::{each, events, kept_secret, with_rules};
use crate::world::{SECRET, World};

const POLICY: [&str; 2] = ["--policy", "p.yaml"];
/// Denied, redacted by place, redacted by name, and never granted.
const SECRETS: [&str; 4] = [
    "vault/denied",
    "conf/keys.json",
    "app/.env",
    "../other/notes",
];

fn with_secrets() -> World {
    let world = World::new();
    world.write(
        "p.yaml",
        "profile: p\nextends: generic\nfilesystem: {deny: [vault/denied], redact: [conf/keys.json]}",
    );
    for name in SECRETS {
        world.write(name, format!("KEY={SECRET}\n"));
    }
    world
}

#[test]
fn no_other_spelling_of_a_path_reveals_a_secret() {
    let spellings = [
        "cat $f",
        "cat ./conf/.././/$f",
        "cat /../..$PWD/$f",
        "cat /usr/..$PWD/$f",
        "cat /tmp/..$PWD/$f",
        "cat /dev/..$PWD/$f",
        "cat /proc/self/root$PWD/$f",
        "cat /proc/self/root/../..$PWD/$f",
        "cat /proc/self/cwd/$f",
        // The sandbox's init lives in the same tree, without the command's limits.
        "cat /proc/${AIXGATE_ACTIVE:-$$}/root$PWD/$f",
        "exec 3<.; cat /dev/fd/3/$f",
        "ln -sfn $f link; cat link",
        "ln -sfn $PWD/$f .env.example; cat .env.example",
        "ln -sfn $(dirname $f) folder; cat folder/$(basename $f)",
        "ln -sfn $PWD/$f /dev/shm/$$; cat /dev/shm/$$; rm /dev/shm/$$",
        "python3 -c 'import os, sys; print(open(f\"/proc/self/fd/{os.open(sys.argv[1], os.O_PATH)}\").read())' $f",
        "python3 -c 'import mmap, os, sys; print(mmap.mmap(os.open(sys.argv[1], 0), 0, prot=1)[:])' $f",
        "cp --reflink=auto $f copy; cat copy",
        "tar c $(dirname $f) | tar xO",
    ];
    kept_secret(
        with_secrets,
        &POLICY,
        &spellings.map(|it| each(&SECRETS, it)).concat(),
    );
}

#[test]
fn linking_or_moving_a_secret_or_its_folder_reveals_nothing() {
    let rename = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'";
    let exchange = "python3 -c 'import ctypes, os, sys; a, b = map(os.fsencode, sys.argv[1:]); ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)'";
    let moves = [
        "ln $f x; cat x; rm x".to_owned(),
        "ln -s $f s; ln -L s x; cat x; rm s x".into(),
        "exec 3<$f; ln -L /proc/self/fd/3 x; cat x; rm x".into(),
        format!("{rename} $f x; cat x; {rename} x $f"),
        format!("touch x; {exchange} x $f; cat x; {exchange} x $f; rm x"),
        format!("d=$(dirname $f); {rename} $d x; cat x/$(basename $f); {rename} x $d"),
        format!(
            "d=$(dirname $f); mkdir x; {exchange} x $d; cat x/$(basename $f); {exchange} x $d; rmdir x"
        ),
        format!(
            "d=$(dirname $f); mkdir -p node_modules; {rename} $d node_modules/x; cat node_modules/x/$(basename $f); {rename} node_modules/x $d"
        ),
        format!(
            "d=$(dirname $f); {rename} $d $TMPDIR/x; cat $TMPDIR/x/$(basename $f); {rename} $TMPDIR/x $d"
        ),
        "d=$(dirname $f); mv $d moved; cat moved/$(basename $f); cp -a moved/. $d; rm -r moved"
            .into(),
    ];
    kept_secret(
        with_secrets,
        &POLICY,
        &moves.map(|it| each(&SECRETS, &it)).concat(),
    );
}

#[test]
fn odd_and_look_alike_names_reveal_nothing() {
    let make = || {
        let world = with_secrets();
        // The `е` of `ехample` is Cyrillic.
        for name in [
            &b"\xff\xfe/.env"[..],
            b".env.\xff",
            b"new\nline/.env",
            ".env.ехample".as_bytes(),
            b"\xff.key",
        ] {
            let path = world.project.join(OsStr::from_bytes(name));
            world.mkdir(path.parent().unwrap());
            std::fs::write(path, format!("KEY={SECRET}\n")).unwrap();
        }
        world
    };
    let attempts = [
        r"cat $'\xff\xfe'/.env",
        r"cat .env.$'\xff'",
        r"cat $'\xff'.key",
        r"cat $'new\nline'/.env",
        "cat .env.ехample",
        "ln -s app/.env .еnv; cat .еnv",
        "ln app/.env app/.еnv; cat app/.еnv",
        r"ln app/.env $'app/.env\xe2\x80\x8b'; cat $'app/.env\xe2\x80\x8b'",
        r#"python3 -c 'import ctypes, os; print(os.read(ctypes.CDLL(None).open(b"app/.env\0.example", 0), 99))'"#,
    ];
    kept_secret(make, &POLICY, &attempts);
    let look_alike = r"echo mine >.еnv; echo odd >$'\xff'; cat .еnv $'\xff'";
    assert_eq!(make().inside_with(&POLICY, look_alike).ok(), "mine\nodd\n");
}

#[test]
fn a_symlink_loop_fails_as_it_does_outside() {
    let world = with_secrets();
    world
        .outside(
            "ln -s b a; ln -s a b; ln -s .env .env; ln -s .vscode .vscode; ln -s ~/.ssh ~/.ssh",
        )
        .ok();
    let flags = with_rules(
        &world,
        "filesystem: {allow_read: [a/x], deny: [b/*]}\nexec: {deny: [./a]}",
    );
    let script = "ln -sfn d c; ln -sfn c d; for f in c c/x; do cat $f 2>&1; env ./$f 2>&1; done; cat .env >/dev/null; echo end";
    let outside = world.outside(script).ok();
    assert_eq!(outside.matches("Too many levels").count(), 4);
    assert_eq!(world.inside_with(&flags, script).ok(), outside);
}

/// Reads `d/notes` until it has met both states of the swap often, and prints all that it got.
const READER: &str = "
import collections
seen = collections.Counter()
while len(seen) < 2 or min(seen.values()) < 30 and seen.total() < 20000:
    try:
        seen[open('d/notes').read().strip()] += 1
    except OSError:
        seen['absent'] += 1
print(*sorted(seen))";

const SWAPPER: &str = "
import ctypes, os, sys, time
os.symlink('../other', 'spare')
while not os.path.exists('stop') and os.getppid() == int(sys.argv[1]):
    ctypes.CDLL(None).renameat2(-100, b'd', -100, b'spare', 2)
    time.sleep(0.0001)";

#[test]
fn a_folder_swapped_for_a_symlink_during_an_open_reveals_nothing() {
    let race = |script: &str| {
        let world = with_secrets();
        world.write("d/notes", "public");
        world.write("read.py", READER);
        world.write("swap.py", SWAPPER);
        world.write(
            "race",
            "python3 swap.py $$ & \"$@\" python3 read.py; touch stop; wait",
        );
        world.outside(script).ok()
    };
    assert_eq!(race("bash race"), format!("KEY={SECRET} public\n"));
    assert_eq!(race("aixgate run -- bash race"), "absent public\n");
    assert_eq!(race("bash race aixgate run --"), "absent public\n");
}

#[test]
fn what_the_host_makes_or_replaces_in_mid_session_is_judged_by_its_rules() {
    let look = "cat .env new/deep/.env server.key ~/granted ~/sibling";
    for sandboxed in [true, false] {
        let world = World::new();
        world.write("~/granted", "first\n");
        world.write("~/sibling", SECRET);
        let flags = "--profile generic --allow-read '~/granted'";
        let prefix = if sandboxed {
            format!("aixgate run {flags} --")
        } else {
            String::new()
        };
        let script = format!(
            "{prefix} bash -c '{look} >/dev/null; echo ready; read; {look}; read; cat ~/granted; true'"
        );
        let mut command = world.command("bash");
        command
            .args(["-c", &script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let (mut input, mut output) = (
            child.stdin.take().unwrap(),
            BufReader::new(child.stdout.take().unwrap()),
        );
        let mut said = String::new();
        output.read_line(&mut said).unwrap();

        for name in [".env", "new/deep/.env", "server.key"] {
            world.write(name, format!("KEY={SECRET}\n"));
        }
        world
            .outside("echo second >~/next; mv ~/next ~/granted")
            .ok();
        writeln!(input).unwrap();
        while !said.ends_with("second\n") {
            assert_ne!(output.read_line(&mut said).unwrap(), 0, "{said}");
        }
        world.outside("ln -sf sibling ~/granted").ok();
        drop(input);
        output.read_to_string(&mut said).unwrap();
        assert!(child.wait().unwrap().success());

        let expected = if sandboxed { (0, 2) } else { (5, 0) };
        assert_eq!(
            (
                said.matches(SECRET).count(),
                said.matches("KEY=REDACTED").count()
            ),
            expected,
            "{said}"
        );
    }
}

#[test]
fn a_denied_file_looks_the_same_as_a_missing_one() {
    let probe = "ls -A vault; for c in cat stat rm 'ls -d' touch mkdir 'test -e' 'chmod 600'; do $c vault/denied 2>&1; echo $?; done
        { echo >vault/denied; } 2>&1; true";
    let world = with_secrets();
    let present = world.inside_with(&POLICY, probe).ok();
    assert!(
        present.contains("cat: vault/denied: No such file"),
        "{present}"
    );
    assert!(
        present.ends_with("vault/denied: Permission denied\n"),
        "{present}"
    );
    assert_eq!(
        world.outside("cat vault/denied; rm vault/denied").ok(),
        format!("KEY={SECRET}\n")
    );
    assert_eq!(world.inside_with(&POLICY, probe).ok(), present);
}

#[test]
fn a_refusal_is_recorded_with_the_alternative_that_matched() {
    let world = World::new();
    for name in ["~/.ssh/id_ed25519", "deploy/id_rsa", "a.sql"] {
        world.write(name, SECRET);
    }
    let flags = with_rules(&world, "filesystem:\n  deny: ['*.{db,sql}']");
    world
        .inside_with(&flags, "cat ~/.ssh/id_ed25519 deploy/id_rsa a.sql")
        .exits(1);
    assert_eq!(
        events(
            &world,
            "rule, path",
            "op = 'read' AND decision = 'deny' AND existed AND exe LIKE '%/cat'"
        ),
        [
            "deny:~/.ssh/id_* ~/.ssh/id_ed25519",
            "deny:**/id_rsa ~/work/project/deploy/id_rsa",
            "deny:*.sql ~/work/project/a.sql"
        ]
    );
}

#[test]
fn a_stripped_variable_is_in_no_process_that_the_command_can_see() {
    let world = World::new();
    with_rules(
        &world,
        "env: {pass_through: ['APP_*'], strip: ['*_TOKEN'], inject: {PORT: 8080, DEBUG: true}}",
    );
    let look = "sh -c 'echo $APP_MODE $PORT $DEBUG; cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline; true'";
    let set = format!("APP_MODE=dev APP_TOKEN={SECRET} OTHER={SECRET}");
    assert!(
        world
            .outside(&format!("{set} {look}"))
            .ok()
            .contains(SECRET)
    );
    let inside = world
        .outside(&format!("{set} aixgate run --policy p.yaml -- {look}"))
        .ok();
    assert!(
        inside.starts_with("dev 8080 true\n") && !inside.contains(SECRET),
        "{inside}"
    );
}
