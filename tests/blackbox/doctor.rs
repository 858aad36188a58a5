//! `aixgate doctor` and `aixgate completions`.

use std::io::Write;
use std::net::TcpListener;

use crate::world::{Ran, World, run};

/// The lines of the first failure of `subject`, and the remedy below it.
#[track_caller]
fn failure(ran: Ran, subject: &str) -> (String, String) {
    let report = ran.exits(1).stdout;
    let begins = |line: &&str| line.split_whitespace().take(2).eq(["FAIL", subject]);
    let mut lines = report.lines().skip_while(|line| !begins(line));
    let first = lines.next().unwrap_or_else(|| panic!("{report}"));
    let (remedy, finding): (Vec<_>, Vec<_>) = lines
        .take_while(|line| line.starts_with(' '))
        .partition(|line| line.starts_with("          "));
    (first.to_owned() + &finding.concat(), remedy.join("\n"))
}

/// Checks that doctor names `cause`, and that pasting its remedy is all it takes.
#[track_caller]
fn is_mended(world: &World, subject: &str, cause: &str) {
    let (finding, remedy) = failure(world.aixgate(&["doctor"]), subject);
    assert!(finding.contains(cause), "{finding}");
    world.outside(&remedy).ok();
    world.aixgate(&["doctor"]).ok();
    world.inside("true").ok();
}

/// Runs `doctor` in a mount namespace that a script has damaged.
fn doctor_after(world: &World, damage: &str) -> Ran {
    let script = format!("{damage} && setpriv --inh-caps=-all --ambient-caps=-all aixgate doctor");
    let mut unshare = world.command("unshare");
    unshare.args(["--map-current-user", "--keep-caps", "--mount"]);
    run(unshare.args(["bash", "-c", &script]))
}

#[test]
fn git_and_each_installed_agent_are_tried_in_the_sandbox() {
    let world = World::new();
    world.write("~/private/library", "");
    world.write(
        "/bin/claude",
        "#!/bin/sh\necho \"1.2.3 with $AIXGATE_ACTIVE\"\n",
    );
    world.write("/bin/codex", "#!/bin/sh\ncat ~/private/library\n");
    world
        .outside("chmod +x ~/../bin/c* && codex --version")
        .ok();
    let report = world.aixgate(&["doctor"]).ok();
    let report = Vec::from_iter(report.split_whitespace()).join(" ");
    for line in [
        "ok claude starts in the sandbox: 1.2.3 with 1",
        "warn codex `codex --version` fails in the sandbox: cat: ",
        "ok git reads a repository",
    ] {
        assert!(report.contains(line), "{report}");
    }
    assert_eq!(world.outside("find ~ -name '*doctor*'").ok(), "");
}

#[test]
fn a_sound_machine_passes_and_is_left_as_it_was() {
    let world = World::new();
    let files = || world.outside("find ~ $TMPDIR | sort").ok();
    let before = files();
    let report = world.aixgate(&["doctor"]).ok();
    assert!(report.contains("was refused a fake secret"), "{report}");
    for subject in [
        "recording",
        "backend",
        "seccomp",
        "keys",
        "permissions",
        "policy",
    ] {
        let passed = |line: &str| line.split_whitespace().take(2).eq(["ok", subject]);
        assert!(report.lines().any(passed), "{report}");
    }
    assert_eq!(files(), before);
}

#[test]
fn a_weaker_layer_is_a_warning() {
    let report = World::new()
        .outside("AIXGATE_LANDLOCK_ABI=1 aixgate doctor")
        .ok();
    let warned = |layer| report.contains(&format!("warn  landlock-{layer}"));
    let expected = [true, !crate::world::on_broker()];
    assert_eq!(["scopes", "files"].map(warned), expected, "{report}");
}

