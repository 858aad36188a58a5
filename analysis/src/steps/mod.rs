//! A session as numbered steps: each tool call or top-level command, as the agent meant it.
//!
//! Steps are worked out from the records alone, in one pass. So a step keeps its number while the
//! session grows, and `show`, `undo --from` and `audit blame` agree on it.

pub mod commands;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use aixgate_ledger::{Body, Decision, Header, Op, Record, StoredEvent, text};

use self::commands::{Command, arguments, file_name, is_shell};

/// An agent's own edits are separate steps if it paused this many microseconds between them.
const PAUSE: i64 = 1_000_000;
const MOST_COMMANDS: usize = 20;
/// The tools that run a command, in Claude Code, opencode and Gemini CLI.
const SHELL_TOOLS: &[&str] = &["Bash", "bash", "run_shell_command"];

#[derive(Debug, Clone, Default)]
pub struct Step {
    /// From 1.
    pub number: u32,
    /// The agent's label for it, or empty.
    pub tool_call: String,
    /// The records that it covers. Steps overlap where commands ran side by side.
    pub first_seq: u64,
    pub last_seq: u64,
    /// In microseconds since 1970.
    pub started: i64,
    pub ended: i64,
    /// The exit status of its last command, if that is known.
    pub status: Option<i32>,
    /// The first of its top-level commands, and how many it had.
    commands: Vec<String>,
    command_count: usize,
    /// The file that a step without a command was most likely about, and how likely.
    subject: Option<(u8, String)>,
}

impl Step {
    /// What the agent meant: a command, or a tool and its file. The agent chose this text.
    pub fn title(&self) -> String {
        let subject = self.subject.as_ref().map(|(_, path)| path);
        match (self.command_count - self.commands.len(), subject) {
            (more @ 1.., _) => format!("{}; and {more} more", self.commands.join("; ")),
            _ if !self.commands.is_empty() => self.commands.join("; "),
            (_, Some(path)) if self.tool_call.is_empty() => format!("Change {path}"),
            (_, Some(path)) if !self.tool().contains(' ') => format!("{} {path}", self.tool()),
            _ => self.tool().into(),
        }
    }

    /// The label, if it says more than the name and id of a tool, and the title does not say it.
    pub fn claim(&self) -> Option<&str> {
        let says_more = self.tool().contains(' ') && self.title() != self.tool_call;
        says_more.then_some(&self.tool_call)
    }

    /// The label without the id that a hook puts after the tool's name.
    fn tool(&self) -> &str {
        let is_id = |id: &str| {
            !id.contains([' ', '.', '/']) && id.contains(|c: char| c == '_' || c.is_ascii_digit())
        };
        match self.tool_call.split_once(' ') {
            Some((tool, id)) if is_id(id) => tool,
            _ => &self.tool_call,
        }
    }

