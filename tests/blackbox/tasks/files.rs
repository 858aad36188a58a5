//! Searching, editing, archiving and querying.

use super::task::{Task, task};

fn tree() -> Task {
    task()
        .file("src/a.txt", "old name\n")
        .file("src/deep/naïve file.txt", "the old one\n")
        .file("src/built.log", "old\n")
        .file(".gitignore", "*.log\n")
        .given("ln -s a.txt src/link; ln src/a.txt src/twin; chmod 755 src/a.txt; touch -d 2020-02-02 src/a.txt")
}

#[test]
fn ripgrep_finds_and_sed_replaces() {
    tree().given("git init -q").check(
        "rg -l0 old . | xargs -0 sed -i s/old/new/; rg --sort path -c new .",
        "./src/a.txt:1\n./src/deep/naïve file.txt:1\n./src/twin:1\n",
    );
}

#[test]
fn find_selects_by_kind_mode_and_age() {
    tree().check(
        "find . -name '*.log' -delete; find src -type l; find src -type f -perm -u+x -links 2 ! -newermt 2021-01-01 | sort",
        "src/link\nsrc/a.txt\nsrc/twin\n",
    );
}

#[test]
fn tar_keeps_links_modes_and_times() {
    tree().check(
        "tar -cJf /dev/stdout src | (mkdir out; tar -xJpf - -C out); cd out/src; stat -c '%h %a' twin; date -r twin +%F; readlink link",
        "2 755\n2020-02-02\na.txt\n",
    );
}

#[test]
fn zip_round_trips_through_a_temporary_folder() {
    tree().check(
        "t=$(mktemp -d); zip -qry $t/a.zip src; unzip -q $t/a.zip -d $t; mv $t/src copy; rm -r $t; ls copy",
        "a.txt\nbuilt.log\ndeep\nlink\ntwin\n",
    );
}

#[test]
fn rsync_mirrors_a_folder() {
    tree().check(
        "cp -a src copy; rm src/built.log; rsync -aH --delete --out-format=%n src/ copy | grep log",
        "deleting built.log\n",
    );
}

#[test]
fn diff_makes_a_patch_and_patch_applies_it() {
    tree().check(
        "diff -u src/a.txt <(echo patched) | patch -b src/a.txt || true; cat src/a.txt src/a.txt.orig",
        "patching file src/a.txt\npatched\nold name\n",
    );
}

#[test]
fn jq_edits_a_manifest() {
    task().file("a.json", r#"{"n": 1}"#).check(
        "t=$(mktemp); jq -c '.n += 1' a.json >$t; mv $t a.json; cat a.json",
        "{\"n\":2}\n",
    );
}

#[test]
fn sqlite_migrates_and_backs_up_a_database() {
    task().given("sqlite3 app.db 'create table t(n); insert into t values (1), (2)'").check(
        "sqlite3 app.db 'begin; alter table t add m default 5; commit; vacuum' '.backup copy.db'
        sqlite3 copy.db 'select sum(n * m) from t; pragma integrity_check'",
        "15\nok\n",
    );
}

#[test]
fn sqlite_takes_rows_from_several_processes_in_wal_mode() {
    task().varying(&["app.db*"]).check(
        "sqlite3 app.db 'pragma journal_mode=wal; create table t(n)'
        seq 20 | xargs -P4 -I{} sqlite3 -cmd '.timeout 300000' app.db 'insert into t values ({})'
        sqlite3 app.db 'select sum(n) from t; pragma integrity_check'",
        "wal\n210\nok\n",
    );
}

#[test]
fn a_script_uses_a_fifo_a_lock_and_a_background_job() {
    task().check(
        "mkfifo pipe; flock lock sh -c 'echo held >pipe; read _ <pipe' & cat pipe
        flock -n lock true || echo busy; echo >pipe; wait; flock -n lock echo free",
        "held\nbusy\nfree\n",
    );
}

#[test]
fn a_program_is_written_to_tmp_and_run_there() {
    task().check(
        "cd $(mktemp -d); printf '#!/bin/sh\necho ran' >run; chmod +x run; ./run; rm -r $PWD",
        "ran\n",
    );
}
