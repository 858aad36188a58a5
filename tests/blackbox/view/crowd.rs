//! Many sessions at once in one project.

use serde_json::json;

use crate::repl::Repl;
use crate::world::World;

const SESSIONS: usize = 8;

#[test]
fn eight_sessions_share_a_project_for_a_minute_and_lose_nothing() {
    let world = World::new();
    world.write("counter", "0");
    // A session that loses the race to create it would open it twice.
    world.write("log", "");
    world.write("shared", "whole\n".repeat(1000));
    let mut sessions: Vec<_> = (0..SESSIONS).map(|_| Repl::inside(&world)).collect();
    for (me, session) in sessions.iter_mut().enumerate() {
        session.begin(&format!(
            "
            rounds, end = 0, time.monotonic() + 60
            while time.monotonic() < end:
                write('log', f'{me}-{{rounds}}\\n', 'a')
                with open('lock', 'w') as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    write('counter', str(int(read('counter')) + 1))
                write('draft{me}', f'{{rounds}}\\n' * 1000)
                os.rename('draft{me}', 'shared')
                lines = read('shared').split()
                assert len(lines) == 1000 and len(set(lines)) == 1
                os.makedirs('made/{me}/deep')
                os.rename('made/{me}', f'made/{me}-moved')
                sh('ls -R made; rm -r made/{me}-moved')
                rounds += 1
                time.sleep(0.1)
            rounds"
        ));
    }
    let mut rounds = 0;
    for mut session in sessions {
        rounds += session.answer().parse::<usize>().unwrap();
        assert!(session.finish().success());
    }
    assert!(rounds >= SESSIONS);
    assert_eq!(world.read("counter"), rounds.to_string());
    assert_eq!(
        world.outside("sort -u log | wc -l").ok(),
        format!("{rounds}\n")
    );
    let rows = world.query("SELECT count(*) AS appends WHERE op = 'write' AND path LIKE '%/log'");
    assert_eq!(rows, [json!({"appends": rounds})]);
    world.aixgate(&["audit", "verify"]).ok();
}
