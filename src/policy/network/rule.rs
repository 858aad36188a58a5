//! One entry of `network.allow` or `network.deny`.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Endpoint, Host, is_local};
use crate::policy::{Layer, Problem, Rule};

#[derive(Debug)]
pub struct HostRule {
    pub rule: Rule,
    pub layer: Layer,
    pub(super) allows: bool,
    hosts: Hosts,
    /// `None` is any.
    port: Option<u16>,
}

#[derive(Debug)]
enum Hosts {
    Any,
    Name(String),
    /// The names that end so. It starts with a dot.
    Below(String),
    Addresses(IpNet),
}

impl HostRule {
    pub(super) fn parse(
        key: &str,
        text: &str,
        layer: Layer,
        source: &str,
    ) -> Result<Self, Problem> {
        let rule = Rule::new(&format!("network.{key}"), text, source);
        let (hosts, port) = parse(text).map_err(|message| rule.problem(message))?;
        Ok(Self {
            rule,
            layer,
            allows: key == "allow",
            hosts,
            port,
        })
    }

    pub(super) fn covers(&self, to: &Endpoint) -> bool {
        self.port.is_none_or(|port| port == to.port)
            && match (&self.hosts, &to.host) {
                (Hosts::Any, _) => true,
                (Hosts::Name(own), Host::Name(name)) => own == name,
                (Hosts::Below(end), Host::Name(name)) => name.ends_with(end),
                (Hosts::Addresses(range), Host::Address(address)) => range.contains(address),
                _ => false,
            }
    }

    pub(super) fn names_addresses(&self) -> bool {
        matches!(self.hosts, Hosts::Addresses(_))
    }

    pub(super) fn opens_loopback(&self) -> bool {
        self.allows
            && self.layer != Layer::Ceiling
            && matches!(self.hosts, Hosts::Addresses(range) if is_local(range.network()))
    }

    pub(super) fn spans_private_ranges(&self) -> bool {
        matches!(self.hosts, Hosts::Addresses(range) if range.prefix_len() == 0)
    }

    /// An endpoint that another rule covers only if it covers all that this one does.
    pub(super) fn example(&self) -> Option<Endpoint> {
        let host = match &self.hosts {
            Hosts::Name(name) => Host::Name(name.clone()),
            Hosts::Below(end) => Host::Name(format!("*{end}")),
            Hosts::Addresses(range) if range.prefix_len() == range.max_prefix_len() => {
                Host::Address(range.addr())
            }
            Hosts::Any | Hosts::Addresses(_) => return None,
        };
        let port = self.port.unwrap_or(0);
        Some(Endpoint { host, port })
    }
}

fn parse(text: &str) -> Result<(Hosts, Option<u16>), String> {
    if let Some((_, rest)) = text.split_once("://") {
        let host = rest.split('/').next().unwrap_or_default();
        return Err(format!("a rule is no URL; write `{host:.200}`"));
    }
    // Without brackets, the colons of an IPv6 address leave no room for a port.
    let (hosts, port) = match text.rsplit_once(':') {
        Some((hosts, port)) if !hosts.contains(':') || hosts.ends_with(']') => (hosts, port),
        _ => (text, "*"),
    };
    let port = match (port, port.parse()) {
        ("*", _) => None,
        (_, Ok(port @ 1..)) => Some(port),
        _ => return Err("a port is one number from 1 to 65535".into()),
    };
    Ok((parse_hosts(hosts)?, port))
}

fn parse_hosts(text: &str) -> Result<Hosts, &'static str> {
    if text == "*" {
        return Ok(Hosts::Any);
    } else if text.contains('/') {
        let range: IpNet = (text.trim_matches(['[', ']']).parse())
            .map_err(|_| "a rule has no path, and a range is written as 10.0.0.0/8")?;
        return match range.addr() {
            IpAddr::V6(address) if address.to_ipv4_mapped().is_some() => {
                Err("write an IPv4 range in its own form, as 10.0.0.0/8")
            }
            _ => Ok(Hosts::Addresses(range.trunc())),
        };
    }
    let below = text.strip_prefix("*.");
    match (Host::parse(below.unwrap_or(text)), below) {
        (Host::Name(name), None) => Ok(Hosts::Name(name)),
        (Host::Name(name), Some(_)) => Ok(Hosts::Below(format!(".{name}"))),
        (Host::Address(address), None) => Ok(Hosts::Addresses(address.into())),
        _ if !text.is_ascii() => Err("write an international name in its ASCII form, with `xn--`"),
        _ if text.starts_with('.') || text.contains('*') => {
            Err("the wildcards are `*.domain` and `*`; a range is written as 10.0.0.0/8")
        }
        _ => Err("this is not one host's name or address"),
    }
}
