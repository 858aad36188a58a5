//! Orders of events that random operations do not reach.

use std::fs;
use std::io::Write as _;
use std::path::Path;

use nix::fcntl::{OFlag, RenameFlags};

use super::Bench;
use super::operations::Operation::*;
use crate::files::Mode;

fn rows(bench: &Bench) -> Vec<String> {
    let rows = bench.record.rows.lock();
    (rows
        .iter()
        .map(|row| format!("{} {}", row.kind, row.path.display())))
    .collect()
}

#[test]
fn creating_a_file_that_the_host_has_just_made_modifies_it() {
    let bench = Bench::new("");
    let path = bench.project.child("a".as_ref());
    fs::write(&*path, "host").unwrap();
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC;
    let file = (bench.files).create((&bench.by, &()), &path, Mode::exactly(0o644), flags);
    bench.files.close(&file.unwrap());
    assert_eq!(rows(&bench), ["modified a"]);
}

#[test]
fn a_write_through_a_link_that_was_removed_modifies_the_name_that_is_left() {
    let mut bench = Bench::new("");
    fs::write(bench.project.join("a"), "old").unwrap();
    fs::hard_link(bench.project.join("a"), bench.project.join("b")).unwrap();
    let steps = [
        Open(0, "b".into(), OFlag::O_RDWR),
        Remove("b".into(), false),
        Write(0, None, "more".into()),
        Close(0),
    ];
    steps.iter().for_each(|step| bench.perform(step).unwrap());
    assert_eq!(rows(&bench), ["deleted b", "modified a"]);
}

#[test]
fn the_recorded_hash_is_the_files_however_its_bytes_came() {
    let piece = "x".repeat(40 << 10);
    let write = |offset, text: &str| Some(Write(0, offset, text.into()));
    // `None` stands for the host, which writes over the start of the file.
    for steps in [
        vec![
            write(Some(0), "one"),
            write(Some(3), "two"),
            write(None, "three"),
        ],
        vec![write(Some(0), "one"), write(Some(0), "two")],
        vec![write(Some(0), "one"), write(Some(9), "after a hole")],
        vec![write(Some(3), "two"), write(Some(0), "one")],
        vec![write(None, &piece), write(None, &piece), write(None, "end")],
        vec![write(None, "one"), None],
        vec![write(None, "one"), None, write(None, "two")],
        vec![write(Some(0), "one"), None, write(Some(3), "two")],
    ] {
        let mut bench = Bench::new("");
        let path = bench.project.join("a");
        (bench.perform(&Open(0, "a".into(), OFlag::O_WRONLY | OFlag::O_CREAT))).unwrap();
        for step in steps.iter().chain([&Some(Close(0))]) {
            match step {
                Some(step) => bench.perform(step).unwrap(),
                None => (fs::File::options().write(true).open(&path))
                    .and_then(|mut file| file.write_all(b"ONE"))
                    .unwrap(),
            }
        }
        let recorded = bench.record.rows.lock().pop().unwrap().after.unwrap();
        let on_disk = blake3::hash(&fs::read(&path).unwrap());
        assert_eq!(recorded.content, on_disk.to_string(), "{steps:.20?}");
    }
}

#[test]
fn a_refusal_below_a_repeated_name_has_the_path_that_was_asked_for() {
    let bench = Bench::new("  deny: ['${PROJECT}/project/**']\n");
    fs::create_dir(bench.project.join("project")).unwrap();
    fs::write(bench.project.join("project/key"), "x").unwrap();
    assert!(bench.walk("project/key".as_ref()).is_err());
    assert_eq!(*bench.record.refused.lock(), [Path::new("project/key")]);
}

#[test]
fn a_name_that_arrives_after_the_survey_of_a_folder_is_judged_too() {
    for (late, moves) in [("a/b", true), ("a/c", false)] {
        let mut bench = Bench::new("  protect: ['${PROJECT}/b/c']\n");
        bench.perform(&Mkdir("a".into())).unwrap();
        let [from, to] = ["a", "b"].map(|name| bench.project.child(name.as_ref()));
        let survey = bench.files.survey(&from, &to);
        (bench.perform(&Save(late.into(), OFlag::O_RDWR, "x".into()))).unwrap();
        let moved =
            (bench.files).rename((&bench.by, &()), (&from, &to), RenameFlags::empty(), survey);
        assert_eq!((moved.is_ok(), to.exists()), (moves, moves), "{late}");
    }
}

#[test]
fn a_survey_does_not_count_if_another_folder_has_taken_the_name() {
    let mut bench = Bench::new("  protect: ['${PROJECT}/b/c']\n");
    fs::create_dir_all(bench.project.join("x/c")).unwrap();
    bench.perform(&Mkdir("a".into())).unwrap();
    let [from, to] = ["a", "b"].map(|name| bench.project.child(name.as_ref()));
    let survey = bench.files.survey(&from, &to);
    (bench.perform(&Rename("x".into(), "a".into(), RenameFlags::empty()))).unwrap();
    let moved = (bench.files).rename((&bench.by, &()), (&from, &to), RenameFlags::empty(), survey);
    assert_eq!(moved.unwrap_err().raw_os_error(), Some(libc::EXDEV));
}

#[test]
fn a_deep_path_follows_the_rename_of_a_folder_above_it() {
    let mut bench = Bench::new("");
    let deep = |top: &str| Path::new(top).join("folder/".repeat(200));
    fs::create_dir_all(bench.project.join(deep("a"))).unwrap();
    fs::create_dir_all(bench.project.join(deep("b"))).unwrap();
    let steps = [
        Save(deep("a").join("first"), OFlag::O_RDWR, "x".into()),
        Rename("a".into(), "b".into(), RenameFlags::RENAME_EXCHANGE),
        Save(deep("a").join("second"), OFlag::O_RDWR, "x".into()),
    ];
    steps.iter().for_each(|step| bench.perform(step).unwrap());
    assert!(bench.project.join(deep("b")).join("first").exists());
    assert!(bench.project.join(deep("a")).join("second").exists());
}
