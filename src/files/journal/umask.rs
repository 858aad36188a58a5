//! The permissions that a new file gets.

use std::cell::OnceCell;

use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{self, umask};
use nix::unistd::geteuid;

/// A mode as a program asked for it, and that program's umask.
#[derive(Debug, Clone, Copy)]
pub struct Mode {
    pub asked: u32,
    pub umask: u32,
}

impl Mode {
    pub fn exactly(asked: u32) -> Self {
        Self { asked, umask: 0 }
    }

    /// The permissions that result where no default ACL applies.
    pub fn masked(self, is_folder: bool) -> u32 {
        without_set_id(self.asked & !self.umask, is_folder)
    }

    /// Calls `make` with the permissions to ask the kernel for. The kernel has to be the one that
    /// applies the umask, since a folder's default ACL takes its place.
    pub(super) fn apply<T>(self, is_folder: bool, make: impl FnOnce(stat::Mode) -> T) -> T {
        thread_local!(static USUAL: OnceCell<Option<stat::Mode>> = const { OnceCell::new() });
        let bits = stat::Mode::from_bits_truncate;
        let take_own = || {
            unshare(CloneFlags::CLONE_FS).ok()?;
            let usual = umask(stat::Mode::empty());
            umask(usual);
            Some(usual)
        };
        let Some(usual) = USUAL.with(|it| *it.get_or_init(take_own)) else {
            // Some containers refuse `unshare`. Both umasks apply then, which only takes away.
            return make(bits(self.masked(is_folder)));
        };
        if usual == bits(self.umask) {
            return make(bits(without_set_id(self.asked, is_folder)));
        }
        umask(bits(self.umask));
        let made = make(bits(without_set_id(self.asked, is_folder)));
        umask(usual);
        made
    }
}

/// The permissions to give a file. A set-id program of root's would outlive the sandbox as a way in.
pub fn without_set_id(mode: u32, is_folder: bool) -> u32 {
    let set_id = libc::S_ISUID | libc::S_ISGID;
    match mode & set_id != 0 && !is_folder && geteuid().is_root() {
        true => mode & 0o7777 & !set_id,
        false => mode & 0o7777,
    }
}
