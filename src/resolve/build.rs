//! From the chosen files to the policy that is enforced on this machine.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::choose::{Chosen, MANAGED_POLICY};
use super::programs::claude_on_macos::PrivateState;
use super::programs::neighbours::Limit;
use super::programs::{moved_state, neighbours, package, ssh, variables, workspace};
use super::sources::chain::Link;
use super::symlinks::{Disk, Reach, aliases};
use super::{Launch, POLICY_FILE, Place, Selection, Support, git, prepare};
use crate::config::{Approval, ConfigDir, Leave, Settings};
use crate::policy::{
    Access, Document, Entry, Kind, Layer, List, PathRule, Pattern, Policy, Spec, Vars,
};
use crate::repository::Repository;

/// What comes with an allowed ssh agent, so that one line lets git sign and push.
const WITH_SSH_AGENT: &str = "
filesystem: {allow_read: ['~/.ssh/{*.pub,config,known_hosts,allowed_signers}']}
env: {pass_through: [SSH_AUTH_SOCK]}";

pub fn build(
    config: &ConfigDir,
    selection: &Selection,
    place: &Place,
    chosen: &Chosen,
    launch: Option<&Launch>,
    warnings: &mut Vec<String>,
) -> Result<Policy> {
    let vars = &place.vars;
    let disk = Disk::default();
    let mut spec = Spec::new(&chosen.name);
    for (link, layer) in &chosen.files {
        spec.add(&link.document, *layer, vars)?;
    }
    super::managed::anchor_restrictions(&mut spec, place)?;
    for (list, flag, globs) in [
        (List::AllowRead, "--allow-read", &selection.allow_read),
        (List::AllowWrite, "--allow-write", &selection.allow_write),
    ] {
        for glob in globs {
            spec.add_path(PathRule::parse(
                list,
                Layer::Own,
                &Entry::glob(glob),
                flag,
                vars,
            )?);
        }
    }
    for glob in &selection.reveal {
        spec.reveal(glob, Layer::Own, "--reveal", vars)?;
    }
    variables::pass(&mut spec, &selection.env)?;
    let is_claudes = |(link, _): &&(Link, Layer)| link.document.origin == "builtin:claude-code";
    if let Some((_, layer)) = chosen.files.iter().find(is_claudes) {
        workspace::grant_memory(&mut spec, *layer, place, &disk);
    }
    if let Some(launch) = launch {
        workspace::grant_added(&mut spec, launch, vars, warnings);
        spec.session_tmp = Some(launch.scratch.to_owned());
        spec.add_path(PathRule::literal(
            List::AllowWrite,
            Layer::Always,
            launch.scratch,
            "builtin:session",
        ));
    }
    let state = moved_state::follow(&mut spec, vars, warnings);
    let reach = Reach::new(config, vars.project.as_deref(), &spec, &disk)?;
    if let Some(launch) = launch {
        package::grant(&mut spec, launch.program, vars, &disk, &reach);
        grant_own_binary(&mut spec, vars, &disk);
    }
    open_sockets(&mut spec, vars, &disk, &reach)?;
    let repository = git::add_rules(&mut spec, place, &disk, warnings);
    add_invariants(&mut spec, config, chosen, vars)?;
    super::credentials::add(&mut spec, &selection.credentials, vars)?;
    let unfollowed = aliases::add_aliases(&mut spec, vars, &disk, &reach);
    let limit = match cfg!(target_os = "macos") {
        true => Limit::Seatbelt,
        false => Limit::None,
    };
    for (link, _) in &chosen.files {
        neighbours::hide(
            &mut spec,
            &link.document.origin,
            (place, &state),
            limit,
            warnings,
        )?;
    }
    let needs_copy = limit == Limit::Seatbelt && chosen.files.iter().any(|it| is_claudes(&it));
    let claudes_copy = needs_copy.then(|| PrivateState::plan(&mut spec, vars, &state));
    // After the aliases: leave to follow a link is none to read what it points to.
    add_approvals(&mut spec, config, vars)?;
    let git_folder = repository.common.clone();
    spec.project_names = neighbours::project_names(place, git_folder.as_deref());
    let git_settings = launch.and_then(|_| git::stubs::plan(&mut spec, vars, repository));
    let mut policy = Policy::new(spec)?;
    if let Some(folder) = git_folder {
        let rules = git::worktrees::rules(&policy, &folder, &disk);
        policy = policy.adding(rules)?;
    }
    let launches = launch.is_some();
    policy = git::add_installed(policy, config, place, (&disk, &reach), launches, warnings)?;
    for aliases::Unfollowed { rule, link, end } in unfollowed {
        if policy.judge(&end, Kind::Dir).access <= Access::Passage {
            warnings.push(format!(
                "{} ({}) does not follow the symlink {}, since an agent could have made it; if it is yours, allow {} itself",
                rule.name(), rule.source(), link.display(), end.display()
            ));
        }
    }
    if launches {
        prepare::folders(config, &policy, vars, warnings)?;
        if let Some(Err(error)) = claudes_copy.flatten().map(|it| it.fill(&policy)) {
            warnings.push(format!(
                "Claude Code may start without your settings, as its folder in the project's cache cannot be filled: {error}"
            ));
        }
    }
    if let Some(Err(error)) = git_settings.map(|settings| settings.write(&policy)) {
        warnings.push(format!(
            "git could commit the stub of a redacted file, as its settings cannot be written to the cache folder: {error}"
        ));
    }
    policy.plan_direct(selection.record_all, &is_real_folder)?;
    for folder in ssh::included_folders() {
        policy.serve(folder);
    }
    Ok(policy)
}

