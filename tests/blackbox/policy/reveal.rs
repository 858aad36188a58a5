//! `reveal`, and the warnings that lead a user to it.

use super::{fails, recorded_policies, repository, warns, with_rules};
use crate::world::SECRET;

#[test]
fn a_grant_without_effect_names_the_flag_that_works() {
    let world = repository();
    let file = world.write(".env.test", format!("A={SECRET}\n"));
    let remedy = format!("--reveal {}", file.display());
    let granted = world.inside_with(&["--allow-read", ".env.test"], "cat .env.test; echo ran");
    assert_eq!(warns(granted, &remedy), "ran\n");

    let revealed = world.inside_with(&["--reveal", file.to_str().unwrap()], "cat .env.test");
    assert!(!revealed.stderr.contains("warning"), "{revealed:#?}");
    assert!(revealed.ok().contains(SECRET));
    let rules = recorded_policies(&world)
        .into_iter()
        .map(|it| it["rules"].to_string());
    assert_eq!(
        rules
            .filter(|it| it.contains(r#""source":"--reveal""#))
            .count(),
        1
    );
}

#[test]
fn reveal_lifts_no_rule_of_the_users_or_of_aixgates_own() {
    let world = repository();
    world.write("mine.key", SECRET);
    world.write("other.key", "shown\n");
    world.write("~/.aixgate/note", SECRET);
    let policy = with_rules(&world, "filesystem: {deny: [mine.key], allow_read: [~/**]}");
    let look = "cat mine.key ~/.aixgate/note other.key; true";
    let flags = [&policy[..], &["--reveal", "/**"]].concat();
    assert_eq!(world.inside_with(&flags, look).ok(), "shown\n");
    assert_eq!(world.outside(look).ok().matches(SECRET).count(), 2);
}

#[test]
fn a_repository_cannot_reveal_its_users_secrets_without_trust() {
    let world = repository();
    world.write(".env", format!("A={SECRET}\n"));
    world.write(
        ".aixgate.yaml",
        "profile: p\nextends: auto\nfilesystem: {reveal: [.env]}\n",
    );
    fails(world.inside("cat .env"), 125, "is not trusted");
    world.aixgate(&["policy", "trust"]).ok();
    assert!(world.inside("cat .env").ok().contains(SECRET));
}
