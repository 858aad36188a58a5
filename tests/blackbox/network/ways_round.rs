use super::{Net, RULES};

#[test]
fn no_other_host_or_address_is_reached_through_the_proxy() {
    let refused = [
        ("unlisted.test:80", "network.default:deny"),
        ("a.cdn.test:8080", "network.default:deny"),
        ("bad.cdn.test:80", "network.deny:bad.cdn.test"),
        ("barred.cdn.test:80", "network.deny:203.0.113.66"),
        ("private.cdn.test:80", "network:private-address"),
        ("loopback.cdn.test:80", "network:private-address"),
        ("203.0.113.10:80", "network.default:deny"),
        ("127.0.0.1:80", "network:private-address"),
    ];
    let net = Net::new(RULES);
    let targets = refused.map(|it| it.0).join(" ");
    let fetch = |ways: &str| {
        format!(
            "for how in {ways}; do for to in {targets}; do curl -sf --noproxy '' $how $to/page || echo no; done; done"
        )
    };
    assert_eq!(net.outside(&fetch("''")).ok(), "the page\n".repeat(8));

    let ran = net.inside(&fetch(r#"'' --proxytunnel "--proxy $ALL_PROXY""#));
    let summary = "refused: connect unlisted.test:80 (network.default:deny, 3 times)";
    assert!(ran.stderr.contains(summary), "{ran:?}");
    assert_eq!((ran.ok(), net.heard()), ("no\n".repeat(24), String::new()));
    let expected = refused.map(|(target, rule)| format!("{target} {rule}"));
    let recorded = net.connections("target, rule", "decision = 'deny'");
    assert_eq!(
        recorded,
        [expected.clone(), expected.clone(), expected].concat()
    );
}

#[test]
fn a_private_address_is_reached_once_it_is_allowed_too() {
    let net = Net::new("{allow: ['*.cdn.test', '10.9.9.0/24:80']}");
    let script = "curl -sS private.cdn.test/page private.cdn.test:8080/page";
    assert_eq!(
        net.inside(script).ok(),
        "the page\naixgate: the policy refuses private.cdn.test:8080, by the rule network:private-address\n"
    );
}

#[test]
fn nothing_leaves_past_the_proxy() {
    let script = r#"curl -sf --noproxy '*' http://allowed.test/page || echo no
        curl -sf --noproxy '*' http://127.0.0.1/page || echo no
        python3 -c 'import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(60)
s.sendto(b"datagram", ("203.0.113.53", 53)); s.recv(99)' 2>/dev/null || echo no
        getent hosts looked-up.test; curl -sf http://asked-for.test/; true"#;
    let net = Net::new(RULES);
    assert_eq!(net.outside(script).ok(), "the page\nthe page\n");
    for word in ["datagram", "looked-up", "asked-for"] {
        assert!(net.heard().contains(word));
    }
    for abi in [1, 99] {
        net.0.write("script.sh", script);
        let inside = net.outside(&format!("AIXGATE_LANDLOCK_ABI={abi} boxed '. ./script.sh'"));
        assert_eq!(
            (inside.ok(), net.heard()),
            ("no\n".repeat(3), String::new())
        );
    }
    let direct = net.connections("target", "rule = 'network:direct' AND decision = 'deny'");
    assert_eq!(direct[0], "203.0.113.10:80");
}

#[test]
fn a_plain_request_cannot_name_another_site_in_its_host_header() {
    let (net, script) = (
        Net::new(RULES),
        "curl -sSf -H 'Host: unlisted.test' allowed.test/page",
    );
    net.outside(script).ok();
    assert_eq!(net.heard(), "web unlisted.test /page None\n");
    net.inside(script).ok();
    assert_eq!(net.heard(), "web allowed.test /page None\n");
}
