//! An interactive shell on a terminal, as a user has one.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

use crate::world::{PATIENCE, World};

pub const PROMPT: &str = "outer> ";

pub struct Terminal {
    keyboard: File,
    device: PathBuf,
    output: Receiver<Vec<u8>>,
    unread: String,
    shell: Child,
}

impl Terminal {
    pub fn open(world: &World) -> Self {
        let near = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&near).and(unlockpt(&near)).unwrap();
        let device = PathBuf::from(ptsname_r(&near).unwrap());
        world.give_to_user(&device);
        let start = r#"PS1=$1 exec bash --norc --noediting -i <>"$0" >&0 2>&0"#;
        let mut shell = world.command("setsid");
        // Tests that were started in the background of a script have Ctrl-C ignored.
        shell.args(["env", "--default-signal"]);
        shell.args(["bash", "-c", start]).arg(&device).arg(PROMPT);
        let keyboard = File::from(std::os::fd::OwnedFd::from(near));
        let mut screen = keyboard.try_clone().unwrap();
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut piece)
                && sender.send(piece[..count].to_vec()).is_ok()
            {}
        });
        let mut terminal = Self {
            shell: shell.env("TERM", "xterm").spawn().unwrap(),
            unread: String::new(),
            keyboard,
            device,
            output,
        };
        terminal.expect(PROMPT);
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and gives what came before it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        loop {
            if let Some((before, after)) = self.unread.split_once(text) {
                let before = before.to_owned();
                self.unread = after.to_owned();
                return before;
            }
            let Ok(piece) = self.output.recv_timeout(PATIENCE) else {
                panic!("no {text:?} in {:?}", self.unread);
            };
            self.unread += &String::from_utf8_lossy(&piece);
        }
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let mut stty = Command::new("stty");
        stty.arg("-F").arg(&self.device);
        stty.args(["rows", &rows.to_string(), "cols", &columns.to_string()]);
        assert!(stty.status().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
