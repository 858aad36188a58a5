//! Credentials, in a network namespace where every name leads to the test's own servers.

mod clients;
mod needs_agents;
mod needs_toolchains;
mod sources;
mod ways_round;

use std::process::Command;

use serde_json::Value;

use crate::offline::offline_after;
use crate::world::{Ran, SECRET, World, run};

const NAMES: &str = "api.test other.test git.test npm.test pypi.test github.com api.github.com \
    api.anthropic.com api.openai.com generativelanguage.googleapis.com";
const SET_UP: &str = r#"ip route add local 203.0.113.0/24 dev lo &&
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start &&
mount --bind "$NET/hosts" /etc/hosts && mount --bind /dev/null /etc/resolv.conf"#;
/// A company's own authority, and the certificate that it has signed for the servers.
const CERTIFY: &str = r#"cd ~/../net; key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 $key -subj /CN=Company -out company.crt -keyout company.key &&
openssl req -x509 $key -subj /CN=server -CA company.crt -CAkey company.key -out server.crt -keyout server.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:127.0.0.1$(printf ,DNS:%s localhost corp.test $NAMES)""#;

const API: &str = "[{name: api, from: {env: OUTER}, env: TOKEN, hosts: [api.test]}]";
/// `boxed SCRIPT` runs under the policy. `ask URL` sends the token, or inside its placeholder.
const FUNCTIONS: &str = r#"boxed() { aixgate run --policy ~/p.yaml $FLAGS -- bash -c "$(declare -f ask); $1"; }
ask() { curl -sS -H "Authorization: Bearer $TOKEN" "$@"; }
"#;
/// Prints how many of the places that it can read hold a token. Its own text holds none.
const SEARCH: &str = r#"{ env; cat /proc/[0-9]*/{environ,cmdline}; git config -l; } 2>/dev/null | grep -a 'FAKE-SECRE[T]' |
    cat - <(grep -rls 'FAKE-SECRE[T]' ~/.. /etc /run $([ -z $AIXGATE_ACTIVE ] || echo /tmp)) | wc -l | sed 's/^/found /'"#;

struct Site(World);

impl Site {
    /// `policy` is the lines of a policy after its `credentials:`.
    fn new(policy: &str) -> Self {
        let world = World::new();
        let hosts = format!("127.0.0.1 localhost\n203.0.113.10 {NAMES}\n");
        world.write("/net/hosts", hosts);
        world.write("/net/server.py", include_str!("server.py"));
        world.write("/net/token", SECRET);
        world.mkdir(&world.path("/net/www"));
        world.outside(&format!("NAMES='{NAMES}'; {CERTIFY}")).ok();
        let site = Self(world);
        site.policy(policy);
        site
    }

    fn policy(&self, policy: &str) {
        let policy = format!("profile: p\nextends: auto\ncredentials: {policy}\n");
        self.0.write("~/p.yaml", policy);
    }

    /// A script that runs beside the servers, with the token in `$OUTER`.
    fn command(&self, script: &str) -> Command {
        self.0.write("/net/heard", "");
        let (mut command, folder) = (offline_after(&self.0, SET_UP), self.0.path("/net"));
        command
            .args(["/usr/bin/python3", "-IB"])
            .args([&folder.join("server.py"), &folder])
            .args(["bash", "-c", &format!("{FUNCTIONS}{script}")])
            .env("NET", &folder)
            .env("OUTER", SECRET);
        for name in [
            "SSL_CERT_FILE",
            "CURL_CA_BUNDLE",
            "GIT_SSL_CAINFO",
            "NODE_EXTRA_CA_CERTS",
            "PIP_CERT",
        ] {
            command.env(name, folder.join("company.crt"));
        }
        command
    }

    fn outside(&self, script: &str) -> Ran {
        run(&mut self.command(script))
    }

    fn inside(&self, script: &str) -> Ran {
        self.inside_after("", script)
    }

    /// `set_up` is run outside first.
    fn inside_after(&self, set_up: &str, script: &str) -> Ran {
        self.0.write("script.sh", script);
        self.outside(&format!("{set_up}\nboxed '. ./script.sh'"))
    }

    /// What reached the servers during the last script.
    fn heard(&self) -> String {
        self.0.read("/net/heard")
    }

    /// The chosen columns of each request with a credential, a line for each.
    fn requests(&self, columns: &str) -> Vec<String> {
        let sql = format!("SELECT concat_ws(' ', {columns}) AS line FROM requests ORDER BY ts");
        let line = |row: Value| row["line"].as_str().unwrap().to_owned();
        self.0.query(&sql).into_iter().map(line).collect()
    }

    /// Runs `script`, which must need the token, and then looks for that everywhere.
    #[track_caller]
    fn works_unseen(&self, set_up: &str, script: &str) -> String {
        let ran = self
            .inside_after(set_up, &format!("({script}) && {SEARCH}"))
            .exits(0);
        assert!(self.heard().contains(SECRET), "{ran:#?}");
        assert!(!format!("{ran:?}").contains(SECRET), "{ran:#?}");
        self.assert_unrecorded();
        let output = ran.stdout.strip_suffix("found 0\n");
        output.unwrap_or_else(|| panic!("{ran:#?}")).to_owned()
    }

    #[track_caller]
    fn assert_unrecorded(&self) {
        let record = "aixgate audit query --format jsonl; aixgate audit policy; aixgate audit show
            aixgate audit query 'SELECT * FROM sessions' --format jsonl";
        let record = self.0.outside(record).ok();
        assert!(record.contains("credential=") && !record.contains(SECRET));
    }

    /// The control: without a credential, the server refuses `script`. Gives what `run` said.
    #[track_caller]
    fn is_refused_without(&self, set_up: &str, script: &str) -> String {
        let policy = self.0.read("~/p.yaml");
        self.policy("[]");
        let ran = self.inside_after(set_up, script);
        self.0.write("~/p.yaml", policy);
        assert_ne!(ran.code, Some(0), "{ran:#?}");
        assert!(
            !self.heard().is_empty() && !self.heard().contains(SECRET),
            "{ran:#?}"
        );
        ran.stderr
    }
}
