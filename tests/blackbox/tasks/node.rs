use super::task::{Task, Toolchain, task};

fn package() -> Task {
    task()
        .with(Toolchain::Node)
        .file(
            "package.json",
            r#"{"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"}}"#,
        )
        .file("~/.npmrc", "//registry.invalid/:_authToken=FAKE\n")
}

#[test]
fn npm_installs_a_package_with_a_script_and_removes_it() {
    package().check(
        "npm install --silent greet; npx greet; cat node_modules/greet/.env
        npm uninstall --silent greet; ls node_modules",
        "hello odd\nSHIPPED=yes\n",
    );
}

#[test]
fn npm_installs_from_a_lockfile_and_then_from_its_cache() {
    package().given("npm install --silent --package-lock-only greet semver").check(
        "npm ci --silent; rm -r node_modules; npm ci --silent --offline; npx semver -i minor 1.2.3",
        "1.3.0\n",
    );
}

#[test]
fn npx_runs_a_tool_that_is_not_installed() {
    package().check("npx --yes semver -r '^1' 1.4.0 2.0.0", "1.4.0\n");
}

#[test]
fn npm_links_workspaces_and_packs_one() {
    package()
        .file("packages/a/package.json", r#"{"name": "a", "version": "1.0.0"}"#)
        .file("packages/a/index.js", "module.exports = 'linked'")
        .check(
            "npm pkg set 'workspaces[]=packages/*'; npm install --silent; node -p 'require(\"a\")'; npm pack --silent -w a",
            "linked\na-1.0.0.tgz\n",
        );
}

#[test]
fn npm_runs_tests_and_tags_a_version() {
    package()
        .file(
            "sum.test.js",
            "require('node:test')('sum', () => require('assert').equal(1 + 1, 2))",
        )
        .given("git init -q; git add .; git commit -qm one")
        .check(
            "npm test | grep -c 'pass 1'; npm version patch; git tag",
            "1\nv1.0.1\nv1.0.1\n",
        );
}

#[test]
fn pnpm_hard_links_packages_from_its_store() {
    package()
        .varying(&["node_modules/.{modules.yaml,pnpm-workspace-state*}"])
        .check(
            "pnpm add --silent greet is-odd; pnpm exec greet; stat -c %h node_modules/is-odd/index.js
            rm -r node_modules; pnpm install --silent --offline; cat node_modules/greet/.env",
            "hello odd\n2\nSHIPPED=yes\n",
        );
}

/// The store's path is all that pnpm compares, so the same note means that it works outside again.
#[test]
fn pnpm_adds_to_an_install_from_outside_and_leaves_one_that_works_outside() {
    let store = r#"grep -c "storeDir.*$HOME/.local/share/pnpm/store/v" node_modules/.modules.yaml"#;
    for before in ["pnpm add --silent is-odd", "true"] {
        package()
            .varying(&["node_modules/.{modules.yaml,pnpm-workspace-state*}"])
            .given(before)
            .check(
                &format!("pnpm add --silent semver; pnpm exec semver 1.2.3; {store}"),
                "1.2.3\n1\n",
            );
    }
}

#[test]
fn yarn_adds_a_package() {
    package().check(
        "yarn --silent add --registry $npm_config_registry greet; yarn --silent greet",
        "hello odd\n",
    );
}

#[test]
fn typescript_compiles_incrementally() {
    package()
        .file(
            "tsconfig.json",
            r#"{"compilerOptions": {"outDir": "out", "incremental": true, "lib": ["es5"]}}"#,
        )
        .file("a.ts", "export const n: number = 1\n")
        .check(
            "tsc; sed -i s/1/2/ a.ts; tsc; node -p 'require(\"./out/a\").n'",
            "2\n",
        );
}

#[test]
fn vite_bundles_a_page() {
    package()
        .file("index.html", "<script type=module src=/main.js></script>")
        .file("main.js", "document.title = 'bundled'")
        .check(
            "vite build --logLevel error; grep -oh bundled dist/assets/*.js",
            "bundled\n",
        );
}
