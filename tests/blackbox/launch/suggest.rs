use super::{assert_has, repository};
use crate::world::{SECRET, World};

const READ: &str = "cat ~/notes/plan.txt ~/.ssh/id_rsa 2>/dev/null; true";

fn after_a_refusal(policy: Option<&str>) -> World {
    let world = repository();
    world.write("~/notes/plan.txt", "plan\n");
    world.write("~/.ssh/id_rsa", SECRET);
    policy.map(|text| world.write(".aixgate.yaml", text));
    assert_eq!(world.inside(READ).ok(), "");
    world
}

#[test]
fn apply_makes_a_trusted_policy_that_allows_what_was_suggested_and_no_secret() {
    let world = after_a_refusal(None);
    world.aixgate(&["policy", "suggest", "--apply"]).ok();
    assert_eq!(world.inside(READ).ok(), "plan\n");
    let again = world.aixgate(&["policy", "suggest", "--apply"]);
    assert_has(&again.stderr, "nothing to apply");
}

#[test]
fn apply_keeps_the_files_own_rules_and_comments() {
    let world = after_a_refusal(Some("# Ours.\r\nfilesystem:\r\n  deny: [file] # why\r\n"));
    world.aixgate(&["policy", "suggest", "--apply"]).ok();
    assert_eq!(
        world.read(".aixgate.yaml"),
        "# Ours.\r\nprofile: project\r\nextends: auto\r\nfilesystem:\r\n  allow_read:\r\n    - ~/notes/plan.txt\r\n  deny: [file] # why\r\n"
    );
    assert_eq!(world.inside(&format!("cat file; {READ}")).ok(), "plan\n");
}

#[test]
fn apply_does_not_lend_trust_to_what_somebody_else_wrote() {
    let world = after_a_refusal(None);
    let foreign = "profile: p\nextends: auto\ndefault: allow\n";
    world.write(".aixgate.yaml", foreign);
    let ran = world.aixgate(&["policy", "suggest", "--apply"]).exits(1);
    assert_has(&ran.stderr, "is not trusted");
    assert_eq!(world.read(".aixgate.yaml"), foreign);
    world.inside("true").exits(125);
}

#[test]
fn apply_goes_to_the_file_that_the_run_was_given() {
    let world = after_a_refusal(None);
    world.write("~/p.yaml", "profile: p\nextends: auto\nenv: {strip: [A]}\n");
    let flags = ["--policy", "../../p.yaml"];
    world.inside_with(&flags, READ).ok();
    world.aixgate(&["policy", "suggest", "--apply"]).ok();
    assert!(!world.path(".aixgate.yaml").exists());
    assert_eq!(world.inside_with(&flags, READ).ok(), "plan\n");
}
