use super::{Net, RULES};

#[test]
fn an_allowed_host_is_reached_in_each_protocol_and_recorded_with_its_bytes() {
    let net = Net::new(RULES);
    net.0.write("/net/www/big", vec![b'x'; 3_000_000]);
    let script = r#"set -e; head -c 1000000 /dev/zero >up
        for how in '' --proxytunnel "--proxy $ALL_PROXY"; do
            curl -sSf $how http://allowed.test/big | wc -c
            curl -sSf $how -H Expect: -T up http://a.cdn.test/up
        done
        curl -sSf https://allowed.test/page"#;
    assert_eq!(
        net.inside(script).ok(),
        "3000000\n".repeat(3) + "the page\n"
    );
    assert_eq!(net.heard().matches("/up?1000000").count(), 3);

    let pair = [
        "/usr/bin/curl allowed.test:80 network.allow:allowed.test",
        "/usr/bin/curl a.cdn.test:80 network.allow:*.cdn.test:80",
    ];
    let opened = net.connections("exe, target, rule", "decision = 'allow' AND detail IS NULL");
    assert_eq!(opened[..6], pair.repeat(3));
    let ended = net.connections(
        "target, detail",
        "detail LIKE 'sent=%' AND target LIKE '%:80'",
    );
    assert_eq!(ended.len(), 6);
    for line in ended {
        let words: Vec<_> = line.split([' ', '=']).collect();
        let thousands = [words[2], words[4]].map(|it| it.parse::<u64>().unwrap() / 1000);
        let expected = if words[0] == "allowed.test:80" {
            [0, 3000]
        } else {
            [1000, 0]
        };
        assert_eq!((thousands, words[6]), (expected, "203.0.113.10"), "{line}");
    }
    let story = net.0.aixgate(&["audit", "show"]).ok();
    assert!(story.contains("\nConnections: 7\n"), "{story}");
    assert_eq!(story.matches("bytes sent, 3,000,").count(), 3, "{story}");
    let recipe = include_str!("../../../docs/network.md")
        .split("```sh\n")
        .nth(1)
        .unwrap();
    let table = net.0.outside(recipe.split("```").next().unwrap()).ok();
    assert!(
        table.contains("a.cdn.test:80") && table.contains("3000"),
        "{table}"
    );
}

#[test]
fn an_answer_that_is_cut_short_does_not_pass_for_the_whole() {
    let net = Net::new(RULES);
    let script = r#"for how in '' --proxytunnel "--proxy $ALL_PROXY"; do
            curl -sf $how allowed.test/reset -o /dev/null || echo cut
        done"#;
    assert_eq!(net.inside(script).ok(), "cut\n".repeat(3));
    assert!(
        net.connections("detail", "detail LIKE '%error=Connection reset%'")
            .len()
            >= 2
    );
}

#[test]
fn an_urgent_byte_does_not_end_a_tunnel() {
    let script = "curl -sS --proxytunnel allowed.test/urgent";
    assert_eq!(Net::new(RULES).inside(script).ok(), "before after\n");
}

#[test]
fn two_hundred_connections_are_open_at_once() {
    let net = Net::new(RULES);
    // The server answers none until all have come.
    let script = r#"for how in '' "--proxy $ALL_PROXY"; do
            yes url=http://allowed.test/crowd | head -100 |
                curl -sSf $how --parallel --parallel-immediate --parallel-max 100 -K - &
        done; wait"#;
    assert_eq!(net.inside(script).ok(), "the page\n".repeat(200));
    let by = net.connections("pid", "detail LIKE 'sent=%' AND exe = '/usr/bin/curl'");
    assert_eq!(by.iter().filter(|pid| **pid == by[0]).count(), 100);
    assert_eq!(by.len(), 200);
}

#[test]
fn a_server_started_inside_is_reached_inside_and_the_hosts_only_if_allowed() {
    let script = r#"echo mine >page; python3 -m http.server -b 127.0.0.1 8080 2>/dev/null >&2 &
        until curl -sf --noproxy '*' localhost:8080/page; do sleep .05; done
        curl -sSf --noproxy '' 127.0.0.1:8080/page
        curl -sf --noproxy '' 127.0.0.1/page || echo refused"#;
    assert_eq!(Net::new(RULES).inside(script).ok(), "mine\nmine\nrefused\n");
    let net = Net::new("{allow: [127.0.0.1, localhost]}");
    assert_eq!(net.inside(script).ok(), "mine\nmine\nthe page\n");
    assert_eq!(net.heard().lines().count(), 1);
}

#[test]
fn an_upstream_proxy_carries_what_is_allowed_and_its_password_stays_outside() {
    let net = Net::new("{allow: [allowed.test, unknown.test]}");
    let script = r#"export {http,https}_proxy=http://me:hush@10.9.9.9:3128 no_proxy=allowed.test
        boxed 'curl -sS http://unknown.test/x; curl -sSp http://unknown.test/x
            curl -sS http://allowed.test/page; curl -sf http://unlisted.test/page; env | grep -c hush; true'"#;
    assert_eq!(
        net.outside(script).ok(),
        "from upstream\nthrough upstream\nthe page\n0\n"
    );
    let heard = net.heard();
    let heard: Vec<_> = heard.lines().filter(|it| !it.starts_with("udp")).collect();
    assert_eq!(
        heard,
        [
            "upstream GET http://unknown.test/x Basic bWU6aHVzaA==",
            "upstream CONNECT unknown.test:80 Basic bWU6aHVzaA==",
            "web allowed.test /page None",
        ]
    );

    let refused = net
        .outside("https_proxy=socks5://me:hush@10.9.9.9 boxed 'touch ran'")
        .exits(125);
    assert!(refused.stderr.contains("set HTTPS_PROXY to an http:// one"));
    assert!(!refused.stderr.contains("hush") && !net.0.path("ran").exists());
}

