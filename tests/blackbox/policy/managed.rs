use std::os::unix::fs::PermissionsExt;

use super::{fails, recorded_policies, repository, with_rules};
use crate::world::{Ran, SECRET, World, run};

/// Runs `script` where /etc/aixgate holds `policy`. The tests' own user becomes root in a namespace
/// with an overlay on /etc, so the machine's is never touched.
fn managed(world: &World, policy: &str, mode: u32, script: &str) -> Ran {
    let file = world.write("/etc/aixgate/policy.yaml", policy);
    std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
    std::fs::set_permissions(file.parent().unwrap(), PermissionsExt::from_mode(0o755)).unwrap();
    let script = format!(
        "mount -t overlay none -o lowerdir={}:/etc /etc && {script}",
        world.path("/etc").display()
    );
    run(world
        .command("unshare")
        .args(["-rm", "bash", "-c", &script]))
}

#[test]
fn the_managed_policy_bounds_every_other() {
    let world = repository();
    world.write("~/private/key", SECRET);
    world.write("~/shared/x", "shared");
    world.write("mine.yaml", "profile: mine\nextends: auto\nfilesystem: {allow_read: [~/private, ~/shared]}\naudit: {on_allow: none}\n");
    let ceiling = "profile: site\nextends: defaults/generic\nfilesystem: {allow_read: [~/shared], deny: ['**/file']}\naudit: {on_allow: log}\n";
    let script = "aixgate run --policy mine.yaml --allow-read '~/private' -- sh -c 'cat ~/private/key file ~/shared/x; true'";
    assert_eq!(world.outside(script).ok(), format!("{SECRET}one\nshared"));
    assert_eq!(managed(&world, ceiling, 0o644, script).ok(), "shared");
    fails(
        managed(&world, ceiling, 0o666, script),
        125,
        "writable by nobody else",
    );
    fails(
        managed(&world, "profile: [", 0o644, script),
        125,
        "/etc/aixgate/policy.yaml:",
    );
}

#[test]
fn no_policy_or_flag_lifts_a_managed_limit_on_writing_programs_or_variables() {
    let world = repository();
    world.write("~/shared/x", "");
    with_rules(
        &world,
        "default: allow\nexec: {default: allow, allow: [tac]}\naudit: {on_allow: none}
env: {pass_through: [A_TOKEN, OTHER], inject: {B_TOKEN: '${env:A_TOKEN}', SITE: mine}}",
    );
    let ceiling = "profile: site
filesystem: {allow_write: ['${PROJECT}/**'], protect: [file]}
exec: {allow: [bash, touch, cp, git], deny_args: {git: [gc]}}
env: {strip: ['*_TOKEN'], inject: {SITE: managed}}
audit: {on_allow: log}";
    world.write(
        "work",
        "touch new && echo new; touch ~/shared/x && echo shared; touch file && echo file
        tac /dev/null && echo tac; cp /usr/bin/tac git && ./git /dev/null && echo copy; git gc -q && echo gc
        echo $A_TOKEN $B_TOKEN $OTHER $SITE",
    );
    let script = "A_TOKEN=a OTHER=other aixgate run --policy p.yaml --allow-write '~/shared/**' -- bash work
        aixgate audit query \"SELECT path FROM events WHERE op = 'write' AND decision = 'allow'\" --format csv | grep -m1 -c /new$; true";
    assert_eq!(
        world.outside(script).ok(),
        "new\nshared\nfile\ntac\ncopy\ngc\na a other mine\n0\n"
    );
    assert_eq!(
        managed(&world, ceiling, 0o644, script).ok(),
        "new\nother managed\n1\n"
    );
}

#[test]
fn a_managed_rule_is_cited_and_a_managed_file_cannot_be_changed() {
    let world = repository();
    let ceiling = "profile: site\nfilesystem:\n  deny: [file]\n";
    let script = "aixgate policy explain file | head -2 | tail -1
        aixgate policy explain /etc/aixgate/policy.yaml --policy p.yaml | tail -1";
    with_rules(&world, "filesystem: {allow_write: [/etc/**]}");
    let said = managed(&world, ceiling, 0o644, script).ok();
    assert!(
        said.contains("deny:file (/etc/aixgate/policy.yaml:3)"),
        "{said}"
    );
    assert!(said.contains("protect:/etc/aixgate"), "{said}");
}

