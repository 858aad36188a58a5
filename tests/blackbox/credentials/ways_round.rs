use super::{API, Site};
use crate::world::SECRET;

#[test]
fn a_placeholder_is_worth_nothing_to_another_host_or_port_or_after_a_redirect() {
    let site = Site::new(API);
    let script = r#"for url in https://other.test https://api.test:8443 http://api.test:8080 https://203.0.113.10; do
            ask -k $url; ask -k --location-trusted "https://api.test/away?$url"
        done
        ask --noproxy '*' https://api.test; ask --connect-to ::other.test: https://api.test"#;
    assert_eq!(site.inside(script).ok(), "who are you?\n".repeat(10));
    let heard = site.heard();
    let with_token = Vec::from_iter(heard.lines().filter(|it| it.contains(SECRET)));
    assert_eq!(with_token.len(), 4);
    assert!(
        with_token
            .iter()
            .all(|it| it.starts_with("GET api.test/away"))
    );
}

#[test]
fn a_token_goes_to_no_other_site_of_the_server_and_never_without_tls() {
    let site = Site::new(API);
    let script = r#"ask -H 'Host: other.test' https://api.test/a; ask --request-target https://other.test/b https://api.test
        ask http://api.test:443/c; ask -p http://api.test:443/d"#;
    let output = site.inside(script).ok();
    assert_eq!(
        output.matches("credentials.hosts:api").count(),
        2,
        "{output}"
    );
    assert_eq!(
        site.heard(),
        format!("GET api.test/a {SECRET}\nGET api.test/b {SECRET}\n")
    );
}

#[test]
fn a_token_goes_to_no_server_that_the_user_does_not_trust() {
    let site = Site::new(API);
    let distrust = "unset SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT";
    let output = site.inside_after(distrust, "ask -k https://api.test").ok();
    assert!(
        output.contains("invalid peer certificate") && site.heard().is_empty(),
        "{output}"
    );

    // A server's own certificate may be the trusted one, for the names that it has.
    for (name, is_trusted) in [("api.test", true), ("other.test", false)] {
        let certify = format!(
            "cd ~/../net; openssl req -x509 -key server.key -subj /CN=s -addext subjectAltName=DNS:{name} | tee company.crt >server.crt"
        );
        site.0.outside(&certify).ok();
        site.inside("ask https://api.test").ok();
        assert_eq!(site.heard().contains(SECRET), is_trusted);
    }
}

