use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::browser::Browser;
use super::*;

const MARKUP: &str = r#"</code></script><img src=x onerror="document.title='owned'"><script>document.title='owned'</script>&amp;"#;
const VISIBLE: &str = "[...document.querySelectorAll('tbody tr')].filter(row => row.checkVisibility()).map(row => row.cells[2].firstChild.textContent)";

#[test]
fn the_page_filters_in_chromium_shows_markup_as_text_and_loads_nothing() {
    let world = World::new();
    record(&world, |it| {
        exec(it, 7, 1, "sh setup");
        exec(it, 8, 7, "make all");
        it.record(&denied(Op::Read, "/p/.env")).unwrap();
        it.record(&Event {
            detail: MARKUP,
            ..allowed(Op::Note, "")
        })
        .unwrap();
        it.record(&Event {
            tool_call: MARKUP,
            rule: MARKUP,
            exe: b"<i>",
            ..denied(Op::Write, MARKUP)
        })
        .unwrap();
        it.record(&Event {
            target: b"192.0.2.1:443",
            ..allowed(Op::Connect, "")
        })
        .unwrap();
        it.record_change(&change(
            ChangeKind::Modified,
            "/p/src/a.rs",
            Some("a"),
            Some("b"),
        ))
        .unwrap();
        exec(it, 9, 8, &format!("echo {MARKUP}"));
    });
    audit(&world, &["show", "--html", "story.html"]).ok();
    let page = world.path("story.html");
    assert_eq!(page.metadata().unwrap().mode() & 0o777, 0o600);

    let mut browser = Browser::open(&world, &page);
    let title = browser.evaluate("document.title");
    assert!(title.as_str().unwrap().starts_with("aixgate session"));
    let counts = "['img, i', 'script', '#timeline .secret rect', '#tree li'].map(it => document.querySelectorAll(it).length)";
    assert_eq!(browser.evaluate(counts), json!([0, 1, 1, 3]));
    let indents =
        browser.evaluate("[...document.querySelectorAll('#tree code')].map(it => it.offsetLeft)");
    let indents: Vec<_> = indents
        .as_array()
        .unwrap()
        .iter()
        .map(Value::as_i64)
        .collect();
    assert!(indents.is_sorted_by(|outer, inner| outer < inner));
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        true
    );

    assert_eq!(browser.evaluate(&format!("{VISIBLE}.length")), 8);
    browser.fill("#filter", "REFUSED onerror");
    assert_eq!(browser.evaluate(VISIBLE), json!([MARKUP]));
    assert_eq!(
        browser.evaluate("document.querySelector('#shown').value"),
        "1 of 8 rows"
    );
    browser.fill("#filter", " ");
    browser.evaluate(
        "document.querySelectorAll('button.secret, button.connection').forEach(it => it.click())",
    );
    assert_eq!(browser.evaluate(VISIBLE), json!([".env", "192.0.2.1:443"]));

    let reported = |method: &str| {
        browser
            .events
            .iter()
            .filter(|event| event["method"] == method)
            .count()
    };
    let trouble = reported("Log.entryAdded") + reported("Runtime.exceptionThrown");
    assert_eq!(
        (reported("Network.requestWillBeSent"), trouble),
        (1, 0),
        "{:?}",
        browser.events
    );
}

#[test]
fn the_page_is_never_written_over_the_evidence() {
    let world = World::new();
    record(&world, |it| exec(it, 7, 1, "make"));
    audit(&world, &["bundle", "-o", "evidence"]).ok();
    for file in [
        world.path("evidence"),
        world.path("~/.aixgate/keys/host.pub"),
    ] {
        let before = std::fs::read(&file).unwrap();
        let args = [
            "show",
            "--ledger",
            "evidence",
            "--html",
            file.to_str().unwrap(),
        ];
        assert_line(
            &audit(&world, &args).exits(1).stderr,
            &["part of the ledger"],
        );
        assert_eq!(std::fs::read(file).unwrap(), before);
    }
}

#[test]
fn a_million_events_make_a_small_page_that_still_has_the_secret() {
    let world = World::new();
    record(&world, |it| {
        let paths: Vec<_> = (0..5000).map(|n| format!("/p/d{}/{n}", n % 100)).collect();
        for path in paths.iter().cycle().take(995_000) {
            it.record(&Event::new(7, Op::Read, Decision::Allow, path.as_bytes()))
                .unwrap();
        }
        paths
            .iter()
            .for_each(|path| it.record(&denied(Op::Write, path)).unwrap());
        it.record(&denied(Op::Read, "/h/.aws/credentials")).unwrap();
    });
    let page = audit(&world, &["show", "--html", "-"]).ok();
    assert!(page.len() < 150_000, "{} bytes", page.len());
    assert_line(&page, &["1,000,001 events"]);
    assert_line(&page, &["class=\"secret\"", "/h/.aws/credentials"]);
    assert_line(
        &page,
        &["995,000 routine reads", "4,600 more are not listed"],
    );
}
