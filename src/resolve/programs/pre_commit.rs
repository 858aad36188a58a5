//! pre-commit keeps each hook's program in its cache, and a sandbox has a cache of its own.
//!
//! So that installed hooks run without the network, the project's cache gets a copy of the index of
//! the user's, whose entries name the user's folders. Those are read-only. New hooks go in the project's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::policy::{Layer, List, PathRule, Policy, Vars};
use crate::resolve::build::is_real_folder;
use crate::resolve::git::origin::Origins;
use crate::resolve::prepare;

const SOURCE: &str = "builtin:pre-commit";
const INDEX: &str = "db.db";

fn users_cache(vars: &Vars) -> Option<PathBuf> {
    let named = |name: &str| vars.in_pattern(name).ok().flatten().map(PathBuf::from);
    let caches = named("env:XDG_CACHE_HOME").or_else(|| Some(vars.home.as_ref()?.join(".cache")));
    named("env:PRE_COMMIT_HOME").or_else(|| Some(caches?.join("pre-commit")))
}

/// Only the hooks' folders are granted. The patches beside them hold other projects' changes.
pub fn rule(vars: &Vars, origins: &Origins) -> Option<PathRule> {
    let cache = origins.follow(&users_cache(vars)?)?.end;
    origins.read(&cache.join(INDEX))?;
    let rule = PathRule::within(List::AllowRead, &cache, "repo*", SOURCE).ok()?;
    let layer = Layer::Own;
    Some(PathRule { layer, ..rule })
}

pub fn share_index(policy: &Policy, vars: &Vars) -> Option<()> {
    let moved = Path::new(&policy.spec().env.inject.get("XDG_CACHE_HOME")?.value);
    let (own, users) = (moved.join("pre-commit"), users_cache(vars)?.join(INDEX));
    let changed = |file: &Path| fs::symlink_metadata(file).and_then(|it| it.modified()).ok();
    if !own.starts_with(vars.project_cache.as_ref()?)
        || changed(&users) <= changed(&own.join(INDEX))
    {
        return None;
    }
    prepare::make(&own).ok().filter(|()| is_real_folder(&own))?;
    let mut draft = tempfile::NamedTempFile::new_in(&own).ok()?;
    std::io::copy(&mut File::open(users).ok()?, &mut draft).ok()?;
    draft.persist(own.join(INDEX)).ok().map(drop)
}
