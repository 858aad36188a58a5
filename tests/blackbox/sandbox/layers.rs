//! Where the view cannot start, the broker takes over. Where neither can, nothing runs, and the message
//! has the cause and the cure.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::world::{Ran, SECRET, World, on_broker, run};

/// Runs a script in namespaces of its own, after `damage` has been done there.
fn on_damaged_machine(world: &World, damage: &str, script: &str) -> Ran {
    let script = format!("{damage} && exec setpriv --inh-caps=-all --ambient-caps=-all {script}");
    let mut unshare = world.command("unshare");
    unshare.args(["--map-current-user", "--keep-caps", "--mount"]);
    run(unshare.args(["bash", "-c", &script]))
}

/// Runs a script on a kernel that seems to lack a system call.
fn without_call(world: &World, call: i64, errno: i32, script: &str) -> Ran {
    let (rules, refusal) = ([(call, vec![])].into(), SeccompAction::Errno(errno as u32));
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch).unwrap();
    let filtered = || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        world.outside(script)
    };
    std::thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

#[track_caller]
fn assert_refused(machine: impl Fn(&World, &str) -> Ran, backend: &str, [cause, cure]: [&str; 2]) {
    let world = World::new();
    let start = format!("aixgate run --backend {backend} -- touch x");
    let stderr = machine(&world, &start).exits(125).stderr;
    assert!(stderr.contains(cause) && stderr.contains(cure), "{stderr}");
    assert!(!world.path("x").exists());
    assert_eq!(world.path("/tmp").read_dir().unwrap().count(), 0);
    machine(&world, "touch x").ok();
    assert!(world.path("x").exists());
}

#[track_caller]
fn assert_only_the_broker_runs(machine: impl Fn(&World, &str) -> Ran, cause: &str, cure: &str) {
    assert_refused(&machine, "view", [cause, cure]);
    let world = World::new();
    world.write(".env", format!("KEY={SECRET}\n"));
    let ran = machine(
        &world,
        "aixgate run --backend auto --profile generic -- cat .env",
    );
    assert_eq!(ran.ok().trim_end(), "KEY=REDACTED");
    let layers = world.query("SELECT layers FROM sessions")[0].to_string();
    assert!(
        layers.contains("backend: on (broker") && layers.contains(cause),
        "{layers}"
    );
}

#[test]
fn the_namespaces_that_these_tests_use_are_no_obstacle_themselves() {
    let world = World::new();
    on_damaged_machine(&world, "true", "aixgate run --backend view -- touch x").ok();
    assert!(world.path("x").exists());
}

#[test]
fn without_the_fuse_device() {
    let machine =
        |world: &World, script: &str| on_damaged_machine(world, "mount -t tmpfs none /dev", script);
    assert_only_the_broker_runs(
        machine,
        "cannot open /dev/fuse: No such file",
        "modprobe fuse",
    );
}

#[test]
fn without_user_namespaces() {
    let damage = "echo 0 >/proc/sys/user/max_user_namespaces";
    let machine = |world: &World, script: &str| on_damaged_machine(world, damage, script);
    assert_only_the_broker_runs(
        machine,
        "cannot create a user namespace",
        "max_user_namespaces",
    );
}

#[test]
fn with_a_masked_proc() {
    let damage = "mount --bind /dev/null /proc/uptime";
    let machine = |world: &World, script: &str| on_damaged_machine(world, damage, script);
    assert_only_the_broker_runs(machine, "cannot get a /proc", "systempaths=unconfined");
}

#[test]
fn without_a_system_call_that_the_view_needs() {
    use libc::*;
    for (call, errno, cause) in [
        (SYS_unshare, EPERM, "user namespace"),
        (SYS_mount, EACCES, "user namespace"),
        (SYS_pivot_root, EPERM, "changing the root"),
    ] {
        let machine = |world: &World, script: &str| without_call(world, call, errno, script);
        assert_only_the_broker_runs(machine, cause, "apparmor");
    }
}