    fn add_command(&mut self, command: String) {
        self.command_count += 1;
        self.status = None;
        if self.commands.len() < MOST_COMMANDS {
            self.commands.push(command);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The launched program, or a coding agent. The commands that it starts are steps.
    Agent,
    /// Works for an agent, as a search program or an MCP server does, and so for its open tool call.
    Helper,
    /// Part of no tool call: an agent's own looks at git, its shell's set-up and its hooks.
    Housekeeping,
    /// Part of the step with this number.
    Command(u32),
}

#[derive(Clone, Copy)]
struct Process {
    role: Role,
    parent: Option<u32>,
    /// The known coding agent that it is, or descends from.
    agent: Option<&'static str>,
    /// Whether an agent started it directly.
    is_top_level: bool,
    is_note: bool,
    /// A change can be recorded after its process has gone, so an ended process is remembered.
    has_ended: bool,
}

/// Takes a session's records in order, and says which step each belongs to.
pub struct Steps {
    /// With a slash at its end.
    project: String,
    /// The launched command, unless it is a shell or a known agent.
    launched: Option<String>,
    launched_shell: bool,
    steps: Vec<Step>,
    processes: HashMap<u32, Process>,
    /// The step and pid of each top-level command that has not ended.
    running: BTreeSet<(u32, u32)>,
    /// The step of the label in force.
    labelled: Option<u32>,
    /// Labelled steps whose shell has yet to start. Parallel tool calls are announced together.
    announced: Vec<u32>,
    /// The latest step that changes outside any command began, and the pid that made the first.
    edits: Option<(u32, u32)>,
    /// The step in which each pid last asked to change something.
    writers: HashMap<u32, u32>,
}

impl Steps {
    pub fn new(header: &Header) -> Self {
        let project = header.project.as_ref().unwrap_or(&header.cwd);
        let launched = Command {
            program: header.command.first().map_or("", String::as_str),
            argv: &header.command,
        };
        let launched_shell = is_shell(launched.name());
        Self {
            project: format!("{}/", project.trim_end_matches('/')),
            launched: (!launched_shell && launched.agent().is_none()).then(|| launched.line()),
            launched_shell,
            steps: Vec::new(),
            processes: HashMap::new(),
            running: BTreeSet::new(),
            labelled: None,
            announced: Vec::new(),
            edits: None,
            writers: HashMap::new(),
        }
    }

    /// The number of the record's step, or `None` for what an agent does between steps. A change
    /// to the working tree always has a step.
    pub fn add(&mut self, record: &Record) -> Option<u32> {
        let number = match &record.body {
            Body::Event(event) => self.add_event(record, event),
            Body::Change(change) if self.is_agents_state(change.pid, change.path) => None,
            Body::Change(change) => (self.writers.get(&change.pid).copied())
                .or_else(|| self.step_of(change.pid))
                .or_else(|| self.edit(record, change.pid, change.path, change.target)),
            Body::Exit { pid, status } => self.end(*pid, *status),
            _ => None,
        }?;
        let step = self.step(number);
        (step.last_seq, step.ended) = (record.seq, record.micros);
        Some(number)
    }

    /// In order: the step numbered `n` is at `n - 1`.
    pub fn finish(self) -> Vec<Step> {
        self.steps
    }

    /// How many have begun.
    pub fn count(&self) -> u32 {
        self.steps.len() as u32
    }

    /// The step that [`Self::add`] gave this number, as it is so far.
    pub fn get(&self, number: u32) -> &Step {
        &self.steps[number as usize - 1]
    }

    /// Whether a command of the step still runs, or more of it is to be expected.
    pub fn is_under_way(&self, number: u32) -> bool {
        let mut running = self.running.range((number, 0)..=(number, u32::MAX));
        running.next().is_some()
            || self.labelled == Some(number)
            || self.announced.contains(&number)
            || self.edits.is_some_and(|(edited, _)| edited == number)
    }

    /// The name of the coding agent, if `pid` is that agent itself and not something that it started.
    pub fn agent(&self, pid: u32) -> Option<&'static str> {
        let process = self.processes.get(&pid)?;
        process.agent.filter(|_| process.role == Role::Agent)
    }

    fn add_event(&mut self, record: &Record, event: &StoredEvent) -> Option<u32> {
        let allowed = event.decision == Decision::Allow;
        match event.op {
            Op::Note if allowed => return self.label(record, event),
            Op::Exec if allowed && event.existed != Some(false) => {
                return self.start(record, event);
            }
            // A refused command is a step too. Its process is about to give up.
            Op::Exec if !event.argv.is_empty() && !self.processes.contains_key(&event.pid) => {
                return self.start(record, event);
            }
            _ => {}
        }
        let writes = matches!(event.op, Op::Write | Op::Unlink | Op::Rename);
        if writes && self.is_agents_state(event.pid, event.path) {
            return None;
        }
        let mut number = self.step_of(event.pid);
        // Around a command, an agent reads the project and writes notes for its own ends.
        if number.is_some_and(|label| self.runs_command(label))
            && self.agent(event.pid).is_some()
            && !(writes && self.work_file(event.path).is_some())
        {
            number = None;
        }
        if writes {
            number = number.or_else(|| self.edit(record, event.pid, event.path, event.target));
            match number {
                Some(number) => self.writers.insert(event.pid, number),
                None => self.writers.remove(&event.pid),
            };
        }
        self.consider_subject(number?, event, writes);
        number
    }

    /// Whether an agent is saving its transcript or its settings, in a folder that is named for it.
    fn is_agents_state(&self, pid: u32, path: &[u8]) -> bool {
        let is_named = |agent: &str| {
            let path = text(path);
            let mut names = path.split('/');
            names.any(|name| name.trim_start_matches('.').starts_with(agent))
        };
        !path.starts_with(self.project.as_bytes()) && self.agent(pid).is_some_and(is_named)
    }

    fn step_of(&self, pid: u32) -> Option<u32> {
        match self.processes.get(&pid).map(|it| it.role) {
            Some(Role::Command(number)) => Some(number),
            Some(Role::Agent) => self.labelled,
            Some(Role::Helper) => self.labelled.filter(|&label| !self.runs_command(label)),
            Some(Role::Housekeeping) => None,
            // A subshell runs no program, so the record does not name its parent.
            None => (self.running.last().map(|&(number, _)| number)).max(self.labelled),
        }
    }

    /// Whether the step's label names a tool that runs a command.
    fn runs_command(&self, number: u32) -> bool {
        SHELL_TOOLS.contains(&self.steps[number as usize - 1].tool())
    }

    fn step(&mut self, number: u32) -> &mut Step {
        &mut self.steps[number as usize - 1]
    }

    fn begin(&mut self, record: &Record, tool_call: &str) -> u32 {
        let number = self.steps.len() as u32 + 1;
        self.steps.push(Step {
            number,
            tool_call: tool_call.into(),
            first_seq: record.seq,
            started: record.micros,
            ..Step::default()
        });
        self.edits = None;
        number
    }

    fn label(&mut self, record: &Record, note: &StoredEvent) -> Option<u32> {
        if note.detail.is_empty() {
            self.announced.clear();
            return self.labelled.take();
        }
        // Two hooks may announce one tool call.
        if let Some(number) = self.labelled
            && self.step(number).tool_call == note.detail
            && self.step(number).tool() != note.detail
        {
            return self.labelled;
        }
        self.take_for_agent(note.pid);
        let number = self.begin(record, note.detail);
        if self.runs_command(number) {
            self.announced.push(number);
        }
        self.labelled = Some(number);
        self.labelled
    }

    /// A program that labels its own work is an agent, however deep among wrappers it was started.
    fn take_for_agent(&mut self, mut pid: u32) {
        // A hook is at most a shell and aixgate.
        for _ in 0..2 {
            let hook = self.processes.get(&pid).filter(|it| it.is_note);
            pid = hook.and_then(|it| it.parent).unwrap_or(pid);
        }
        if let Some(sender) = self.processes.get_mut(&pid).filter(|it| it.agent.is_none()) {
            if let Role::Command(number) = sender.role {
                self.running.remove(&(number, pid));
            }
            sender.role = Role::Agent;
        }
    }

    fn start(&mut self, record: &Record, event: &StoredEvent) -> Option<u32> {
        let (program, argv) = (text(event.path), arguments(event));
        let command = Command {
            program: &program,
            argv: &argv,
        };
        let known = |pid| self.processes.get(&pid).copied();
        let replaced = known(event.pid).filter(|it| !it.has_ended && it.parent == event.ppid);
        let parent = event.ppid.and_then(known);
        let origin = replaced.or(parent);
        let agent = origin.and_then(|it| it.agent);
        let is_top_level = parent.is_some_and(|it| it.role == Role::Agent);
        let is_note = command.is_note();
        let is_agent = command.agent().is_some() && (agent.is_none() || is_top_level);
        let role = match origin.map(|it| it.role) {
            None if self.processes.is_empty() => Role::Agent,
            Some(Role::Command(number)) if !is_agent || agent.is_some() => Role::Command(number),
            _ if is_agent => Role::Agent,
            _ if is_note => Role::Housekeeping,
            // A shell gives its own process to its last command. Any other launcher stays the agent.
            Some(Role::Agent)
                if replaced.is_some() && (agent.is_some() || !self.launched_shell) =>
            {
                Role::Agent
            }
            Some(role @ (Role::Helper | Role::Housekeeping)) if !is_top_level => role,
            // Its parent has ended, and so it was handed to the sandbox's first process.
            None if !self.running.is_empty() => {
                self.step_of(event.pid).map_or(Role::Helper, Role::Command)
            }
            _ => self.start_top_level(record, event.pid, &command, agent),
        };
        let process = Process {
            role,
            parent: event.ppid,
            agent: agent.or(command.agent().filter(|_| is_agent)),
            is_top_level,
            is_note,
            has_ended: false,
        };
        self.processes.insert(event.pid, process);
        self.writers.remove(&event.pid);
        if role == Role::Agent {
            self.running.retain(|&(_, pid)| pid != event.pid);
        }
        let number = self.step_of(event.pid);
        if event.decision != Decision::Allow {
            self.end(event.pid, None);
        }
        number
    }

    fn start_top_level(
        &mut self,
        record: &Record,
        pid: u32,
        command: &Command,
        agent: Option<&str>,
    ) -> Role {
        let number = match (agent, command.git_arguments()) {
            (None, _) => self.labelled,
            (Some(agent), _) if command.is_set_up_by(agent) => return Role::Housekeeping,
            (Some(_), _) if is_shell(file_name(command.program)) => self.announced.pop(),
            // Aider commits its edits itself.
            (Some(_), Some([subcommand, ..])) if subcommand == "commit" => None,
            (Some(_), Some(_)) => return Role::Housekeeping,
            (Some(_), None) => return Role::Helper,
        };
        // A shell opens the file of `command >file` in the new process, before the command starts.
        let redirected = self.edits.take().filter(|&(_, first)| first == pid);
        let redirected = redirected.filter(|_| !self.processes.contains_key(&pid));
        let number = number.or(redirected.map(|(number, _)| number));
        let number = number.unwrap_or_else(|| self.begin(record, ""));
        self.step(number).add_command(command.as_meant());
        self.running.insert((number, pid));
        Role::Command(number)
    }

    fn end(&mut self, pid: u32, status: Option<i32>) -> Option<u32> {
        let process = self.processes.get_mut(&pid)?;
        process.has_ended = true;
        let Role::Command(number) = process.role else {
            return None;
        };
        if self.running.remove(&(number, pid)) {
            self.step(number).status = status;
        }
        Some(number)
    }

    /// The step for a change to the working tree that no command and no label accounts for.
    fn edit(&mut self, record: &Record, pid: u32, path: &[u8], target: &[u8]) -> Option<u32> {
        let name = self.work_file(target).or_else(|| self.work_file(path))?;
        if let Some((number, _)) = self.edits
            && record.micros.saturating_sub(self.step(number).ended) < PAUSE
        {
            return Some(number);
        }
        let number = self.begin(record, "");
        self.edits = Some((number, pid));
        self.step(number).subject = Some((0, name));
        let is_launched = |it: &Process| it.agent.is_none() && !it.is_top_level;
        if self.processes.get(&pid).is_some_and(is_launched)
            && let Some(command) = self.launched.clone()
        {
            self.step(number).add_command(command);
        }
        Some(number)
    }

    /// The name in the project of a path that is neither git's nor Aider's record of the chat.
    fn work_file(&self, path: &[u8]) -> Option<String> {
        let name = text(path.strip_prefix(self.project.as_bytes())?);
        let is_state = |part: &str| part == ".git" || part.starts_with(".aider");
        (!name.split('/').any(is_state)).then(|| name.into())
    }

    fn consider_subject(&mut self, number: u32, event: &StoredEvent, writes: bool) {
        let is_refused = event.decision.is_refusal() && event.existed == Some(true);
        if self.step(number).command_count > 0 || !(writes || is_refused || event.op == Op::Read) {
            return;
        }
        let renames = event.op == Op::Rename && !event.target.is_empty();
        let path = if renames { event.target } else { event.path };
        let name = self.work_file(path);
        // A file is often saved under a temporary name, and then renamed to the one that was meant.
        let rank = match (name.is_some(), event.op) {
            (true, Op::Rename) => 5,
            (true, _) if writes && event.detail != "mkdir" => 4,
            (_, Op::Read | Op::Write) if is_refused => 3,
            (true, Op::Read) if event.existed != Some(false) => 2,
            _ if is_refused && !path.is_empty() => 1,
            _ => return,
        };
        let subject = &mut self.step(number).subject;
        if subject.as_ref().is_none_or(|(known, _)| rank > *known) {
            *subject = Some((rank, name.unwrap_or_else(|| text(path).into())));
        }
    }
}
