//! `aixgate why`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use aixgate_ledger::{Body, Decision, Event, Filter, Op, Session};
use aixgate_query::{Ledgers, Selection};
use anyhow::{Context, Result};

use crate::config::ConfigDir;
use crate::gate::{Latest, Logins, Refused, is_attempt, is_routine};
use crate::report::why;
use crate::resolve::{self, profiles};
use crate::sandbox::inquiry::Enclosing;

/// Opening a session costs a read of its file, so the search for this project's last one is bounded.
const MOST_SESSIONS: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Say what may be done with this path, in place of the latest refusals
    path: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> ExitCode {
        let done = (self.answer()).and_then(|text| Ok(stdout().write_all(text.as_bytes())?));
        done.map_or_else(|error| super::failed(&error, 1), |()| ExitCode::SUCCESS)
    }

    fn answer(self) -> Result<String> {
        let path = self
            .path
            .as_deref()
            .map(super::policy::full_path)
            .transpose()?;
        let Some(session) = Enclosing::find() else {
            return outside(path);
        };
        Ok(match path {
            Some(path) => why::path(&session.explain(&path)?, true),
            None => match session.latest_refusals()? {
                Some(latest) => why::latest(&latest, true),
                None => "This session's policy keeps its refusals quiet. Ask the user, who can see them with `aixgate why` outside.\n".into(),
            },
        })
    }
}

/// Outside, the answers are about the last run in this folder's project.
fn outside(path: Option<PathBuf>) -> Result<String> {
    let config = ConfigDir::locate()?;
    let last = last_run_here(&config)?;
    let Some(path) = path else {
        let last = last.context(
            "no run has been recorded in this folder; `aixgate audit sessions` lists the others",
        )?;
        let latest = why::latest(&refusals(&last)?, false);
        return Ok(format!("The last run here was {}.\n{latest}", last.id()));
    };
    let selection = resolve::Selection {
        profile: last.and_then(|it| profiles::claiming(&config, it.header().agent_cmd.as_ref())),
        ..resolve::Selection::default()
    };
    let policy = resolve::resolve(&config, &selection, None)?.policy;
    let name = crate::text::printable(policy.name());
    let answer = why::path(&resolve::explain(&policy, &path), false);
    Ok(format!("In a run under the policy `{name}`:\n{answer}"))
}

fn last_run_here(config: &ConfigDir) -> Result<Option<Session>> {
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let ledgers = Ledgers::expect(config.path().join("ledger"))?;
    let mut sessions = Selection::new(ledgers, Filter::default()).sessions();
    sessions.sort_by_key(|info| std::cmp::Reverse(info.started));
    let is_here = |session: &Session| match &session.header().project {
        Some(project) => here.starts_with(project),
        None => here.as_os_str() == session.header().cwd.as_str(),
    };
    let newest = sessions.iter().take(MOST_SESSIONS);
    Ok(newest.filter_map(|info| info.open().ok()).find(is_here))
}

fn refusals(session: &Session) -> Result<Latest> {
    let (mut latest, mut logins) = (Latest::default(), Logins::default());
    for block in session.blocks(0, &Filter::default())? {
        for record in block?.load()?.records() {
            if let Body::Exit { pid, status } = record.body {
                logins.ended(pid, status);
            }
            let Body::Event(stored) = &record.body else {
                continue;
            };
            if (stored.op, stored.decision) == (Op::Exec, Decision::Allow) {
                logins.started(stored.pid, stored.argv.iter());
            }
            let event = Event {
                exe: stored.exe,
                rule: stored.rule,
                rule_source: stored.rule_source,
                detail: stored.detail,
                target: stored.target,
                existed: stored.existed,
                ..Event::new(stored.pid, stored.op, stored.decision, stored.path)
            };
            if is_attempt(&event) && !is_routine(&event) {
                Refused::of(&event).put_first_in(&mut latest.refused);
            }
        }
    }
    let rules = session.header().policy["rules"]
        .as_array()
        .into_iter()
        .flatten();
    let was_on = |name: &str| {
        rules
            .clone()
            .any(|it| it["rule"] == format!("credentials:{name}"))
    };
    latest.logins = logins.failed;
    latest.logins.retain(|it| !was_on(&it.credential));
    Ok(latest)
}
