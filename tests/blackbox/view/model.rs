//! Random operations give the same answers in the view as in a plain folder, with host edits mixed in.

use fastrand::Rng;

use crate::repl::Repl;
use crate::world::World;

const HELPERS: &str = "
    libc = ctypes.CDLL(None, use_errno=True)
    fds = [os.open('/dev/null', os.O_RDONLY) for _ in range(3)]
    def reopen(slot, path, flags):
        fd = os.open(path, flags | os.O_NONBLOCK, 0o644)
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            return os.close(fd)
        os.close(fds[slot])
        fds[slot] = fd
    def rename(old, new, flags):
        return libc.renameat2(-100, old.encode(), -100, new.encode(), flags) and ctypes.get_errno()
    def about(it):
        return oct(it.st_mode), stat.S_ISDIR(it.st_mode) or (it.st_size, it.st_nlink)
    def digest(data):
        import zlib
        return len(data), zlib.crc32(data)
    def tree(path):
        it = os.lstat(path)
        if stat.S_ISDIR(it.st_mode):
            return {name: tree(f'{path}/{name}') for name in sorted(os.listdir(path))}
        return about(it), os.readlink(path) if stat.S_ISLNK(it.st_mode) else digest(read(path).encode())";

fn path(random: &mut Rng) -> String {
    let names = (0..[1, 1, 2, 2, 3][random.usize(..5)]).map(|_| ["a", "b", "c"][random.usize(..3)]);
    format!("'{}'", names.collect::<Vec<_>>().join("/"))
}

fn text(random: &mut Rng) -> String {
    let length = [0, 1, 100, 4096, 5000, 140_000][random.usize(..6)];
    format!("'{}' * {length}", random.alphabetic())
}

/// What an editor, a checkout or a build outside might do too.
fn edit(random: &mut Rng) -> String {
    let (one, other, text) = (path(random), path(random), text(random));
    match random.u8(..14) {
        0..=2 => format!("write({one}, {text})"),
        3 => format!("write({one}, {text}, 'a')"),
        4 => format!("write({one}, {text}, 'r+')"),
        5 | 6 => format!("os.mkdir({one})"),
        7 => format!("os.rmdir({one})"),
        8 => format!("os.unlink({one})"),
        9 | 10 => format!("rename({one}, {other}, {})", random.u8(..3)),
        11 => format!("os.symlink({other}, {one})"),
        12 => format!("os.truncate({one}, {})", random.usize(..9000)),
        _ => format!("os.chmod({one}, {})", [0o700, 0o755][random.usize(..2)]),
    }
}

fn operation(random: &mut Rng) -> String {
    let (one, other, text) = (path(random), path(random), text(random));
    let (slot, offset) = (random.usize(..3), random.usize(..9000));
    let flags = [
        "O_RDONLY",
        "O_RDWR",
        "O_RDWR | os.O_CREAT",
        "O_RDWR | os.O_TRUNC",
        "O_WRONLY | os.O_APPEND",
    ];
    match random.u8(..22) {
        0 | 1 => format!("digest(read({one}).encode())"),
        2 => format!("about(os.lstat({one}))"),
        3 => format!("about(os.stat({one}))"),
        4 => format!("sorted(os.listdir({one}))"),
        5 => format!("os.link({one}, {other}, follow_symlinks=False)"),
        6 | 7 => format!("reopen({slot}, {one}, os.{})", flags[random.usize(..5)]),
        8 => format!("os.pwrite(fds[{slot}], ({text}).encode(), {offset})"),
        9 => format!("digest(os.pread(fds[{slot}], 200000, {offset}))"),
        10 => format!("os.ftruncate(fds[{slot}], {offset})"),
        11 => format!("about(os.fstat(fds[{slot}]))"),
        12 => "tree('.')".into(),
        _ => edit(random),
    }
}

fn compare(seed: u64) {
    let (real, plain) = (World::new(), World::new());
    let mut sides = [
        Repl::inside(&real),
        Repl::outside(&real),
        Repl::outside(&plain),
    ];
    sides.iter_mut().for_each(|side| side.run(HELPERS));
    let [inside, host, reference] = &mut sides;
    let (mut random, mut history) = (Rng::with_seed(seed), String::new());
    for _ in 0..600 {
        let by_host = random.u8(..6) == 0;
        let (side, code) = match by_host {
            true => (&mut *host, edit(&mut random)),
            false => (&mut *inside, operation(&mut random)),
        };
        let (got, expected) = (side.eval(&code), reference.eval(&code));
        history += &format!("{} {code}: {got}\n", if by_host { "host" } else { "    " });
        assert_eq!(got, expected, "seed {seed}:\n{history}");
        if by_host {
            // The start of a program is where the view promises to have caught up.
            inside.run("subprocess.run('/bin/true')");
        }
    }
    let expected = reference.eval("tree('.')");
    assert_eq!(inside.eval("tree('.')"), expected, "seed {seed}");
    assert_eq!(host.eval("tree('.')"), expected, "seed {seed}");
}

/// `AIXGATE_TEST_SEEDS=500` looks further.
#[test]
fn the_view_agrees_with_a_plain_folder() {
    let seeds = std::env::var("AIXGATE_TEST_SEEDS").map_or(12, |it| it.parse().unwrap());
    (0..seeds).for_each(compare);
}
