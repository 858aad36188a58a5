use aixgate_ledger::ChangeKind::{Created, Deleted, Modified};
use aixgate_ledger::Decision::{Allow, Redact};

use super::*;
use crate::made_up::MadeUp;

/// Each step's title, with its exit status and the paths that it changed.
fn told(session: MadeUp) -> Vec<String> {
    let (mut steps, mut changes) = (Steps::new(&session.header), Vec::new());
    session.replay(|record| {
        if let (number, Body::Change(change)) = (steps.add(record), &record.body) {
            changes.push((number, format!(" [{}]", text(change.path))));
        }
    });
    let line = |step: Step| {
        assert!(step.first_seq <= step.last_seq);
        let status = step.status.map(|it| format!(" = {it}"));
        let own = changes.iter().filter(|it| it.0 == Some(step.number));
        let own: String = own.map(|it| it.1.as_str()).collect();
        step.title() + &status.unwrap_or_default() + &own
    };
    steps.finish().into_iter().map(line).collect()
}

const HOOK: &[&str] = &["sh", "-c", "'/my tools/aixgate' audit note --hook"];

#[test]
fn claude_codes_tool_calls_are_steps_and_its_housekeeping_is_none() {
    let it = MadeUp::running(&["claude"]);
    it.exec(3, 2, &["git", "-c", "gc.auto=0", "status"]);
    it.exec(4, 2, HOOK);
    it.note(4, "Bash toolu_1");
    it.exec(5, 2, &["bash", "-c", "-l", "\n SNAPSHOT_FILE=/h/s"]);
    let wrapped = r#"source /h/s || true && { 'eval' 'x'; } && eval 'echo "it'"'"'s"; git reset --hard' < /dev/null && pwd -P >| /tmp/cwd"#;
    it.exec(6, 2, &["bash", "-c", wrapped]);
    it.exec(7, 6, &["git", "reset", "--hard"]);
    it.change(7, Modified, "/p/a");
    it.exit(6, 1);
    it.note(4, "");
    it.change(2, Modified, "/h/.claude/transcript");
    it.note(4, "Read toolu_2");
    it.access(2, Op::Read, Allow, "/h/.claude/settings.json");
    it.access(2, Op::Read, Redact, "/p/.env");
    it.note(4, "Write toolu_3");
    it.access(2, Op::Write, Allow, "/p/b");
    it.note(4, "");
    it.change(2, Created, "/p/b");
    assert_eq!(
        told(it),
        [
            r#"echo "it's"; git reset --hard = 1 [/p/a]"#,
            "Read .env",
            "Write b [/p/b]"
        ]
    );
}

#[test]
fn agents_that_relaunch_themselves_and_wrap_their_commands_are_seen_through() {
    let it = MadeUp::running(&["npx", "gemini"]);
    it.exec(3, 2, &["node", "/x/gemini"]);
    it.exec(4, 3, &["node", "--max-old-space-size=1", "/x/gemini"]);
    let wrapped = "shopt -u promptvars nullglob; _bgpids_file=/t\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\nrm a\n)\n__code=$?\nexit $__code";
    it.exec(5, 4, &["bash", "-c", wrapped]);
    it.change(6, Deleted, "/p/a");
    it.exit(5, 0);
    assert_eq!(told(it), ["rm a = 0 [/p/a]"]);

    let it = MadeUp::running(&["codex"]);
    it.exec(3, 2, &["lsb_release", "-a"]);
    it.exec(4, 3, &["sh", "-c", "cut -c1"]);
    it.exec(5, 2, &["exe", "--codex-run-as-process-setup"]);
    it.exec(5, 2, &["sh", "-c", "__CODEX_SNAPSHOT_OVERRIDE_SET_0=x"]);
    it.exec(5, 2, &["sh", "-c", "cat a"]);
    it.exec(5, 2, &["cat", "a"]);
    it.exit(5, 2);
    assert_eq!(told(it), ["cat a = 2"]);
}

#[test]
fn a_change_to_the_working_tree_has_a_step_even_if_it_passes_for_housekeeping() {
    let it = MadeUp::running(&["codex"]);
    it.exec(3, 2, &["sh", "-c", "__codex_snapshot=1; rm a"]);
    it.change(3, Deleted, "/p/a");
    assert_eq!(told(it), ["Change a [/p/a]"]);

    let it = MadeUp::running(&["rm", "a", "b"]);
    it.change(2, Deleted, "/p/a");
    it.change(2, Deleted, "/p/b");
    assert_eq!(told(it), ["rm a b [/p/a] [/p/b]"]);
}

#[test]
fn each_command_of_a_launched_shell_is_a_step_with_all_that_it_starts() {
    let it = MadeUp::running(&["bash", "-c", "…"]);
    it.access(2, Op::Write, Allow, "/p/a");
    it.access(3, Op::Write, Allow, "/p/a2");
    it.change(2, Created, "/p/a");
    it.exec(4, 2, &["true"]);
    it.exit(4, 0);
    it.access(5, Op::Write, Allow, "/p/b");
    it.exec(5, 2, &["cat", "a"]);
    it.exit(5, 0);
    it.exec(2, 1, &["make"]);
    it.change(5, Created, "/p/b");
    it.exec(6, 2, &["cc"]);
    it.change(6, Created, "/p/c");
    it.exit(2, 2);
    assert_eq!(
        told(it),
        [
            "Change a [/p/a]",
            "true = 0",
            "cat a = 0 [/p/b]",
            "make = 2 [/p/c]"
        ]
    );
}

#[test]
fn a_script_that_labels_its_work_has_a_step_for_each_label() {
    let it = MadeUp::running(&["sh", "-c", "./agent"]);
    it.exec(3, 2, &["agent"]);
    it.exec(4, 3, &["aixgate", "audit", "note", "Look around"]);
    it.note(4, "Look around");
    it.exec(5, 3, &["ls"]);
    it.exec(6, 3, &["cat", "a b"]);
    it.note(3, "Think it over");
    assert_eq!(told(it), ["agent", "ls; cat 'a b'", "Think it over"]);
}
