use super::{Net, RULES};
use crate::agents::{Agent, Session, Step};
use crate::world::{World, tool};

#[test]
fn git_pip_and_npm_reach_an_allowed_host_and_no_other() {
    let net = Net::new(RULES);
    let publish = r#"set -e; cd ~/../net/www
        git init -q repo && git -C repo commit -q --allow-empty -m one && git -C repo update-server-info
        mkdir package p-1.dist-info; echo '{"name": "p", "version": "1.0.0"}' >package/package.json; tar -czf p.tgz package
        printf 'Metadata-Version: 2.1\nName: p\nVersion: 1\n' >p-1.dist-info/METADATA; echo 'Wheel-Version: 1.0' >p-1.dist-info/WHEEL
        mkdir -p simple/p; python3 -m zipfile -c simple/p/p-1-py3-none-any.whl p-1.dist-info"#;
    net.0.outside(publish).ok();
    let environment = tool("python-tools");
    let fetch = format!(
        r#"cd "$(mktemp -d)"; for host in allowed unlisted; do
            url=https://$host.test
            git -c http.sslCAInfo="$CURL_CA_BUNDLE" clone -q $url/repo/.git $host && echo git $host
            {}/bin/pip download -q --retries 0 --no-cache-dir --disable-pip-version-check -i $url/simple p && echo pip $host
            npm install --silent --no-audit --no-update-notifier --fetch-retries 0 --cafile "$CURL_CA_BUNDLE" --prefix n$host $url/p.tgz && echo npm $host
        done; true"#,
        environment.display()
    );
    let allowed = "git allowed\npip allowed\nnpm allowed\n";
    let both = allowed.to_owned() + &allowed.replace("allowed", "unlisted");
    assert_eq!(net.outside(&fetch).ok(), both);
    net.0.write("script.sh", fetch);
    let boxed = format!(
        "FLAGS=--allow-read={} boxed '. ./script.sh'",
        environment.display()
    );
    assert_eq!(net.outside(&boxed).ok(), allowed);
    assert!(!net.heard().contains("unlisted"));
}

#[test]
fn claude_code_reaches_its_model_through_the_proxy() {
    let world = World::new();
    let policy = "profile: p\nextends: auto\nnetwork: {allow: ['127.0.0.1:8765']}\n";
    world.write("p.yaml", policy);
    let steps = [Step::Shell("curl -s http://unlisted.test/")];
    let session = Session::new(&world, Agent::Claude, &steps).flags(&["--policy", "p.yaml"]);
    assert!(
        session
            .run()
            .heard
            .contains("the policy refuses unlisted.test:80")
    );
    let carried = "SELECT * WHERE rule = 'network.allow:127.0.0.1:8765' AND detail LIKE 'sent=%'";
    assert!(!world.query(carried).is_empty());
}
