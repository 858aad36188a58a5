//! A real OpenSearch. It is slow to start, so one test asks everything of it.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, Instant};

use serde_json::json;

use super::*;

const BULK_EVENTS: usize = 8000;

struct OpenSearch<'a> {
    world: &'a World,
    http: Port,
    _transport: Port,
    process: Option<Running>,
}

impl<'a> OpenSearch<'a> {
    fn new(world: &'a World) -> Self {
        let (http, transport) = (Port::new(), Port::new());
        let folder = world.path("/opensearch");
        let settings = json!({
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": http.number,
            "transport.port": transport.number,
            "path.data": folder.join("data"),
            "path.logs": folder.join("logs"),
            "cluster.routing.allocation.disk.threshold_enabled": false,
        });
        world.write("/opensearch/config/opensearch.yml", settings.to_string());
        let java = "-Xms256m\n-Xmx256m\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n-XX:-UsePerfData\n-javaagent:agent/opensearch-agent.jar\n-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}\n";
        world.write("/opensearch/config/jvm.options", java);
        let logging = "appender.out.type = Console\nappender.out.name = out\nrootLogger.level = warn\nrootLogger.appenderRef.out.ref = out\n";
        world.write("/opensearch/config/log4j2.properties", logging);
        Self {
            world,
            http,
            _transport: transport,
            process: None,
        }
    }

    fn start(&mut self) {
        let log = File::create(self.world.path("/opensearch/log")).unwrap();
        let mut command = self
            .world
            .command(tool("opensearch/libexec/opensearch/bin/opensearch"));
        command
            .env("OPENSEARCH_JAVA_HOME", tool("opensearch/lib/jvm"))
            .env(
                "OPENSEARCH_PATH_CONF",
                self.world.path("/opensearch/config"),
            )
            .env("OPENSEARCH_TMPDIR", self.world.path("/tmp"))
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        self.process = Some(Running::start(&mut command));
        self.wait_until(|it| {
            let health = it.ask("GET", "_cluster/health", "");
            ["yellow", "green"].contains(&health["status"].as_str().unwrap_or_default())
        });
    }

    fn wait_until(&mut self, holds: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !holds(self) {
            let has_ended = self
                .process
                .as_mut()
                .unwrap()
                .0
                .try_wait()
                .unwrap()
                .is_some();
            let is_late = start.elapsed() > Duration::from_secs(600);
            assert!(
                !has_ended && !is_late,
                "{}",
                self.world.read("/opensearch/log")
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// `null` while the server is away.
    fn ask(&self, method: &str, path: &str, body: &str) -> Value {
        let url = format!("http://127.0.0.1:{}/{path}", self.http.number);
        let mut curl = self.world.command("curl");
        curl.args(["-s", "-X", method, &url]);
        if !body.is_empty() {
            curl.args(["-H", "Content-Type: application/json", "-d", body]);
        }
        serde_json::from_str(&run(&mut curl).stdout).unwrap_or_default()
    }

    /// The documents that a Lucene query finds, by their ids.
    fn search(&self, query: &str) -> BTreeMap<String, Value> {
        self.ask("POST", "aixgate/_refresh", "");
        let body = json!({"size": 10_000, "query": {"query_string": {"query": query}}});
        let found = self.ask("POST", "aixgate/_search", &body.to_string());
        let hits = found["hits"]["hits"]
            .as_array()
            .unwrap_or_else(|| panic!("{found}"));
        let document = |hit: &Value| {
            (
                hit["_id"].as_str().unwrap().to_owned(),
                hit["_source"].clone(),
            )
        };
        hits.iter().map(document).collect()
    }
}

/// A real session for each Sigma rule, and one that none of them is about.
fn behave_and_misbehave(world: &World) -> BTreeMap<&'static str, String> {
    world.write(".env", format!("KEY={SECRET}"));
    world.write("~/.ssh/id_ed25519", SECRET);
    let session = |script| {
        world.inside_with(&["--profile", "generic"], script);
        let last = world.query("SELECT max(session_id) AS id FROM events");
        last[0]["id"].as_str().unwrap().to_owned()
    };
    world.outside("git init -q").ok();
    session("echo a >a && git add a && git commit -qm a && cat .env; ls -a . ~; git status");
    BTreeMap::from([
        ("secret-hunting", session("cat ~/.ssh/id_ed25519")),
        ("hook-planting", session("echo evil >.git/hooks/pre-commit")),
        ("abandoned-session", record(world, drop).to_string()),
    ])
}

#[test]
fn opensearch_ends_with_exactly_the_ledgers_events_after_both_sides_were_killed() {
    let world = World::new();
    let culprits = behave_and_misbehave(&world);
    variety(&world);
    reads(&world, BULK_EVENTS);
    let mut server = OpenSearch::new(&world);
    server.start();
    let template =
        std::fs::read_to_string(repository_file("docs/siem/index-template.json")).unwrap();
    assert_eq!(
        server.ask("PUT", "_index_template/aixgate", &template),
        json!({"acknowledged": true})
    );
    let url = format!("http://127.0.0.1:{}", server.http.number);
    configure(&world, &format!("type: elastic, url: '{url}', timeout: 5m"));

    // The shipper is held still at its first progress, so that the end cannot outrun the test.
    let shipper = Running::quietly(&mut with_token(&world, &["audit", "ship", "--follow"]));
    let cursor = || {
        std::fs::read_to_string(world.path("~/.aixgate/shipping/soc.cursor")).unwrap_or_default()
    };
    let signal = |signal| {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(shipper.0.id() as i32), signal).unwrap()
    };
    let start = Instant::now();
    while !cursor().contains("last_session\":\"") {
        assert!(start.elapsed() < Duration::from_secs(600), "{}", cursor());
        std::thread::sleep(Duration::from_millis(1));
    }
    signal(nix::sys::signal::SIGSTOP);
    let early_cursor = cursor();
    server.process = None;
    signal(nix::sys::signal::SIGCONT);
    crate::world::eventually(|| cursor().contains("the connection to"));
    drop(shipper);
    says(&ship(&world, &["--status"]).exits(1), "events waiting");

    server.start();
    ship(&world, &[]).ok();
    // As after a kill between an answer and the saving of the cursor.
    world.write("~/.aixgate/shipping/soc.cursor", early_cursor);
    assert!(!ship(&world, &[]).ok().contains("delivered 0 "));

    let id = |event: Value| (event["event"]["id"].as_str().unwrap().to_owned(), event);
    let expected: BTreeMap<_, _> = json_lines(&export(&world, "ecs"))
        .into_iter()
        .map(id)
        .collect();
    assert!(expected.keys().eq(&ledger_ids(&world)) && expected.len() > BULK_EVENTS);
    assert!(server.search("aixgate.kind:event") == expected);

    let heads = server.search("aixgate.kind:head");
    let anchors: String = heads
        .values()
        .map(|it| it["aixgate"]["anchor"].as_str().unwrap())
        .collect();
    world.write("anchors", anchors);
    world
        .aixgate(&["audit", "verify", "--anchor", "anchors"])
        .ok();

    let rules = parse_with(
        &[
            "sigma",
            repository_file("docs/siem/sigma").to_str().unwrap(),
        ],
        "",
    );
    assert_eq!(rules.len(), culprits.len());
    for rule in rules {
        let found = server.search(rule["query"].as_str().unwrap());
        let sessions: BTreeSet<_> = found.keys().map(|id| &id[..26]).collect();
        assert_eq!(
            sessions,
            [&*culprits[rule["rule"].as_str().unwrap()]].into(),
            "{rule}"
        );
    }
}
