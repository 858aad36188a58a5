//! The `network` section, in a network namespace that has nothing but the test's own servers.

mod proxy;
mod tools;
mod ways_round;

use serde_json::Value;

use crate::offline::offline_after;
use crate::world::{Ran, World, run};

const HOSTS: &str = "127.0.0.1 localhost loopback.cdn.test
203.0.113.10 allowed.test a.cdn.test bad.cdn.test unlisted.test
203.0.113.66 barred.cdn.test
10.9.9.9 private.cdn.test
";
const SET_UP: &str = r#"ip route add local 203.0.113.0/24 dev lo && ip route add local 10.9.9.0/24 dev lo &&
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start &&
mount --bind "$NET/hosts" /etc/hosts && mount --bind "$NET/resolv.conf" /etc/resolv.conf"#;
const RULES: &str = "{allow: [allowed.test, '*.cdn.test:80'], deny: [bad.cdn.test, 203.0.113.66]}";

struct Net(World);

impl Net {
    fn new(rules: &str) -> Self {
        let world = World::new();
        world.write("/net/hosts", HOSTS);
        world.write("/net/resolv.conf", "nameserver 203.0.113.53\n");
        world.write("/net/servers.py", include_str!("servers.py"));
        world.write("/net/www/page", "the page\n");
        let policy = format!("profile: p\nextends: auto\nnetwork: {rules}\n");
        world.write("p.yaml", policy);
        let certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -addext subjectAltName=DNS:allowed.test,DNS:unlisted.test -out server.crt -keyout ~/../net/server.key";
        world.outside(certify).ok();
        Self(world)
    }

    /// A script that runs beside the servers. `boxed SCRIPT` runs another under the policy.
    fn outside(&self, script: &str) -> Ran {
        self.0.write("/net/heard", "");
        let boxed = r#"boxed() { aixgate run --policy p.yaml $FLAGS -- bash -c "$1"; }; "#;
        let mut command = offline_after(&self.0, SET_UP);
        let folder = self.0.path("/net");
        command
            .args(["/usr/bin/python3", "-I"])
            .args([&folder.join("servers.py"), &folder])
            .args(["bash", "-c", &format!("{boxed}{script}")])
            .env("NET", &folder)
            .env("CURL_CA_BUNDLE", self.0.path("server.crt"));
        run(&mut command)
    }

    fn inside(&self, script: &str) -> Ran {
        self.0.write("script.sh", script);
        self.outside("boxed '. ./script.sh'")
    }

    /// What reached the servers during the last script.
    fn heard(&self) -> String {
        self.0.read("/net/heard")
    }

    /// The chosen columns of the connections that meet a condition, a line for each.
    fn connections(&self, columns: &str, condition: &str) -> Vec<String> {
        let sql = format!(
            "SELECT concat_ws(' ', {columns}) AS line WHERE op = 'connect' AND path IS NULL AND {condition} ORDER BY ts"
        );
        let line = |row: Value| row["line"].as_str().unwrap().to_owned();
        self.0.query(&sql).into_iter().map(line).collect()
    }
}
