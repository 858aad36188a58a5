//! Which hosts the command may connect to.

mod address;
mod rule;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

pub use address::{Endpoint, Host, is_local, is_public};
pub use rule::HostRule;

use super::spec::Otherwise;
use super::{Document, Fallback, Layer, Problem, Rule, Spec};
use crate::yaml;

/// Where the proxy listens in the sandbox's own network. The port is above those that the kernel
/// hands out, and no common server's.
pub const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 61080);

/// In one file. Each connection is compared with them all.
const MAX_RULES: usize = 20_000;
/// In one file. Each takes two descriptors.
const MAX_PORTS: usize = 100;

static SETS: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let text = include_bytes!("../../../profiles/network-sets.yaml");
    yaml::parse(text).expect("the built-in sets").0
});
static NOT_PUBLIC: LazyLock<Rule> =
    LazyLock::new(|| Rule::new("network", "private-address", Spec::OWN_SOURCE));
static MALFORMED: LazyLock<Rule> =
    LazyLock::new(|| Rule::new("network", "malformed-host", Spec::OWN_SOURCE));

/// The `network` sections in force, added up.
#[derive(Debug)]
pub struct Network {
    pub rules: Vec<HostRule>,
    pub default: Otherwise,
    /// Refuses what the managed policy's allow list leaves out.
    pub ceiling: Option<Rule>,
    /// The ports that the user's policy publishes.
    pub publish: Vec<(u16, Rule)>,
    /// Those that the managed policy lists, if it has the key.
    publish_ceiling: Option<Vec<(u16, Rule)>>,
}

#[derive(Debug, Clone, Copy)]
pub struct HostRuling<'p> {
    pub allowed: bool,
    pub rule: &'p Rule,
}

fn refusal(rule: &Rule) -> HostRuling<'_> {
    HostRuling {
        allowed: false,
        rule,
    }
}

impl Spec {
    pub(super) fn add_network(&mut self, document: &Document, layer: Layer) -> Result<(), Problem> {
        let Some(section) = &document.file.network else {
            return Ok(());
        };
        let source = document.source("/network");
        let Some(section) = section else {
            self.empty_network = Some(source);
            return Ok(());
        };
        let lists = [("allow", &section.allow), ("deny", &section.deny)];
        if lists.iter().flat_map(|it| it.1).flatten().count() > MAX_RULES {
            let message = format!("`network` is past the limit of {MAX_RULES} rules");
            return Err(Problem::new(source, message));
        }
        let otherwise = |fallback| Otherwise::new("network.default", fallback, &source);
        let network = self.network.get_or_insert_with(|| Network {
            rules: Vec::new(),
            default: otherwise(Fallback::Allow),
            ceiling: None,
            publish: Vec::new(),
            publish_ceiling: None,
        });
        if let Some(ports) = &section.publish {
            network.add_ports(ports, document, layer)?;
        }
        let only_bounds_ports = layer == Layer::Ceiling && section.publish.is_some();
        // Only a section that does nothing but name hosts to deny leaves the others open.
        if section.allow.is_some() || section.deny.is_none() && !only_bounds_ports {
            match layer {
                Layer::Ceiling => {
                    network.ceiling = Some(Rule::new("managed", "network.allow", &source));
                }
                _ => network.default = otherwise(Fallback::Deny),
            }
        }
        for (key, entries) in lists {
            for (index, entry) in entries.iter().flatten().enumerate() {
                let source = document.source(&format!("/network/{key}/{index}"));
                network.add(key, entry.trim(), layer, &source)?;
            }
        }
        Ok(())
    }

    /// An empty section is no section, which whoever emptied it may not expect.
    pub fn open_by_mistake(&self) -> Option<Problem> {
        let source = self
            .empty_network
            .as_ref()
            .filter(|_| self.network.is_none())?;
        let message =
            "`network` is empty, so the network is open; to close it, write `network: {allow: []}`";
        Some(Problem::new(source, message))
    }

    /// Whether the proxy may lead to a server on the host's loopback.
    pub fn reaches_loopback_by_proxy(&self) -> bool {
        let mut hosts = (self.credentials.granted.iter()).flat_map(|it| &it.login.hosts);
        match &self.network {
            Some(network) => network.rules.iter().any(HostRule::opens_loopback),
            None => hosts.any(|host| !host.endpoint.host.as_local().is_empty()),
        }
    }
}

impl Network {
    fn add(&mut self, key: &str, entry: &str, layer: Layer, source: &str) -> Result<(), Problem> {
        let Some(name) = entry.strip_prefix("defaults/") else {
            self.rules.push(HostRule::parse(key, entry, layer, source)?);
            return Ok(());
        };
        let Some(hosts) = SETS.get(name) else {
            let known = SETS.keys().cloned().collect::<Vec<_>>().join(", ");
            let message = format!("there is no set of hosts `{name:.200}`; there are {known}");
            return Err(Problem::new(source, message));
        };
        let source = format!("{source} ({entry})");
        (hosts.iter()).try_for_each(|host| self.add(key, host, layer, &source))
    }

