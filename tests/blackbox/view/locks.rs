//! Locks exclude across the boundary, and SQLite loses nothing.

use crate::repl::Repl;
use crate::world::World;

fn pairs(world: &World) -> [(Repl, Repl); 3] {
    let (inside, outside) = (|| Repl::inside(world), || Repl::outside(world));
    [
        (inside(), outside()),
        (outside(), inside()),
        (inside(), inside()),
    ]
}

#[test]
fn a_lock_on_one_side_keeps_out_the_other_until_it_is_given_up() {
    let world = World::new();
    world.write("lock", "");
    for (mut holder, mut other) in pairs(&world) {
        for lock in ["flock", "lockf"] {
            let take = |how| format!("fcntl.{lock}(file, {how})");
            let (shared, alone) = (
                take("fcntl.LOCK_SH | fcntl.LOCK_NB"),
                take("fcntl.LOCK_EX | fcntl.LOCK_NB"),
            );
            for side in [&mut holder, &mut other] {
                side.run("file = open('lock', 'r+')");
                side.run(&take("fcntl.LOCK_SH"));
            }
            assert_eq!(holder.eval(&alone), "EAGAIN");
            other.run(&take("fcntl.LOCK_UN"));
            holder.run(&alone);
            assert_eq!(other.eval(&shared), "EAGAIN");
            other.begin(&take("fcntl.LOCK_EX"));
            holder.run("file.close()");
            assert_eq!(other.answer(), "None");
            other.run("file.close()");
        }
    }
}

#[test]
fn a_lock_is_free_as_soon_as_its_holder_has_ended() {
    let world = World::new();
    let script = "for _ in {1..200}; do flock -n lock true || exit; done";
    world.outside(script).ok();
    world.inside(script).ok();
}

#[test]
fn ranges_that_do_not_overlap_do_not_exclude() {
    let world = World::new();
    world.write("lock", "");
    for (mut holder, mut other) in pairs(&world) {
        let take = |start| format!("fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 10, {start})");
        holder.run(&format!("file = open('lock', 'r+'); {}", take(0)));
        other.run(&format!("file = open('lock', 'r+'); {}", take(10)));
        assert_eq!(other.eval(&take(9)), "EAGAIN");
        holder.run("file.close()");
        other.run("file.close()");
    }
}

#[test]
fn sixty_four_waiters_stall_nothing_and_can_be_interrupted() {
    let world = World::new();
    let (mut inside, mut outside) = (Repl::inside(&world), Repl::outside(&world));
    outside.run("file = open('lock', 'w'); fcntl.flock(file, fcntl.LOCK_EX)");
    inside.run(
        "
        waiters = [subprocess.Popen(['flock', 'lock', 'sh', '-c', 'echo >>done']) for _ in range(65)]
        while not all('flock' in read(f'/proc/{it.pid}/stat') and ') S' in read(f'/proc/{it.pid}/stat') for it in waiters):
            time.sleep(0.01)",
    );
    assert_eq!(
        inside.eval("sh('touch new; ls; flock -w 0.1 lock true; echo $?')"),
        "lock\nnew\n1"
    );
    assert_eq!(
        inside.eval("waiters[0].terminate(); waiters[0].wait()"),
        "-15"
    );
    outside.run("file.close()");
    assert_eq!(
        inside.eval("[it.wait() for it in waiters]; len(read('done'))"),
        "64"
    );
}

#[test]
fn sqlite_written_from_both_sides_keeps_every_acknowledged_row() {
    for journal in ["WAL", "DELETE"] {
        let world = World::new();
        let setup =
            format!("sqlite3 db 'PRAGMA journal_mode={journal}; CREATE TABLE t(side, n, filler)'");
        world.outside(&setup).ok();
        let mut sides = [
            Repl::outside(&world),
            Repl::inside(&world),
            Repl::inside(&world),
        ];
        for (number, side) in sides.iter_mut().enumerate() {
            side.begin(&format!(
                "
                done = 0
                while done < 150:
                    db = sqlite3.connect('db', isolation_level=None, timeout=0.05)
                    try:
                        db.execute('PRAGMA synchronous=OFF')
                        for _ in range(3 - done % 3):
                            db.execute('INSERT INTO t VALUES ({number}, ?, randomblob(3000))', [done])
                            done += 1
                    except sqlite3.OperationalError as error:
                        assert 'locked' in str(error), error
                    db.close()
                    time.sleep(0.005)
                done"
            ));
        }
        for side in &mut sides {
            assert_eq!(side.answer(), "150");
        }
        let check =
            "sqlite3 db 'PRAGMA integrity_check; SELECT count(DISTINCT side * 1000 + n) FROM t'";
        assert_eq!(world.outside(check).ok(), "ok\n450\n", "{journal}");
    }
}

#[test]
fn processes_inside_share_a_database_as_they_would_outside() {
    let world = World::new();
    let mut inside = Repl::inside(&world);
    let code = "
        db = sqlite3.connect('db', isolation_level=None)
        db.executescript('PRAGMA journal_mode=WAL; CREATE TABLE t(n)')
        sh('for n in {1..20}; do sqlite3 -cmd \".timeout 60000\" db \"INSERT INTO t VALUES ($n)\" & done; wait')
        db.execute('SELECT sum(n) FROM t').fetchone()[0]";
    assert_eq!(inside.eval(code), "210");
}
