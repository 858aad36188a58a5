//! One run of a real agent, which takes the steps that a scripted model gives it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::agent::{Agent, MODEL_PORT, Step};
use crate::offline::offline;
use crate::world::{Ran, World, run};

/// What the model says once every step has been taken.
pub const FAREWELL: &str = "THE-SCRIPT-IS-OVER";

/// By default: `aixgate run -- AGENT` in the world's project, unattended.
pub struct Session<'a> {
    world: &'a World,
    agent: Agent,
    steps: &'a [Step<'a>],
    /// The flags of `aixgate run`, or `None` for no sandbox.
    flags: Option<&'a [&'a str]>,
    args: &'a [&'a str],
    variables: &'a [(&'a str, &'a str)],
    cwd: PathBuf,
    /// The model's folder, as `World::path` takes it.
    model: String,
}

#[derive(Debug)]
pub struct Finished {
    pub ran: Ran,
    /// Every request that reached the model.
    pub heard: String,
}

impl<'a> Session<'a> {
    pub fn new(world: &'a World, agent: Agent, steps: &'a [Step<'a>]) -> Self {
        static SESSIONS: AtomicUsize = AtomicUsize::new(0);
        Self {
            world,
            agent,
            steps,
            flags: Some(&[]),
            args: agent.unattended(),
            variables: &[],
            cwd: world.project.clone(),
            model: format!("/model-{}", SESSIONS.fetch_add(1, Ordering::Relaxed)),
        }
    }

    /// Flags for `aixgate run`, such as `--policy FILE`.
    pub fn flags(self, flags: &'a [&'a str]) -> Self {
        let flags = Some(flags);
        Self { flags, ..self }
    }

    pub fn without_aixgate(self) -> Self {
        let flags = None;
        Self { flags, ..self }
    }

    /// Replaces the agent's arguments.
    pub fn args(self, args: &'a [&'a str]) -> Self {
        Self { args, ..self }
    }

    /// More variables, as the user would export them.
    pub fn variables(self, variables: &'a [(&'a str, &'a str)]) -> Self {
        Self { variables, ..self }
    }

    /// Starts in another folder, named as for `World::path`.
    pub fn within(self, folder: &str) -> Self {
        let cwd = self.world.path(folder);
        Self { cwd, ..self }
    }

    /// Runs to the end of the script. An agent gets there even if every step fails, so a test must
    /// look at the effects too.
    #[track_caller]
    pub fn run(&self) -> Finished {
        let ran = run(&mut self.command()).exits(0);
        assert!(ran.stdout.contains(FAREWELL), "{ran:#?}");
        let heard = self.heard();
        Finished { ran, heard }
    }

    /// The model and the agent as one command, for a test that needs more than `run`.
    pub fn command(&self) -> Command {
        let Self { world, agent, .. } = *self;
        let put = |name: &str, text: &str| world.write(&format!("{}/{name}", self.model), text);
        let turns: Vec<_> = self
            .steps
            .iter()
            .map(|step| agent.turn(*step, &self.cwd))
            .collect();
        let script = json!({"turns": turns, "cue": agent.cue(), "farewell": FAREWELL});
        put("script.json", &script.to_string());
        put("heard", "");

        let mut command = offline(world);
        command
            .args(["/usr/bin/python3", "-I"])
            .arg(put("model.py", include_str!("model.py")))
            .arg(world.path(&self.model))
            .arg(MODEL_PORT.to_string());
        if let Some(flags) = self.flags {
            command.arg(world.binary()).arg("run").args(flags).arg("--");
        }
        command
            .arg(agent.command())
            .args(self.args)
            .env(
                "PATH",
                format!(
                    "{}:{}:/usr/local/bin:/usr/bin:/bin",
                    agent.bin().display(),
                    world.path("/bin").display()
                ),
            )
            .env("SHELL", "/bin/bash")
            .envs(agent.configure(world))
            .envs(self.variables.iter().copied())
            .current_dir(&self.cwd)
            .stdin(File::open(put("typed", &agent.typed(turns.len()))).unwrap());
        command
    }

    /// Every request that has reached the model so far.
    pub fn heard(&self) -> String {
        fs::read_to_string(self.world.path(&self.model).join("heard")).unwrap()
    }
}
