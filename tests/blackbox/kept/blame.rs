use super::*;

/// Each line's text, and its label without the time and the step.
fn blame(world: &World, file: &str) -> Vec<String> {
    let shorten = |line: &str| {
        let (label, text) = line.split_once(") ").unwrap();
        let is_told =
            |word: &&str| !word.ends_with('Z') && *word != "step" && word.parse::<u8>().is_err();
        let is_id = |word: &&str| word.len() == 26;
        let words = label
            .split_whitespace()
            .filter(|word| is_id(word) || is_told(word));
        format!("{text}: {}", Vec::from_iter(words).join(" "))
    };
    world
        .aixgate(&["audit", "blame", file])
        .ok()
        .lines()
        .map(shorten)
        .collect()
}

#[test]
fn each_line_is_traced_across_sessions_renames_and_the_users_own_edits() {
    let (world, _) = project("mkdir src; printf 'old\\nreplaced\\n' > src/a");
    agent(
        &world,
        "aixgate audit note 'Bash call_1'; echo appended | tee -a src/a; mv src lib",
    );
    let first = last_session(&world);
    world.outside("echo between >> lib/a").ok();
    agent(
        &world,
        "mv lib/a b; sed s/replaced/saved/ b > draft; mv draft b; cp b c; rm b; cat c - > b <<< remade",
    );
    let second = last_session(&world);
    world.outside("echo since >> b").ok();
    let lines = blame(&world, "b");
    assert_eq!(lines[..1], ["old: no recorded session"]);
    assert!(
        lines[1].starts_with(&format!("saved: {second} ")),
        "{lines:?}"
    );
    assert_eq!(lines[2], format!("appended: {first} tee Bash call_1"));
    assert_eq!(lines[3], "between: no recorded session");
    assert!(
        lines[4].starts_with(&format!("remade: {second} ")),
        "{lines:?}"
    );
    assert_eq!(lines[5..], ["since: no recorded session"]);

    agent(&world, "echo wiped > b");
    undo(&world, &[]).ok();
    assert_eq!(blame(&world, "b"), lines);
}

#[test]
fn lines_whose_versions_are_gone_are_unknown_and_not_put_down_to_anyone() {
    let (world, _) = project("echo old > file");
    agent(&world, "echo new >> file");
    world.outside("rm -r ~/.aixgate/kept").ok();
    assert!(
        blame(&world, "file")
            .iter()
            .all(|it| it.contains("unknown"))
    );
}

#[test]
fn a_file_that_was_moved_outside_any_session_keeps_its_authors() {
    let world = World::new();
    world.write("a", "mine\n");
    world.inside("echo theirs >>a").ok();
    let blamed = world.outside("mv a z; aixgate audit blame z").ok();
    let is_mine = Vec::from_iter(blamed.lines().map(|it| it.contains("no recorded session")));
    assert_eq!(is_mine, [true, false], "{blamed}");
}
