//! Public test suites for file systems, run on the view.

use std::collections::BTreeSet;

use crate::world::{World, tool};

const FSX: &str = "
flen = 1048576
[weights]
close_open = 3
read = 10
write = 10
mapread = 10
mapwrite = 10
invalidate = 1
truncate = 3
fsync = 0.1
fdatasync = 0.1
posix_fallocate = 1
punch_hole = 1
sendfile = 1
posix_fadvise = 1
copy_file_range = 1";

const PJDFSTEST: &str = "
[features]
posix_fallocate = {}
rename_ctime = {}
utime_now = {}
utimensat = {}
[settings]
naptime = 0.02
allow_remount = false
[dummy_auth]
entries = [['daemon', 'daemon'], ['bin', 'bin']]";

/// The command line that runs a suite with a configuration, and the flags that let it in.
fn prepare(world: &World, name: &str, configuration: &str) -> (String, [String; 2]) {
    world.write("suite.toml", configuration);
    let program = tool(name).join("bin").join(name).display().to_string();
    (program.clone(), ["--allow-read".into(), program])
}

#[test]
fn fsx_finds_no_wrong_byte() {
    let world = World::new();
    let (fsx, [flag, path]) = prepare(&world, "fsx", FSX);
    let script =
        format!("for seed in 1 2 3; do {fsx} -f suite.toml -N 1500 -S $seed file || exit; done");
    let output = world.inside_with(&[&flag, &path], &script).ok();
    assert_eq!(output.matches("All operations completed A-OK!").count(), 3);
}

#[test]
fn pjdfstest_passes_inside_all_that_it_passes_outside() {
    let world = World::new();
    let (suite, [flag, path]) = prepare(&world, "pjdfstest", PJDFSTEST);
    let script = format!("{suite} -c suite.toml -p \"$PWD\"");
    let passed = |output: String| -> BTreeSet<String> {
        let names = output.lines().filter_map(|line| line.strip_suffix(" ok"));
        names.map(|name| name.trim().into()).collect()
    };
    let outside = passed(world.outside(&script).ok());
    let output = world.inside_with(&[&flag, &path], &script).ok();
    let inside = passed(output.clone());
    assert!(outside.len() > 150, "{outside:?}");
    // That one skips itself, as the C library knows no limit on links for FUSE.
    let missing = outside.difference(&inside);
    let missing: Vec<_> = missing.filter(|it| *it != "link::link_count_max").collect();
    assert!(missing.is_empty(), "{missing:?}\n{output}");
}
