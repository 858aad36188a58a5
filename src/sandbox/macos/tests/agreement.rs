//! Random policies, compiled and evaluated, against the policy engine.

use std::path::Path;

use fastrand::Rng;

use super::{policy_in, seatbelt};
use crate::policy::{Access, Kind, Layer, Program};

const PROJECTS: [&str; 3] = ["/p", "/a/b", "/x\") (allow default) (\"\\ [é]*+$\n"];
const IN_GLOBS: [&str; 16] = [
    "a",
    "b",
    "a",
    "b",
    "Ab",
    "a.b",
    "*",
    "**",
    "a*",
    "?",
    "*.b",
    "[a-b]",
    "[!a]b",
    "{a,b/a}",
    "é",
    r"\(a\|\*\)",
];
const IN_PATHS: [&str; 14] = [
    "a", "b", "a", "b", "A", "Ab", "ab", "a.b", "axb", "c", "é", "É", "(a|*)", "a\nb",
];
const LAYERS: [Layer; 5] = [
    Layer::Own,
    Layer::Own,
    Layer::Own,
    Layer::Always,
    Layer::Ceiling,
];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn names(rng: &mut Rng, from: &[&str], most: usize) -> String {
    Vec::from_iter((0..rng.usize(1..=most)).map(|_| pick(rng, from))).join("/")
}

fn glob(rng: &mut Rng) -> String {
    pick(rng, &["/", "/", "**/", "./"]).to_owned() + &names(rng, &IN_GLOBS, 3)
}

fn path(rng: &mut Rng, project: &str) -> String {
    format!(
        "{}/{}",
        pick(rng, &["", "", project]),
        names(rng, &IN_PATHS, 4)
    )
}

fn file_rules(rng: &mut Rng) -> Vec<(Layer, String)> {
    let default = format!("default: {}", pick(rng, &["deny", "deny", "allow"]));
    let mut files = vec![(Layer::Own, default)];
    for _ in 0..rng.usize(1..9) {
        let lists = [
            "allow_read",
            "allow_write",
            "allow_write",
            "protect",
            "redact",
            "deny",
        ];
        let (list, except) = (pick(rng, &lists), format!(", except: ['{}']", glob(rng)));
        let keys = if list == "protect" { ", keys: [k]" } else { "" };
        let options = [
            pick(rng, &["", "", &except]),
            pick(rng, &["", "", "", ", kind: file", ", kind: symlink", keys]),
        ];
        let rule = format!("{{path: '{}'{}}}", glob(rng), options.concat());
        files.push((
            pick(rng, &LAYERS),
            format!("filesystem: {{{list}: [{rule}]}}"),
        ));
    }
    files
}

#[test]
fn the_profile_gives_a_file_what_the_engine_does_and_nothing_more_than_it() {
    let mut rng = Rng::with_seed(11);
    let mut seen = std::collections::BTreeMap::<Access, usize>::new();
    for _ in 0..500 {
        let (project, files) = (pick(&mut rng, &PROJECTS), file_rules(&mut rng));
        let policy = policy_in(project.as_ref(), &files);
        let seatbelt = seatbelt(&policy);
        for _ in 0..40 {
            let path = path(&mut rng, project);
            for kind in [Kind::File, Kind::Dir, Kind::Symlink] {
                let access = policy.judge_folded(path.as_ref(), kind).access;
                let engine = [access >= Access::Read, access == Access::Write];
                let allows = |operation| seatbelt.allows(operation, &path, kind);
                let [read, write] = ["file-read-data", "file-write-data"].map(allows);
                let changes = ["file-write-create", "file-write-unlink", "file-link"].map(allows);
                let stat = allows("file-read-metadata");
                let agrees = match kind {
                    Kind::File => {
                        *seen.entry(access).or_default() += 1;
                        [read, write] == engine && changes == [write; 3] && stat >= read
                    }
                    Kind::Dir => read <= engine[0] && write == engine[1] && stat,
                    Kind::Symlink => read == engine[0] && write <= engine[1],
                };
                let hides = kind == Kind::Dir || access > Access::Hidden || !stat;
                assert!(
                    agrees && hides && changes.iter().all(|change| *change <= write),
                    "{path:?} {kind:?} is {access:?}, but has {read} {write} {stat} {changes:?} in {project:?} under {files:#?}"
                );
            }
        }
    }
    assert!(
        seen.len() >= 5 && seen.values().all(|count| *count > 20),
        "{seen:?}"
    );
}

#[test]
fn the_profile_lets_the_same_programs_run_as_the_engine() {
    let (mut rng, mut counts) = (Rng::with_seed(12), [0, 0]);
    for _ in 0..300 {
        let mut files = vec![(Layer::Own, "filesystem: {allow_write: [/a]}".to_owned())];
        for _ in 0..rng.usize(1..5) {
            let program = pick(
                &mut rng,
                &["a", "b", "a*", "{ab,c}", "/a/*", "/b/**", "**/a/b"],
            );
            let list = pick(
                &mut rng,
                &["allow", "allow", "default: allow, allow", "deny"],
            );
            files.push((
                pick(&mut rng, &LAYERS),
                format!("exec: {{{list}: ['{program}']}}"),
            ));
        }
        let policy = policy_in("/p".as_ref(), &files);
        let seatbelt = seatbelt(&policy);
        for _ in 0..30 {
            let path = format!("/{}", names(&mut rng, &["a", "b", "ab", "c"], 3));
            let file = Path::new(&path);
            let program = Program {
                path: file,
                names: &[file.file_name().unwrap().into()],
                copy_of: &[],
                links: &[],
                agent_writable: file.starts_with("/a"),
            };
            let allowed = policy.judge_exec(&program, &[]).allowed;
            let compiled = seatbelt.allows("process-exec", &path, Kind::File);
            assert_eq!(compiled, allowed, "{path} under {files:#?}");
            counts[usize::from(allowed)] += 1;
        }
    }
    assert!(counts.iter().all(|count| *count > 1000), "{counts:?}");
}
