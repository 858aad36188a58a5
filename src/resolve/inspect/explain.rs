//! What would happen to a path in a run, and why.

use std::path::Path;

use crate::policy::{Access, Explanation, Kind, Policy};
use crate::resolve::symlinks::Disk;

/// `path` is absolute. If it is missing, a final slash makes it a folder.
pub fn explain(policy: &Policy, path: &Path) -> Explanation {
    if Explanation::is_the_sandboxs_own(path) {
        return policy.explain(path, policy.judge(path, Kind::File));
    }
    let trail = Disk::default().follow(path);
    let mut notes = Vec::new();
    for link in trail
        .links
        .iter()
        .filter(|link| policy.direct_over(link).is_none())
    {
        let ruling = policy.judge(link, Kind::Symlink);
        if matches!(ruling.access, Access::Hidden | Access::Stub) {
            return Explanation::new(
                link,
                ruling,
                vec!["this is a symlink, and its own name settles the matter".into()],
            );
        }
    }
    notes.extend(
        trail
            .links
            .first()
            .map(|link| format!("reached through the symlink {}", link.display())),
    );
    let is_folder = trail.end.metadata().map_or(
        path.as_os_str().as_encoded_bytes().ends_with(b"/"),
        |found| found.is_dir(),
    );
    let ruling = policy.judge(&trail.end, if is_folder { Kind::Dir } else { Kind::File });
    let mut explained = policy.explain(&trail.end, ruling);
    explained.notes.splice(..0, notes);
    explained
}
