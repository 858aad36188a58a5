//! `diff`, `undo`, `audit blame` and `audit commit`, and the store behind them.

mod blame;
mod diff;
mod git;
mod random;
mod store;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use crate::world::{Ran, World};

/// Each path below a folder, with its whole mode and its content's hash or its link's text.
type Tree = BTreeMap<PathBuf, (u32, String)>;

fn tree(top: &Path) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stat = path.symlink_metadata().unwrap();
            let content = match fs::read_link(&path) {
                Ok(text) => text.display().to_string(),
                _ if stat.is_file() => {
                    format!("{:.12}", blake3::hash(&fs::read(&path).unwrap()).to_hex())
                }
                _ => String::new(),
            };
            tree.insert(
                path.strip_prefix(top).unwrap().into(),
                (stat.mode(), content),
            );
            folders.extend(stat.is_dir().then_some(path));
        }
    }
    tree
}

#[track_caller]
fn assert_same(found: &Tree, wanted: &Tree, context: &str) {
    let paths = found
        .keys()
        .chain(wanted.keys().filter(|it| !found.contains_key(*it)));
    let show = |it: Option<&(u32, String)>| it.map(|(mode, content)| format!("{mode:o} {content}"));
    let differences: Vec<_> = (paths.filter(|it| found.get(*it) != wanted.get(*it)))
        .map(|it| {
            format!(
                "{it:?} is {:?}, not {:?}",
                show(found.get(it)),
                show(wanted.get(it))
            )
        })
        .collect();
    assert!(
        differences.is_empty(),
        "{context}\n{}",
        differences.join("\n")
    );
}

/// A project made by `set_up`, and its tree.
fn project(set_up: &str) -> (World, Tree) {
    let world = World::new();
    world.outside(&format!("set -e; {set_up}")).ok();
    let before = tree(&world.project);
    (world, before)
}

/// Runs a script in the sandbox, where each command must succeed.
#[track_caller]
fn agent(world: &World, script: &str) -> Ran {
    world.inside(&format!("set -e; {script}")).exits(0)
}

fn undo(world: &World, args: &[&str]) -> Ran {
    world.aixgate(&[&["undo", "--yes"], args].concat())
}

/// The id of the latest session.
fn last_session(world: &World) -> String {
    let rows = world.query("SELECT session_id FROM sessions ORDER BY started DESC LIMIT 1");
    rows[0]["session_id"].as_str().unwrap().into()
}

/// Starts a script in the sandbox, and waits for its first line. Its input stays open.
fn started_with(world: &World, flags: &[&str], script: &str) -> Child {
    let mut command = world.command(world.binary());
    command
        .arg("run")
        .args(flags)
        .args(["--", "timeout", "180", "bash", "-c", script]);
    let command = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    assert_eq!(line, "ready\n");
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
