//! Which answers of "no such file" the kernel may remember.
//!
//! The view hears of a file that the host makes only a moment later. If the kernel remembered that
//! the name was missing, an open in that moment would fail, although the host may already have said
//! that the file is there. So a miss is normally asked again each time. The exceptions are the misses
//! that tools make by the thousand, and that nobody waits for the host to end.

use std::ffi::{OsStr, OsString};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::layout::Parent;
use super::nodes::Id;

/// A name that was missed in this many folders is one that a tool looks for in every folder, as with
/// `.gitignore`, or along a search path.
const SEARCHED: usize = 3;
const MOST_NAMES: usize = 16 * 1024;

#[derive(Default)]
pub struct Misses(Mutex<HashMap<OsString, Miss>>);

enum Miss {
    In(Vec<Id>),
    /// The host has made a file by this name during the session, and may do so again.
    MadeByHost,
}

impl Misses {
    /// Counts one more miss.
    pub fn may_be_cached(&self, folder: &Parent, name: &OsStr) -> bool {
        // The user's programs outside cannot make a file in a folder such as /etc.
        if folder.is_read_only {
            return true;
        }
        let mut names = self.0.lock();
        let Some(miss) = names.get_mut(name) else {
            if names.len() == MOST_NAMES {
                names.clear();
            }
            names.insert(name.into(), Miss::In(vec![folder.id]));
            return false;
        };
        let Miss::In(folders) = miss else {
            return false;
        };
        if folders.len() < SEARCHED && !folders.contains(&folder.id) {
            folders.push(folder.id);
        }
        folders.len() == SEARCHED
    }

    pub fn host_made(&self, name: &OsStr) {
        if let Some(miss) = self.0.lock().get_mut(name) {
            *miss = Miss::MadeByHost;
        }
    }
}