pub fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.ancestors().all(|part| !part.is_symlink())
}

fn add_approvals(spec: &mut Spec, config: &ConfigDir, vars: &Vars) -> Result<()> {
    for (Approval { allow, path, .. }, source) in config.approvals(vars.project.as_deref())? {
        let list = match allow {
            Leave::Write => List::AllowWrite,
            Leave::Read | Leave::ReadFolder => List::AllowRead,
        };
        spec.add_path(PathRule {
            patterns: vec![Pattern::literal(&path, allow == Leave::ReadFolder)],
            ..PathRule::literal(list, Layer::Own, &path, &source)
        });
    }
    Ok(())
}

/// Agents run `aixgate why`, and their hooks `aixgate audit note`, under any policy.
fn grant_own_binary(spec: &mut Spec, vars: &Vars, disk: &Disk) {
    let Ok(binary) = std::env::current_exe() else {
        return;
    };
    spec.exec.allow_always(&binary, Spec::OWN_SOURCE);
    let mut grant = |list, path: &Path| {
        spec.add_path(PathRule::literal(
            list,
            Layer::Always,
            path,
            Spec::OWN_SOURCE,
        ));
    };
    grant(List::AllowRead, &binary);
    if let Some(support) = Support::locate(vars) {
        grant(List::AllowRead, support.folder());
    }
    let path = vars.env.get(OsStr::new("PATH"));
    let folders = path.into_iter().flat_map(std::env::split_paths);
    let mut trails = folders.map(|folder| disk.follow(&folder.join("aixgate")));
    if let Some(trail) = trails.find(|trail| trail.end == binary) {
        trail
            .links
            .iter()
            .for_each(|link| grant(List::Passage, link));
    }
}

