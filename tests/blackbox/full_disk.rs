//! A ledger whose disk fills: all that was allowed is on record, and room can be made again.

use crate::world::*;

/// Runs `script` as the user, with the config folder on a disk of one megabyte.
fn on_small_disk(world: &World, script: &str) -> String {
    world.mkdir(&world.path("~/.aixgate"));
    let mount = r#"mount -t tmpfs -o size=1m,mode=700 small ~/.aixgate
        exec unshare --map-user="$1" --map-group="$1" bash -ec "$2""#;
    let uid = world.outside("id -u").ok();
    let prelude = r#"sql() { aixgate audit query "$1" --format csv | tail -n +2; }"#;
    let script = format!("{prelude}\n{script}");
    let mut command = world.command("unshare");
    let ran = run(command.args(["-Urm", "bash", "-ec", mount, "-", uid.trim(), &script]));
    ran.exits(0).stdout
}

/// Makes files until it is stopped, and first opens some that it never closes.
const FLOOD: &str = r#"
import os
kept = [os.open(f"made/kept{n}", os.O_WRONLY | os.O_CREAT) for n in range(50)]
print("started", flush=True)
for _ in range(200_000):
    open("made/" + os.urandom(60).hex(), "w").close()
"#;

const TALLY: &str = r#"
    ls made | wc -l
    sql "SELECT count(*) WHERE detail = 'create' AND path LIKE '%/made/%'"
    sql "SELECT count(*) FROM changes WHERE kind = 'created' AND path LIKE '%/made/%'"
    sql "SELECT state, status, error FROM sessions"
    aixgate audit verify >/dev/null"#;

fn assert_all_is_recorded(told: &str) {
    let ["started", files, events, changes, ending] = Vec::from_iter(told.lines())[..] else {
        panic!("{told}");
    };
    let [files, events, changes] = [files, events, changes].map(|it| it.parse::<u32>().unwrap());
    assert!(files >= 50 && events >= files && changes == files, "{told}");
    assert!(
        ending.starts_with("sealed,125,") && ending.contains("No space left"),
        "{told}"
    );
}

fn world_with_flood() -> World {
    let world = World::new();
    world.write("flood.py", FLOOD);
    world.mkdir(&world.path("made"));
    world
}

#[test]
fn a_session_that_fills_the_disk_has_every_file_on_record_and_is_sealed_with_the_cause() {
    let flood = "aixgate run --quiet -- python3 -I flood.py || [ $? = 125 ]";
    let told = on_small_disk(&world_with_flood(), &format!("{flood}{TALLY}"));
    assert_all_is_recorded(&told);
}

#[test]
fn so_has_a_session_whose_disk_another_program_fills() {
    let flood = "aixgate run --quiet -- python3 -I flood.py &
        for _ in $(seq 2000); do [ -e made/kept49 ] && break; sleep 0.01; done
        cat /dev/zero >~/.aixgate/filler || true
        wait $! || [ $? = 125 ]";
    let told = on_small_disk(&world_with_flood(), &format!("{flood}{TALLY}"));
    assert_all_is_recorded(&told);
}

#[test]
fn prune_makes_room_on_a_disk_that_has_none() {
    let script = "for _ in $(seq 8); do aixgate run --quiet -- true; done
        cat /dev/zero >~/.aixgate/filler || true
        aixgate run --quiet -- echo unrecorded || echo refused $?
        cat /dev/zero >>~/.aixgate/filler || true
        aixgate audit prune --older-than 0s | wc -l
        aixgate run --quiet -- echo recorded
        aixgate audit verify --allow-pruned-before 0s | grep -o ^Intact";
    let told = on_small_disk(&World::new(), script);
    assert_eq!(told, "refused 125\n8\nrecorded\nIntact\n");
}
