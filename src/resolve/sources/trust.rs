//! Whether the user has vouched for a repository's policy file, here or in another worktree.

use std::path::Path;

use crate::config::{ConfigDir, Pin, Trust};
use crate::resolve::git::checkout::Checkout;
use crate::resolve::symlinks::Disk;

/// The same content, at the same place in another worktree of the repository, needs no second yes.
pub fn trust_in(config: &ConfigDir, pin: &Pin) -> Trust {
    let own = config.trust_in(pin);
    let elsewhere = || {
        let has_git = |folder: &&Path| folder.join(".git").symlink_metadata().is_ok();
        let root = pin.file().ancestors().find(has_git)?;
        let (name, disk) = (pin.file().strip_prefix(root).ok()?, Disk::default());
        let mut others = Checkout::at(root, &disk).others(&disk).into_iter();
        others.find(|other| config.trust_in(&pin.moved_to(other.join(name))) == Trust::Trusted)
    };
    match own != Trust::Trusted && elsewhere().is_some() {
        true => Trust::Trusted,
        false => own,
    }
}
