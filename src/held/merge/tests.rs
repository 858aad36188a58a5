use super::*;
use crate::guard::{KeyRule, check_keys};

/// The free and the whole result, where only the keys in `free` may change.
fn merged(name: &str, free: &[&str], versions: [&str; 3]) -> (String, Option<String>) {
    let rule = KeyRule::Except(free.iter().map(|key| key.to_string()).collect());
    let is_free =
        |old: &[u8], new: &[u8]| check_keys(name.as_ref(), &rule, Some(old), Some(new)).is_ok();
    let merged = merge(name.as_ref(), versions.map(str::as_bytes), &is_free).unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (text(merged.free), merged.whole.map(text))
}

#[test]
fn gits_free_keys_go_through_and_the_hosts_own_edits_stay() {
    let base = "[core]\n\tbare = false\n[branch \"old\"]\n\tremote = origin\n\tmerge = old\n";
    let run =
        "[core]\n\tbare = false\n\thooksPath = .husky/_\n[branch \"a\\\"b\"]\n\tremote = origin\n";
    let host = format!("# mine\n{base}[alias]\n\tst = status");
    let (free, whole) = merged("config", &["branch.*.{remote,merge}"], [base, run, &host]);
    let rest = "[alias]\n\tst = status\n[branch \"a\\\"b\"]\n\tremote = origin\n";
    assert_eq!(free, format!("# mine\n[core]\n\tbare = false\n{rest}"));
    let expected = format!("# mine\n[core]\n\tbare = false\n\thooksPath = .husky/_\n{rest}");
    assert_eq!(whole, Some(expected));
}

#[test]
fn a_guarded_key_that_both_changed_is_a_conflict_and_a_free_one_is_the_hosts() {
    let versions = ["[a]\nk = 1\n", "[a]\nk = 2\n", "[a]\nk = 3\n"];
    let host = versions[2].to_owned();
    assert_eq!(merged("config", &[], versions), (host.clone(), None));
    assert_eq!(
        merged("config", &["a.k"], versions),
        (host.clone(), Some(host))
    );
}

#[test]
fn json_keeps_the_hosts_comments_and_byte_order_mark() {
    let base = "{\n  \"old\": 1,\n  \"permissions\": {\n    \"allow\": [\"a\"]\n  }\n}\n";
    let run = r#"{"permissions": {"allow": ["a", "b"], "ask": []}, "hooks": {"Stop": ["evil"]}}"#;
    let host = format!("\u{feff}// mine\n{base}");
    let (free, whole) = merged("settings.json", &["permissions", "old"], [base, run, &host]);
    let start = "\u{feff}// mine\n{\n  \"permissions\": {\n    \"allow\": [\"a\", \"b\"],\n    \"ask\": []\n  }";
    assert_eq!(free, format!("{start}\n}}\n"));
    let hooks = ",\n  \"hooks\": {\"Stop\": [\"evil\"]}\n}\n";
    assert_eq!(whole, Some(format!("{start}{hooks}")));
}

#[test]
fn toml_takes_new_changed_and_removed_keys_in_any_table() {
    let base = "model = \"a\" # mine\ngone = 1\n\n[ui]\ntheme = \"dark\"\n";
    let run = "notify = [\"evil\"]\nmodel = \"b\"\nui = { theme = \"dark\", size = 2 }\n\
        [projects.\"/a b\"]\ntrust = true\n";
    let free = ["model", "gone", "ui", "projects"];
    let (free, whole) = merged("config.toml", &free, [base, run, base]);
    let expected = "model = \"b\" # mine\n\n[ui]\nsize = 2\ntheme = \"dark\"\n\n[projects.\"/a b\"]\ntrust = true\n";
    assert_eq!((free.as_str(), whole.as_deref()), (expected, Some(run)));
}

#[test]
fn random_edits_of_different_keys_all_arrive() {
    let mut rng = fastrand::Rng::with_seed(3);
    let keys = [
        ("a", "x"),
        ("a", "y"),
        ("b", "x"),
        ("b", "y"),
        ("c", "x"),
        ("c", "é"),
    ];
    for (name, syntax) in [
        ("config", Syntax::Git),
        ("a.json", Syntax::Json),
        ("a.toml", Syntax::Toml),
    ] {
        let keys = &keys[..if name == "config" { 5 } else { 6 }];
        let text = |values: &[u8]| {
            let mut tables = BTreeMap::<_, BTreeMap<_, _>>::new();
            for ((table, key), value) in keys.iter().zip(values).filter(|it| *it.1 > 0) {
                tables.entry(*table).or_default().insert(*key, *value);
            }
            let quote = if name == "config" { "" } else { "\"" };
            let table = |(table, values): (&&str, &BTreeMap<&str, u8>)| {
                let lines = values
                    .iter()
                    .map(|(key, it)| format!("{quote}{key}{quote} = {it}\n"));
                format!("[{table}]\n{}", String::from_iter(lines))
            };
            match syntax {
                Syntax::Json => serde_json::to_string_pretty(&tables).unwrap(),
                _ => tables.iter().map(table).collect(),
            }
        };
        let scalars = |text: &str| {
            let mut values = syntax.values(text).unwrap();
            values.retain(|_, value| !matches!(value, Node::Map(_)));
            values
        };
        for _ in 0..150 {
            let base: [u8; 6] = std::array::from_fn(|_| rng.u8(..3));
            let (mut run, mut host, mut both) = (base, base, base);
            for index in 0..6 {
                both[index] = rng.u8(..3);
                [&mut run, &mut host][rng.usize(..2)][index] = both[index];
            }
            let versions = [base, run, host].map(|values| text(&values));
            let (free, _) = merged(name, &["*"], versions.each_ref().map(String::as_str));
            assert_eq!(scalars(&free), scalars(&text(&both)), "{versions:?}");
        }
    }
}
