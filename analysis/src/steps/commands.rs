//! Reading a recorded command line: which agent it starts, or which command an agent meant by it.

use aixgate_ledger::{StoredEvent, text};

use crate::words::command_line;

/// Coding agents run their tool calls through a shell, and other programs for their own ends.
const AGENTS: &[&str] = &[
    "aider",
    "amp",
    "claude",
    "codex",
    "copilot",
    "cursor-agent",
    "gemini",
    "goose",
    "opencode",
    "pi",
    "qwen",
];
const SHELLS: &[&str] = &["sh", "ash", "bash", "dash", "fish", "ksh", "zsh"];

/// A program and its arguments, as they were recorded.
pub struct Command<'a> {
    pub program: &'a str,
    pub argv: &'a [String],
}

/// The arguments of an exec event, as text.
pub fn arguments(event: &StoredEvent) -> Vec<String> {
    event.argv.iter().map(|word| text(word).into()).collect()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_shell(name: &str) -> bool {
    SHELLS.contains(&name)
}

impl<'a> Command<'a> {
    pub fn new(program: &'a str, argv: &'a [String]) -> Self {
        Self { program, argv }
    }

    /// The name that it was called by. A login shell's starts with a dash.
    pub fn name(&self) -> &'a str {
        file_name(self.argv.first().map_or(self.program, String::as_str)).trim_start_matches('-')
    }

    fn args(&self) -> &'a [String] {
        self.argv.get(1..).unwrap_or_default()
    }

    /// A process chooses its own first argument, so that stands only if it names the program, or a
    /// version of it, as `python3` does `python3.12`.
    pub fn line(&self) -> String {
        let (called, real) = (self.name(), file_name(self.program));
        let is_named = !called.is_empty() && real.starts_with(called);
        match is_named || is_shell(called) && is_shell(real) {
            true if !self.argv.is_empty() => command_line(self.argv),
            _ => {
                let args = self.args().iter().map(String::as_str);
                command_line(std::iter::once(self.program).chain(args))
            }
        }
    }

    /// The coding agent that this starts, directly or through an interpreter.
    pub fn agent(&self) -> Option<&'static str> {
        let interprets = ["node", "bun", "python"].map(|it| self.name().starts_with(it));
        let script = self.args().iter().find(|arg| !arg.starts_with('-'));
        let name = match script.filter(|_| interprets.contains(&true)) {
            // Its launcher starts the real program under another name.
            Some(script) if script.ends_with("/qwen-code/cli.js") => "qwen",
            Some(script) => file_name(script),
            None => self.name(),
        };
        AGENTS.iter().find(|agent| **agent == name).copied()
    }

    /// What a shell was given with `-c`.
    pub fn script(&self) -> Option<&'a str> {
        let args = self.args();
        let options = args.iter().take_while(|arg| arg.starts_with('-')).count();
        let has_c = |option: &String| !option.starts_with("--") && option.contains('c');
        let runs_script = is_shell(file_name(self.program)) && args[..options].iter().any(has_c);
        Some(args.get(options).filter(|_| runs_script)?)
    }

    /// The command without the shell code that an agent puts around it.
    pub fn as_meant(&self) -> String {
        let Some(script) = self.script() else {
            return self.line();
        };
        let unwrapped = inside_claude_code(script).or_else(|| inside_gemini(script));
        unwrapped.unwrap_or_else(|| script.into())
    }

    /// Whether this only sends a note, as the hook that labels tool calls does.
    pub fn is_note(&self) -> bool {
        let words = self.script().and_then(shlex::split);
        matches!(words.as_deref().unwrap_or(self.argv), [program, audit, note, _]
            if file_name(program) == "aixgate" && audit == "audit" && note == "note")
    }

    /// Whether `agent` runs this shell to learn about its surroundings, and not for a tool call.
    pub fn is_set_up_by(&self, agent: &str) -> bool {
        let script = self.script().unwrap_or_default().trim_start();
        let starts = |openings: &[&str]| openings.iter().any(|it| script.starts_with(it));
        match agent {
            // Its tool calls use bash or zsh. `sh` runs hooks and the status line.
            "claude" if inside_claude_code(script).is_none() => {
                self.name() == "sh" || starts(&["{ 'eval' "]) || script.contains("SNAPSHOT_FILE=")
            }
            // For a tool call, this shell goes on to replace itself with one that has the plain command.
            "codex" => {
                starts(&["__codex_snapshot", "__CODEX_SNAPSHOT", "set -e; . \""])
                    || script.contains("echo '# Snapshot file'")
            }
            _ => false,
        }
    }

    /// git's subcommand and what follows it.
    pub fn git_arguments(&self) -> Option<&'a [String]> {
        let mut rest = (file_name(self.program) == "git").then_some(self.args())?;
        loop {
            rest = match rest.first()?.as_str() {
                "-c" | "-C" | "--git-dir" | "--work-tree" | "--namespace" => rest.get(2..)?,
                option if option.starts_with('-') => &rest[1..],
                _ => return Some(rest),
            };
        }
    }
}

/// `source SNAPSHOT && … && eval 'COMMAND' < /dev/null && pwd -P >| FILE`
fn inside_claude_code(script: &str) -> Option<String> {
    let (_, rest) = script.split_once(" && eval ")?;
    let (quoted, _) = rest.rsplit_once(" && pwd -P >| ")?;
    Some(match shlex::split(quoted).as_deref() {
        Some([command]) => command.clone(),
        Some([command, from, null]) if from == "<" && null == "/dev/null" => command.clone(),
        // Masking a secret can take a quotation mark with it.
        _ => quoted.into(),
    })
}

/// `shopt …; (`, a line with a `trap`, the command, and `)` with the lines that pass on its status.
fn inside_gemini(script: &str) -> Option<String> {
    let rest = script.strip_prefix("shopt -u promptvars ")?;
    let (_, rest) = rest.split_once("\"$_bgpids_file\"' EXIT\n")?;
    Some(rest.strip_suffix("\n)\n__code=$?\nexit $__code")?.into())
}
