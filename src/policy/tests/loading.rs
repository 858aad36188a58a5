use super::{layered, policy, vars};
use crate::policy::{Document, Layer};

fn refusal(text: &str) -> String {
    layered(&vars(), &[(Layer::Own, text)])
        .map(|_| "accepted")
        .unwrap_err()
        .to_string()
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let clean = "profile: x\nfilesystem:\n  deny:\n    - a\n    - '**/b'\n";
    let names = |text: &str| -> Vec<_> {
        policy(&[text])
            .spec()
            .paths
            .iter()
            .map(|rule| rule.patterns.clone())
            .collect()
    };
    for saved in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}# note\r\n---\n{clean}...\n"),
        format!("{clean}  protect:\nexec:\nenv:\n  inject:\nsockets: {{}}\naudit:\nnetwork:\n"),
        clean.replace("- a", "- a/  # folder"),
        clean.replace("- a", "- path: ./a/**\n      except:"),
        "{profile: x, filesystem: {deny: [a, \"**/b\",]}}".into(),
    ] {
        assert_eq!(names(&saved), names(clean), "{saved:?}");
    }
    let crlf = policy(&[&clean.replace('\n', "\r\n")]);
    assert_eq!(crlf.spec().paths[1].rule.source(), "f0:5");
}

#[test]
fn a_mistake_is_named_with_its_line_and_its_cure() {
    for (text, line, advice) in [
        ("profile: x\nfilesytem: {}", 2, "did you mean `filesystem`?"),
        (
            "filesystem:\n  allow-read: [a]",
            2,
            "did you mean `allow_read`?",
        ),
        (
            "filesystem:\n  deny:\n    - {path: a, exept: [b]}",
            3,
            "did you mean `except`?",
        ),
        ("filesystem:\ndeny: [a]", 2, "indent it below `filesystem:`"),
        ("default: denied", 1, "did you mean `deny`?"),
        (
            "filesystem:\n  deny:\n    - a\n    - **/.env\n",
            4,
            "in quotes",
        ),
        ("filesystem:\n  deny:\n    - *.pem\n", 3, "in quotes"),
        ("filesystem:\n  deny: [${HOME}/x]\n", 2, "in quotes"),
        ("filesystem:\n  deny:\n    - !keep\n", 3, "in quotes"),
        ("filesystem:\n  deny:\n    - ~\n", 3, "write '~'"),
        ("```yaml\nprofile: x\n```", 1, "Markdown fence"),
        ("profile:\u{a0}x\ndefault: deny", 2, "no-break space"),
        ("filesystem:\n\tdeny: [a]", 2, "not tabs"),
        ("filesystem:\n  deny: a", 2, "write a list"),
        (
            "filesystem:\n  deny: [a]\n  deny: [b]",
            3,
            "already set on line 2",
        ),
        (
            "exec:\n  deny_args:\n    git: [a]\n    git: [b]",
            4,
            "already set on line 3",
        ),
        (
            "filesystem:\n  deny:\n    - a\n    - ${PROJCT}/x",
            4,
            "did you mean `${PROJECT}`?",
        ),
        (
            "filesystem: {deny: ['${XDG_DATA_DIRS}']}",
            1,
            "${env:XDG_DATA_DIRS}",
        ),
        ("filesystem: {deny: [$HOME/x]}", 1, "needs braces"),
        ("filesystem: {deny: ['a[b']}", 1, "unclosed character class"),
        ("filesystem: {deny: ['a{b']}", 1, "never closed"),
        ("filesystem: {deny: ['**.env']}", 1, "must stand alone"),
        (
            "filesystem: {deny: ['secrets\\key']}",
            1,
            "separate folders with `/`",
        ),
        ("filesystem: {deny: ['~bob/x']}", 1, "your own home"),
        ("filesystem: {deny: ['!a']}", 1, "use `except`"),
        ("filesystem: {deny: [\"a\\0\"]}", 1, "control character"),
        (
            "filesystem: {deny: ['\u{2018}**/.env\u{2019}']}",
            1,
            "curly quotes",
        ),
        (
            "filesystem: {deny: [\u{201c}.env\u{201d}]}",
            1,
            "curly quotes",
        ),
        ("filesystem:\n  deny:\n    - a\n      - b", 3, "indent"),
        (
            "filesystem: {deny: [{path: a, keys: [b]}]}",
            1,
            "belong to `protect`",
        ),
        ("filesystem: {direct: [/usr/*]}", 1, "without wildcards"),
        ("exec: {deny: [git push]}", 1, "`deny_args`"),
        ("env: {pass_through: [A=1]}", 1, "a name has no"),
    ] {
        let refusal = refusal(text);
        assert!(
            refusal.starts_with(&format!("f0:{line}: ")) && refusal.contains(advice),
            "{text:?}: {refusal}"
        );
    }
    assert!(
        Document::parse("f", b"a: 1\nb: \xe9")
            .unwrap_err()
            .to_string()
            .starts_with("f:2: this is not UTF-8")
    );
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let bomb: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    for text in [
        "#".repeat(1 << 20) + "\n",
        "- ".repeat(100_000),
        format!("a0: &a0 x\n{bomb}"),
        format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(100)),
        format!("filesystem: {{deny: ['{}']}}", "{a,b}".repeat(40)),
        format!("filesystem: {{deny: [{}]}}", "a/".repeat(3000)),
        format!(
            "filesystem: {{deny: [{}]}}",
            format!("'{}',", "{a,b}".repeat(8)).repeat(100)
        ),
        format!(
            "exec: {{deny: [{}]}}",
            format!("'{}',", "{a,b}".repeat(8)).repeat(100)
        ),
        format!(
            "env: {{strip: [{}]}}",
            format!("'{}',", "{a,b}".repeat(8)).repeat(100)
        ),
        format!(
            "filesystem: {{deny: [{{path: a, except: [{}]}}]}}",
            format!("'{}',", "{a,b}".repeat(8)).repeat(20_000)
        ),
        "[".repeat(100_000),
    ] {
        let refusal = refusal(&text);
        assert!(
            refusal.contains("limit") && refusal.len() < 1000,
            "{:.60}: {refusal:.200}",
            text
        );
    }
}