    fn add_ports(
        &mut self,
        ports: &[String],
        document: &Document,
        layer: Layer,
    ) -> Result<(), Problem> {
        let list = match layer {
            Layer::Ceiling => self.publish_ceiling.get_or_insert_default(),
            _ => &mut self.publish,
        };
        for (index, text) in ports.iter().enumerate() {
            let source = document.source(&format!("/network/publish/{index}"));
            let rule = Rule::new("network.publish", text, &source);
            match text.trim().parse() {
                _ if index == MAX_PORTS => {
                    return Err(rule.problem(format!("past the limit of {MAX_PORTS} ports")));
                }
                Ok(port) if port == PROXY.port() => {
                    return Err(rule.problem("that port is the proxy's; choose another"));
                }
                Ok(port) if list.iter().any(|(known, _)| *known == port) => {}
                Ok(port @ 1..) => list.push((port, rule)),
                _ => return Err(rule.problem("a port is one number from 1 to 65535")),
            }
        }
        Ok(())
    }

    /// A published port is a way out, so a managed allow list closes those that it does not name.
    pub fn may_publish(&self, port: u16) -> bool {
        match &self.publish_ceiling {
            Some(listed) => listed.iter().any(|(known, _)| *known == port),
            None => self.ceiling.is_none(),
        }
    }

    /// The verdict on a host as it was asked for. A name that is refused must not be looked up.
    pub fn judge(&self, to: &Endpoint) -> HostRuling<'_> {
        match to.host {
            Host::Malformed(_) => refusal(&MALFORMED),
            Host::Address(address) if !is_public(address) => self.judge_private(to),
            _ => self.judge_public(to),
        }
    }

    /// The rule, if any, that refuses an address which an allowed name led to.
    pub fn bars(&self, address: IpAddr, port: u16) -> Option<&Rule> {
        let host = Host::Address(address.to_canonical());
        let to = Endpoint { host, port };
        if is_public(address) {
            return self.denial(&to);
        }
        let HostRuling { allowed, rule } = self.judge_private(&to);
        (!allowed).then_some(rule)
    }

    fn judge_public(&self, to: &Endpoint) -> HostRuling<'_> {
        let own = self.grant(to, 0, |_| true);
        let own = own.or(self.default.allows.then_some(&self.default.rule));
        self.settle(to, own.ok_or(&self.default.rule), |_| true)
    }

    /// Neither `*` nor the default covers such an address: a rule has to name it.
    fn judge_private(&self, to: &Endpoint) -> HostRuling<'_> {
        let own = self.grant(to, 0, HostRule::names_addresses);
        self.settle(to, own.ok_or(&NOT_PUBLIC), HostRule::names_addresses)
    }

    /// `own` is the user's rule that allows, or the one that refuses for want of it.
    fn settle<'p>(
        &'p self,
        to: &Endpoint,
        own: Result<&'p Rule, &'p Rule>,
        counts: fn(&HostRule) -> bool,
    ) -> HostRuling<'p> {
        let bound = || (self.ceiling.as_ref()).filter(|_| self.grant(to, 1, counts).is_none());
        match (self.denial(to), own) {
            (Some(rule), _) | (None, Err(rule)) => refusal(rule),
            (None, Ok(rule)) => bound().map_or(
                HostRuling {
                    allowed: true,
                    rule,
                },
                refusal,
            ),
        }
    }

    fn denial(&self, to: &Endpoint) -> Option<&Rule> {
        let mut denials = self.rules.iter().filter(|it| !it.allows);
        denials.rfind(|it| it.covers(to)).map(|it| &it.rule)
    }

    /// An allow rule on one of `Layer::sides`.
    fn grant(&self, to: &Endpoint, side: usize, counts: fn(&HostRule) -> bool) -> Option<&Rule> {
        let mut grants = (self.rules.iter()).filter(|it| it.allows && it.layer.sides()[side]);
        (grants.rfind(|it| counts(it) && it.covers(to))).map(|it| &it.rule)
    }

    /// Allow rules that cannot do what they seem to. `afford` says whether so many more comparisons
    /// may be made.
    pub(super) fn lint(&self, afford: &dyn Fn(usize) -> bool) -> Vec<Problem> {
        let own = |it: &&HostRule| it.allows && it.layer != Layer::Ceiling;
        let opens_loopback = self.rules.iter().any(HostRule::opens_loopback);
        let has_denials = self.rules.iter().any(|it| !it.allows);
        let problems = self.rules.iter().filter(own).filter_map(|rule| {
            if rule.spans_private_ranges() {
                let message = "over-broad: it opens loopback, private and metadata addresses too; '*' is every public one";
                return Some(rule.rule.problem(message));
            }
            let example = rule.example()?;
            let compares = has_denials && afford(self.rules.len());
            let message = match compares.then(|| self.denial(&example)).flatten() {
                Some(denial) => format!("shadowed: `{}` comes first", denial.name()),
                None if !opens_loopback && !example.host.as_local().is_empty() => {
                    "no effect: to reach the host's loopback, allow 127.0.0.1 too".into()
                }
                None => return None,
            };
            Some(rule.rule.problem(message))
        });
        problems.collect()
    }
}
