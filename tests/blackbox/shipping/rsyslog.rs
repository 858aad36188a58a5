//! A real rsyslog, which wants TLS and a client certificate, and parses what it gets by itself.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::text;

use super::*;
use crate::world::eventually;

const CLIENT: &str = "cert_file: client.pem, key_file: client.key";

struct Rsyslog {
    _process: Running,
    port: Port,
    world: World,
}

impl Rsyslog {
    /// The ledger has a real session that made awkward names, and one with oversized events.
    fn start() -> Self {
        let (world, port) = (World::new(), Port::new());
        let name = OsStr::from_bytes(&AWKWARD["/work/".len()..]);
        let script = [
            "run",
            "--",
            "bash",
            "-c",
            r#"echo >"$1" && cat "$1" && mv "$1" "$1=|""#,
            "-",
        ];
        run(world.command(world.binary()).args(script).arg(name)).ok();
        variety(&world);
        let (many, long) = (vec![b"-Ia".to_vec(); 20_000], [vec![1; 100_000]]);
        let exec = Event::new(7, Op::Exec, Decision::Deny, &[0xff; 4000]);
        sealed(
            &world,
            &[
                Event {
                    argv: &many,
                    ..exec
                },
                Event {
                    argv: &long,
                    ..exec
                },
            ],
        );

        certificates::make(&world);
        let (home, number) = (world.home.display(), port.number);
        let settings = format!(
            r#"
global(workDirectory="{home}" defaultNetstreamDriverCAFile="{home}/.aixgate/ca.pem"
  defaultNetstreamDriverCertFile="{home}/.aixgate/server.pem" defaultNetstreamDriverKeyFile="{home}/.aixgate/server.key")
module(load="imtcp" streamDriver.name="ossl" streamDriver.mode="1" streamDriver.authMode="x509/certvalid")
module(load="mmjsonparse")
module(load="mmnormalize")
template(name="record" type="list" option.jsonf="on") {{
  property(outname="version" name="protocol-version" format="jsonf")
  property(outname="app" name="app-name" format="jsonf")
  property(outname="host" name="hostname" format="jsonf")
  property(outname="kind" name="msgid" format="jsonf")
  property(outname="parsed" name="$!" format="jsonf")
}}
ruleset(name="siem") {{
  if $msg startswith "CEF:" then action(type="mmnormalize" rule=["rule=:%cef:cef%"])
  else action(type="mmjsonparse" cookie="")
  action(type="omfile" file="{home}/received" template="record")
}}
input(type="imtcp" address="127.0.0.1" port="{number}" ruleset="siem")"#
        );
        let settings = world.write("~/rsyslog.conf", settings);
        let mut command = world.command("/usr/sbin/rsyslogd");
        let _process = Running::quietly(command.args(["-n", "-iNONE", "-f"]).arg(settings));
        eventually(|| TcpStream::connect(("127.0.0.1", number)).is_ok());
        Self {
            _process,
            port,
            world,
        }
    }

    fn ship(&self, keys: &str) -> Ran {
        let url = format!("tls://127.0.0.1:{}", self.port.number);
        configure(
            &self.world,
            &format!("type: syslog, url: '{url}', ca_file: ca.pem, {keys}"),
        );
        ship(&self.world, &[])
    }

    /// The head, then each event by its id, as rsyslog parsed them.
    fn received(&self, id: &str) -> (Value, BTreeMap<String, Value>) {
        let expected = ledger_ids(&self.world);
        let file = self.world.path("~/received");
        // A message may be half written.
        let whole_lines = || {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            json_lines(&text[..text.rfind('\n').unwrap_or_default()])
        };
        let count = |kind: &str| whole_lines().iter().filter(|it| it["kind"] == kind).count();
        eventually(|| count("event") >= expected.len() && count("session") >= 3);
        let counts = ["event", "head", "session"].map(count);
        assert_eq!(counts, [expected.len(), 1, 3]);
        let records = whole_lines();
        assert!(
            records
                .iter()
                .all(|it| it["version"] == "1" && it["app"] == "aixgate")
        );
        let parsed = |kind: &'static str| {
            let of_kind = records.iter().filter(move |it| it["kind"] == kind);
            of_kind.map(|it| serde_json::from_str::<Value>(it["parsed"].as_str().unwrap()).unwrap())
        };
        let keyed = |it: Value| {
            (
                it.pointer(id)
                    .unwrap_or_else(|| panic!("unparsed: {it}"))
                    .as_str()
                    .unwrap()
                    .to_owned(),
                it,
            )
        };
        let events: BTreeMap<_, _> = parsed("event").map(keyed).collect();
        assert!(events.keys().eq(&expected));
        (parsed("head").next().unwrap(), events)
    }

    fn verify(&self, anchor: &Value) {
        self.world.write("anchor", anchor.as_str().unwrap());
        self.world
            .aixgate(&["audit", "verify", "--anchor", "anchor"])
            .ok();
    }

    /// The ledger's events that fit a message, and those that do not.
    fn events(&self) -> (Vec<Value>, Vec<Value>) {
        let mut events = json_lines(&export(&self.world, "jsonl"));
        let name = text(&AWKWARD["/work/".len()..]);
        assert!(
            events
                .iter()
                .any(|it| it["path"] == *self.world.path(&name).to_string_lossy())
        );
        let oversized = events.split_off(events.len() - 2);
        (events, oversized)
    }
}

#[test]
fn rsyslog_parses_one_json_record_for_each_event() {
    let rsyslog = Rsyslog::start();
    says(&rsyslog.ship("").exits(1), "delivered 0 events");
    rsyslog.ship(CLIENT).ok();
    let (head, received) = rsyslog.received("/id");
    let (whole, oversized) = rsyslog.events();
    for event in whole {
        for (name, value) in event.as_object().unwrap() {
            assert_eq!(&received[&id_of(&event)][name], value, "{name}");
        }
    }
    for event in oversized {
        let record = &received[&id_of(&event)];
        assert_eq!(
            (&record["truncated"], &record["hash"]),
            (&true.into(), &event["hash"])
        );
    }
    rsyslog.verify(&head["anchor"]);
}

#[test]
fn rsyslog_parses_one_cef_record_for_each_event() {
    let rsyslog = Rsyslog::start();
    rsyslog.ship(&format!("format: cef, {CLIENT}")).ok();
    let (head, received) = rsyslog.received("/cef/Extensions/externalId");
    let fields = |event: &Value| &received[&id_of(event)]["cef"]["Extensions"];
    let (whole, oversized) = rsyslog.events();
    for event in &whole {
        for (key, name) in [
            ("act", "decision"),
            ("cat", "op"),
            ("cs2", "hash"),
            ("dvchost", "host"),
            ("suser", "user"),
            ("cs3", "rule"),
        ] {
            assert_eq!(fields(event)[key], event[name], "{key}");
        }
        let path = event["path"].as_str().map(|path| {
            (path
                .replace('\x1b', "\u{fffd}1b")
                .replace('\u{85}', "\u{fffd}c2\u{fffd}85"))
            .replace('\u{2028}', "\u{fffd}e2\u{fffd}80\u{fffd}a8")
        });
        assert_eq!(fields(event)["filePath"].as_str(), path.as_deref());
    }
    for event in &oversized {
        assert_eq!(
            [&fields(event)["aixgateTruncated"], &fields(event)["cat"]],
            ["1", "exec"]
        );
    }
    rsyslog.verify(&head["cef"]["Extensions"]["msg"]);
}