#[test]
fn each_obstacle_of_the_machine_is_named_with_its_remedy() {
    let world = World::new();
    let apparmor = "mount -t tmpfs none /proc/sys/kernel && \
                    echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
    let profile = format!(r#"profile aixgate-local "{}""#, world.binary().display());
    for (damage, subject, remedy) in [
        (
            "mount -t tmpfs none /dev && : >/dev/null",
            "fuse",
            "modprobe fuse",
        ),
        (
            "echo 0 >/proc/sys/user/max_user_namespaces",
            "namespaces",
            "=15000",
        ),
        (apparmor, "apparmor", &profile),
    ] {
        let ran = doctor_after(&world, &format!("{damage} && export AIXGATE_BACKEND=view"));
        assert!(ran.stdout.starts_with("FAIL  sandbox"), "{ran:?}");
        let (_, found) = failure(ran, subject);
        assert!(found.contains(remedy), "{found}");
    }
}

#[test]
fn where_the_view_cannot_start_the_broker_is_named_with_the_reason() {
    let damage = "unset AIXGATE_BACKEND; echo 0 >/proc/sys/user/max_user_namespaces";
    let report = doctor_after(&World::new(), damage).ok();
    let reason = "broker, as the view cannot start here (cannot create a user namespace";
    assert!(report.contains(reason), "{report}");
}

#[test]
fn an_open_config_folder_is_mended_by_its_remedy() {
    let world = World::new();
    world
        .outside("aixgate audit key && chmod 755 ~/.aixgate")
        .ok();
    is_mended(&world, "permissions", "mode 755");
}

#[test]
fn no_remedy_takes_over_a_place_that_was_named_by_mistake() {
    let world = World::new();
    world.write("file", "");
    for (place, cause) in [("file", "not a folder"), ("/usr/share", "another user")] {
        let ran = world.outside(&format!("AIXGATE_CONFIG_DIR={place} aixgate doctor"));
        assert!(!ran.stdout.contains("chown"), "{ran:?}");
        let (finding, remedy) = failure(ran, "config");
        assert!(finding.contains(cause) && remedy.contains("AIXGATE_CONFIG_DIR="));
    }
}

#[test]
fn lost_keys_and_a_lost_ledger_are_mended_by_their_remedy() {
    for (damage, cause) in [
        ("rm keys/host.key", "missing"),
        (
            "head -c 64 /dev/urandom >keys/host.key",
            "does not reach the key",
        ),
        ("rm -r ledger", "no ledger"),
    ] {
        let world = World::new();
        world
            .outside(&format!("aixgate run -- true && cd ~/.aixgate && {damage}"))
            .ok();
        let (finding, remedy) = failure(world.aixgate(&["doctor"]), "keys");
        assert!(finding.contains(cause), "{finding}");
        world.inside("true").exits(125);
        world.outside(&remedy).ok();
        world.inside("true").ok();
    }
}

#[test]
fn an_untrusted_policy_is_mended_by_its_remedy() {
    let world = World::new();
    world.write(
        ".aixgate.yaml",
        "profile: shop\nextends: auto\ndefault: deny\n",
    );
    is_mended(&world, "policy", "not trusted");
}

#[test]
fn a_mistake_in_a_file_is_named_with_its_place() {
    for (file, subject) in [
        (".aixgate.yaml", "policy"),
        ("~/.aixgate/profiles/mine.yaml", "profile"),
        ("~/.aixgate/config.yaml", "settings"),
    ] {
        let world = World::new();
        let path = world.write(file, "filesistem: {}\n");
        let (finding, _) = failure(world.aixgate(&["doctor"]), subject);
        assert!(finding.contains(path.to_str().unwrap()), "{finding}");
    }
}

#[test]
fn a_full_disk_is_a_failure() {
    let world = World::new();
    let small = "mkdir ~/.aixgate && mount -t tmpfs -o size=64k,mode=700 none ~/.aixgate";
    let (finding, remedy) = failure(doctor_after(&world, small), "disk");
    assert!(finding.contains("0 MB free") && remedy.contains("audit prune"));
}

#[test]
fn a_destination_without_its_token_is_a_failure() {
    let world = World::new();
    world.aixgate(&["audit", "key"]).ok();
    world.write("~/.aixgate/config.yaml", DESTINATION);
    let (finding, _) = failure(world.aixgate(&["doctor"]), "destination");
    assert!(
        finding.contains("soc: ") && finding.contains("SOC_TOKEN"),
        "{finding}"
    );
    let report = world.outside("SOC_TOKEN=fake-token aixgate doctor").ok();
    assert!(report.contains("soc: nothing waiting"), "{report}");
}

#[test]
fn a_destinations_lag_and_its_last_failure_show_until_it_has_caught_up() {
    let world = World::new();
    world.inside("true").ok();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let settings = format!("destinations: [{{name: soc, type: webhook, url: 'http://{address}'}}]");
    world.write("~/.aixgate/config.yaml", settings);
    std::thread::spawn(move || {
        let statuses = std::iter::once(401).chain(std::iter::repeat(200));
        for (stream, status) in listener.incoming().zip(statuses) {
            let mut stream = stream.unwrap();
            let answer = "X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            stream.peek(&mut [0]).unwrap();
            write!(stream, "HTTP/1.1 {status} {answer}").unwrap();
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    });

    let report = world.aixgate(&["doctor"]).ok();
    let warned = |line: &str| line.starts_with("warn  destination") && line.contains("the oldest");
    assert!(report.lines().any(warned), "{report}");
    world.aixgate(&["audit", "ship"]).exits(1);
    is_mended(&world, "destination", "401");
    let report = world.aixgate(&["doctor"]).ok();
    assert!(report.contains("waiting; last delivery at"), "{report}");
}

/// Nothing is sent to it: no session is run with these settings.
const DESTINATION: &str =
    "destinations: [{name: soc, type: splunk, url: 'https://soc.invalid', token_env: SOC_TOKEN}]";

#[test]
fn bash_completes_commands_and_flags() {
    let script = r#"source <(aixgate completions bash)
        try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _aixgate aixgate "${!#}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
        try aixgate doc; try aixgate audit ver; try aixgate run --allow-w"#;
    assert_eq!(
        World::new().outside(script).ok(),
        "doctor\nverify\n--allow-write\n"
    );
}

#[test]
fn there_are_scripts_for_other_shells_and_a_man_page_for_each_command() {
    let world = World::new();
    for shell in ["zsh", "fish"] {
        assert!(
            world
                .aixgate(&["completions", shell])
                .ok()
                .contains("allow-write")
        );
    }
    world
        .outside("aixgate completions zsh | true; exit $PIPESTATUS")
        .ok();
    world.aixgate(&["completions", "--man-pages", "man"]).ok();
    assert!(world.read("man/aixgate-audit-verify.1").contains("anchor"));
}
