use aixgate_ledger::Content;

use super::*;

fn content(text: &str) -> Option<Content> {
    Some(Content {
        blake3: (text != "?").then(|| blake3::hash(text.as_bytes()).into()),
        size: text.len() as u64,
    })
}

/// Each step is a kind and a path, then a target or the contents. `?` is content with no hash.
fn fold(steps: &str) -> History<usize> {
    let mut history = History::default();
    for (number, step) in steps.split("; ").enumerate() {
        let words: Vec<_> = step.split(' ').collect();
        let mut change = Change::new(1, words[0].parse().unwrap(), words[1].as_bytes());
        match (change.kind, &words[2..]) {
            (ChangeKind::Created, [new]) => change.after = content(new),
            (ChangeKind::Deleted, [old]) => change.before = content(old),
            (ChangeKind::Modified, [old, new]) => {
                (change.before, change.after) = (content(old), content(new));
            }
            (ChangeKind::ModeChanged, [old, new]) => {
                change.mode_before = u32::from_str_radix(old, 8).ok();
                change.mode_after = u32::from_str_radix(new, 8).ok();
            }
            (_, [target, file]) => {
                change.target = target.as_bytes();
                (change.before, change.after) = (content(file), content(file));
            }
            (_, [target]) => {
                change.target = target.as_bytes();
                (change.mode_before, change.mode_after) = (Some(0o40755), Some(0o40755));
            }
            _ => {}
        }
        history.add(&change, number);
    }
    history
}

fn net(steps: &str) -> String {
    let describe = |row: &Net<usize>| match (&row.old_path, &row.new_path) {
        (Some(old), Some(new)) if old != new => {
            format!("{} {} {}", row.kind(), old.display(), new.display())
        }
        _ => format!("{} {}", row.kind(), row.path().display()),
    };
    let rows: Vec<_> = fold(steps).net().iter().map(describe).collect();
    rows.join("; ")
}

#[test]
fn what_ends_as_it_began_is_no_change() {
    for steps in [
        "created /lock x; deleted /lock x",
        "modified /f a b; modified /f b a",
        "deleted /f a; created /f a",
        "renamed /a /b; renamed /b /a",
        "exchanged /a /b; exchanged /b /a",
        "deleted /d/f a; folder_deleted /d; folder_created /d; created /d/f a",
        "renamed /d /old; folder_created /d; created /d/f a; deleted /old/f a; folder_deleted /old",
    ] {
        assert_eq!(net(steps), "", "{steps}");
    }
}

#[test]
fn each_way_of_saving_a_file_is_one_modification() {
    for steps in [
        "modified /f a b",
        "modified /f ? ?",
        "created /tmp b; modified /f a b; renamed /tmp /f b",
        "renamed /f /f~ a; created /f b; deleted /f~ a",
    ] {
        assert_eq!(net(steps), "modified /f", "{steps}");
    }
}

#[test]
fn changes_are_followed_through_renamed_and_exchanged_folders() {
    assert_eq!(
        net("modified /a/f x y; renamed /a /b; deleted /b/g x; created /b/h x; renamed /b /c"),
        "deleted /a/g; renamed /a /c; modified /a/f /c/f; created /c/h"
    );
    assert_eq!(
        net("exchanged /a /b; modified /a/f x y"),
        "renamed /b /a; modified /b/f /a/f; renamed /a /b"
    );
    assert_eq!(
        net("folder_created /new; created /new/f x; renamed /new /d"),
        "folder_created /d; created /d/f"
    );
    assert_eq!(
        net("deleted /x a; folder_created /x"),
        "deleted /x; folder_created /x"
    );
}

#[test]
fn a_later_record_tells_the_content_of_a_file_whose_mode_changed() {
    let rows = fold("mode_changed /f 100644 100755; modified /f a b").net();
    let expected = State::File {
        content: content("a"),
        mode: Some(0o644),
    };
    assert_eq!((&rows[0].before, rows[0].last), (&expected, 1));
}

#[test]
fn a_file_that_is_deleted_twice_is_put_down_to_the_second_time() {
    let rows = fold("deleted /f a; created /f b; deleted /f b").net();
    assert_eq!((rows.len(), rows[0].last), (1, 2));
}

#[test]
fn an_unrecorded_change_between_two_records_is_noticed() {
    let is_interrupted = |steps| fold(steps).net()[0].interrupted;
    assert!(is_interrupted("modified /f a b; modified /f mine c"));
    assert!(!is_interrupted("modified /f a b; modified /f b c"));
}

#[test]
fn files_that_come_and_go_take_no_memory() {
    let steps: Vec<_> = (0..1000)
        .map(|n| format!("created /d/{n} x; deleted /d/{n} x"))
        .collect();
    assert_eq!(fold(&steps.join("; ")).entries.len(), 3);
}

#[test]
fn records_that_make_no_sense_cause_no_panic_or_loop() {
    let mut random = fastrand::Rng::with_seed(1);
    let paths = [
        "", "/", "/a", "/b", "/a/a", "/a/b", "/b/a", "/a/b/a", "a//b",
    ];
    for _ in 0..300 {
        let mut history = History::default();
        for _ in 0..40 {
            let [path, target] = [(); 2].map(|()| random.choice(paths).unwrap().as_bytes());
            let kind = *random.choice(ChangeKind::ALL).unwrap();
            let change = Change {
                target,
                before: content("a").filter(|_| random.bool()),
                ..Change::new(1, kind, path)
            };
            history.add(&change, ());
        }
        assert!(history.net().iter().all(|row| row.path().is_absolute()));
    }
}
