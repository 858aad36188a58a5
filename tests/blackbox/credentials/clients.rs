use super::{API, SEARCH, Site};
use crate::world::SECRET;

const NETWORK: &str = "network: {allow: [api.test, other.test, '127.0.0.1', localhost]}";

/// A server with the repositories acme/shop and acme/other, and a user whose helper has its login.
fn git_site(policy: &str, host: &str) -> Site {
    let site = Site::new(policy);
    let login = format!("https://me:{SECRET}@{host}\n");
    site.0.write("~/.git-credentials", login);
    let set_up = "git config --global credential.helper store
        for name in shop other; do git init -q --bare ~/../net/www/acme/$name.git; done";
    site.0.outside(set_up).ok();
    site
}

#[test]
fn curl_uses_a_token_that_is_nowhere_inside_with_an_open_or_a_closed_network() {
    let script = "ask -f https://api.test/hello?q=1 && curl -sSf -u me:$TOKEN https://api.test/";
    for network in ["", NETWORK] {
        let site = Site::new(&format!("{API}\nenv: {{pass_through: ['*']}}\n{network}"));
        assert_eq!(
            site.works_unseen("export COPY=x$OUTER", script),
            "welcome\nwelcome\n"
        );
        assert_eq!(
            site.requests("credential, method, host, port, path, status, sent, received, exe"),
            [
                "api GET api.test 443 /hello 200 0 8 /usr/bin/curl",
                "api GET api.test 443 / 200 0 8 /usr/bin/curl"
            ]
        );
        let carried = "SELECT * FROM connections WHERE host = 'api.test' AND port = 443
            AND sent > 300 AND received > 300 AND address = '203.0.113.10' AND ended >= ts";
        assert_eq!(site.0.query(carried).len(), 2);
        site.is_refused_without("", script);
        assert_ne!(site.outside(SEARCH).ok(), "found 0\n");
        assert_eq!(site.0.outside("find ~/.cache -name '*.pem'").ok(), "");
    }
}

#[test]
fn a_host_on_loopback_is_served_by_each_protocol_of_the_proxy() {
    let entry = "[{name: api, from: {env: OUTER}, env: TOKEN, header: X-Vault-Token,
        hosts: ['127.0.0.1:8443', 'localhost:8443', 'http://127.0.0.1:8080']}]";
    let script = r#"for url in https://{127.0.0.1,localhost}:8443 http://127.0.0.1:8080; do
            ask -f $url && ask -fp $url && ask -f --proxy socks5h${HTTP_PROXY#http} $url
        done; curl -sSf -H "X-Vault-Token: $TOKEN" https://localhost:8443"#;
    for network in ["", NETWORK] {
        let site = Site::new(&format!("{entry}\n{network}"));
        assert_eq!(site.works_unseen("", script), "welcome\n".repeat(10));
    }
}

#[test]
fn other_hosts_are_reached_unopened_and_network_still_decides() {
    let site = Site::new(API);
    let script = "for host in other api; do curl -sv https://$host.test 2>&1 | grep -o 'issuer: CN=[A-Za-z]*'; done";
    assert_eq!(
        site.inside(script).ok(),
        "issuer: CN=Company\nissuer: CN=aixgate\n"
    );
    site.policy(&format!("{API}\nnetwork: {{allow: [other.test]}}"));
    let refused = site.inside("ask https://api.test");
    assert!(
        refused
            .stderr
            .contains("no effect: `network` does not allow api.test:443")
    );
    assert!(refused.stderr.contains("403") && site.heard().is_empty());
}

