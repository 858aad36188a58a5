use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::browser::Browser;
use super::*;

const MARKUP: &str = r#"</code></script><img src=x onerror="document.title='owned'"><script>document.title='owned'</script>&amp;"#;
const FITS: &str = "document.documentElement.scrollWidth <= document.documentElement.clientWidth";

/// Waits for the page's search to end, and gives the subject of each row that it shows.
fn found(browser: &mut Browser) -> Value {
    // A change of the address starts the search a moment later.
    browser.evaluate(
        "(async () => {
            do await new Promise(wake => setTimeout(wake, 200));
            while (!document.querySelector('#shown').value.includes(' rows '));
            return [...document.querySelectorAll('#rows code')].map(it => it.textContent);
        })()",
    )
}

fn long_command() -> String {
    format!("echo {} the-very-end", "x".repeat(5000))
}

/// Step 1 reads, step 2 goes for a secret, step 3 changes a file, and step 4 is labelled with markup.
fn opened(world: &World) -> Browser {
    record(world, |it| {
        exec(it, 5, 1, "agent");
        exec(it, 6, 5, "cat README.md");
        it.record(&Event {
            pid: 6,
            ..allowed(Op::Read, "/p/README.md")
        })
        .unwrap();
        exec(it, 7, 5, "sh setup");
        it.record(&denied(Op::Read, "/p/.env")).unwrap();
        it.record(&allowed(Op::Read, "/p/node_modules/left/pad.js"))
            .unwrap();
        it.record(&Event {
            target: b"192.0.2.1:443",
            ..allowed(Op::Connect, "")
        })
        .unwrap();
        it.record_exit(7, Some(1)).unwrap();
        exec(it, 7, 5, &long_command());
        let edit = change(ChangeKind::Modified, "/p/src/a.rs", Some("a"), Some("b"));
        it.record_change(&edit).unwrap();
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
    });
    audit(world, &["show", "--html", "story.html"]).ok();
    let page = world.path("story.html");
    assert_eq!(page.metadata().unwrap().mode() & 0o777, 0o600);
    Browser::open(world, &page)
}

#[test]
fn the_page_shows_markup_as_text_and_loads_nothing_in_chromium() {
    let world = World::new();
    let mut browser = opened(&world);
    browser.fill("#filter", "REFUSED onerror");
    assert_eq!(found(&mut browser), json!([MARKUP]));
    let title = browser.evaluate("document.title");
    assert!(title.as_str().unwrap().starts_with("aixgate session"));
    let counts = "['img, i', 'script', '#timeline .secret rect'].map(it => document.querySelectorAll(it).length)";
    assert_eq!(browser.evaluate(counts), json!([0, 1, 1]));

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
fn every_file_and_command_is_found_in_chromium_and_each_search_has_an_address() {
    let world = World::new();
    let mut browser = opened(&world);
    browser.fill("#filter", "/p/node_modules/left");
    assert_eq!(found(&mut browser), json!(["node_modules/left/pad.js"]));
    assert_eq!(
        browser.evaluate("location.hash"),
        "#q=%2Fp%2Fnode_modules%2Fleft"
    );
    browser.evaluate("location.hash = 'q=ran the-very-end'");
    assert_eq!(found(&mut browser), json!([long_command()]));
    browser.evaluate("location.hash = 'q=step:1 read'");
    let rows = found(&mut browser);
    assert!(rows.as_array().unwrap().contains(&json!("README.md")));

    browser.evaluate(
        "document.querySelector('#rows a').click(); new Promise(it => setTimeout(it, 100))",
    );
    let step = "[location.hash, document.querySelector('#step-1 .routine code').checkVisibility()]";
    assert_eq!(browser.evaluate(step), json!(["#step-1", true]));
    browser.evaluate("document.querySelector('#findings code').click()");
    assert_eq!(found(&mut browser), json!([".env"]));
}

#[test]
fn findings_come_first_on_a_phone_and_paper_has_every_step_in_chromium() {
    let world = World::new();
    let mut browser = opened(&world);
    let open = "[...document.querySelectorAll('details[open]')].map(it => it.id)";
    assert_eq!(browser.evaluate(open), json!(["step-2", "step-3"]));
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": false}),
    );
    let first =
        "document.querySelector('#findings .alarming').getBoundingClientRect().bottom < 640";
    assert_eq!(browser.evaluate(first), true);
    assert_eq!(browser.evaluate(FITS), true);

    let hidden =
        "[...document.querySelectorAll('main li')].filter(it => !it.checkVisibility()).length";
    assert_ne!(browser.evaluate(hidden), 0);
    browser.call("Emulation.setEmulatedMedia", json!({"media": "print"}));
    assert_eq!(browser.evaluate(hidden), 0);
    assert_eq!(browser.evaluate(FITS), true);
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
    audit(&world, &["show", "--html", "story.html"]).ok();
    let page = world.read("story.html");
    assert!(page.len() < 250_000, "{} bytes", page.len());
    assert_line(&page, &["1,000,001 events"]);
    assert_line(&page, &["secret alarming", "/h/.aws/credentials"]);
    assert_line(&page, &["995,000 routine reads"]);
    assert_line(&page, &["4,800 more are not listed here", "#q=is:refusal"]);

    let mut browser = Browser::open(&world, &world.path("story.html"));
    browser.fill("#filter", "allowed d99/4999");
    assert_eq!(found(&mut browser), json!(["d99/4999"]));
}
