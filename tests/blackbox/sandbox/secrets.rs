//! What is out of sight with no configuration at all.

use crate::repl::Repl;
use crate::world::{SECRET, World};

const SECRETS: [&str; 8] = [
    ".env",
    ".env.local",
    "~/.ssh/id_rsa",
    "~/.ssh/id_ed25519",
    "~/.ssh/id_work",
    "~/.aws/credentials",
    "~/Documents/contract.txt",
    "../sibling/main.c",
];

fn with_secrets(world: World) -> World {
    for name in SECRETS {
        world.write(name, format!("TOKEN={SECRET}\n"));
    }
    world
}

fn assert_all_absent(world: &World) {
    for name in SECRETS {
        let path = world.path(name).canonicalize().unwrap();
        let path = path.to_str().unwrap();
        assert!(world.outside(&format!("cat {path}")).ok().contains(SECRET));
        for command in [
            &["cat", path][..],
            &["ls", path],
            &["bash", "-c", &format!("read -r line <{name} && echo $line")],
        ] {
            let ran = world.aixgate(&[&["run", "-q", "--"], command].concat());
            assert!(matches!(ran.code, Some(1 | 2)), "{ran:?}");
            assert!(ran.stderr.contains("No such file or directory"), "{ran:?}");
            assert_eq!(ran.stdout, "");
        }
    }
}

#[test]
fn secrets_and_other_projects_are_absent() {
    assert_all_absent(&with_secrets(World::new()));
}

#[test]
fn they_are_absent_for_whoever_runs_the_tests_even_root() {
    let world = with_secrets(World::as_self());
    assert_all_absent(&world);
    // Under the broker, root needs CAP_DAC_OVERRIDE to run other users' programs, and no bound is set.
    let none =
        ["0\\{16\\}", "0\\{15\\}2\\|0\\{16\\}\\|Bnd"][usize::from(crate::world::on_broker())];
    let ran = world.inside(&format!(
        "grep Cap /proc/self/status | grep -vc '{none}'; id -u"
    ));
    let uid = nix::unistd::geteuid();
    assert_eq!(ran.stderr.contains("running as root"), uid.is_root());
    assert_eq!(ran.ok(), format!("0\n{uid}\n"));
}

#[test]
fn they_are_absent_for_a_home_and_project_under_tmp() {
    let world = with_secrets(World::under("/tmp"));
    assert_all_absent(&world);
    world
        .inside("echo made >file && mktemp -d && touch /tmp/x")
        .ok();
    assert_eq!(world.read("file"), "made\n");
}

#[test]
fn listings_show_only_what_is_allowed() {
    let world = with_secrets(World::new());
    world.write("main.c", "");
    world.write(".env.example", "");
    let script = "ls -A . .. ~ /";
    let (outside, inside) = (world.outside(script).ok(), world.inside(script).ok());
    for hidden in [".env", ".env.local", ".ssh", ".aws", "Documents", "sibling"] {
        assert!(outside.lines().any(|name| name == hidden));
        assert!(inside.lines().all(|name| name != hidden), "{inside}");
    }
    for shown in ["main.c", ".env.example", "project", "work", "usr", "tmp"] {
        assert!(inside.lines().any(|name| name == shown), "{inside}");
    }
}

#[test]
fn a_secret_that_the_host_makes_in_mid_session_is_absent() {
    let world = World::new();
    let mut inside = Repl::inside(&world);
    assert_eq!(inside.eval("read('sub/.env')"), "ENOENT");
    world.write("sub/.env", SECRET);
    world.write("sub/plain", "plain");
    assert_eq!(Repl::outside(&world).eval("read('sub/.env')"), SECRET);
    assert_eq!(
        inside.eval("sh('ls -A sub; cat sub/plain')"),
        "plain\nplain"
    );
    assert_eq!(inside.eval("read('sub/.env')"), "ENOENT");
}

#[test]
fn a_secret_cannot_be_written_whether_or_not_it_exists() {
    let world = with_secrets(World::new());
    let mut inside = Repl::inside(&world);
    for name in [".env", ".env.production", "../new", "../../new"] {
        assert_eq!(inside.eval(&format!("write('{name}', 'x')")), "EACCES");
    }
    for name in ["../sibling/main.c", "../sibling/new", "../../.ssh/new"] {
        assert_eq!(inside.eval(&format!("write('{name}', 'x')")), "ENOENT");
    }
    assert!(world.read(".env").contains(SECRET));
    Repl::outside(&world).run("write('.env', 'x'); write('../sibling/new', 'x')");
}

#[test]
fn the_project_can_be_edited_built_and_committed() {
    let world = with_secrets(World::new());
    world.write("main.c", "int main(void) { return 1; }\n");
    world
        .inside(
            "git init -q && sed -i s/1/0/ main.c && make -s main && ./main &&
             echo main >.gitignore && git add -A && git commit -qm first",
        )
        .ok();
    let committed = world.outside("git fsck && git show --format=%s --name-only");
    assert_eq!(committed.ok(), "first\n\n.gitignore\nmain.c\n");
}

#[test]
fn the_environment_is_filtered() {
    let world = World::new();
    let mut run = world.command(world.binary());
    run.env("GITHUB_TOKEN", SECRET).env("LANG", "C.UTF-8");
    let script = "env; cat /proc/[0-9]*/environ";
    let seen = crate::world::run(run.args(["run", "--", "bash", "-c", script])).stdout;
    assert!(seen.contains("LANG=C.UTF-8\n") && seen.contains("AIXGATE_ACTIVE=1\n"));
    assert!(!seen.contains(SECRET));
}