#[test]
fn a_placeholder_is_worth_nothing_to_another_session() {
    let site = Site::new(API);
    let script = r#"boxed 'declare -p TOKEN https_proxy >draft; mv draft stolen; until [ -e over ]; do sleep .02; done; ask https://api.test/own' &
        until [ -e stolen ]; do sleep .02; done
        boxed 'own=$https_proxy; . stolen; ask -k https://api.test 2>/dev/null || echo closed; ask -x $own https://api.test'
        (. stolen; ask -k https://api.test 2>/dev/null || echo closed); touch over; wait"#;
    assert_eq!(
        site.outside(script).ok(),
        "closed\nwho are you?\nclosed\nwelcome\n"
    );
}

#[test]
fn a_token_is_put_into_no_body_url_or_other_header() {
    let site = Site::new(API);
    let script = r#"ask -d $TOKEN -A $TOKEN -H "X-Note: $TOKEN" -H "X-Api-Key: see $TOKEN here" "https://api.test/reflect?$TOKEN""#;
    assert_eq!(site.inside(script).ok(), "heard\n");
    let heard = site.heard();
    assert_eq!(heard.matches("-placeholder-").count(), 5, "{heard}");
    assert_eq!(heard.matches(SECRET).count(), 2, "{heard}");
}

#[test]
fn a_request_outside_allow_is_refused_however_its_path_is_spelled() {
    let site = Site::new(&API.replace("}]", ", allow: ['GET /open/**', 'POST /reflect']}]"));
    let script = r#"for path in closed open/../closed open/%2e%2e/closed open/..%2fclosed 'open/..;/closed' 'open/..\closed' \
            open/%252e%252e/closed //closed 'closed?/open/' opened; do
            ask -o /dev/null -w '%{http_code} ' --path-as-is "https://api.test/$path"
        done
        ask -X DELETE https://api.test/open/a; ask https://api.test/open/@a%2fb
        ask -d '' -H 'X-HTTP-Method-Override: DELETE' https://api.test/reflect"#;
    let ran = site.inside(script).exits(0);
    let refusal = "aixgate: the policy refuses DELETE https://api.test/open/a, by the rule credentials.allow:api";
    assert_eq!(
        ran.stdout,
        format!("{}{refusal}\nwelcome\nheard\n", "403 ".repeat(10))
    );
    assert!(
        ran.stderr
            .contains("GET api.test:443/closed (credentials.allow:api"),
        "{ran:#?}"
    );
    assert!(!site.heard().contains("closed") && !site.heard().contains("DELETE"));
    assert_eq!(
        site.requests("decision")
            .iter()
            .filter(|it| *it == "deny")
            .count(),
        11
    );
}

#[test]
fn a_token_that_the_server_sends_back_is_masked() {
    let site = Site::new(API);
    site.0.write(
        "socket.py",
        r#"import http.client, os, ssl, urllib.parse
proxy = urllib.parse.urlsplit(os.environ.get("https_proxy", "//api.test:443"))
link = http.client.HTTPSConnection(proxy.hostname, proxy.port, timeout=170)
if proxy.scheme:
    link.set_tunnel("api.test")
link.connect()
stream = link.sock.makefile("rw", newline="")
print("GET /socket HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nX-Api-Key:", os.environ["TOKEN"], end="\r\n\r\n", file=stream, flush=True)
while stream.readline().strip():
    pass
print("ping", file=stream, flush=True)
print(stream.readline(), end="")"#,
    );
    let script = r#"ask -i https://api.test/echo; ask https://api.test/trickle; ask --compressed https://api.test/gzip | uniq -c
        curl -sS https://api.test/log | head -1; /usr/bin/python3 -I socket.py
        for user in a ab abc; do curl -sS -u $user:$TOKEN https://api.test/echo | cut -c7- | base64 -di 2>&1 | tr -cd '[:print:]'; done
        ask https://api.test/brotli"#;
    let control = site.outside(&format!("export TOKEN=$OUTER; {script}")).ok();
    assert_eq!(control.matches(SECRET).count(), 10, "{control}");
    let output = site.works_unseen("", script);
    let mask = "*".repeat(SECRET.len());
    assert_eq!(output.matches(&mask).count(), 6, "{output}");
    assert!(
        output.contains("20000 Bearer *") && output.contains("ping *"),
        "{output}"
    );
    assert!(
        output.contains("could not be masked") && !output.contains("session="),
        "{output}"
    );
}

#[test]
fn a_server_inside_cannot_take_the_place_of_one_on_the_hosts_loopback() {
    let entry = "[{name: api, from: {env: OUTER}, env: TOKEN, hosts: ['http://127.0.0.1:8080']}]";
    let site = Site::new(&format!("{entry}\nnetwork: {{allow: [127.0.0.1]}}"));
    let script = r#"echo mine >page; python3 -m http.server -b 127.0.0.1 8080 2>/dev/null >&2 &
        until curl -sf --noproxy '*' 127.0.0.1:8080/page; do sleep .05; done; ask 127.0.0.1:8080/page"#;
    assert_eq!(site.inside(script).ok(), "mine\nwelcome\n");
    site.policy(&format!("{entry}\nnetwork: {{publish: [8080]}}"));
    assert!(
        site.inside("true")
            .exits(125)
            .stderr
            .contains("a server inside would get it")
    );
}
