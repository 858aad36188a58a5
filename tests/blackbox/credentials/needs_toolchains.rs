use super::Site;
use crate::world::{SECRET, tool};

#[test]
fn npm_installs_from_a_private_registry_with_the_login_in_the_users_npmrc() {
    let site = Site::new("[npm]");
    let publish = r#"cd ~/../net/www; mkdir package; echo '{"name": "@acme/p", "version": "1.0.0"}' >package/package.json
        tar -czf p.tgz package; echo '{"name": "@acme/p", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
            {"name": "@acme/p", "version": "1.0.0", "dist": {"tarball": "https://npm.test/p.tgz"}}}}' | tee @acme%2fp >@acme%2Fp"#;
    site.0.outside(publish).ok();
    site.0.write(
        "package.json",
        r#"{"name": "@acme/mine", "version": "1.0.0"}"#,
    );
    site.0.write(
        ".npmrc",
        "@acme:registry=https://npm.test/\naudit=false\nupdate-notifier=false\nfetch-retries=0\n",
    );
    let script = r#"rm -rf node_modules package-lock.json; npm install --no-save --cache "$(mktemp -d)" @acme/p >&2 &&
        ls node_modules/@acme && ! npm publish --silent"#;
    let base64 = site.0.outside(&format!("printf me:{SECRET} | base64")).ok();
    for login in [
        format!("_authToken={SECRET}"),
        "_authToken=${OUTER}".into(),
        format!("_auth=\"{}\"", base64.trim()),
    ] {
        let npmrc = format!(
            "\u{feff}; mine\r\nhttps-proxy=http://203.0.113.1:9\r\n//npm.test/:{login}\r\n"
        );
        site.0.write("~/.npmrc", npmrc);
        assert_eq!(
            site.works_unseen("FLAGS=--allow-read=~/.npmrc", script),
            "p\n"
        );
        assert!(!site.heard().contains("PUT"));
    }
    assert!(
        site.requests("method, decision")
            .contains(&"PUT deny".into())
    );
    // The machine's own settings for npm may name another authority.
    let script = format!("export npm_config_cafile=$NODE_EXTRA_CA_CERTS; {script}");
    assert!(
        site.is_refused_without("", &script)
            .contains("--credential npm")
    );
}

#[test]
fn pip_and_uv_install_from_a_private_index_with_the_users_login() {
    let site = Site::new("[pypi]");
    let publish = r#"cd ~/../net/www; mkdir -p p-1.dist-info simple/p; echo 'print("installed")' >p.py; cd p-1.dist-info
        printf 'Metadata-Version: 2.1\nName: p\nVersion: 1\n' >METADATA; printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >WHEEL; : >RECORD; cd ..
        python3 -m zipfile -c p-1-py3-none-any.whl p-1.dist-info p.py; echo '<a href="/p-1-py3-none-any.whl">p</a>' >simple/p/index.html"#;
    site.0.outside(publish).ok();
    let tools = tool("python-tools");
    let tools = tools.display();
    let flags = format!("FLAGS=--allow-read={tools}");
    let pip = format!(
        "{tools}/bin/pip install -q --no-input --retries 0 --no-cache-dir --disable-pip-version-check"
    );
    let script =
        |install: &str| format!("cd $(mktemp -d) && {install} --target . p && python3 p.py");
    let url = format!("https://me:{SECRET}@pypi.test/simple");
    let settings = "~/.config/pip/pip.conf";
    site.0.write(
        settings,
        format!("[global]\r\nindex-url =\r\n    {url}\r\n"),
    );
    assert_eq!(site.works_unseen(&flags, &script(&pip)), "installed\n");

    site.0.write(settings, "");
    site.0.write(
        "~/.netrc",
        format!("machine pypi.test\n login me\n password {SECRET}\n"),
    );
    let by_netrc = format!("{flags}; export PIP_INDEX_URL=https://pypi.test/simple");
    assert_eq!(site.works_unseen(&by_netrc, &script(&pip)), "installed\n");
    assert!(
        site.is_refused_without(&by_netrc, &script(&pip))
            .contains("--credential pypi")
    );

    let uv = script(&format!(
        "{tools}/bin/uv pip install -q --no-cache --python /usr/bin/python3"
    ));
    let by_variable = format!("{flags}; export UV_DEFAULT_INDEX={url}");
    assert_eq!(site.works_unseen(&by_variable, &uv), "installed\n");
}

#[test]
fn gh_calls_the_api_with_the_login_that_it_keeps_outside() {
    let site = Site::new("[github]");
    let login = format!("github.com:\n  user: tester\n  oauth_token: {SECRET}\n");
    site.0.write("~/.config/gh/hosts.yml", login);
    let script = "GH_NO_UPDATE_NOTIFIER=1 gh api user --jq .login";
    assert_eq!(site.works_unseen("", script), "tester\n");
    site.policy("[]");
    assert!(
        site.inside(script)
            .exits(4)
            .stderr
            .contains("--credential github")
    );
}
