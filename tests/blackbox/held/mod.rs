//! Held changes and committed secrets: git and its tools work, and nothing arrives unreviewed.

mod attempts;
mod git;
mod needs_toolchains;
mod review;

use crate::world::{Ran, World};

const TASKS: &str = ".vscode/tasks.json";
/// For a script: `save` commits everything.
const SAVE: &str =
    "set -e; save() { git add -A; git commit -q --allow-empty -m \"${1:-change}\"; }\n";

/// `main` is checked out. It differs from `old` in protected files and committed secrets, and adds some.
fn repository() -> World {
    let world = World::new();
    let setup = "git init -q; mkdir .vscode certs; echo one >README
        echo old >.vscode/tasks.json; echo PORT=1 >.env.test; echo old-key >certs/key.pem; save
        git branch old; mkdir -p .claude/hooks; echo two >>README
        echo main >.vscode/tasks.json; echo PORT=2 >.env.test; echo new-key >certs/key.pem
        echo '{}' >.claude/settings.json; echo true >.claude/hooks/check; chmod +x .claude/hooks/check; save";
    outside(&world, setup);
    world
}

#[track_caller]
fn outside(world: &World, script: &str) -> String {
    world.outside(&format!("{SAVE}{script}")).ok()
}

/// Every command in the script must succeed.
#[track_caller]
fn inside(world: &World, script: &str) -> Ran {
    world.inside(&format!("{SAVE}{script}")).exits(0)
}

/// The lines of `review --list`, with single spaces.
#[track_caller]
fn listed(world: &World) -> Vec<String> {
    let listing = world.aixgate(&["review", "--list"]).ok();
    let line = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    listing.lines().map(line).collect()
}

/// The operation and the name in the project of each event that says that a change was held.
fn recorded_as_held(world: &World) -> Vec<String> {
    let sql = "SELECT concat_ws(' ', op, path) AS line FROM events
        WHERE decision = 'deny' AND detail = 'held' ORDER BY path, ts";
    let project = format!("{}/", world.project.display());
    let line = |row: serde_json::Value| row["line"].as_str().unwrap().replace(&project, "");
    world.query(sql).into_iter().map(line).collect()
}
