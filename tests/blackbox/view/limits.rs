//! What processes inside do not share with each other, and what the host's volume decides.

use crate::world::World;

#[track_caller]
fn both_print(script: &str, expected: &str) {
    assert_eq!(World::new().outside(script).ok(), expected);
    assert_eq!(World::new().inside(script).ok(), expected);
}

#[test]
fn each_process_has_its_own_limit_of_descriptors() {
    let world = World::new();
    let program = "
import fcntl, os, subprocess, sys
depth = int(sys.argv[1])
files = [os.open(f'{depth}-{i}', os.O_RDWR | os.O_CREAT) for i in range(200)]
if depth: subprocess.run([sys.executable, sys.argv[0], str(depth - 1)], check=True)
for fd in files: os.write(fd, b'x'); fcntl.flock(fd, fcntl.LOCK_EX)";
    world.write("hold.py", program);
    (world.outside("ulimit -n 256; aixgate run -- python3 hold.py 3")).ok();
    let rows =
        world.query("SELECT count(*) AS n FROM changes WHERE kind = 'created' AND size_after = 1");
    assert_eq!(rows[0]["n"], 800);
}

#[test]
fn a_folder_that_cannot_be_searched_can_still_be_listed() {
    let list = r#"python3 -c "import os; print(*os.listdir('r'), os.path.exists('r/a'))""#;
    let world = World::new();
    world.outside("mkdir r; touch r/a; chmod 400 r").ok();
    assert_eq!(world.outside(list).ok(), "a False\n");
    assert_eq!(world.inside(list).ok(), "a False\n");
    world.outside("chmod 700 r").ok();
}

#[test]
fn a_folders_default_acl_takes_the_place_of_the_umask() {
    let world = World::new();
    let acl = "struct.pack('<I' + 'HHi' * 3, 2, 1, 7, -1, 4, 7, -1, 32, 0, -1)";
    let set = format!("import os, struct; os.setxattr('team', 'system.posix_acl_default', {acl})");
    world
        .outside(&format!("mkdir team; python3 -c \"{set}\""))
        .ok();
    let make = |name| {
        format!(
            "umask 022; touch team/{name} {name}; mkdir team/{name}.d; stat -c %a team/{name} team/{name}.d {name}"
        )
    };
    assert_eq!(world.outside(&make("out")).ok(), "660\n770\n644\n");
    assert_eq!(world.inside(&make("in")).ok(), "660\n770\n644\n");
}

#[test]
fn a_file_has_its_time_of_birth_where_the_kernel_can_ask_for_it() {
    let world = World::new();
    world.write("a", "x");
    let release = nix::sys::utsname::uname().unwrap();
    let mut version = release
        .release()
        .to_str()
        .unwrap()
        .split('.')
        .map(|it| it.parse().unwrap_or(0));
    let expected = match [version.next(), version.next()] >= [Some(6), Some(6)] {
        true => world.outside("stat -c %W a").ok(),
        false => "0\n".into(),
    };
    assert_eq!(world.inside("stat -c %W a").ok(), expected);
}

#[test]
fn a_very_deep_tree_can_be_made_moved_and_removed() {
    let script = "mkdir -p a/$(printf 'd/%.0s' {1..1500}); mv a b; find b | wc -l; rm -rf b; ls";
    both_print(script, "1501\n");
}
