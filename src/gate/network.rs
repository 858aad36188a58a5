//! Decisions on connections to other machines.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use aixgate_ledger::{Decision, Event, Op, Traffic};
use nix::errno::Errno;

use super::{Caller, FIXED, Gate, citing, event};
use crate::policy::{Endpoint, Host, HostRuling, Rule, is_local};

static OPEN: LazyLock<Rule> = LazyLock::new(|| Rule::new("network", "open", FIXED));

/// Leave for the proxy to connect to an endpoint. Dropping it records what the connection carried.
pub struct Egress {
    gate: Arc<Gate>,
    by: Arc<Caller>,
    rule: Rule,
    to: Endpoint,
    addresses: Vec<IpAddr>,
    pub sent: AtomicU64,
    pub received: AtomicU64,
    /// What was connected to, which may be an upstream proxy.
    pub address: OnceLock<IpAddr>,
    pub error: OnceLock<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoEgress {
    #[error("the policy refuses {to}, by the rule {rule}")]
    Refused { to: Endpoint, rule: String },
    #[error("the connection could not be recorded")]
    Unrecorded,
}

impl Gate {
    /// Whether the command has a network of its own, with the proxy as the only way out.
    pub fn filters_network(&self) -> bool {
        self.policy.spec().network.is_some()
    }

    pub fn note_proxy(&self, address: SocketAddr) {
        self.proxy.get_or_init(|| address);
    }

    /// A connection to the proxy needs no decision: the proxy asks about what is asked of it.
    pub fn is_proxy(&self, address: SocketAddr) -> bool {
        self.proxy.get()
            == Some(&SocketAddr::new(
                address.ip().to_canonical(),
                address.port(),
            ))
    }

    /// The ports inside that the host may connect to.
    pub fn published(&self) -> impl Iterator<Item = &(u16, Rule)> {
        let network = self.policy.spec().network.iter();
        network.flat_map(|it| it.publish.iter().filter(|(port, _)| it.may_publish(*port)))
    }

    /// Decides on a connection from the host to a port inside.
    pub fn admit(&self, address: SocketAddr) -> io::Result<()> {
        let listed = self.published().find(|(port, _)| *port == address.port());
        let (_, rule) = listed.ok_or(Errno::ECONNREFUSED)?;
        let (by, target) = (Caller::default(), address.to_string());
        let event = Event {
            detail: "inbound",
            ..citing(rule, connection(&by, Decision::Allow, &target))
        };
        self.record(&by, &event)
    }

    /// Decides on a `connect` that does not go to the proxy.
    pub fn connect_directly(&self, by: &Caller, address: SocketAddr) -> io::Result<()> {
        let (decision, rule) = match (self.filters_network(), is_local(address.ip())) {
            (false, _) => (Decision::Allow, "network:open"),
            (true, true) => (Decision::Allow, "network:inside"),
            (true, false) => (Decision::Deny, "network:direct"),
        };
        let target = address.to_string();
        let event = Event {
            rule,
            rule_source: FIXED,
            ..connection(by, decision, &target)
        };
        self.record(by, &event)?;
        match decision {
            Decision::Allow => Ok(()),
            _ => Err(Errno::ENETUNREACH.into()),
        }
    }

    /// Whether `to` could be allowed. Asking a name server for any other name would be a way out.
    pub fn may_look_up(&self, to: &Endpoint) -> bool {
        let network = self.policy.spec().network.as_ref();
        network.is_none_or(|network| network.judge(to).allowed)
    }

    /// Decides on an endpoint, given the addresses that were found for it, if any.
    pub fn egress(
        self: &Arc<Self>,
        by: &Arc<Caller>,
        to: Endpoint,
        found: &[IpAddr],
    ) -> Result<Egress, NoEgress> {
        let (HostRuling { allowed, rule }, addresses) = self.judge_egress(&to, found);
        let (decision, detail) = match (allowed, found.first(), &to.host) {
            (true, ..) => (Decision::Allow, String::new()),
            (false, Some(address), Host::Name(_)) => (Decision::Deny, format!("address={address}")),
            (false, ..) => (Decision::Deny, String::new()),
        };
        let target = to.to_string();
        let event = Event {
            detail: &detail,
            ..citing(rule, connection(by, decision, &target))
        };
        self.record(by, &event).map_err(|_| NoEgress::Unrecorded)?;
        if !allowed {
            let rule = rule.name().into();
            return Err(NoEgress::Refused { to, rule });
        }
        Ok(Egress {
            gate: self.clone(),
            by: by.clone(),
            rule: rule.clone(),
            to,
            addresses,
            sent: AtomicU64::default(),
            received: AtomicU64::default(),
            address: OnceLock::new(),
            error: OnceLock::new(),
        })
    }

    /// With the verdict come those of the addresses that may be tried.
    fn judge_egress(&self, to: &Endpoint, found: &[IpAddr]) -> (HostRuling<'_>, Vec<IpAddr>) {
        let Some(network) = &self.policy.spec().network else {
            let (allowed, rule) = (true, &*OPEN);
            return (HostRuling { allowed, rule }, found.to_vec());
        };
        let mut ruling = network.judge(to);
        let barring = |address: &IpAddr| network.bars(*address, to.port);
        let open = Vec::from_iter(found.iter().filter(|it| barring(it).is_none()).copied());
        if ruling.allowed
            && open.is_empty()
            && let Some(rule) = found.first().and_then(barring)
        {
            ruling = HostRuling {
                allowed: false,
                rule,
            };
        }
        (ruling, open)
    }
}

impl Egress {
    pub fn to(&self) -> &Endpoint {
        &self.to
    }

    /// Empty for a name that could not be resolved.
    pub fn addresses(&self) -> &[IpAddr] {
        &self.addresses
    }
}

impl Drop for Egress {
    fn drop(&mut self) {
        let [sent, received] = [&self.sent, &self.received].map(|it| it.load(Ordering::Relaxed));
        let address = self.address.get().map(|it| format!(" address={it}"));
        let error = self.error.get().map(|it| format!(" error={it}"));
        let (address, error) = (address.unwrap_or_default(), error.unwrap_or_default());
        let target = self.to.to_string();
        let event = Event {
            detail: &format!("{}{address}{error}", Traffic { sent, received }),
            ..citing(&self.rule, connection(&self.by, Decision::Allow, &target))
        };
        // If the ledger has failed, the session is ending.
        let _ = self.gate.record(&self.by, &event);
    }
}

pub(super) fn connection<'a>(by: &'a Caller, decision: Decision, target: &'a str) -> Event<'a> {
    Event {
        target: target.as_bytes(),
        ..event(by, Op::Connect, decision, Path::new(""))
    }
}
