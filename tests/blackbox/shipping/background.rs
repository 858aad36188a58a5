//! Shipping during `run`.

use std::time::{Duration, Instant};

use super::mock::{Mock, Reply};
use super::*;
use crate::world::eventually;

fn run_script(world: &World, flags: &[&str], script: &str) -> Command {
    with_token(
        world,
        &[&["run"], flags, &["--", "bash", "-c", script]].concat(),
    )
}

#[test]
fn events_go_out_while_the_command_runs_and_the_rest_after_it() {
    let (world, mock) = (World::new(), Mock::accepting());
    configure(
        &world,
        &format!("{}, token_env: SOC_TOKEN", mock.keys("webhook")),
    );
    let mut command = run_script(&world, &[], "touch early; read; touch late; exit 3");
    let mut session = Running::quietly(command.stdin(Stdio::piped()));
    eventually(|| mock.taken().contains("project/early"));
    assert!(!mock.taken().contains("project/late"));
    assert_eq!(session.0.wait().unwrap().code(), Some(3));

    // A busy machine may run out of time at the exit, and then says so.
    eventually(|| {
        !run(&mut run_script(&world, &[], "true"))
            .stderr
            .contains("goes next time")
    });
    assert_eq!(mock.event_ids(), ledger_ids(&world));
    assert!(mock.taken().contains("project/late"));
    assert_eq!(mock.messages("session")[0]["exit_status"], 3);
}

#[test]
fn a_hung_receiver_holds_up_neither_the_command_nor_the_exit() {
    let (world, hung, mended) = (
        World::new(),
        Mock::start(|_| Reply::Hang),
        Mock::accepting(),
    );
    configure(&world, &format!("{}, timeout: 10m", hung.keys("webhook")));
    let mut command = run_script(&world, &[], "read; for n in {1..200}; do : >file-$n; done");
    let stderr = std::fs::File::create(world.path("/stderr")).unwrap();
    let mut session = Running::start(command.stdin(Stdio::piped()).stderr(stderr));
    eventually(|| hung.requests().len() == 1);
    let start = Instant::now();
    assert!(session.0.wait().unwrap().success());
    assert!(
        start.elapsed() < Duration::from_secs(300),
        "it waited for the receiver"
    );
    assert!(
        world
            .read("/stderr")
            .contains("what is left goes next time")
    );

    let left = ledger_ids(&world);
    assert!(left.len() > 200);
    configure(&world, &mended.keys("webhook"));
    let _next = Running::quietly(run_script(&world, &[], "read").stdin(Stdio::piped()));
    eventually(|| left.is_subset(&mended.event_ids()));
}

#[test]
fn a_missing_token_is_a_warning_and_broken_settings_stop_the_run() {
    let (world, mock) = (World::new(), Mock::accepting());
    configure(
        &world,
        &format!("{}, token_env: UNSET", mock.keys("webhook")),
    );
    says(&world.inside("exit 4").exits(4), "warning: shipping to soc");
    configure(&world, "type: webhook");
    says(&world.inside("touch ran").exits(125), "config.yaml");
    assert!(!world.path("ran").exists());
}

#[test]
fn no_policy_lets_a_token_or_a_client_key_into_the_sandbox_or_the_record() {
    let (world, mock) = (World::new(), Mock::accepting());
    let port = Port::new();
    world.write("~/vault/token", format!("{SECRET}-file"));
    world.write("client", format!("{SECRET}-key"));
    world.write("client.crt", "certificate");
    world.outside("ln -s ~/vault/token link").ok();
    let (hook, project) = (mock.keys("webhook"), world.project.display());
    let settings = format!(
        "destinations:
  - {{name: a, {hook}, token_env: SIEM}}
  - {{name: b, {hook}, token_file: {project}/link}}
  - {{name: c, type: syslog, url: 'tls://127.0.0.1:{}', cert_file: {project}/client.crt, key_file: {project}/client}}",
        port.number
    );
    let policy = "profile: open\ndefault: allow\nfilesystem: {allow_write: ['~/**']}
env: {pass_through: ['*'], inject: {HEADER: 'Bearer ${env:SIEM}'}}";
    world.write("/open.yaml", policy);
    let script = "echo $SIEM; echo $HEADER; echo $COPY; cat link; echo; cat ~/vault/token; echo; cat client; echo
        echo more >>client.crt; echo ran";
    let attempt = |args: &[&str]| {
        let mut command = run_script(
            &world,
            &["--policy", world.path("/open.yaml").to_str().unwrap()],
            script,
        );
        run(command
            .args(args)
            .env_remove("SOC_TOKEN")
            .env("SIEM", SECRET)
            .env("COPY", SECRET))
        .ok()
    };
    assert_eq!(attempt(&[]).matches(SECRET).count(), 6);

    world.write("~/.aixgate/config.yaml", settings);
    assert_eq!(attempt(&[&format!("x{SECRET}")]).trim(), "ran");
    assert_eq!(world.read("client.crt"), "certificatemore\n");
    let events = world
        .aixgate(&["audit", "export", "--session-id", "last"])
        .ok();
    assert!(
        events.contains("echo ran") && !events.contains(SECRET),
        "{events}"
    );
}
