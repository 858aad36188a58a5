use super::task::{REGISTRIES, Task, Toolchain, task};

/// rustup's layout, with a mirror in the user's cargo settings.
fn rustup() -> Task {
    let mirror = format!(
        "source.crates-io.replace-with = 'ours'\nsource.ours.registry = 'sparse+{REGISTRIES}/cargo/'\n"
    );
    task()
        .with(Toolchain::Rust)
        .file("~/.rustup/settings.toml", "version = '12'\ndefault_toolchain = 'ours'\n")
        .file("~/.cargo/config.toml", &mirror)
        .given("for tool in cargo{,-fmt,-clippy} clippy-driver rust{c,doc,fmt}; do ln -s rustup ~/.cargo/bin/$tool; done")
        .varying(&["target"])
}

fn package() -> Task {
    rustup().file(
        "Cargo.toml",
        "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n",
    )
}

#[test]
fn cargo_starts_a_package_and_rebuilds_it_after_an_edit() {
    rustup().check(
        "cargo init -q --name app; cargo run -q; sed -i s/world/again/ src/main.rs; cargo run -q
        cargo build -v 2>&1 | grep -c Fresh",
        "Hello, world!\nHello, again!\n1\n",
    );
}

#[test]
fn cargo_adds_and_builds_a_dependency_with_a_build_script() {
    package()
        .file("src/main.rs", "fn main() { println!(\"{}\", greet::WORD) }")
        .check("cargo add -q greet@1; cargo run -q", "hello\n");
}

#[test]
fn cargo_runs_unit_tests_and_doctests() {
    package()
        .file("src/lib.rs", "/// ```\n/// assert_eq!(app::two(), 2);\n/// ```\npub fn two() -> u8 { 2 }\n#[test] fn even() { assert_eq!(two() % 2, 0) }")
        .check("cargo test -q | grep -c 'ok. 1 passed'", "2\n");
}

#[test]
fn cargo_formats_and_applies_clippys_fixes() {
    package()
        .file("src/lib.rs", "pub fn two()->u8{return 2;}")
        .check(
            "cargo clippy -q --fix --lib --allow-no-vcs; cargo fmt; cat src/lib.rs",
            "pub fn two() -> u8 {\n    2\n}\n",
        );
}

#[test]
fn cargo_vendors_dependencies_and_builds_from_them() {
    package().file("src/lib.rs", "pub use greet::WORD;").check(
        "cargo add -q greet@1; cargo vendor -q --respect-source-config >/dev/null; cat vendor/greet/.env
        cargo check -q --offline --config 'source.crates-io.replace-with=\"v\"' --config 'source.v.directory=\"vendor\"'",
        "SHIPPED=yes\n",
    );
}
