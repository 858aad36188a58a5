//! The proxy for an https:// destination, chosen from the environment as curl chooses it.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::{Proxy, ProxyProtocol};

use crate::Result;
use crate::error::invalid;

/// The first that is set and not empty counts. `http_proxy` is only for plain HTTP.
const PROXIES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const EXEMPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// A proxy that cannot be used is an error, since going round it may be forbidden.
pub fn for_host(host: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let first = |names: &[&'static str]| {
        let mut set = names.iter().filter_map(|&it| Some((it, variable(it)?)));
        set.find(|(_, value)| !value.trim().is_empty())
    };
    let is_exempt = first(&EXEMPTIONS).is_some_and(|(_, list)| exempts(&list, host));
    let Some((name, url)) = first(&PROXIES).filter(|_| !is_exempt) else {
        return Ok(None);
    };
    // A Windows account is written DOMAIN\user, which is no part of a URL as it stands.
    match Proxy::new(&url.trim().replace('\\', "%5C")) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        // The value is not repeated, as it may hold a password.
        _ => Err(invalid(format!(
            "{name} is not a proxy like http://HOST:PORT, the only kind that shipping can use; \
             set https_proxy to one, or name {host} in no_proxy"
        ))),
    }
}

/// A name exempts itself and all below it, and an address may have a prefix length.
fn exempts(list: &str, host: &str) -> bool {
    let host = host.trim_end_matches('.').to_lowercase();
    let covers = |entry: &str| match host.parse::<IpAddr>() {
        Ok(address) => {
            let entry = entry.trim_matches(['[', ']']);
            entry.parse() == Ok(address)
                || entry.parse().is_ok_and(|net: IpNet| net.contains(&address))
        }
        Err(_) => {
            let name = entry.trim_start_matches("*.").trim_matches('.');
            let above = host.strip_suffix(&name.to_lowercase());
            above.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    };
    let mut entries = list.split([',', ' ', '\t']).filter(|it| !it.is_empty());
    entries.any(|entry| entry == "*" || covers(entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)]) -> Result<Option<Proxy>> {
        let value = |name: &str| variables.iter().find(|it| it.0 == name);
        for_host("siem.corp.test", |name| value(name).map(|it| it.1.into()))
    }

    #[test]
    fn the_variables_rank_as_for_curl() {
        let host = |variables| chosen(variables).unwrap().map(|it| it.host().to_owned());
        let (a, b) = ("http://a.test:1", "b.test:2");
        let both = [("ALL_PROXY", b), ("HTTPS_PROXY", a)];
        assert_eq!(host(&both).unwrap(), "a.test");
        let one_empty = [("https_proxy", ""), ("ALL_PROXY", b)];
        assert_eq!(host(&one_empty).unwrap(), "b.test");
        let plain = [("HTTP_PROXY", a), ("http_proxy", a)];
        assert_eq!(host(&plain), None);
        let exempt = [("ALL_PROXY", "socks5://a.test"), ("NO_PROXY", "corp.test")];
        assert_eq!(host(&exempt), None);
        let windows = chosen(&[("HTTPS_PROXY", r"http://CORP\u:pw@a.test:1")]);
        assert_eq!(windows.unwrap().unwrap().username(), Some(r"CORP\u"));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
        for url in ["socks5://u:hush@a.test:1", "http://u:hush hush@"] {
            let error = chosen(&[("ALL_PROXY", url)]).unwrap_err().to_string();
            assert!(error.contains("ALL_PROXY") && !error.contains("hush"));
        }
    }

    #[test]
    fn an_exemption_covers_a_domain_or_a_network_and_no_look_alike() {
        for (list, host, is_exempt) in [
            ("corp.test", "siem.corp.test", true),
            ("localhost, .CORP.test", "siem.corp.test", true),
            (".corp.test", "corp.test.", true),
            ("*", "siem.corp.test", true),
            ("corp.test", "evilcorp.test", false),
            (",. ,", "siem.corp.test", false),
            ("192.0.2.0/24", "192.0.2.7", true),
            ("2.7", "192.0.2.7", false),
            ("[2001:db8::1]", "2001:db8:0::1", true),
        ] {
            assert_eq!(exempts(list, host), is_exempt, "{list} {host}");
        }
    }
}
