//! In a terminal, the command behaves as it does outside.

use crate::pty::{PROMPT, Terminal};
use crate::world::World;

/// Says what it is sent. Its words are split so that the echo of a command line cannot pass for them.
const LISTENER: &str = r#"
import os, signal, sys, termios, threading, tty
# No handlers: Python puts off one whose signal comes just before a read, until that read ends.
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
def report_sizes():
    while signal.sigwait([signal.SIGWINCH]):
        os.write(1, b"size %dx%d\n" % tuple(os.get_terminal_size()))
threading.Thread(target=report_sizes, daemon=True).start()
print("ready", os.isatty(0), os.tcgetpgrp(0) == os.getpgrp(), flush=True)
while line := input():
    if line == "raw":
        before = tty.setraw(0) or before
        print("raw mode", flush=True)
        print("key", os.read(0, 1), flush=True)
        termios.tcsetattr(0, termios.TCSADRAIN, before)
    else:
        before = termios.tcgetattr(0)
        print("heard", line, flush=True)
"#;

/// Runs the same steps outside and inside.
fn both_ways(steps: impl Fn(&mut Terminal, &str)) {
    for run in ["", "aixgate run -q --"] {
        let world = World::new();
        world.write("listener.py", LISTENER);
        steps(&mut Terminal::open(&world), run);
    }
}

fn start_listener(terminal: &mut Terminal, run: &str) {
    terminal.press(&format!("{run} python3 listener.py\n"));
    terminal.expect("ready True True");
    says(terminal, "hello");
}

fn says(terminal: &mut Terminal, word: &str) {
    terminal.press(&format!("{word}\n"));
    terminal.expect(&format!("heard {word}"));
}

#[track_caller]
fn ends_with(terminal: &mut Terminal, status: u8) {
    terminal.expect(PROMPT);
    terminal.press("echo status $?; jobs; echo no $((1+1))\n");
    terminal.expect(&format!("status {status}\r\nno 2"));
}

#[test]
fn resizing_raw_mode_and_ctrl_c_work() {
    both_ways(|terminal, run| {
        start_listener(terminal, run);
        terminal.resize(31, 97);
        terminal.expect("size 97x31");
        terminal.press("raw\n");
        terminal.expect("raw mode");
        terminal.press("\x03");
        terminal.expect(r"key b'\x03'");
        says(terminal, "cooked");
        terminal.press("\x03");
        ends_with(terminal, 130);
    });
}

#[test]
fn ctrl_z_then_fg_works_again_and_again() {
    both_ways(|terminal, run| {
        start_listener(terminal, run);
        for round in 0..3 {
            terminal.press("\x1a");
            terminal.expect("Stopped");
            terminal.expect(PROMPT);
            terminal.press("fg\n");
            terminal.expect("listener.py");
            says(terminal, &format!("round{round}"));
        }
        terminal.press("\n");
        ends_with(terminal, 0);
    });
}

#[test]
fn a_job_in_the_background_stops_when_it_reads_and_can_be_killed() {
    both_ways(|terminal, run| {
        // A bash that idles at its prompt can miss what becomes of a job.
        let wait = "until [ \"$(jobs -sp)\" ]; do sleep .05; done; jobs";
        terminal.press(&format!("set -b; {run} cat & {wait}\n"));
        terminal.expect("Stopped");
        terminal.press("kill %1; while kill -0 $! 2>&-; do sleep .05; done; jobs\n");
        let ended = if run.is_empty() {
            "Terminated"
        } else {
            "Exit 143"
        };
        terminal.expect(ended);
    });
}

#[test]
fn a_shell_inside_has_job_control_and_new_ptys() {
    both_ways(|terminal, run| {
        terminal.press(&format!(
            "{run} env PS1=in''ner: bash --norc --noediting -i\n"
        ));
        terminal.expect("inner:");
        start_listener(terminal, "");
        terminal.press("\x1a");
        terminal.expect("Stopped");
        terminal.expect("inner:");
        terminal.press("kill -9 %1; wait; script -qc tty /dev/null\n");
        terminal.expect("/dev/pts/");
        terminal.expect("inner:");
        terminal.press("jobs; exit 5\n");
        ends_with(terminal, 5);
    });
}

#[test]
fn both_ends_of_a_pipeline_can_use_the_terminal() {
    both_ways(|terminal, run| {
        // No shell: one that is about to start a program can lose a Ctrl-C.
        let then_idle = "; import time; [time.sleep(.1) for _ in range(9999)]";
        let writer = "print(input())";
        let pager = r#"print("got", input()); print("got", open("/dev/tty").readline())"#;
        terminal.press(&format!(
            "{run} python3 -uc '{writer}{then_idle}' | python3 -uc '{pager}{then_idle}'\none\n"
        ));
        terminal.expect("got one");
        terminal.press("two\n");
        terminal.expect("got two");
        terminal.press("\x03");
        ends_with(terminal, 130);
    });
}

#[test]
fn ctrl_c_ends_a_loop_that_runs_the_command() {
    both_ways(|terminal, run| {
        terminal.press(&format!(
            "bash -c 'for _ in 1 2; do {run} python3 listener.py; done'\n"
        ));
        terminal.expect("ready True True");
        says(terminal, "hello");
        terminal.press("\x03");
        ends_with(terminal, 130);
    });
}
