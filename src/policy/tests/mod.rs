//! Policies for tests, on a machine that is only imagined.

mod ceiling;
mod files;
mod lints;
mod loading;
mod network;
mod profiles;
mod programs;
mod properties;
mod relaxing;

use std::path::Path;

use super::{Access, Document, Kind, Layer, Policy, Problem, Spec, Vars};
use crate::resolve::profiles::BUILT_IN;

pub const GENERIC: &str = include_str!("../../../profiles/generic.yaml");

pub fn vars() -> Vars {
    Vars {
        home: Some("/h".into()),
        project: Some("/h/p".into()),
        tmpdir: Some("/tmp".into()),
        config_dir: Some("/h/.aixgate".into()),
        project_cache: Some("/h/.cache/p".into()),
        cwd_slug: Some("-h-p".into()),
        session_tmp: Some("/tmp/aixgate-1".into()),
        env: Default::default(),
    }
}

pub fn layered(vars: &Vars, files: &[(Layer, &str)]) -> Result<Policy, Problem> {
    let mut spec = Spec::new("test");
    for (index, (layer, text)) in files.iter().enumerate() {
        let origin = match BUILT_IN.iter().find(|profile| profile.text == *text) {
            Some(profile) => format!("builtin:{}", profile.name),
            None => format!("f{index}"),
        };
        spec.add(&Document::parse(&origin, text.as_bytes())?, *layer, vars)?;
    }
    Policy::new(spec)
}

#[track_caller]
pub fn policy(files: &[&str]) -> Policy {
    let files: Vec<_> = files.iter().map(|text| (Layer::Own, *text)).collect();
    layered(&vars(), &files).unwrap()
}

/// A final `/` marks a folder, and a final `@` a symlink.
pub fn entry(marked: &str) -> (&Path, Kind) {
    match (marked.strip_suffix('/'), marked.strip_suffix('@')) {
        (Some(path), _) => (
            Path::new(if path.is_empty() { "/" } else { path }),
            Kind::Dir,
        ),
        (_, Some(path)) => (Path::new(path), Kind::Symlink),
        _ => (Path::new(marked), Kind::File),
    }
}

#[track_caller]
pub fn expect(policy: &Policy, table: &[(Access, &[&str])]) {
    for (access, paths) in table {
        for marked in *paths {
            let (path, kind) = entry(marked);
            let ruling = policy.judge(path, kind);
            assert_eq!(ruling.access, *access, "{marked}: {ruling:?}");
        }
    }
}