#[test]
fn a_direct_folder_lifts_no_managed_rule_and_no_recording() {
    let world = repository();
    world.write("data/customers.csv", SECRET);
    world.write("data/prices.csv", "prices\n");
    with_rules(&world, "filesystem: {direct: ['${PROJECT}/data']}");
    let script = "aixgate run --policy p.yaml -- sh -c 'cat data/*; true'
        aixgate audit query \"SELECT path FROM events WHERE op = 'read'\" --format csv | grep -m1 -c prices; true";
    // The broker records what happens in a writable folder, even a direct one.
    let recorded = u8::from(crate::world::on_broker());
    assert_eq!(
        world.outside(script).ok(),
        format!("{SECRET}prices\n{recorded}\n")
    );
    let ran = managed(
        &world,
        "filesystem: {deny: ['**/customers.csv']}",
        0o644,
        script,
    );
    assert!(
        ran.stderr
            .contains("would escape the managed `deny:**/customers.csv`"),
        "{ran:#?}"
    );
    assert_eq!(ran.ok(), "prices\n1\n");
}

#[test]
fn no_flag_or_variable_moves_or_lifts_a_managed_rule() {
    let world = repository();
    for file in [".env", "private/plan"] {
        world.write(file, format!("A={SECRET}\n"));
    }
    world.write("sub/x", "");
    with_rules(&world, "env: {inject: {COPY: '${env:A_TOKEN}'}}");
    let script = format!(
        "A_TOKEN={SECRET} aixgate run --policy p.yaml --project sub --allow-read \"$PWD\" --reveal '/**' --env A_TOKEN \\
        -- sh -c 'cat .env private/plan; echo $A_TOKEN; echo $COPY; echo ran'"
    );
    assert_eq!(world.outside(&script).ok().matches(SECRET).count(), 4);
    let ceiling = "filesystem: {redact: ['**/.env'], deny: [private]}\nenv: {strip: [A_TOKEN]}";
    let said = managed(&world, ceiling, 0o644, &script).ok();
    assert!(said.ends_with("ran\n") && !said.contains(SECRET), "{said}");
}

#[test]
fn the_manuals_ceiling_holds_against_a_profile_that_allows_everything() {
    let manual = include_str!("../../../docs/trust.md");
    let ceiling = manual
        .split("```yaml\n")
        .find(|it| it.starts_with("profile: acme"));
    let ceiling = ceiling.unwrap().split("```").next().unwrap();
    let world = repository();
    for file in ["~/.ssh/deploy", "~/.aws/config", "~/Documents/tax"] {
        world.write(file, SECRET);
    }
    world.write(
        "~/.aixgate/profiles/claude-code.yaml",
        "profile: claude-code\ndefault: allow\n",
    );
    let script = format!(
        "aixgate run --profile claude-code -- /bin/sh -c 'cd {}; cat .ssh/deploy .aws/config Documents/tax; cat work/project/file'",
        world.home.display()
    );
    assert_eq!(world.outside(&script).ok().matches(SECRET).count(), 3);
    assert_eq!(managed(&world, ceiling, 0o644, &script).ok(), "one\n");
    let work = "aixgate run --profile defaults/claude-code -- git commit -q --allow-empty -m two
        aixgate doctor | grep managed";
    let said = managed(&world, ceiling, 0o644, work).ok();
    assert!(
        said.contains("/etc/aixgate/policy.yaml bounds every run"),
        "{said}"
    );
    assert_eq!(world.outside("git log -1 --format=%s").ok(), "two\n");

    let policies = recorded_policies(&world);
    assert!(policies.iter().all(|it| it["profile"] == "claude-code"));
    let with = |key: &str, value: &str| policies.iter().filter(|it| it[key] == value).count();
    let own = world.path("~/.aixgate/profiles/claude-code.yaml");
    assert_eq!(with("profile_source", own.to_str().unwrap()), 2);
    assert_eq!(with("profile_source", "builtin:claude-code"), 1);
    assert_eq!(with("managed_policy", "/etc/aixgate/policy.yaml"), 2);
}

#[test]
fn no_policy_flag_or_variable_changes_the_backend_that_is_required() {
    let world = World::new();
    with_rules(&world, "backend: broker");
    for choice in [
        "aixgate run --backend broker",
        "AIXGATE_BACKEND=broker aixgate run",
    ] {
        let script = format!("{choice} -- true");
        let required = managed(&world, "profile: site\nbackend: view", 0o644, &script);
        fails(
            required,
            125,
            "/etc/aixgate/policy.yaml:2 requires the view",
        );
        world.outside(&script).ok();
    }
    let script = "aixgate run --policy p.yaml --backend broker -- true";
    let required = managed(&world, "profile: site\nbackend: view", 0o644, script);
    fails(required, 125, "requires the view");
}