#[test]
fn only_restrictions_need_no_trust() {
    let only_restricts = |text: &str| {
        Document::parse("f", text.as_bytes())
            .unwrap()
            .file
            .only_restricts()
    };
    assert!(only_restricts(
        "profile: x\nextends: auto\nfilesystem: {deny: [a], redact: [b], protect: [c]}\nexec: {deny: [a], deny_args: {a: [b]}}\nenv: {strip: [A]}"
    ));
    for more in [
        "extends: generic",
        "default: deny",
        "filesystem: {allow_read: [a]}",
        "filesystem: {allow_write: [a]}",
        "filesystem: {direct: [a]}",
        "exec: {allow: [a]}",
        "exec: {default: allow}",
        "env: {pass_through: [A]}",
        "env: {inject: {A: b}}",
        "sockets: {allow: [a]}",
        "network: {allow: [a]}",
        "audit: {log: a}",
        "audit: {on_allow: none}",
        "audit: {on_deny: block_silently}",
    ] {
        assert!(!only_restricts(more), "{more}");
    }
}

#[test]
fn the_json_schema_has_the_keys_that_the_parser_has() {
    let schema: serde_json::Value =
        serde_json::from_str(include_str!("../../../docs/policy.schema.json")).unwrap();
    let credential = &schema["properties"]["credentials"]["items"]["oneOf"][1];
    let mut places = vec![
        ("{?}".to_owned(), &schema),
        (
            "filesystem: {protect: [{?}]}".into(),
            &schema["definitions"]["protection"]["oneOf"][1],
        ),
        ("credentials: [{?}]".into(), credential),
        (
            "credentials: [{from: {?}}]".into(),
            &credential["properties"]["from"],
        ),
    ];
    let sections = schema["properties"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, section)| section["properties"].is_object());
    places.extend(sections.map(|(name, section)| (format!("{name}: {{?}}"), section)));
    assert_eq!(places.len(), 10);
    for (place, described) in places {
        // The parser lists the keys that it knows when it meets another.
        let refusal = refusal(&place.replace('?', "'#': 1"));
        let known: Vec<_> = refusal.split('`').skip(3).step_by(2).collect();
        let mut listed: Vec<_> = described["properties"]
            .as_object()
            .unwrap()
            .keys()
            .collect();
        listed.sort_by_key(|key| known.iter().position(|other| other == key));
        assert_eq!(listed, known, "{place}");
    }
}
