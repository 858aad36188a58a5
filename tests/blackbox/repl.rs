//! A Python that stays running, inside or outside, for tests in which the two sides take turns.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};

use crate::world::{PATIENCE, World};

const PYTHON: [&str; 4] = ["/usr/bin/python3", "-I", "-c", include_str!("repl.py")];

pub struct Repl {
    pub process: Child,
    answers: Receiver<String>,
}

impl Repl {
    pub fn outside(world: &World) -> Self {
        Self::start(world.command("env"))
    }

    pub fn inside(world: &World) -> Self {
        let mut command = world.command(world.binary());
        command.args(["run", "--quiet", "--"]);
        Self::start(command)
    }

    /// `wrapper` gets the Python command as further arguments.
    pub fn start(mut wrapper: Command) -> Self {
        let piped = wrapper.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = piped.args(PYTHON).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let (sender, answers) = channel();
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line.unwrap())));
        let mut repl = Self { process, answers };
        assert_eq!(repl.eval("6 * 7"), "42");
        repl
    }

    /// The value of the last expression, or the name of the errno that was raised.
    #[track_caller]
    pub fn eval(&mut self, code: &str) -> String {
        self.begin(code);
        self.answer()
    }

    /// Runs code that must raise nothing.
    #[track_caller]
    pub fn run(&mut self, code: &str) {
        assert_eq!(self.eval(&format!("{code}\nNone")), "None", "{code}");
    }

    /// All lines but the first may be indented as the Rust around them is.
    pub fn begin(&mut self, code: &str) {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let first = code.strip_prefix('\n').map_or(0, indent);
        let lines = code.lines().map(|line| &line[first.min(indent(line))..]);
        let code = serde_json::to_string(&lines.collect::<Vec<_>>().join("\n")).unwrap();
        writeln!(self.process.stdin.as_mut().unwrap(), "{code}").unwrap();
    }

    #[track_caller]
    pub fn answer(&mut self) -> String {
        serde_json::from_str(&self.answers.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    pub fn finish(mut self) -> ExitStatus {
        self.process.wait().unwrap()
    }
}

impl Drop for Repl {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
