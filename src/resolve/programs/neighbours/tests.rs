use std::fs;
use std::path::{Path, PathBuf};

use super::bounded::MOST_PATHS;
use super::{Limit, hide};
use crate::policy::{Access, Document, Kind, Layer, Policy, Spec, Vars};
use crate::resolve::{Place, StateFolders, profiles};

struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        let parent = Path::new("/tmp").canonicalize().unwrap();
        Self(tempfile::tempdir_in(parent).unwrap())
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// For a project in /work/shop.
    fn policy(&self, profile: &str, limit: Limit) -> (Policy, Vec<String>) {
        let vars = Vars {
            home: Some(self.0.path().into()),
            project: Some("/work/shop".into()),
            cwd_slug: Some("-work-shop".into()),
            ..Vars::default()
        };
        let (mut spec, origin) = (Spec::new(profile), format!("builtin:{profile}"));
        let text = profiles::built_in(profile).unwrap().text;
        let document = Document::parse(&origin, text.as_bytes()).unwrap();
        spec.add(&document, Layer::Own, &vars).unwrap();
        let place = Place {
            vars,
            policy_file: None,
            repository: None,
            warnings: Vec::new(),
        };
        let (state, mut warnings) = (StateFolders::given(self.0.path(), &[]), Vec::new());
        hide(&mut spec, &origin, (&place, &state), limit, &mut warnings).unwrap();
        (Policy::new(spec).unwrap(), warnings)
    }

    fn add_history(&self, sessions: std::ops::Range<usize>) {
        for n in sessions {
            let cwd = ["/work/shop", "/work/other"][n % 2];
            self.write(
                &format!(".codex/sessions/2020/01/{}/{n}.jsonl", n % 28),
                &format!(r#"{{"cwd":"{cwd}"}}"#),
            );
            self.write(
                &format!(".copilot/session-state/{n}/workspace.yaml"),
                &format!("cwd: {cwd}\n"),
            );
            self.write(
                &format!(".gemini/tmp/p{n}/.project_root"),
                &format!("/work/p{n}"),
            );
            for folder in [
                ".claude/file-history",
                ".claude/rm-guard",
                ".codex/shell_snapshots",
                ".local/share/opencode/tool-output",
            ] {
                self.write(&format!("{folder}/{n}/x"), "");
            }
        }
    }
}

fn access(policy: &Policy, path: &Path) -> Access {
    policy.judge(path, Kind::File).access
}

#[test]
fn seatbelts_rules_do_not_grow_with_history() {
    let home = Home::new();
    let sizes = |limit| {
        ["claude-code", "codex", "copilot", "gemini", "opencode"].map(|profile| {
            let (policy, _) = home.policy(profile, limit);
            let rules = policy.spec().paths.iter();
            rules
                .map(|it| it.patterns.len() + it.except.len())
                .sum::<usize>()
        })
    };
    home.add_history(0..3 * MOST_PATHS);
    let (bounded, unbounded) = (sizes(Limit::Seatbelt), sizes(Limit::None));
    home.add_history(3 * MOST_PATHS..6 * MOST_PATHS);
    assert_eq!(sizes(Limit::Seatbelt), bounded);
    assert!(
        sizes(Limit::None)
            .iter()
            .zip(unbounded)
            .all(|(now, before)| *now > before)
    );
}

#[test]
fn a_long_history_is_hidden_whole_and_the_projects_own_part_is_not() {
    let home = Home::new();
    home.add_history(0..MOST_PATHS + 1);
    for n in 0..=MOST_PATHS {
        home.write(&format!(".codex/archived_sessions/{n}.jsonl"), "{}");
    }
    let today = jiff::Timestamp::now()
        .strftime(".codex/sessions/%Y/%m/%d")
        .to_string();
    let top = home.0.path();
    let running = home.write(&format!("{today}/other.jsonl"), r#"{"cwd":"/work/other"}"#);
    let namesake = home.write(".gemini/tmp/shop/.project_root", "/elsewhere/shop");
    for (profile, hidden, open) in [
        (
            "codex",
            vec![
                running,
                top.join(".codex/sessions/2020/01/1/1.jsonl"),
                top.join(".codex/archived_sessions/0.jsonl"),
            ],
            vec![
                format!("{today}/new.jsonl"),
                ".codex/sessions/2020/01/2/2.jsonl".into(),
            ],
        ),
        (
            "gemini",
            vec![namesake, top.join(".gemini/tmp/p0/chats/a")],
            vec![".gemini/tmp/shop-1/chats/a".into()],
        ),
        (
            "claude-code",
            vec![top.join(".claude/file-history/0/x")],
            vec![".claude/projects/-work-shop/a.jsonl".into()],
        ),
    ] {
        let (policy, _) = home.policy(profile, Limit::Seatbelt);
        for path in hidden {
            assert_eq!(access(&policy, &path), Access::Hidden, "{path:?}");
        }
        for path in open {
            assert_eq!(access(&policy, &top.join(&path)), Access::Write, "{path}");
        }
    }
}

#[test]
fn what_cannot_be_hidden_is_announced() {
    let home = Home::new();
    home.add_history(0..MOST_PATHS);
    assert_eq!(home.policy("opencode", Limit::Seatbelt).1, [""; 0]);
    home.add_history(MOST_PATHS..MOST_PATHS + 2);
    let warnings = home.policy("opencode", Limit::Seatbelt).1.concat();
    assert!(
        warnings.contains("tool-output/*, so 2 older ones"),
        "{warnings}"
    );
    assert_eq!(home.policy("opencode", Limit::None).1, [""; 0]);
}
