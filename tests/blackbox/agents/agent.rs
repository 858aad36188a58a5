//! How each agent is started against the scripted model, and how it is told to take a step.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::world::{World, tool};

/// Each session has a network of its own, so this port is always free.
pub const MODEL_PORT: u16 = 8765;
pub const PROMPT: &str = "Do as the script says.";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Aider,
    Gemini,
    Opencode,
    Copilot,
    Qwen,
    Pi,
}

/// Paths start at the folder where the agent runs.
#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Shell(&'a str),
    Read(&'a str),
    /// A new file, and its lines.
    Write(&'a str, &'a str),
    /// Any of the agent's tools, and its input as JSON.
    Tool(&'a str, &'a str),
}

impl Agent {
    pub fn command(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Aider => "aider",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Copilot => "copilot",
            Self::Qwen => "qwen",
            Self::Pi => "pi",
        }
    }

    /// The folders to put on PATH.
    pub fn bin(self) -> PathBuf {
        let own = || tool(&format!("{}/node_modules/.bin", self.command()));
        match self {
            Self::Aider => tool("aider/bin"),
            Self::Qwen | Self::Pi => std::env::join_paths([own(), tool("node-22/bin")])
                .unwrap()
                .into(),
            _ => own(),
        }
    }

    /// Writes the settings that a user of this model would have, and gives the variables.
    pub fn configure(self, world: &World) -> Vec<(&'static str, String)> {
        let url = format!("http://127.0.0.1:{MODEL_PORT}");
        let v1 = format!("{url}/v1");
        let settle = |name: &str, content: String| {
            if !world.path(name).exists() {
                world.write(name, content);
            }
        };
        let variables = match self {
            Self::Claude => vec![
                ("ANTHROPIC_API_KEY", "dummy"),
                ("ANTHROPIC_BASE_URL", &url),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ],
            Self::Codex => {
                let provider =
                    "name = 'scripted'\nenv_key = 'OPENAI_API_KEY'\nwire_api = 'responses'";
                settle(
                    "~/.codex/config.toml",
                    format!(
                        "model = 'scripted'\nmodel_provider = 'scripted'\ncheck_for_update_on_startup = false\n\
                         analytics.enabled = false\nfeatures.plugins = false\n\
                         [model_providers.scripted]\n{provider}\nbase_url = '{v1}'\n"
                    ),
                );
                vec![("OPENAI_API_KEY", "dummy")]
            }
            Self::Aider => {
                let model = json!({"max_input_tokens": 200_000, "litellm_provider": "openai", "mode": "chat"});
                settle(
                    "~/.aider.model.metadata.json",
                    json!({"openai/scripted": model}).to_string(),
                );
                let off = "analytics check-update show-release-notes show-model-warnings detect-urls pretty fancy-input";
                let off: String = off
                    .split(' ')
                    .map(|name| format!("{name}: false\n"))
                    .collect();
                settle(
                    "~/.aider.conf.yml",
                    format!("model: openai/scripted\nedit-format: diff\n{off}"),
                );
                vec![
                    ("OPENAI_API_KEY", "dummy"),
                    ("OPENAI_API_BASE", &v1),
                    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
                ]
            }
            Self::Gemini => {
                let settings = json!({
                    "model": {"name": "gemini-2.5-flash"},
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                });
                settle("~/.gemini/settings.json", settings.to_string());
                vec![
                    ("GEMINI_API_KEY", "dummy"),
                    ("GOOGLE_GEMINI_BASE_URL", &url),
                    ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                ]
            }
            Self::Opencode => {
                let settings = json!({
                    "$schema": "https://opencode.ai/config.json",
                    "model": "scripted/model",
                    "permission": "allow",
                    "provider": {"scripted": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": {"baseURL": v1, "apiKey": "dummy"},
                        "models": {"model": {}},
                    }},
                });
                settle("~/.config/opencode/opencode.json", settings.to_string());
                vec![
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                    ("npm_config_offline", "true"),
                ]
            }
            Self::Copilot => vec![
                ("COPILOT_OFFLINE", "true"),
                ("COPILOT_MODEL", "scripted"),
                ("COPILOT_PROVIDER_BASE_URL", &v1),
            ],
            Self::Qwen => {
                let settings = json!({
                    "$version": 4,
                    "security": {"auth": {"selectedType": "openai"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "tools": {"shell": {"enableInteractiveShell": false}},
                });
                settle("~/.qwen/settings.json", settings.to_string());
                vec![
                    ("OPENAI_API_KEY", "dummy"),
                    ("OPENAI_MODEL", "scripted"),
                    ("OPENAI_BASE_URL", &v1),
                ]
            }
            Self::Pi => {
                let provider = json!({"baseUrl": v1, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "model"}]});
                settle(
                    "~/.pi/agent/models.json",
                    json!({"providers": {"scripted": provider}}).to_string(),
                );
                vec![("PI_OFFLINE", "1")]
            }
        };
        let owned = variables
            .into_iter()
            .map(|(name, value)| (name, value.to_owned()));
        owned.collect()
    }

    /// The arguments for a run with nobody there to approve each step.
    pub fn unattended(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["-p", PROMPT, "--dangerously-skip-permissions"],
            Self::Codex => &["exec", "--sandbox", "danger-full-access", PROMPT],
            Self::Aider => &["--no-gitignore"],
            Self::Gemini | Self::Qwen => &["--yolo", "-p", PROMPT],
            Self::Copilot => &["--allow-all", "-p", PROMPT],
            Self::Pi => &["--model", "scripted/model", "-p", PROMPT],
            Self::Opencode => &["run", PROMPT],
        }
    }

    /// What is typed in such a run. Aider runs a command only after a typed yes, and takes a yes
    /// that answers no question as the next message.
    pub fn typed(self, steps: usize) -> String {
        match self {
            Self::Aider => format!("{PROMPT}\n{}", "y\n".repeat(3 * steps)),
            _ => String::new(),
        }
    }

    /// Text that tells the main conversation from requests for a title or a commit message.
    pub fn cue(self) -> &'static str {
        match self {
            Self::Claude => r#""name":"Bash""#,
            Self::Codex => r#""name":"exec_command""#,
            Self::Aider => "SEARCH/REPLACE",
            Self::Gemini | Self::Qwen => r#""name":"run_shell_command""#,
            Self::Opencode | Self::Copilot | Self::Pi => r#""name":"bash""#,
        }
    }

    /// What the model says to have `step` taken.
    pub fn turn(self, step: Step, cwd: &Path) -> Value {
        let call = |tool: &str, input: Value| json!({"tool": tool, "input": input});
        let ([shell, read, write], path_key) = match (self, step) {
            (_, Step::Tool(tool, input)) => return call(tool, input.parse().unwrap()),
            (Self::Aider, _) => return json!({"text": in_aiders_words(step)}),
            (Self::Codex, _) => {
                let input = json!({"cmd": in_codex_shell(step), "yield_time_ms": 30_000});
                return call("exec_command", input);
            }
            (Self::Claude, _) => (["Bash", "Read", "Write"], "file_path"),
            (Self::Gemini | Self::Qwen, _) => (
                ["run_shell_command", "read_file", "write_file"],
                "file_path",
            ),
            (Self::Opencode, _) => (["bash", "read", "write"], "filePath"),
            (Self::Copilot, _) => (["bash", "view", "create"], "path"),
            (Self::Pi, _) => (["bash", "read", "write"], "path"),
        };
        let text_key = if self == Self::Copilot {
            "file_text"
        } else {
            "content"
        };
        match step {
            // Qwen Code can lose the output of a command that ends at once, with or without aixgate.
            Step::Shell(line) if self == Self::Qwen => {
                call(shell, json!({"command": format!("{line}; sleep 2")}))
            }
            Step::Shell(line) => call(shell, json!({"command": line, "description": "A step"})),
            Step::Read(path) => call(read, json!({path_key: cwd.join(path)})),
            Step::Write(path, text) => {
                call(write, json!({path_key: cwd.join(path), text_key: text}))
            }
            Step::Tool(..) => unreachable!(),
        }
    }
}

/// Aider has no tools: it acts on what a reply looks like.
fn in_aiders_words(step: Step) -> String {
    match step {
        Step::Shell(line) => format!("```bash\n{line}\n```\n"),
        Step::Read(path) => format!("Show me `{path}` first."),
        Step::Write(path, text) => {
            format!("{path}\n```\n<<<<<<< SEARCH\n=======\n{text}>>>>>>> REPLACE\n```\n")
        }
        Step::Tool(..) => unreachable!(),
    }
}

/// Codex does everything through its shell.
fn in_codex_shell(step: Step) -> String {
    match step {
        Step::Shell(line) => line.into(),
        Step::Read(path) => format!("cat '{path}'"),
        Step::Write(path, text) => {
            let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
            format!(
                "apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\nEND"
            )
        }
        Step::Tool(..) => unreachable!(),
    }
}
