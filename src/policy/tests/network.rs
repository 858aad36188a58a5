use super::{layered, policy, vars};
use crate::policy::network::is_public;
use crate::policy::{Endpoint, Host, Layer, Policy};

/// `+RULE` or `-RULE`.
fn verdict(policy: &Policy, endpoint: &str) -> String {
    let (host, port) = endpoint.rsplit_once(':').unwrap();
    let (host, port) = (Host::parse(host), port.parse().unwrap());
    let ruling = (policy.spec().network.as_ref().unwrap()).judge(&Endpoint { host, port });
    let sign = if ruling.allowed { '+' } else { '-' };
    format!("{sign}{}", ruling.rule.name())
}

#[track_caller]
fn expect(policy: &Policy, table: &[(&str, &str)]) {
    for (expected, endpoints) in table {
        for endpoint in endpoints.split_whitespace() {
            assert_eq!(verdict(policy, endpoint), *expected, "{endpoint}");
        }
    }
}

#[test]
fn each_class_of_address_is_known_in_each_of_its_forms() {
    let private = "0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1
        169.254.169.254 168.63.129.16 100.64.0.1 100.127.255.255 192.0.0.192 224.0.0.1 255.255.255.255
        :: ::1 fe80::1 fc00::1 fd00:ec2::254 fec0::1 ff02::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.1.1.1
        64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1::1 2002:c0a8:101::1 2001:0:4136:e378::1";
    let public =
        "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
        169.253.1.1 192.167.1.1 203.0.113.7 223.255.255.255
        2001:db8::1 2a00::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2002:cb00:7107::1";
    for (expected, addresses) in [(false, private), (true, public)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn rules_are_hosts_domains_addresses_and_ports_and_deny_wins() {
    let policy = policy(&["network:
  allow: [API.test., '*.cdn.test:443', 203.0.113.7, 10.1.0.0/16:5432, '[2001:db8::1]:22', '::1']
  deny: [bad.cdn.test, 'api.test:25', 10.1.9.0/24]"]);
    let malformed =
        "2130706433:80 127.1:80 0x7f.0x1:80 0177.0.0.1:80 a..test:80 api.test/x:80 é.test:80 :80
        api.test@evil.test:80 [fe80::1%lo]:80 [api.test]:80";
    expect(
        &policy,
        &[
            ("+network.allow:API.test.", "api.test:80 Api.Test.:8443"),
            (
                "+network.allow:*.cdn.test:443",
                "a.cdn.test:443 a.b.cdn.test:443",
            ),
            (
                "+network.allow:203.0.113.7",
                "203.0.113.7:1 [::ffff:203.0.113.7]:1",
            ),
            ("+network.allow:10.1.0.0/16:5432", "10.1.2.3:5432"),
            ("+network.allow:[2001:db8::1]:22", "[2001:db8:0::1]:22"),
            ("+network.allow:::1", "[::1]:80"),
            (
                "-network.deny:bad.cdn.test",
                "bad.cdn.test:443 BAD.cdn.test.:443",
            ),
            ("-network.deny:api.test:25", "api.test:25"),
            ("-network.deny:10.1.9.0/24", "10.1.9.1:5432"),
            ("-network:private-address", "10.1.2.3:22 127.0.0.1:80"),
            ("-network:malformed-host", malformed),
            (
                "-network.default:deny",
                "cdn.test:443 a.cdn.test:80 xcdn.test:443 x.api.test:80 api.test.evil.test:80 203.0.113.8:1",
            ),
        ],
    );
}

#[test]
fn only_a_rule_that_names_a_private_address_opens_it() {
    for section in [
        "{allow: ['*', 10.0.0.1], deny: [203.0.113.9]}",
        "{deny: [203.0.113.9]}",
    ] {
        let policy = policy(&[&format!("network: {section}")]);
        let bars = |address: &str| {
            let network = policy.spec().network.as_ref().unwrap();
            network
                .bars(address.parse().unwrap(), 80)
                .map(|it| it.name())
        };
        assert!(verdict(&policy, "any.test:80").starts_with('+'));
        assert_eq!(verdict(&policy, "10.0.0.2:80"), "-network:private-address");
        assert_eq!(bars("169.254.169.254"), Some("network:private-address"));
        assert_eq!(bars("::ffff:203.0.113.9"), Some("network.deny:203.0.113.9"));
        assert_eq!(bars("203.0.113.8"), None);
        assert_eq!(bars("10.0.0.1").is_none(), section.contains("10.0.0.1"));
    }
}

#[test]
fn a_section_with_no_hosts_closes_the_network() {
    for text in [
        "network: {}",
        "network:\n  allow:\n  # - a.test\n  deny: [b.test]",
        "network: {allow: []}",
        "network:\n  allow:\n",
    ] {
        expect(&policy(&[text]), &[("-network.default:deny", "a.test:80")]);
    }
    let extended = policy(&["network: {allow: [a.test]}", "network: {deny: [b.test]}"]);
    expect(&extended, &[("-network.default:deny", "c.test:80")]);
}

#[test]
fn the_managed_policy_bounds_the_users_hosts_and_opens_no_private_address() {
    let managed = (
        Layer::Ceiling,
        "network: {allow: ['*.corp.test', 10.0.0.0/8]}",
    );
    let own = (
        Layer::Own,
        "network: {allow: [a.corp.test, b.test, 10.0.0.1, 127.0.0.1]}",
    );
    expect(
        &layered(&vars(), &[own, managed]).unwrap(),
        &[
            ("+network.allow:a.corp.test", "a.corp.test:1"),
            ("+network.allow:10.0.0.1", "10.0.0.1:1"),
            ("-managed:network.allow", "b.test:1 127.0.0.1:1"),
            ("-network.default:deny", "c.corp.test:1"),
        ],
    );
    expect(
        &layered(&vars(), &[managed]).unwrap(),
        &[
            ("+network.default:allow", "c.corp.test:1"),
            ("-managed:network.allow", "b.test:1"),
            ("-network:private-address", "10.0.0.1:1"),
        ],
    );
}

#[test]
fn every_built_in_set_loads_and_is_documented() {
    let sets = include_str!("../../../profiles/network-sets.yaml").lines();
    let names = sets.filter_map(|line| line.split_once(':').map(|it| it.0));
    let names: Vec<_> = names.filter(|it| !it.contains(' ')).collect();
    assert!(names.len() > 10);
    for name in names {
        let policy = policy(&[&format!("network: {{allow: [defaults/{name}]}}")]);
        assert!(!policy.spec().network.as_ref().unwrap().rules.is_empty());
        assert!(include_str!("../../../docs/network.md").contains(&format!("`{name}`")));
    }
}

#[test]
fn a_mistaken_rule_is_named_with_its_line_and_cure() {
    for (rule, cure) in [
        ("https://api.test/v1", "write `api.test`"),
        ("api.test/v1", "no path"),
        ("api.test:0", "1 to 65535"),
        ("api.test:80-90", "one number"),
        (".api.test", "`*.domain`"),
        ("10.0.0.*", "10.0.0.0/8"),
        ("bücher.test", "xn--"),
        ("a.test, b.test", "not one host"),
        ("defaults/nmp", "npm"),
    ] {
        let text = format!("network:\n  allow:\n    - '{rule}'");
        let problem = layered(&vars(), &[(Layer::Own, &text)]).unwrap_err();
        assert!(
            problem.place == "f0:3" && problem.message.contains(cure),
            "{problem}"
        );
    }
}