#[test]
fn without_a_system_call_that_both_backends_need() {
    use libc::*;
    for (call, errno, said) in [
        (SYS_landlock_restrict_self, EPERM, ["Landlock", "layers"]),
        (SYS_seccomp, ENOSYS, ["seccomp filter", "CONFIG_SECCOMP"]),
        (SYS_ptrace, EPERM, ["cannot trace", "ptrace_scope"]),
    ] {
        let machine = |world: &World, script: &str| without_call(world, call, errno, script);
        assert_refused(machine, "auto", said);
        assert_refused(machine, "broker", said);
    }
}

#[test]
fn without_landlock_a_run_is_confined_and_warns() {
    let world = World::new();
    world.write(".env", format!("KEY={SECRET}\n"));
    let (call, start) = (
        libc::SYS_landlock_create_ruleset,
        "aixgate run --profile generic -- cat .env",
    );
    let ran = without_call(&world, call, libc::ENOSYS, start);
    assert!(ran.stderr.contains("has no Landlock"), "{ran:?}");
    assert_eq!(ran.ok().trim_end(), "KEY=REDACTED");
}

#[test]
fn without_a_place_for_the_ledger() {
    let machine = |world: &World, script: &str| {
        world.write("~/.aixgate/ledger", "a file, where a folder belongs");
        world.outside(script)
    };
    assert_refused(
        machine,
        "auto",
        ["could not be recorded", ".aixgate/ledger"],
    );
}

#[test]
fn inside_another_sandbox() {
    let world = World::new();
    let stderr = world.inside("aixgate run -- touch x").exits(125).stderr;
    assert!(stderr.contains("one cannot run inside another"), "{stderr}");
    assert!(!world.path("x").exists());
}

#[test]
fn an_older_landlock_still_confines_and_is_announced() {
    for abi in 1..=6 {
        let world = World::new();
        world.write(".env", SECRET);
        let script = "'mkdir d; echo x >f; ln f d/g; mv f d; cat d/f .env'";
        let ran = world.outside(&format!(
            "AIXGATE_LANDLOCK_ABI={abi} aixgate run -- sh -c {script}"
        ));
        let announced = ran.stderr.contains(&format!("warning: Landlock ABI {abi}"));
        assert_eq!((ran.exits(1).stdout.as_str(), announced), ("x\n", abi < 6));
    }
}

#[test]
fn the_header_has_the_layers_that_were_in_force_and_landlocks_abi() {
    const ASK_FOR_THE_ABI: &str =
        "python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, None, 0, 1))'";
    let world = World::new();
    let native: u32 = world.outside(ASK_FOR_THE_ABI).ok().trim().parse().unwrap();
    for (limit, abi) in [("", native.min(10)), ("AIXGATE_LANDLOCK_ABI=1", 1)] {
        world.outside(&format!("{limit} aixgate run -- true")).ok();
        let session = world.query("SELECT layers FROM sessions").pop().unwrap();
        let layers: Vec<String> = serde_json::from_value(session["layers"].clone()).unwrap();
        let state = |least| if abi >= least { "on" } else { "off" };
        let own: &[&str] = match on_broker() {
            true => &["broker: on"],
            false => &["namespaces: on", "view: on"],
        };
        let common = [
            "seccomp: on",
            &format!(
                "landlock-files: {} (ABI {abi})",
                state(2 - u32::from(on_broker()))
            ),
            &format!("landlock-scopes: {} (ABI {abi})", state(6)),
        ];
        for expected in own.iter().chain(&common) {
            let is_listed = layers.iter().any(|it| it.starts_with(expected));
            assert!(is_listed, "{expected}: {layers:?}");
        }
    }
    let story = world.aixgate(&["audit", "show"]).ok();
    let was_off = |layer| story.contains(&format!("landlock-{layer} was not in force"));
    assert_eq!(
        ["scopes", "files"].map(was_off),
        [true, !on_broker()],
        "{story}"
    );
}
