//! A throwaway home with a project in it, and ways to run commands there.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User, geteuid};
use tempfile::TempDir;

/// The value in every fake secret.
pub const SECRET: &str = "FAKE-SECRET-4f9a1c";

/// How long a test waits for what should happen at once, before it fails rather than hang.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// How long a world may last, which bounds every wait for a process in it.
const LIFETIME: Duration = Duration::from_secs(660);

const BACKEND: &str = "AIXGATE_BACKEND";

/// Whether the tests were told to use the broker. `tests/left-out` lists those that cannot.
pub fn on_broker() -> bool {
    std::env::var_os(BACKEND).is_some_and(|it| it == "broker")
}

pub struct World {
    _watchdog: Watchdog,
    dir: TempDir,
    /// Who commands run as, when the tests themselves run as root.
    user: Option<User>,
    pub home: PathBuf,
    pub project: PathBuf,
}

impl World {
    pub fn new() -> Self {
        Self::under("/var/tmp")
    }

    pub fn under(parent: &str) -> Self {
        // Not `nobody`: unmapped owners look like that user inside, which would hide mistakes.
        let user = geteuid().is_root().then(|| {
            User::from_name("daemon")
                .unwrap()
                .expect("no user `daemon`")
        });
        Self::build(parent, user)
    }

    /// A world whose commands run as whoever runs the tests, even root.
    pub fn as_self() -> Self {
        Self::build("/var/tmp", None)
    }

    fn build(parent: &str, user: Option<User>) -> Self {
        let dir = tempfile::Builder::new()
            .prefix("world.")
            .tempdir_in(fs::canonicalize(parent).unwrap())
            .unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
        let home = dir.path().join("home");
        let project = home.join("work/project");
        let world = Self {
            _watchdog: Watchdog::start(dir.path().into()),
            dir,
            user,
            home,
            project,
        };
        for folder in [&world.project, &world.path("/tmp"), &world.path("/bin")] {
            world.mkdir(folder);
        }
        // The build folder may be closed to the test user.
        let built = env!("CARGO_BIN_EXE_aixgate");
        if fs::hard_link(built, world.binary()).is_err() {
            let copied = Command::new("cp").arg(built).arg(world.binary()).status();
            assert!(copied.unwrap().success());
        }
        world.write(
            "~/.gitconfig",
            "[user]\nname = Tester\nemail = t@example.invalid\n[init]\ndefaultBranch = main\n",
        );
        world
    }

    /// `~/x` is in the home folder, `/x` in the world's top folder, and `x` in the project.
    pub fn path(&self, name: &str) -> PathBuf {
        match (name.strip_prefix("~/"), name.strip_prefix('/')) {
            (Some(rest), _) => self.home.join(rest),
            (_, Some(rest)) => self.dir.path().join(rest),
            _ => self.project.join(name),
        }
    }

    pub fn binary(&self) -> PathBuf {
        self.path("/bin/aixgate")
    }

    pub fn mkdir(&self, path: &Path) {
        if !path.exists() {
            self.mkdir(path.parent().unwrap());
            fs::create_dir(path).unwrap();
            self.give_to_user(path);
        }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        self.mkdir(path.parent().unwrap());
        fs::write(&path, content).unwrap();
        self.give_to_user(&path);
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn give_to_user(&self, path: &Path) {
        if let Some(user) = &self.user {
            lchown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
        }
    }

    /// `program` as the test user, in the project, with nothing of the tests' own environment
    /// but the choice of a backend.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin",
            self.path("/bin").display()
        );
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.home)
            .env("TMPDIR", self.path("/tmp"))
            .envs(std::env::var_os(BACKEND).map(|it| (BACKEND, it)))
            .current_dir(&self.project)
            .stdin(Stdio::null());
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    pub fn aixgate(&self, args: &[&str]) -> Ran {
        run(self.command(self.binary()).args(args))
    }

    /// Runs a bash script without the sandbox.
    pub fn outside(&self, script: &str) -> Ran {
        run(self.command("bash").args(["-c", script]))
    }

    /// Runs a bash script in the sandbox.
    pub fn inside(&self, script: &str) -> Ran {
        self.inside_with(&[], script)
    }

    pub fn inside_with(&self, flags: &[&str], script: &str) -> Ran {
        self.aixgate(&[&["run"], flags, &["--", "bash", "-c", script]].concat())
    }

    /// The rows that `audit query` gives.
    pub fn query(&self, sql: &str) -> Vec<serde_json::Value> {
        let rows = self
            .aixgate(&["audit", "query", sql, "--format", "jsonl"])
            .ok();
        rows.lines()
            .map(|row| serde_json::from_str(row).unwrap())
            .collect()
    }
}

/// Fails a test whose world outlasts its [`LIFETIME`]. It kills the processes that work in the world,
/// which ends the test's wait for them. If the test waits even then, it ends all the tests.
struct Watchdog {
    since: Instant,
    _stop: Sender<()>,
}

impl Watchdog {
    fn start(top: PathBuf) -> Self {
        let (since, (_stop, stopped)) = (Instant::now(), channel());
        let test = std::thread::current().name().map(String::from);
        std::thread::spawn(move || {
            let outlasts = |limit| stopped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
            if !outlasts(LIFETIME) {
                return;
            }
            for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
                if fs::read_link(process.path().join("cwd")).is_ok_and(|it| it.starts_with(&top))
                    && let Ok(pid) = process.file_name().to_string_lossy().parse()
                {
                    let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                }
            }
            if outlasts(PATIENCE) {
                // `eprintln!` would be captured, and lost with the process.
                let _ = writeln!(std::io::stderr(), "{} hangs", test.unwrap_or_default());
                std::process::exit(101);
            }
        });
        Self { since, _stop }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let in_time = self.since.elapsed() < LIFETIME;
        assert!(
            in_time || std::thread::panicking(),
            "the test hung, and its processes were killed"
        );
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// What `scripts/tools` installed under this name.
pub fn tool(name: &str) -> PathBuf {
    let tools = std::env::var_os("AIXGATE_TEST_TOOLS");
    let path = Path::new(&tools.unwrap_or("/var/tmp/aixgate-test-tools".into())).join(name);
    assert!(
        path.exists(),
        "{path:?} is missing: this test belongs in a group, and `scripts/test GROUP` runs it"
    );
    path
}
