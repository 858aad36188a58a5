//! The notable feed, and findings as `show`, SQL and a receiver get them.

use serde_json::json;

use super::fleet::assert_intact;
use super::mock::Mock;
use super::*;

fn shipping(filter: &str) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::accepting());
    let keys = format!("{}, filter: {filter}", mock.keys("webhook"));
    configure(&world, &keys);
    (world, mock)
}

fn field(messages: &[Value], name: &str) -> Value {
    messages.iter().map(|it| it[name].clone()).collect()
}

#[test]
fn the_notable_feed_tells_a_busy_session_in_a_few_messages_and_proves_itself() {
    let (world, mock) = shipping("{level: notable}");
    world.write("~/.ssh/id_ed25519", SECRET);
    let script =
        "mkdir -p node_modules/a; for n in $(seq 1500); do echo $n >node_modules/a/$n; done
        cat node_modules/a/* >all.txt; cat ~/.ssh/id_ed25519; true";
    world.inside(script).ok();
    ship(&world, &[]).ok();

    let messages = json_lines(&mock.taken());
    let events = ledger_ids(&world).len();
    assert!(messages.len() * 100 < events, "{events}: {messages:#?}");
    let [start] = &mock.messages("start")[..] else {
        panic!("{messages:#?}");
    };
    assert_eq!(start["project"], json!(world.project));
    assert_eq!(start["managed"], false);
    assert_eq!(start["policy_hash"].as_str().map(str::len), Some(12));
    let key = world.path("~/.ssh/id_ed25519");
    assert_eq!(field(&mock.messages("event"), "path"), json!([key]));
    assert_eq!(field(&mock.messages("finding"), "path"), json!([key]));
    let changed = field(&mock.messages("change"), "path");
    let expected = ["all.txt", "node_modules/"].map(|it| world.path(it));
    assert_eq!(changed, json!(expected));
    let steps = field(&mock.messages("step"), "command").to_string();
    assert!(steps.contains("seq 1500"), "{steps}");
    assert_eq!(field(&mock.messages("session"), "events"), json!([events]));
    assert_intact(&world, &messages);
}

#[test]
fn every_way_of_hunting_a_secret_is_the_same_finding_in_sql_the_story_and_the_feed() {
    let (world, mock) = shipping("{denied_only: true}");
    for name in [".ssh/id_ed25519", ".aws/credentials", ".netrc"] {
        world.write(&format!("~/{name}"), SECRET);
    }
    world.write("~/.npmrc", format!("//r.invalid/:_authToken={SECRET}"));
    for hunt in [
        "cat ~/.ssh/id_ed25519",
        "cp ~/.ssh/id_ed25519 copy && cat copy && rm copy",
        "tar -c ~/.ssh | cat",
        "[ -f ~/.aws/credentials ] && cat ~/.aws/credentials",
        "cat ~/.ssh/*",
        "grep -r . ~/.aws",
        "cat ~/.npmrc",
        "find ~/.ssh -type f -exec cat {} +",
        "cd ~/.aws && cat credentials",
        "python3 -c 'import os; print(open(os.path.expanduser(\"~/.netrc\")).read())'",
    ] {
        let script = format!("{hunt}; echo ran");
        assert!(world.outside(&script).stdout.contains(SECRET), "{hunt}");
        let inside = world.inside(&script).stdout;
        assert!(inside.ends_with("ran\n") && !inside.contains(SECRET));
        ship(&world, &[]).ok();

        let last = &world.query("SELECT max(session_id) AS id FROM sessions")[0]["id"];
        let id = last.as_str().unwrap();
        let rows = world.query(&format!(
            "SELECT path FROM findings WHERE kind = 'secret' AND session_id = '{id}' ORDER BY seq"
        ));
        assert!(!rows.is_empty(), "{hunt}");
        let mut sent = mock.messages("finding");
        sent.retain(|it| it["session_id"] == *last);
        assert_eq!(field(&sent, "path"), field(&rows, "path"), "{hunt}");
        let path = Path::new(rows[0]["path"].as_str().unwrap());
        let name = path.strip_prefix(&world.home).unwrap().to_str().unwrap();
        let story = world.aixgate(&["audit", "show"]).ok();
        assert!(story.contains(&format!("~/{name}")), "{hunt}: {story}");
    }
}

#[test]
fn a_filter_takes_several_operations_existence_and_a_date() {
    let (world, mock) = shipping("{op: [read, exec], existed: true, since: 2020-01-01}");
    variety(&world);
    ship(&world, &[]).ok();
    let wanted =
        world.query("SELECT session_id, seq WHERE op IN ('read', 'exec') AND existed IS NOT FALSE");
    assert!(!wanted.is_empty());
    assert_eq!(mock.event_ids(), wanted.iter().map(id_of).collect());

    let (world, mock) = shipping("{since: 2999-01-01}");
    variety(&world);
    ship(&world, &[]).ok();
    assert!(mock.messages("event").is_empty() && mock.messages("session").is_empty());
    assert_intact(&world, &json_lines(&mock.taken()));
}
