use std::path::PathBuf;

use fastrand::Rng;
use globset::GlobBuilder;

use super::{layered, policy, vars};
use crate::policy::{Access, Kind, Layer, Policy};

const KINDS: [Kind; 3] = [Kind::File, Kind::Dir, Kind::Symlink];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn glob(rng: &mut Rng) -> String {
    let names: Vec<_> = (0..rng.usize(1..4))
        .map(|_| pick(rng, &["a", "b", "ab", "*", "a*", "**", "{a,b}"]))
        .collect();
    format!("{}{}", pick(rng, &["/", "/", "**/"]), names.join("/"))
}

fn rule(rng: &mut Rng, list: &str) -> String {
    let except = if rng.usize(..3) == 0 {
        format!(", except: ['{}']", glob(rng))
    } else {
        String::new()
    };
    let kind = pick(rng, &["", "", "", ", kind: file"]);
    let keys = if list == "protect" && rng.bool() {
        ", keys: [k]"
    } else {
        ""
    };
    format!(
        "filesystem: {{{list}: [{{path: '{}'{except}{kind}{keys}}}]}}",
        glob(rng)
    )
}

fn files(rng: &mut Rng) -> Vec<(Layer, String)> {
    let mut files = vec![(
        Layer::Own,
        format!("default: {}", pick(rng, &["deny", "deny", "allow"])),
    )];
    for _ in 0..rng.usize(1..7) {
        let list = pick(
            rng,
            &[
                "allow_read",
                "allow_write",
                "allow_write",
                "protect",
                "redact",
                "deny",
            ],
        );
        files.push((
            pick(
                rng,
                &[
                    Layer::Own,
                    Layer::Own,
                    Layer::Own,
                    Layer::Always,
                    Layer::Ceiling,
                ],
            ),
            rule(rng, list),
        ));
    }
    files
}

fn build(files: &[(Layer, String)]) -> Policy {
    let files: Vec<_> = files
        .iter()
        .map(|(layer, text)| (*layer, text.as_str()))
        .collect();
    layered(&vars(), &files).unwrap()
}

fn path(rng: &mut Rng) -> PathBuf {
    std::iter::once("/")
        .chain((0..rng.usize(1..5)).map(|_| pick(rng, &["a", "b", "ab", "c", "A"])))
        .collect()
}

#[test]
fn adding_a_restriction_never_widens_access() {
    let (mut rng, mut narrowed) = (Rng::with_seed(1), 0);
    for _ in 0..600 {
        let mut files = files(&mut rng);
        let before = build(&files);
        let list = pick(&mut rng, &["protect", "redact", "deny"]);
        // The one exception is an anchored `redact` in a trusted file.
        let layer = pick(
            &mut rng,
            &[Layer::Untrusted, Layer::Ceiling, Layer::Own][..if list == "redact" { 2 } else { 3 }],
        );
        files.push((layer, rule(&mut rng, list)));
        let after = build(&files);
        for _ in 0..40 {
            let (path, kind) = (path(&mut rng), pick(&mut rng, &KINDS));
            let (before, folded, after) = (
                before.judge(&path, kind).access,
                after.judge_folded(&path, kind).access,
                after.judge(&path, kind).access,
            );
            assert!(
                folded <= after && after <= before,
                "{path:?} {kind:?} {before:?} {after:?} {folded:?} under {files:#?}"
            );
            narrowed += usize::from(after < before);
        }
    }
    assert!(narrowed > 1000, "{narrowed}");
}

#[test]
fn what_is_visible_can_be_reached_and_lies_within_the_grants() {
    let (mut rng, mut visible) = (Rng::with_seed(2), 0);
    for _ in 0..600 {
        let files = files(&mut rng);
        let policy = build(&files);
        let grants = policy.grants();
        for _ in 0..40 {
            let (path, kind) = (path(&mut rng), pick(&mut rng, &KINDS));
            let access = policy.judge(&path, kind).access;
            if access > Access::Passage {
                visible += 1;
                let hidden = path
                    .ancestors()
                    .skip(1)
                    .find(|folder| policy.judge(folder, Kind::Dir).access == Access::Hidden);
                assert_eq!(hidden, None, "{path:?} {kind:?} under {files:#?}");
                assert!(
                    grants.iter().any(|(prefix, write)| path.starts_with(prefix)
                        && (*write || access <= Access::Read)),
                    "{path:?} under {files:#?}"
                );
            }
        }
    }
    assert!(visible > 1000, "{visible}");
}

#[test]
fn matching_by_segment_agrees_with_matching_the_whole_path() {
    let (mut rng, mut matched) = (Rng::with_seed(3), 0);
    for _ in 0..300 {
        let glob = format!("{}/?*", glob(&mut rng));
        let rooted = format!("/{}", glob.trim_start_matches('/'));
        let whole = GlobBuilder::new(&rooted)
            .literal_separator(true)
            .build()
            .unwrap()
            .compile_matcher();
        let policy = policy(&[&format!("filesystem: {{allow_read: ['{glob}']}}")]);
        for _ in 0..40 {
            let path = path(&mut rng);
            assert_eq!(
                policy.judge(&path, Kind::File).access == Access::Read,
                whole.is_match(&path),
                "{glob} on {path:?}"
            );
            matched += usize::from(whole.is_match(&path));
        }
    }
    assert!(matched > 1000, "{matched}");
}
