use std::fs::set_permissions;
use std::os::unix::fs::PermissionsExt;

use super::mock::Mock;
use super::*;

#[test]
fn a_mistake_in_a_destination_is_named_with_its_line_and_repeats_no_secret() {
    let world = World::new();
    says(&ship(&world, &[]).exits(1), "add `destinations`");
    let port = Port::new();
    for (keys, cause) in [
        ("type: splank, url: https://HERE", "did you mean `splunk`"),
        ("type: webhook", "missing field `url`"),
        ("type: webhook, url: HERE", "must be like https://"),
        (
            "type: webhook, url: 'https://HERE0000'",
            "must be like https://",
        ),
        ("type: syslog, url: udp://HERE", "must be like tls://"),
        (
            "type: webhook, url: https://dev:SECRET@HERE",
            "do not belong in `url`",
        ),
        (
            "type: webhook, url: https://HERE, token: SECRET",
            "unknown key `token`",
        ),
        (
            "type: webhook, url: https://HERE, token_env: SECRET",
            "the name of a variable",
        ),
        (
            "type: webhook, url: https://HERE, token_env: A, token_file: a",
            "not both",
        ),
        (
            "type: webhook, url: https://HERE, headers: {Authorization: SECRET}",
            "do not belong",
        ),
        (
            "type: webhook, url: https://HERE, headers: {A: \"b\\nc: d\"}",
            "control character",
        ),
        (
            "type: webhook, url: https://HERE, username: dev",
            "need `token_env`",
        ),
        (
            "type: webhook, url: https://HERE, cert_file: a",
            "both `cert_file` and `key_file`",
        ),
        (
            "type: webhook, url: http://HERE, ca_file: a",
            "does not use TLS",
        ),
        (
            "type: webhook, url: https://HERE, index: a",
            "`index` does not apply",
        ),
        (
            "type: webhook, url: https://HERE, timeout: 30",
            "with its unit",
        ),
        (
            "type: webhook, url: https://HERE, filter: {op: raed}",
            "not an operation",
        ),
        (
            "type: webhook, url: https://HERE, filter: {path: '${PROJECT}/**'}",
            "no variables",
        ),
        (
            "type: webhook, url: https://HERE, filter: denials",
            "{denied_only: true}",
        ),
        (
            "type: elastic, url: https://HERE, format: cef",
            "only the format `ecs`",
        ),
        (
            "type: syslog, url: tcp://HERE, token_env: A",
            "`token_env` does not apply",
        ),
        (
            "type: syslog, url: tcp://HERE, max_message_size: 8",
            "2048 or more",
        ),
    ] {
        let here = format!("127.0.0.1:{}", port.number);
        configure(
            &world,
            &keys.replace("HERE", &here).replace("SECRET", SECRET),
        );
        let ran = ship(&world, &["--status"]).exits(1);
        says(&ran, "config.yaml: line 2: ");
        says(&ran, cause);
        assert!(!ran.stderr.contains(SECRET), "{keys}");
    }
    // `--status` connects to nothing.
    configure(
        &world,
        "type: webhook, url: http://siem.invalid, token_env: SOC_TOKEN",
    );
    says(&ship(&world, &["--status"]).exits(1), "unencrypted");
    world.write(
        "~/.aixgate/config.yaml",
        "destinations: [{name: ../a, type: otlp, url: a}]",
    );
    says(
        &ship(&world, &["--status"]).exits(1),
        "a destination's name",
    );
}

#[test]
fn a_token_file_works_as_editors_save_it_and_a_bad_one_is_named() {
    let (world, mock) = (World::new(), Mock::accepting());
    configure(
        &world,
        &format!("{}, token_env: UNSET", mock.keys("webhook")),
    );
    says(
        &ship(&world, &[]).exits(1),
        "the variable UNSET (token_env) is not set",
    );
    configure(
        &world,
        &format!("{}, token_file: ~/token", mock.keys("webhook")),
    );
    says(&ship(&world, &["--status"]), "cannot read");
    for (content, cause) in [
        (&b" \n"[..], "is empty"),
        (b"a\nb: c", "not one line"),
        (b"\xff\xfea\0", "not UTF-8"),
    ] {
        world.write("~/token", content);
        says(&ship(&world, &[]).exits(1), cause);
    }
    assert!(mock.requests().is_empty());
    world.write("~/token", format!("\u{feff}{SECRET} \r\n"));
    ship(&world, &[]).ok();
    assert_eq!(
        mock.requests()[0].headers["authorization"],
        format!("Bearer {SECRET}")
    );
}

/// The test's user is root in a namespace with an overlay on /etc, so the machine's is untouched.
fn ship_managed(world: &World, settings: &str, mode: u32) -> Ran {
    audit_managed(world, settings, mode, "ship")
}

fn audit_managed(world: &World, settings: &str, mode: u32, command: &str) -> Ran {
    let file = world.write("/etc/aixgate/config.yaml", settings);
    set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
    set_permissions(file.parent().unwrap(), PermissionsExt::from_mode(0o755)).unwrap();
    let etc = world.path("/etc");
    let script = format!(
        "mount -t overlay none -o lowerdir={}:/etc /etc && aixgate audit {command}",
        etc.display()
    );
    run(world
        .command("unshare")
        .args(["-rm", "bash", "-c", &script]))
}

#[test]
fn managed_destinations_come_beside_the_users_and_cannot_be_replaced() {
    let (world, fleet, own) = (World::new(), Mock::accepting(), Mock::accepting());
    reads(&world, 5);
    configure(&world, &own.keys("webhook"));
    world.write("/etc/aixgate/token", SECRET);
    let named = |name| {
        format!(
            "destinations: [{{name: {name}, {}, token_file: token}}]",
            fleet.keys("webhook")
        )
    };
    says(
        &ship_managed(&world, &named("fleet"), 0o666).exits(1),
        "writable by nobody else",
    );
    says(
        &ship_managed(&world, &named("SOC"), 0o644).exits(1),
        "a destination `soc` already",
    );
    assert!(fleet.requests().is_empty() && own.requests().is_empty());
    ship_managed(&world, &named("fleet"), 0o644).ok();
    assert_eq!(fleet.event_ids(), ledger_ids(&world));
    assert_eq!(own.event_ids(), ledger_ids(&world));
}

#[test]
fn a_managed_retention_period_holds_against_every_kind_of_prune() {
    let world = World::new();
    reads(&world, 5);
    let prune = |settings, flags| audit_managed(&world, settings, 0o644, &format!("prune {flags}"));
    for flags in ["--older-than 0s --force", "--session-id last --force"] {
        says(
            &prune("retention: 90d", flags).exits(1),
            "keep each for 90 days",
        );
    }
    says(&prune("retention: 6m", "--older-than 0s").exits(1), "6mo");
    assert_eq!(prune("", "--older-than 0s").ok().lines().count(), 1);
    world.write("~/.aixgate/config.yaml", "retention: 1d");
    says(&ship(&world, &[]).exits(1), "belongs in /etc/aixgate");
}
