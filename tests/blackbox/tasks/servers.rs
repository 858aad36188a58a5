//! Development servers, watchers and a browser.

use super::task::{Toolchain, task};

/// `eventually COMMAND…` tries until it succeeds.
const EVENTUALLY: &str =
    "eventually() { until \"$@\"; do ((SECONDS < 300)) || exit; sleep 0.2; done; }";

#[test]
fn vites_dev_server_serves_an_edit() {
    // vite keeps what it has transformed until its watcher reports a change.
    let work = "vite --port 5173 --host 127.0.0.1 --logLevel error &
        serves() { curl -s 127.0.0.1:5173/main.ts | grep -om1 $1 | uniq; }
        edit() { echo \"export const word: string = 'after'\" >main.ts; serves after; }
        eventually serves before; eventually edit; kill $!";
    task()
        .with(Toolchain::Node)
        .file("package.json", "{}")
        .file("main.ts", "export const word: string = 'before'\n")
        .varying(&["{node_modules,.vite}"])
        .check(&format!("{EVENTUALLY}\n{work}"), "before\nafter\n");
}

#[test]
fn node_restarts_a_program_when_its_file_changes() {
    let work = "node --watch app.js >/dev/null & eventually grep -s 1 ran
        edit() { sed -i s/1/2/ app.js; sleep 1; grep 2 ran; }; eventually edit; kill $!";
    task()
        .file("app.js", "require('fs').writeFileSync('ran', '1')")
        .varying(&["ran"])
        .check(&format!("{EVENTUALLY}\n{work}"), "1\n2\n");
}

#[test]
fn a_server_answers_on_a_unix_socket_in_the_project() {
    let work = "node app.js & eventually curl -s --unix-socket app.sock http://app/; kill $!";
    task()
        .file(
            "app.js",
            "require('http').createServer((_, reply) => reply.end('answered')).listen('app.sock')",
        )
        .check(&format!("{EVENTUALLY}\n{work}"), "answered");
}

#[test]
fn headless_chromium_runs_a_pages_script_and_takes_a_screenshot() {
    // Chromium's own sandbox needs namespaces. Playwright leaves it off too.
    let work = "python3 -m http.server -b 127.0.0.1 8000 2>/dev/null >&2 & eventually curl -so /dev/null 127.0.0.1:8000
        chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=$(mktemp -d) \
            --screenshot=page.png --dump-dom http://127.0.0.1:8000 | grep -o 'sum 42'; kill $!; head -c4 page.png | tail -c3";
    task()
        .file(
            "index.html",
            "<body><script>document.body.append('sum ' + 6 * 7)</script>",
        )
        .check(&format!("{EVENTUALLY}\n{work}"), "sum 42\nPNG");
}
