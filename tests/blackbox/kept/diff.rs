use super::*;
use crate::pty::{PROMPT, Terminal};

#[test]
fn the_patch_is_the_sessions_net_change_whatever_has_happened_since() {
    let (world, _) = project("mkdir src; seq 9 > src/a; echo b > src/b; echo same > same");
    agent(
        &world,
        "sed -i s/5/five/ src/a; mv src lib; echo x > same; echo same > same; touch lock; rm lock; mkdir node_modules; touch node_modules/x",
    );
    world.outside("rm -r lib").ok();
    let patch = "diff --git a/src/a b/lib/a\nrename from src/a\nrename to lib/a\n--- a/src/a\n+++ b/lib/a\n\
        @@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n\
        diff --git a/src/b b/lib/b\nrename from src/b\nrename to lib/b\n";
    assert_eq!(world.aixgate(&["diff"]).ok(), patch);
    let stat = " src/a => lib/a | +1 -1\n src/b => lib/b | +0 -0\n 2 files changed, 1 insertion(+), 1 deletion(-)\n";
    assert_eq!(world.aixgate(&["diff", "--stat"]).ok(), stat);
    assert_eq!(world.aixgate(&["diff", "same"]).ok(), "");
    assert!(
        world
            .aixgate(&["diff", "lib/b"])
            .ok()
            .starts_with("diff --git a/src/b b/lib/b\n")
    );
}

#[test]
fn a_terminal_gets_colours_a_pager_and_none_of_the_agents_controls() {
    let (world, _) = project("echo old > file");
    agent(&world, r"printf 'new\e]0;title\a\n' > file");
    let mut terminal = Terminal::open(&world);
    terminal.press("PAGER='sed s/^/paged:/' aixgate diff\n");
    let screen = terminal.expect(PROMPT);
    assert!(
        screen.contains("paged:\x1b[32m+new\\u{1b}]0;title\\u{7}\x1b[m"),
        "{screen:?}"
    );
}

#[test]
fn content_that_does_not_have_the_ledgers_hash_is_neither_shown_nor_put_back() {
    let (world, _) = project("echo genuine > file; echo fine > other");
    agent(&world, "echo new | tee file other");
    world
        .outside("sed -i s/genuine/forgery/ ~/.aixgate/kept/*.pack")
        .ok();
    let ran = world.aixgate(&["diff"]).exits(1);
    assert!(ran.stdout.contains("-fine") && !ran.stdout.contains("forgery"));
    assert!(
        ran.stderr.contains("file: the kept content is damaged"),
        "{ran:?}"
    );
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("file: the kept content is damaged")
    );
    assert_eq!(
        world.outside("ls -A; cat *").ok(),
        "file\nother\nnew\nfine\n"
    );
}