#[test]
fn what_is_not_a_request_harms_no_other_and_a_dead_port_is_told_apart() {
    let net = Net::new(RULES);
    let script = r#"for junk in '' '\5' '\5\1\0\5\3\0\1\0\0\0\0\0\0' '\5\1\0\5\1\0\3\2\377\33\0\120' 'GET / HTTP/1.1\r\n\r\n' '\0\0\0'; do
            printf "$junk" >/dev/tcp/127.0.0.1/61080
        done
        curl -sS http://allowed.test:9/; curl -sS http://allowed.test/page"#;
    let output = net.inside(script).ok();
    assert!(output.starts_with("aixgate: cannot reach allowed.test:9: Connection refused"));
    assert!(output.ends_with("\nthe page\n"));
}

#[test]
fn what_was_sent_just_before_the_end_arrives_and_an_open_connection_is_counted() {
    let net = Net::new(RULES);
    let script = r#"exec 3<>/dev/tcp/127.0.0.1/61080
        printf 'CONNECT allowed.test:80 HTTP/1.1\r\n\r\n' >&3; read -r <&3; read -r <&3
        printf 'GET /page HTTP/1.0\r\n\r\n' >&3"#;
    net.0.write("script.sh", script);
    net.outside("boxed '. ./script.sh' && until [ -s $NET/heard ]; do sleep .05; done")
        .ok();
    assert_eq!(
        net.connections("target", "detail LIKE 'sent=22 %'"),
        ["allowed.test:80"]
    );
}

#[test]
fn a_host_that_was_merely_unlisted_is_suggested_and_then_reached() {
    let net = Net::new(RULES);
    let script = "for host in unlisted.test bad.cdn.test private.cdn.test 10.9.9.9 localhost; do
        curl -sf --noproxy '' http://$host/page; done; true";
    assert_eq!(net.inside(script).ok(), "");
    let policy = net.0.aixgate(&["policy", "suggest"]).ok();
    let (rules, withheld) = policy.split_once("\n# Not suggested:").unwrap();
    assert!(
        rules.ends_with("\nnetwork:\n  allow:\n    - 'unlisted.test:80'\n"),
        "{policy}"
    );
    for host in ["bad.cdn.test", "private.cdn.test", "10.9.9.9"] {
        assert!(withheld.contains(&format!(" {host}:80: ")), "{policy}");
    }
    net.0.write("before.yaml", net.0.read("p.yaml"));
    net.0.write(
        "p.yaml",
        format!("profile: p\nextends: before.yaml\n{policy}"),
    );
    assert_eq!(net.inside(script).ok(), "the page\n");
}

#[test]
fn a_plain_request_loses_the_headers_of_its_own_hop_and_names_the_proxy() {
    let script = "curl -sSi -H 'Connection: X-Hop' -H 'X-Hop: 1' -H 'X-Kept: 1' \
        --request-target 'http://allowed.test?headers' allowed.test | grep -iE '^(via|x-)' | tr -d '\\r'";
    let output = Net::new(RULES).inside(script).ok().to_lowercase();
    assert_eq!(output, "via: 1.0 aixgate\nx-kept: 1\nvia: 1.1 aixgate\n");
}

#[test]
fn a_proxy_in_gits_settings_gives_way_and_that_is_told() {
    let net = Net::new(RULES);
    let set_up = "git init -q --bare ~/../net/www/r; git -C ~/../net/www/r update-server-info
        for key in http.proxy http.http://a.cdn.test.proxy; do git config --global $key 10.9.9.9:3128; done";
    net.0.outside(set_up).ok();
    let ran =
        net.inside("git ls-remote http://allowed.test/r && git ls-remote http://a.cdn.test/r");
    assert!(ran.exits(0).stderr.contains("`http.proxy` is not used"));
    assert!(net.heard().contains("web a.cdn.test /r/info/refs"));
}

#[test]
fn a_published_port_leads_from_the_hosts_loopback_to_the_server_inside() {
    let net = Net::new("{allow: [], publish: [3000, 3001]}");
    let script = r#"echo mine >page
        boxed 'for at in "127.0.0.1 3000" "::1 3001" "127.0.0.1 3002"; do
                python3 -m http.server -b $at 2>/dev/null >&2 &
            done
            until curl -sf localhost:300{0,1,2} --fail-early >/dev/null; do sleep .05; done
            touch up; until [ -e over ]; do sleep .05; done' &
        until [ -e up ]; do sleep .05; done
        for at in 127.0.0.1:3000 '[::1]:3000' 127.0.0.1:3001 127.0.0.1:3002 203.0.113.10:3000; do
            curl -sf $at/page || echo closed
        done
        boxed 'touch ran'; touch over; wait"#;
    let ran = net.outside(script).exits(0);
    assert_eq!(ran.stdout, "mine\nmine\nmine\nclosed\nclosed\n");
    assert!(ran.stderr.contains("cannot listen on 127.0.0.1:3000") && !net.0.path("ran").exists());
    assert_eq!(
        net.connections("rule", "detail = 'inbound'"),
        [
            "network.publish:3000",
            "network.publish:3000",
            "network.publish:3001"
        ]
    );
}
