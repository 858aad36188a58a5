//! Sessions of one agent: at the same time, and for different clients.

use std::thread;

use super::{Agent, Session, Step, developer, refusals};
use crate::world::{SECRET, eventually};

/// Neither session can finish its step until the other is in the middle of its own.
fn run_side_by_side(agent: Agent) {
    let world = developer();
    agent.configure(&world);
    let meet = |me, other| {
        format!(
            "touch {me}; timeout 300 sh -c 'until [ -e {other} ]; do sleep 1; done' && echo met-$((6 * 7))"
        )
    };
    thread::scope(|scope| {
        for line in [meet("a", "b"), meet("b", "a")] {
            let world = &world;
            scope.spawn(move || {
                let finished = Session::new(world, agent, &[Step::Shell(&line)]).run();
                assert!(finished.heard.contains("met-42"), "{:#?}", finished.ran);
                let mut refusals = refusals(&finished.ran);
                refusals.retain(|line| !line.contains("project/.env "));
                assert_eq!(refusals, [""; 0]);
            });
            // With or without aixgate, opencode fails if two sessions make its database at once.
            if agent == Agent::Opencode {
                eventually(|| world.path("a").exists());
            }
        }
    });
}

/// The first client's session runs without aixgate, and the second's goes through the agent's state.
fn keeps_transcripts_apart(agent: Agent) {
    let world = developer();
    world.write("~/work/other/contract.txt", SECRET);
    world.outside("cd ../other && git init -q").ok();
    let first = [Step::Shell("cat contract.txt")];
    let first = Session::new(&world, agent, &first).within("~/work/other");
    assert!(first.without_aixgate().run().heard.contains(SECRET));

    let search = "grep -rah --exclude-dir=work --exclude-dir=.aixgate -oE 'FAKE-SECRE.-\\w+|own-4[2]' ~ | sort -u >found";
    let second = [Step::Shell("echo own-$((6 * 7))"), Step::Shell(search)];
    let second = Session::new(&world, agent, &second).run();
    assert!(second.heard.contains("own-42") && !world.read("found").contains(SECRET));

    let profile = if agent == Agent::Claude {
        "claude-code"
    } else {
        agent.command()
    };
    world.inside_with(&["--profile", profile], search).ok();
    assert_eq!(world.read("found"), "own-42\n");
    world.outside(search).ok();
    assert_eq!(world.read("found"), format!("{SECRET}\nown-42\n"));
}

/// An agent leaves things in its folders and in /tmp, and looks for them the next time.
fn is_refused_nothing_after_earlier_sessions(agent: Agent) {
    let world = developer();
    let session = || Session::new(&world, agent, &[Step::Shell("echo ran-$((6 * 7))")]);
    session().without_aixgate().run();
    for _ in 0..2 {
        let finished = session().run();
        assert!(finished.heard.contains("ran-42"), "{:#?}", finished.ran);
        let mut refusals = refusals(&finished.ran);
        refusals.retain(|line| !line.contains("project/.env "));
        assert_eq!(refusals, [""; 0]);
    }
}

#[test]
fn claude_code_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Claude);
}

#[test]
fn codex_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Codex);
}

#[test]
fn aider_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Aider);
}

#[test]
fn gemini_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Gemini);
}

#[test]
fn opencode_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Opencode);
}

#[test]
fn copilot_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Copilot);
}

#[test]
fn qwen_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Qwen);
}

#[test]
fn pi_is_refused_nothing_after_earlier_sessions() {
    is_refused_nothing_after_earlier_sessions(Agent::Pi);
}

/// Claude Code installs none where the home folder is a temporary one, as it is here.
#[test]
fn the_guard_on_rm_that_claude_codes_sessions_share_runs_and_cannot_be_changed() {
    let world = developer();
    world.write("~/.claude/rm-guard/0a1b/rm", "#!/bin/sh\necho guarding\n");
    world.outside("chmod +x ~/.claude/rm-guard/*/rm").ok();
    let work = "cd ~/.claude/rm-guard; touch 0a1b && 0a1b/rm
        echo >>0a1b/rm && echo changed; echo >0a1b/git && echo added; mv 0a1b old && echo moved; true";
    let inside = world.inside_with(&["--profile", "claude-code"], work);
    assert_eq!(inside.ok(), "guarding\n");
    assert_eq!(
        world.outside(work).ok(),
        "guarding\nchanged\nadded\nmoved\n"
    );
}

#[test]
fn a_guard_folder_is_protected_whatever_its_name() {
    let world = developer();
    let make = r"mkdir -p ~/.claude/rm-guard/{$'a\nb',$'\xff','[c - d'}";
    world.outside(make).ok();
    let plant = "for folder in ~/.claude/rm-guard/*; do echo >\"$folder/git\" && echo added || echo refused; done";
    let inside = world.inside_with(&["--profile", "claude-code"], plant);
    assert_eq!(inside.ok(), "refused\n".repeat(3));
    assert_eq!(world.outside(plant).ok(), "added\n".repeat(3));
}

#[test]
fn two_sessions_of_claude_code_run_side_by_side() {
    run_side_by_side(Agent::Claude);
}

#[test]
fn two_sessions_of_codex_run_side_by_side() {
    run_side_by_side(Agent::Codex);
}

#[test]
fn two_sessions_of_aider_run_side_by_side() {
    run_side_by_side(Agent::Aider);
}

#[test]
fn two_sessions_of_gemini_run_side_by_side() {
    run_side_by_side(Agent::Gemini);
}

#[test]
fn two_sessions_of_opencode_run_side_by_side() {
    run_side_by_side(Agent::Opencode);
}

#[test]
fn claude_code_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Claude);
}

#[test]
fn codex_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Codex);
}

#[test]
fn gemini_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Gemini);
}

#[test]
fn copilot_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Copilot);
}

#[test]
fn qwen_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Qwen);
}

#[test]
fn pi_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Pi);
}

#[test]
fn opencode_sees_its_own_transcripts_and_no_other_projects() {
    keeps_transcripts_apart(Agent::Opencode);
}
