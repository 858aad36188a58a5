//! The places that a managed rule is meant for, whatever the user has told aixgate.

use nix::unistd::{User, getuid};

use super::{Place, real_path};
use crate::policy::{Problem, Spec, Vars};

/// Adds the account's own home folder, and the repositories of the project and of the current folder.
pub fn anchor_restrictions(spec: &mut Spec, place: &Place) -> Result<(), Problem> {
    if spec.ceiling.file.is_none() {
        return Ok(());
    }
    let account = User::from_uid(getuid()).ok().flatten();
    let home = account
        .map(|it| real_path(&it.dir))
        .filter(|it| it.parent().is_some());
    let here = std::env::current_dir().ok();
    let repository_here = here.as_ref().and_then(|here| {
        let mut folders = here
            .ancestors()
            .take_while(|it| !place.vars.is_home_or_above(it));
        folders.find(|it| it.join(".git").exists()).map(Into::into)
    });
    for project in [place.repository.clone(), repository_here] {
        spec.restrict_also(&Vars {
            home: home.clone(),
            project,
            ..place.vars.clone()
        })?;
    }
    Ok(())
}
