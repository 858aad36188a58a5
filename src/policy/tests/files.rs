use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{expect, layered, policy, vars};
use crate::policy::Access::{Checked, Hidden, Passage, Read, Stub, Write};
use crate::policy::{Kind, Layer, Policy, Vars};

#[test]
fn the_strongest_list_settles_a_path_and_is_named() {
    let lists = [
        ("allow_read", Read),
        ("allow_write", Write),
        ("protect", Read),
        ("redact", Stub),
        ("deny", Hidden),
    ];
    for count in 1..=lists.len() {
        let lines: Vec<_> = lists[..count]
            .iter()
            .map(|(list, _)| format!("  {list}: [a]\n"))
            .collect();
        let policy = policy(&[&format!("filesystem:\n{}", lines.concat())]);
        let ruling = policy.judge(Path::new("/h/p/a"), Kind::File);
        let (list, access) = lists[count - 1];
        let cited = if count == 1 {
            ruling.read
        } else {
            ruling.write
        };
        assert_eq!(ruling.access, access);
        assert_eq!(
            (cited.name(), cited.source()),
            (&*format!("{list}:a"), &*format!("f0:{}", count + 1))
        );
    }
}

#[test]
fn globs_match_as_documented() {
    let table: &[(&str, &[&str], &[&str])] = &[
        (
            "*.md",
            &["a.md", ".md", ".a.md", "a\nb.md"],
            &["d/a.md", "a.mdx", "a.MD"],
        ),
        ("d/*", &["d/a", "d/.a"], &["d/a/b", "da"]),
        ("d/**", &["d", "d/a/b"], &["da", "e/d"]),
        ("d", &["d", "d/a/b"], &["da"]),
        ("./d//", &["d", "d/a/b"], &["da"]),
        ("d/**/x?", &["d/x1", "d/a/b/x2"], &["d/x", "d/x12", "x1"]),
        ("[a-c][!0-9]", &["ax", "c-"], &["dx", "a1"]),
        (
            "{a,b/{c,d*}}.x",
            &["a.x", "b/c.x", "b/dd.x"],
            &["b.x", "c.x"],
        ),
        ("x{,.bak}", &["x", "x.bak"], &["x.b"]),
        (r"\[id\].\{js\}", &["[id].{js}"], &["i.js"]),
        (r"\[*\]", &["[id]"], &["id"]),
        ("[{]*", &["{a"], &["a"]),
        ("../p/a b/é*", &["a b/été"], &["a b/ete"]),
    ];
    for (glob, matching, others) in table {
        let policy = policy(&[&format!("filesystem: {{allow_read: ['{glob}']}}")]);
        for (names, access) in [(matching, Read), (others, Hidden)] {
            for name in *names {
                assert_eq!(
                    policy
                        .judge(&Path::new("/h/p").join(name), Kind::File)
                        .access,
                    access,
                    "{glob} on {name}"
                );
            }
        }
    }
}

#[test]
fn a_variable_is_literal_text() {
    let project = PathBuf::from(OsStr::from_bytes(b"/w/my [app] {a,b}*?\\${HOME}\xff"));
    let vars = Vars {
        project: Some(project.clone()),
        ..vars()
    };
    let text = "filesystem: {allow_write: ['${PROJECT}/**', '${TMPDIR}/t-*'], deny: ['*.key'], allow_read: ['~', '${env:UNSET}/**']}";
    let policy = layered(&vars, &[(Layer::Own, text)]).unwrap();
    assert_eq!(policy.judge(&project.join("x"), Kind::File).access, Write);
    assert_eq!(
        policy.judge(&project.join("x.key"), Kind::File).access,
        Hidden
    );
    expect(
        &policy,
        &[
            (Hidden, &["/w/my a a/x", "/x"]),
            (Read, &["/h/x"]),
            (Write, &["/tmp/t-1"]),
        ],
    );
}

#[test]
fn a_missing_or_too_wide_value_grants_nothing() {
    let env = [
        ("ROOT", "/"),
        ("HOMELY", "/h"),
        ("EMPTY", ""),
        ("UP", "/h/p/.."),
        ("GOOD", "/opt/j"),
    ];
    let vars = Vars {
        project: None,
        env: env
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        ..vars()
    };
    let globs: Vec<_> = env
        .iter()
        .map(|(name, _)| format!("'${{env:{name}}}/**'"))
        .collect();
    let text = format!(
        "filesystem: {{allow_write: ['${{PROJECT}}/**', src], allow_read: [{}]}}",
        globs.join(",")
    );
    expect(
        &layered(&vars, &[(Layer::Own, &text)]).unwrap(),
        &[
            (Hidden, &["/h/", "/h/x", "/src", "/x"]),
            (Read, &["/opt/j/x"]),
        ],
    );
}

#[test]
fn restrictions_reach_below_a_folder_and_grant_nothing() {
    let text = "filesystem:
      allow_write: ['**']
      deny: ['**/vault', {path: docs, except: [docs/public/a]}, {path: '**/*.pem', kind: file}]
      redact: ['**/.env', conf/, ~/.aws/credentials]
      protect: [~/notes, {path: a.json, keys: [x]}, {path: b.json, keys: [x]}, b.json]";
    expect(
        &policy(&[text]),
        &[
            (
                Hidden,
                &[
                    "/h/p/x/vault/a/b",
                    "/h/p/docs/x",
                    "/h/p/docs/other/",
                    "/h/p/a.pem",
                    "/h/q/.env",
                    "/h/notes",
                    "/h/.aws/config",
                ],
            ),
            (Passage, &["/h/p/docs/", "/h/p/docs/public/", "/h/.aws/"]),
            (
                Write,
                &["/h/p/docs/public/a/b", "/h/p/a.pem/", "/h/p/a.pem/x"],
            ),
            (Stub, &["/h/p/conf/a/b", "/h/.aws/credentials"]),
            (Read, &["/h/p/conf/a/", "/h/p/b.json"]),
            (Checked, &["/h/p/a.json"]),
        ],
    );
}

