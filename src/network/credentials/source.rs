//! Getting a value from a source.
//!
//! An error here goes to the command and into the ledger. So it never has a program's arguments or
//! output, any of which may be the secret.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::policy::credentials::Source;
use crate::resolve::credentials::sources::Programs;

/// Long enough for the user to unlock a password manager.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_VALUE: usize = 16 * 1024;
const LONGEST_OUTPUT: u64 = 64 * 1024;

#[derive(PartialEq)]
pub struct Token {
    pub secret: String,
    /// The name that git's helper gave with it.
    pub user: Option<String>,
    /// In seconds since 1970, if the source or the token itself says.
    pub expires: Option<i64>,
}

/// From the first source that gives one.
pub async fn fetch(sources: &[Source], programs: &Programs) -> Result<Token, String> {
    let mut causes = Vec::new();
    for source in sources {
        match fetch_one(source, programs).await {
            Ok(token) => return Ok(token),
            Err(cause) => causes.push(cause),
        }
    }
    Err(causes.join(", and "))
}

async fn fetch_one(source: &Source, programs: &Programs) -> Result<Token, String> {
    let (what, bytes) = match source {
        Source::Setting { value, .. } => ("the setting".into(), value.0.clone().into_bytes()),
        Source::Variable(name) => {
            let value = std::env::var_os(name).ok_or(format!("{name} is not set"))?;
            (name.clone(), value.into_encoded_bytes())
        }
        Source::File(file) => {
            let unreadable = |error| format!("{} cannot be read: {error}", file.display());
            let bytes = crate::yaml::read(file).map_err(unreadable)?;
            (file.display().to_string(), bytes)
        }
        Source::Command(words) => {
            let (program, arguments) = words.split_first().ok_or("the command is empty")?;
            let output = run(programs, program, arguments, "").await?;
            (format!("the output of {program}"), output)
        }
        Source::Git(url) => return ask_git(url, programs).await,
    };
    token(&bytes).map_err(|fault| format!("{what} {fault}"))
}

fn token(bytes: &[u8]) -> Result<Token, &'static str> {
    let text = crate::redact::document::text(bytes).map_err(|_| "is not UTF-8 text")?;
    match text.trim() {
        "" => Err("is empty"),
        secret if secret.len() > LONGEST_VALUE => Err("is longer than the limit of 16 KiB"),
        secret if secret.contains(char::is_control) => Err("is not one line of text"),
        secret => Ok(Token {
            secret: secret.into(),
            user: None,
            expires: expiry_of_jwt(secret),
        }),
    }
}

fn expiry_of_jwt(token: &str) -> Option<i64> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_i64()
}

async fn ask_git(url: &str, programs: &Programs) -> Result<Token, String> {
    let (arguments, question) = (
        ["credential", "fill"].map(String::from),
        format!("url={url}\n\n"),
    );
    let answer = run(programs, "git", &arguments, &question).await;
    let answer =
        answer.map_err(|cause| format!("git's credential helpers gave no login ({cause})"))?;
    let answer = String::from_utf8_lossy(&answer);
    let field = |key: &str| (answer.lines()).find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
    let password = token(field("password").unwrap_or_default().as_bytes());
    let password = password.map_err(|fault| format!("the password from git {fault}"))?;
    let expires = field("password_expiry_utc").and_then(|it| it.parse().ok());
    Ok(Token {
        user: field("username").map(String::from),
        expires: expires.or(password.expires),
        ..password
    })
}

/// Kills a command that is given up on, with all that it started.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|group| killpg(group, Signal::SIGKILL));
    }
}

/// The terminal is the agent's, so the command cannot ask anything there.
async fn run(
    programs: &Programs,
    name: &str,
    arguments: &[String],
    input: &str,
) -> Result<Vec<u8>, String> {
    let program = (programs.paths.get(name)).ok_or(format!("{name} is not installed"))?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir("/")
        .env_clear()
        .envs(programs.env.iter().cloned())
        .envs([("PWD", "/"), ("GIT_TERMINAL_PROMPT", "0")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0);
    #[cfg(target_os = "linux")]
    crate::system::run_in_background(&mut command);
    let failed = |error: std::io::Error| format!("{name} could not be run: {error}");
    let mut child = command.spawn().map_err(failed)?;
    let mut group = Group(Some(Pid::from_raw(child.id() as i32)));
    let input = input.to_owned();
    let finished = tokio::task::spawn_blocking(move || {
        // A program that does not read its input is judged by its status.
        let _ = (child.stdin.take()).map(|mut stdin| stdin.write_all(input.as_bytes()));
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(LONGEST_OUTPUT).read_to_end(&mut output)?;
        }
        child.wait().map(|status| (status, output))
    });
    let Ok(Ok(finished)) = tokio::time::timeout(PATIENCE, finished).await else {
        return Err(format!(
            "{name} did not end in {} seconds",
            PATIENCE.as_secs()
        ));
    };
    group.0 = None;
    match finished.map_err(failed)? {
        (status, output) if status.success() => Ok(output),
        (status, _) => Err(format!("{name} ended with {status}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_people_save_it_and_anything_else_is_named() {
        for saved in ["abc", "abc\n", "\u{feff}abc\r\n", "  abc \n\n"] {
            assert_eq!(token(saved.as_bytes()).ok().unwrap().secret, "abc");
        }
        for (saved, fault) in [
            (&b"\n"[..], "empty"),
            (b"abc\r\nX-Other: 1", "one line"),
            (b"\xff\xfea\0", "UTF-8"),
            (&[b'a'; 20_000], "limit"),
        ] {
            assert!(token(saved).err().unwrap().contains(fault), "{fault}");
        }
    }

    #[test]
    fn a_jwt_tells_when_it_expires() {
        let jwt = format!(
            "e30.{}.c2ln",
            BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1700}"#)
        );
        assert_eq!(token(jwt.as_bytes()).ok().unwrap().expires, Some(1700));
        assert_eq!(expiry_of_jwt("a.b.c"), None);
    }
}
