//! Agents on a terminal, with their own questions switched on. tmux plays the terminal.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::agent::PROMPT;
use super::session::FAREWELL;
use super::{Agent, Session, Step, developer};
use crate::world::{Ran, SECRET, World, run};

const PATIENCE: Duration = Duration::from_secs(200);

struct Screen<'a>(&'a World);

impl<'a> Screen<'a> {
    fn open(world: &'a World, session: &Session) -> Self {
        let agent = session.command();
        let variables = agent
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        run(world
            .command("tmux")
            .envs(variables)
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(world.path("/tmp/tmux"))
            .args(["new-session", "-d", "-x", "200", "-y", "100"])
            .args(["sh", "-c", r#""$@"; echo "ended with $?"; sleep 600"#, "sh"])
            .arg(agent.get_program())
            .args(agent.get_args()))
        .ok();
        Self(world)
    }

    fn tmux(&self, args: &[&str]) -> Ran {
        run(self
            .0
            .command("tmux")
            .arg("-S")
            .arg(self.0.path("/tmp/tmux"))
            .args(args))
    }

    /// Waits for `text`, and gives the whole screen.
    #[track_caller]
    fn shows(&self, text: &str) -> String {
        let screen = self.wait(PATIENCE, |screen| screen.contains(text));
        screen.unwrap_or_else(|screen| panic!("no {text:?} on:\n{}", screen.trim_end()))
    }

    /// A question ignores keys in its first moments, so the key is pressed until it goes away.
    #[track_caller]
    fn answer(&self, question: &str, key: &str) {
        self.shows(question);
        let answered = (0..20).any(|_| {
            sleep(Duration::from_secs(1));
            self.tmux(&["send-keys", key]).ok();
            self.wait(PATIENCE / 20, |screen| !screen.contains(question))
                .is_ok()
        });
        assert!(answered, "{}", self.text());
    }

    /// An Enter that comes with the text would count as a part of something pasted.
    #[track_caller]
    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "C-u", line]).ok();
        self.shows(line);
        sleep(Duration::from_secs(1));
        self.tmux(&["send-keys", "Enter"]).ok();
    }

    /// The screen once `holds`, or as it was last.
    fn wait(&self, longest: Duration, holds: impl Fn(&str) -> bool) -> Result<String, String> {
        let deadline = Instant::now() + longest;
        loop {
            match self.text() {
                screen if holds(&screen) => return Ok(screen),
                screen if Instant::now() > deadline => return Err(screen),
                _ => sleep(Duration::from_millis(200)),
            }
        }
    }

    fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p"]).ok()
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

/// The lines that ended the run name the secret, and nothing else.
#[track_caller]
fn ends_cleanly(screen: &Screen) {
    let end = screen.shows("ended with");
    let summary = &end[end.rfind("aixgate: ").unwrap()..];
    assert!(
        summary.contains("ended with 0") && !summary.contains("refused: "),
        "{summary}"
    );
    assert!(summary.contains("project/.env (redact"), "{summary}");
}

#[test]
fn claude_code_works_on_a_terminal_and_remembers_a_permission() {
    let world = developer();
    let state = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {world.project.to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    world.write("~/.claude.json", state.to_string());
    let steps = [
        Step::Shell("python3 hello.py"),
        Step::Write("written.txt", "by the agent\n"),
        Step::Read(".env"),
    ];
    let session =
        Session::new(&world, Agent::Claude, &steps).args(&["--permission-mode", "default"]);
    let screen = Screen::open(&world, &session);
    screen.shows("manual mode");
    screen.enter(PROMPT);
    screen.answer("ask again", "2");
    screen.answer("create written.txt?", "1");
    screen.shows(FAREWELL);
    screen.enter("/exit");
    ends_cleanly(&screen);

    assert_eq!(world.read("written.txt"), "by the agent\n");
    assert!(
        world
            .read(".claude/settings.local.json")
            .contains("Bash(python3")
    );
    let heard = session.heard();
    assert!(heard.contains("read-by-the-agent") && heard.contains("API_TOKEN="));
    assert!(!heard.contains(SECRET));
}

#[test]
fn codex_works_on_a_terminal_with_the_flags_that_run_advises() {
    let world = developer();
    let steps = [Step::Shell("python3 hello.py; cat .env")];
    let args = ["--no-daemon", "--sandbox", "danger-full-access", PROMPT];
    let session = Session::new(&world, Agent::Codex, &steps).args(&args);
    let screen = Screen::open(&world, &session);
    screen.answer("Trust this folder?", "Enter");
    screen.shows(FAREWELL);
    screen.enter("/quit");
    ends_cleanly(&screen);

    assert!(world.read("~/.codex/config.toml").contains("trust_level"));
    let heard = session.heard();
    assert!(heard.contains("read-by-the-agent") && heard.contains("API_TOKEN="));
    assert!(!heard.contains(SECRET));
}

#[test]
fn gemini_on_a_terminal_is_told_of_the_sandbox_and_asks_nothing_about_it() {
    let world = developer();
    let trusted = json!({world.project.to_str().unwrap(): "TRUST_FOLDER"}).to_string();
    world.write("~/.gemini/trustedFolders.json", &trusted);
    let session = Session::new(&world, Agent::Gemini, &[]).args(&["--prompt-interactive", PROMPT]);
    let screen = Screen::open(&world, &session);
    assert!(!screen.shows(FAREWELL).contains("Do you trust"));
    assert!(session.heard().contains("Do not work round a refusal"));
    assert_eq!(world.read("~/.gemini/trustedFolders.json"), trusted);
}
