//! Chromium, with no network, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::world::World;

/// The browser's own sandbox cannot start inside a user namespace.
const START: &str = "exec timeout 300 unshare --map-root-user --net chromium --headless --no-sandbox --disable-gpu \
    --disable-dev-shm-usage --no-first-run --disable-background-networking --remote-debugging-pipe 3<&0 4>&1 &>/dev/null";

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    tab: Option<Value>,
    /// What the browser reported without being asked.
    pub events: Vec<Value>,
}

impl Browser {
    pub fn open(world: &World, page: &Path) -> Self {
        let mut command = world.command("bash");
        command
            .args(["-c", START])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut browser = Self {
            replies: BufReader::new(child.stdout.take().unwrap()),
            child,
            tab: None,
            events: Vec::new(),
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        browser.tab = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call(
            "Page.navigate",
            json!({"url": format!("file://{}", page.display())}),
        );
        while browser.evaluate("location.protocol + document.readyState") != "file:complete" {}
        browser
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut reply = self.call(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "awaitPromise": true}),
        );
        assert!(reply.get("exceptionDetails").is_none(), "{reply}");
        reply["result"]["value"].take()
    }

    /// Replaces the content of a field, as the keyboard would.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "field = document.querySelector('{selector}'); field.focus(); field.select()"
        ));
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(tab) = &self.tab {
            request["sessionId"] = tab.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = Vec::new();
            self.replies.read_until(0, &mut message).unwrap();
            assert_eq!(
                message.pop(),
                Some(0),
                "Chromium is not running; run `scripts/test browser`"
            );
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }
}

impl Drop for Browser {
    /// `wait` closes the pipe, which ends the browser.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
