use std::os::unix::fs::PermissionsExt;

use super::{fails, repository, with_rules};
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
