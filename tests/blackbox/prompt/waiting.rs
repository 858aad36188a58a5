use super::{RUN, User, recorded, session, world};
use crate::pty::{PROMPT, Terminal};

/// Opens files of `~/many` from forty threads at once.
const BURST: &str = "
    from concurrent.futures import ThreadPoolExecutor
    start = threading.Barrier(40)
    def fetch(number):
        start.wait()
        with open(os.path.expanduser(f'~/many/{number % 20}')) as file:
            return file.read()
    burst = ThreadPoolExecutor(40).map(fetch, range(40))";

#[test]
fn a_burst_is_one_question_and_other_work_goes_on_meanwhile() {
    let world = world();
    (0..20).for_each(|number| drop(world.write(&format!("~/many/{number}"), "x")));
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    agent.run(BURST);
    assert_eq!(user.question().matches("/many/").count(), 20);
    let work =
        "mkdir d && echo fine >f && mv f d && cat d/f ~/shared/s; ls ~; cat ~/many/none 2>&-";
    assert_eq!(
        agent.eval(&format!("sh({work:?})")),
        "fine\nin shared/s\nshared\nwork"
    );
    user.says("o");
    assert_eq!(agent.eval("''.join(burst)"), "x".repeat(40));
    agent.finish();
    assert_eq!(recorded(&world).len(), 2 * 20);
}

#[test]
fn a_write_that_waits_holds_up_nothing_in_its_folder() {
    let world = world();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    agent.run("writer = subprocess.Popen('echo more >>~/top', shell=True)");
    user.question();
    assert_eq!(
        agent.eval("sh('ls ~; cat ~/shared/s')"),
        "shared\nwork\nin shared/s"
    );
    user.says("o");
    assert_eq!(agent.eval("writer.wait()"), "0");
    assert_eq!(world.read("~/top"), "in top\nmore\n");
}

#[test]
fn ctrl_c_ends_a_program_that_waits_and_withdraws_its_question() {
    let world = world();
    let (mut user, mut terminal) = (User::arrives(&world), Terminal::open(&world));
    // One dies of the signal, and the other handles it.
    for program in ["cat", "python3 -c 'import sys; open(sys.argv[1])'"] {
        terminal.press(&format!("{RUN} {program} ~/docs/a\n"));
        user.question();
        terminal.press("\x03");
        assert!(!terminal.expect(PROMPT).contains("wants to"));
        terminal.press("echo status $?\n");
        terminal.expect("status 130");
        terminal.expect(PROMPT);
        user.0.expect("no longer open");
    }
    let asked = ["read docs/a question", "read docs/a answer: no (withdrawn)"];
    assert_eq!(recorded(&world), asked.repeat(2));
}

#[test]
fn the_question_of_a_killed_session_lapses() {
    let world = world();
    let (mut user, mut agent) = (User::arrives(&world), session(&world));
    agent.begin("sh('cat ~/docs/a')");
    user.question();
    drop(agent);
    user.0.expect("no longer open");
    assert_eq!(world.outside("ls ~/.aixgate/prompts").ok(), "attended\n");
}