#[test]
fn git_clones_and_pushes_with_the_login_of_the_users_helper() {
    let site = git_site("[]", "git.test");
    // The file is more than git sends in one piece.
    let script = "git clone -q https://git.test/acme/shop.git 2>/dev/null && cd shop && head -c 3000000 /dev/urandom >big &&
        git add big && git commit -qm big && git push -q origin HEAD && git clone -q git@git.test:acme/shop.git again &&
        cmp big again/big";
    let said = site.is_refused_without("", &format!("{script} || {{ aixgate why >&2; false; }}"));
    assert_eq!(
        said.matches("--credential git:git.test").count(),
        2,
        "{said}"
    );
    assert!(
        site.0
            .aixgate(&["why"])
            .ok()
            .contains("--credential git:git.test")
    );

    site.works_unseen("FLAGS='--credential git:git.test'", script);
    assert!(
        site.heard()
            .contains(&format!("git-receive-pack me:{SECRET}"))
    );
    let story = site.0.aixgate(&["audit", "show"]).ok();
    let story = Vec::from_iter(story.split_whitespace()).join(" ");
    assert!(story.contains("pushed to git.test/acme/shop "), "{story}");
    assert!(story.contains("no attempt on a secret"), "{story}");
    assert!(site.0.read("~/.git-credentials").contains(SECRET));
    let init = site
        .0
        .outside("cd shop && aixgate init && cat .aixgate.yaml");
    assert!(init.stderr.contains("--credential git:git.test"));
    assert!(init.ok().contains("# credentials: ['git:git.test']"));
}

#[test]
fn github_takes_a_variable_or_gits_helper_and_a_policy_narrows_it_to_one_repository() {
    let narrowed = "[{name: github, allow: ['GET /**', 'POST /acme/shop.git/**']}]";
    let site = git_site(narrowed, "github.com");
    site.0
        .outside("git init -q; git commit -q --allow-empty -m one")
        .ok();
    let script = r#"git push -q https://github.com/acme/shop.git HEAD:refs/heads/$RANDOM &&
        curl -sSf -H "Authorization: token $GH_TOKEN" https://api.github.com/ &&
        ! git push -q https://github.com/acme/other.git HEAD 2>/dev/null && aixgate why"#;
    for set_up in ["", "rm ~/.git-credentials; export GITHUB_TOKEN=$OUTER"] {
        let output = site.works_unseen(&format!("FLAGS='--credential github'; {set_up}"), script);
        assert!(output.starts_with("welcome\n"), "{output}");
        assert!(output.contains("POST github.com:443/acme/other.git/git-receive-pack"));
        assert!(!site.heard().contains("POST github.com/acme/other.git"));
    }
}

#[test]
fn an_answer_streams_and_a_large_upload_passes_whole() {
    let site = Site::new(API);
    let script = r#"ask -N https://api.test/events | { read line; touch seen; echo $line; cat; }
        head -c 30000000 /dev/urandom >up; sha256sum <up >sum
        ask -T up https://api.test/sum | cmp - sum && ask -T - https://api.test/sum <up | cmp - sum && echo whole
        ask https://api.test/unmeasured https://api.test/a; ask -I https://api.test/a | grep -i ^content-length | cut -d: -f2
        ask https://api.test/short -o /dev/null 2>/dev/null || echo cut"#;
    assert_eq!(
        site.inside(script).ok(),
        "first\nsecond\nwhole\nto the end\nwelcome\n 8\r\ncut\n"
    );
    assert_eq!(site.requests("method, sent")[1..3], ["PUT 30000000"; 2]);
}

#[test]
fn it_works_behind_a_companys_proxy_whose_password_stays_outside() {
    let site = git_site("['git:corp.test']", "corp.test");
    let set_up = r"export https_proxy='http://CORP\me:hush@203.0.113.1:3128' HTTPS_PROXY=
        git config --global http.sslCAInfo $SSL_CERT_FILE; git config --global http.https://corp.test.proxy 203.0.113.1:9
        unset SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT";
    let script = "git ls-remote https://corp.test/acme/shop.git && ! env | grep hush";
    site.works_unseen(set_up, script);
    assert!(
        site.heard()
            .starts_with("upstream corp.test:443 Basic Q09SUFxtZTpodXNo\n")
    );
}
