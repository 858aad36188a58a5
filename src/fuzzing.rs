//! What the targets in `fuzz/` call: each takes any bytes, and panics if a promise is broken.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::gate::{LONGEST_NOTE, NoteRefused};
use crate::guard::{self, KeyRule};
use crate::policy::{Access, Document, Entry, Kind, Layer, List, PathRule, Policy, Spec, Vars};
use crate::redact::{self, MAX_INPUT};
use crate::sandbox::notes;

const FILE_NAMES: [&str; 7] = [
    ".env", "a.json", "a.yaml", "a.toml", "a.ini", "config", ".npmrc",
];
const KINDS: [Kind; 3] = [Kind::File, Kind::Dir, Kind::Symlink];

fn vars() -> Vars {
    Vars {
        home: Some("/h".into()),
        project: Some("/h/p".into()),
        ..Vars::default()
    }
}

/// A policy file is refused, or can be described, linted and asked.
pub fn policy(data: &[u8]) {
    let mut spec = Spec::new("fuzz");
    let added = Document::parse("fuzz", data).and_then(|it| spec.add(&it, Layer::Own, &vars()));
    let Ok(mut policy) = added.and_then(|()| Policy::new(spec)) else {
        return;
    };
    let _ = policy.plan_direct(false, &|_| true);
    let _ = (policy.describe(), policy.lint(&vars()));
    let _ = policy.environment([("PATH".into(), "/bin".into())].into_iter());
    for (path, _) in policy.grants().iter().take(8) {
        for kind in KINDS {
            assert!(policy.judge_folded(path, kind).access <= policy.judge(path, kind).access);
        }
    }
}

/// A glob, a line break and a path: what the glob grants, it can also deny.
pub fn glob(data: &[u8]) {
    let mut parts = data.splitn(2, |byte| *byte == b'\n');
    let glob = Entry::glob(String::from_utf8_lossy(parts.next().unwrap_or_default()));
    let path = Path::new("/").join(OsStr::from_bytes(parts.next().unwrap_or_default()));
    let with = |lists: &[List]| {
        let mut spec = Spec::new("fuzz");
        for list in lists {
            spec.add_path(PathRule::parse(*list, Layer::Own, &glob, "fuzz", &vars()).ok()?);
        }
        Policy::new(spec).ok()
    };
    let _ = glob.path.parse::<aixgate_ledger::PathGlob>();
    if let Some(both) = with(&[List::AllowWrite, List::Deny]) {
        assert_eq!(both.judge(&path, Kind::File).access, Access::Hidden);
        assert_eq!(both.judge_folded(&path, Kind::File).access, Access::Hidden);
    }
}

/// As a file of each format, and as a command line.
pub fn redaction(data: &[u8]) {
    const SECRET: &str = "known-s3cret-value";
    let guarded = KeyRule::Only(vec!["hooks".into()]);
    for name in FILE_NAMES.map(OsStr::new) {
        let stub = redact::stub(name, data, &|_| false);
        assert_eq!(stub.len() as u64, MAX_INPUT.min(data.len() as u64));
        if let Some(masked) = redact::mask(name, data) {
            assert_eq!(masked.len(), data.len());
            assert_eq!(redact::unmask(name, data, &masked), data);
        }
        let _ = guard::check_keys(name, &guarded, None, Some(data));
    }
    let words = data.split(|byte| *byte == 0).map(OsStr::from_bytes);
    let mut argv: Vec<OsString> = words.map(Into::into).collect();
    argv[0].push(SECRET);
    let masked = redact::mask_arguments(&argv, &[SECRET.into()]);
    assert_eq!(masked.len(), argv.len());
    assert_eq!(memchr::memmem::find(&masked[0], SECRET.as_bytes()), None);
}

/// What an agent sends on the attribution socket: each line gets one answer, until one is refused.
pub fn notes(data: &[u8]) {
    let (mut taken, mut answers) = (0, Vec::new());
    let take = |note: &str| {
        assert!(!note.contains('\n'));
        taken += 1;
        redact::mask_arguments(&[note.into()], &[]);
        (note.len() <= LONGEST_NOTE)
            .then_some(())
            .ok_or(NoteRefused::TooLong)
    };
    assert!(notes::converse(data, &mut answers, take).is_ok());
    assert_eq!(answers.iter().filter(|byte| **byte == b'\n').count(), taken);
}

#[cfg(test)]
mod tests {
    use crate::resolve::profiles::BUILT_IN;

    #[test]
    fn the_promises_hold_for_ordinary_input() {
        let profiles = BUILT_IN.iter().map(|profile| profile.text);
        for input in profiles.chain(["", "**/*.{pem,key}\n/h/p/a.pem", "TOKEN=abc\n"]) {
            for target in [super::policy, super::glob, super::redaction, super::notes] {
                target(input.as_bytes());
            }
        }
    }
}