#[test]
fn an_untrusted_file_shows_no_stub_and_picks_no_errno() {
    let text = "filesystem: {redact: [~/.aws/credentials], deny: [{path: ~/x, errno: EACCES}]}";
    let errno = |policy: &Policy| policy.judge(Path::new("/h/x"), Kind::File).read.errno();
    let untrusted = layered(&vars(), &[(Layer::Untrusted, text)]).unwrap();
    expect(
        &untrusted,
        &[(Hidden, &["/h/.aws/credentials", "/h/.aws/"])],
    );
    assert_eq!(
        (errno(&untrusted), errno(&policy(&[text]))),
        (None, Some(libc::EACCES))
    );
}

#[test]
fn default_allow_comes_last() {
    let policy = policy(&["default: allow\nfilesystem: {allow_read: [/etc], deny: [/x]}"]);
    expect(
        &policy,
        &[
            (Write, &["/y", "/y@"]),
            (Read, &["/etc/passwd"]),
            (Hidden, &["/x/y"]),
        ],
    );
    assert_eq!(policy.grants(), [("/".into(), true)]);
}

#[test]
fn the_managed_policy_is_a_ceiling() {
    let own = "filesystem: {allow_write: [/a, /b, /c], allow_read: [/d]}";
    let under = |managed| {
        layered(
            &vars(),
            &[
                (Layer::Always, "filesystem: {allow_write: [/s]}"),
                (Layer::Own, own),
                (Layer::Ceiling, managed),
            ],
        )
        .unwrap()
    };
    expect(
        &under(
            "filesystem: {allow_write: [/a, /d, /e], allow_read: [/b/in], redact: [/f], deny: [/s/x]}",
        ),
        &[
            (Write, &["/a/x", "/s/y"]),
            (Read, &["/b/in/x", "/d/x"]),
            (Passage, &["/b/"]),
            (Hidden, &["/b/x", "/c/", "/e/", "/f", "/s/x"]),
        ],
    );
    expect(
        &under("filesystem: {allow_write: [/a]}"),
        &[(Write, &["/a/x"]), (Read, &["/b/x"])],
    );
    expect(
        &under("default: allow\nfilesystem: {deny: [/a]}"),
        &[(Write, &["/b/x"]), (Hidden, &["/a/x", "/z"])],
    );
}

#[test]
fn on_a_folding_volume_restrictions_match_any_case_and_grants_do_not() {
    let policy = policy(&[
        "filesystem: {allow_write: ['**'], deny: [Secrets/**, {path: '**/*.KEY', except: ['**/ok.KEY']}], redact: ['**/.env']}",
    ]);
    for (path, exact, folded) in [
        ("/h/p/.ENV", Write, Stub),
        ("/h/p/.e\u{200c}nv", Write, Stub),
        ("/h/p/\u{17f}ecrets/x", Write, Hidden),
        ("/h/p/a.\u{212a}ey", Write, Hidden),
        ("/h/p/ok.KEY", Write, Write),
        ("/h/p/.\u{435}nv", Write, Write),
        ("/h/P/x", Hidden, Hidden),
    ] {
        let path = Path::new(path);
        assert_eq!(
            (
                policy.judge(path, Kind::File).access,
                policy.judge_folded(path, Kind::File).access
            ),
            (exact, folded),
            "{path:?}"
        );
    }
}

/// Each direct folder as `PATH ro|rw SERVED...`, where every name without a dot is a folder.
fn direct(rules: &str, record_all: bool) -> Result<Vec<String>, String> {
    let mut policy = policy(&[&format!(
        "filesystem: {{direct: [/usr, /sys, /db], {rules}}}"
    )]);
    let is_folder = |path: &Path| !path.to_string_lossy().contains('.');
    policy
        .plan_direct(record_all, &is_folder)
        .map_err(|problem| problem.to_string())?;
    let line = |direct: &crate::policy::Direct| {
        format!(
            "{} {} {:?}",
            direct.path.display(),
            if direct.writable { "rw" } else { "ro" },
            direct.served
        )
    };
    Ok(policy.direct().iter().map(line).collect())
}

#[test]
fn the_view_serves_what_a_direct_folder_cannot_enforce() {
    let rules = "allow_write: [/db, /usr/src/app], deny: [/usr/bin/x.y, /usr/src/app/k, '**/.env'], protect: [/usr/lib/a.so]";
    assert_eq!(
        direct(rules, false).unwrap(),
        [
            "/db rw []",
            "/sys ro []",
            r#"/usr ro ["/usr/bin", "/usr/src/app"]"#
        ]
    );
    assert_eq!(direct(rules, true).unwrap(), ["/db rw []", "/sys ro []"]);
    assert_eq!(
        direct("deny: [/usr/games, /db]", false).unwrap(),
        ["/sys ro []"]
    );
    assert_eq!(
        direct("allow_write: [{path: /db, except: [/db/x]}]", false).unwrap(),
        ["/sys ro []", "/usr ro []"]
    );
    let refusal = direct("allow_write: [/db], protect: [/db/a.b]", false).unwrap_err();
    assert!(
        refusal.contains("`protect:/db/a.b`: it cannot be enforced in /db"),
        "{refusal}"
    );
}
