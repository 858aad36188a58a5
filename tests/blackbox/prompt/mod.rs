//! `on_deny: prompt`, answered in a terminal and on a desktop.

mod answers;
mod desktop;
mod unasked;
mod waiting;

use crate::pty::Terminal;
use crate::repl::Repl;
use crate::world::World;

const POLICY: &str = "profile: p
extends: auto
audit: {on_deny: prompt}
filesystem: {allow_read: [~/shared], deny: [~/docs/private]}
";
const RUN: &str = "aixgate run -q --policy p.yaml --";

fn world() -> World {
    let world = World::new();
    world.write("p.yaml", POLICY);
    for name in [
        "docs/a",
        "docs/b",
        "docs/private",
        "shared/s",
        "other/o",
        "top",
    ] {
        world.write(&format!("~/{name}"), format!("in {name}\n"));
    }
    world
}

fn session(world: &World) -> Repl {
    let mut command = world.command("env");
    command.args(RUN.split(' '));
    Repl::start(command)
}

/// `aixgate approve`, in a terminal of its own.
struct User(Terminal);

impl User {
    fn arrives(world: &World) -> Self {
        let mut terminal = Terminal::open(world);
        terminal.press("exec aixgate approve\n");
        terminal.expect("waiting for questions");
        Self(terminal)
    }

    #[track_caller]
    fn question(&mut self) -> String {
        self.0.expect("[a]lways: ")
    }

    #[track_caller]
    fn says(&mut self, answer: &str) {
        self.0.press(&format!("{answer}\n"));
        self.0.expect("answered: ");
    }

    /// Runs a script that must ask one question, and gives the question and the script's output.
    #[track_caller]
    fn answers(&mut self, agent: &mut Repl, script: &str, answer: &str) -> (String, String) {
        agent.begin(&format!("sh({script:?})"));
        let question = self.question();
        self.says(answer);
        (question, agent.answer())
    }
}

/// The questions and answers in the ledger, with paths from the home folder on.
fn recorded(world: &World) -> Vec<String> {
    let rows = world.query(
        "SELECT concat_ws(' ', op, split_part(path, '/home/', 2), detail) AS line WHERE decision = 'prompt' ORDER BY ts, seq",
    );
    let lines = rows.iter().map(|row| row["line"].as_str().unwrap().into());
    lines.collect()
}