/// What no policy can give away.
fn add_invariants(spec: &mut Spec, config: &ConfigDir, chosen: &Chosen, vars: &Vars) -> Result<()> {
    let usual_config = vars.home.as_ref().map(|home| home.join(".aixgate"));
    let configs = Vec::from_iter(usual_config.into_iter().chain([config.path().to_owned()]));
    let mut hidden = BTreeSet::new();
    let mut fixed: BTreeSet<_> = chosen
        .files
        .iter()
        .filter_map(|(link, _)| link.path.clone())
        .collect();
    fixed.extend(std::env::current_exe());
    fixed.extend(Path::new(MANAGED_POLICY).parent().map(Path::to_owned));
    fixed.extend(
        vars.project
            .as_ref()
            .map(|project| project.join(POLICY_FILE)),
    );
    for destination in Settings::load(config)?.destinations() {
        hidden.extend(destination.secret_files().map(Path::to_owned));
        fixed.extend(destination.trusted_files().map(Path::to_owned));
    }
    if let Some(log) = &spec.audit.log {
        let state = (configs.iter()).flat_map(|it| ConfigDir::STATE.map(|name| it.join(name)));
        ensure_apart(log, state.chain(hidden.union(&fixed).cloned()))?;
    }
    hidden.extend(configs.into_iter().chain(spec.audit.log.clone()));
    // git must be able to check out a project's tracked policy files, so changes to them are held.
    let own_files = chosen
        .files
        .iter()
        .filter(|(_, layer)| *layer != Layer::Ceiling);
    let mut held: BTreeSet<_> = own_files
        .filter_map(|(link, _)| link.path.clone())
        .filter(|path| vars.project.iter().any(|it| is_tracked_in(it, path)))
        .collect();
    held.extend(vars.project.iter().map(|it| it.join(POLICY_FILE)));
    let next_time = Entry {
        hold: true,
        except: Some(vec![
            "${SESSION_TMP}/**".into(),
            "${PROJECT_CACHE}/**".into(),
            "${PROJECT}/**/node_modules/*/**".into(),
        ]),
        ..Entry::glob(format!("**/{POLICY_FILE}"))
    };
    for (list, paths) in [(List::Deny, hidden), (List::Protect, fixed)] {
        for path in paths {
            let holds = list == List::Protect && held.contains(&path);
            // `--policy ../p.yaml` is no canonical name, even without a symlink.
            let path = if path.iter().any(|name| name == "..") {
                super::real_path(&path)
            } else {
                path
            };
            spec.add_path(
                PathRule::literal(list, Layer::Always, &path, Spec::OWN_SOURCE).holding(holds),
            );
        }
    }
    if let Some(log) = &spec.audit.log
        && let (Some(folder), Some(name)) = (log.parent(), log.file_name())
    {
        let Some(name) = name.to_str().filter(|it| !it.contains(char::is_control)) else {
            bail!(
                "`audit.log`: the name of {log:?} is not plain text, so its rotated files cannot be hidden; choose another, such as audit.jsonl"
            );
        };
        // Rotation adds `.1`, `.2` and so on to the log's name.
        let older = Pattern::escape(name) + ".[0-9]*";
        let rule = PathRule::within(List::Deny, folder, &older, Spec::OWN_SOURCE)?;
        spec.add_path(rule);
    }
    spec.add_path(PathRule::parse(
        List::Protect,
        Layer::Always,
        &next_time,
        Spec::OWN_SOURCE,
        vars,
    )?);
    Ok(())
}

fn is_tracked_in(project: &Path, path: &Path) -> bool {
    path.starts_with(project)
        && (Repository::around(path).iter()).any(|it| it.in_head(path).is_some())
}

/// Appending to one of aixgate's own files would ruin it. Some file systems ignore case.
fn ensure_apart(log: &Path, own: impl Iterator<Item = PathBuf>) -> Result<()> {
    let folded =
        |path: &Path| PathBuf::from(super::real_path(path).as_os_str().to_ascii_lowercase());
    for path in own {
        ensure!(
            !folded(log).starts_with(folded(&path)),
            "`audit.log`: {} would write into {}, which aixgate depends on; name another file, such as ~/.aixgate/audit.jsonl",
            log.display(),
            path.display()
        );
    }
    Ok(())
}

fn open_sockets(spec: &mut Spec, vars: &Vars, disk: &Disk, reach: &Reach) -> Result<()> {
    let listed = |managed: bool| -> BTreeSet<PathBuf> {
        let rules = spec
            .paths
            .iter()
            .filter(|rule| rule.list == List::Socket && (rule.layer == Layer::Ceiling) == managed);
        let trails = rules
            .flat_map(|rule| &rule.patterns)
            .map(|pattern| disk.follow(&pattern.prefix()));
        trails
            .filter(|trail| reach.planted(trail).is_none())
            .map(|trail| trail.end)
            .collect()
    };
    let (mut sockets, ceiling) = (listed(false), listed(true));
    sockets.retain(|path| !spec.ceiling.sockets || ceiling.contains(path));
    sockets.retain(|path| {
        path.symlink_metadata()
            .is_ok_and(|found| found.file_type().is_socket())
    });
    // A grant of anything else would make `sockets.allow` a second `allow_read`.
    for rule in spec
        .paths
        .iter_mut()
        .filter(|rule| rule.list == List::Socket)
    {
        rule.patterns
            .retain(|pattern| sockets.contains(&disk.follow(&pattern.prefix()).end));
    }
    let ssh_agent = vars
        .in_pattern("env:SSH_AUTH_SOCK")
        .ok()
        .flatten()
        .map(|path| disk.follow(path.as_ref()).end);
    if ssh_agent.is_some_and(|path| sockets.contains(&path)) {
        spec.add(
            &Document::parse("builtin:ssh-agent", WITH_SSH_AGENT.trim_start().as_bytes())?,
            Layer::Own,
            vars,
        )?;
    }
    spec.open_sockets = sockets.into_iter().collect();
    Ok(())
}
