//! Grants of devices. Only a rule that starts in `/dev` is one, so that `/**` opens none.

use std::path::Path;

use super::{Access, Kind, Layer, List, PathRule, Policy};

/// How the names of terminals start. Through one, a command could type into the user's shell.
const TERMINALS: [&str; 5] = [
    "/dev/tty",
    "/dev/pts",
    "/dev/ptmx",
    "/dev/vcs",
    "/dev/console",
];
/// Serial ports have such names too.
const SERIAL: [&str; 2] = ["/dev/ttyUSB", "/dev/ttyACM"];

impl Policy {
    pub fn names_devices(&self) -> bool {
        (self.spec.paths.iter())
            .filter(|rule| rule.list == List::AllowWrite && rule.layer != Layer::Ceiling)
            .any(starts_in_dev)
    }

    pub fn grants_device(&self, path: &Path) -> bool {
        let starts = |names: &[&str]| {
            names
                .iter()
                .any(|it| path.to_string_lossy().starts_with(it))
        };
        let ruling = self.judge(path, Kind::File);
        let is_named = |rule: &PathRule| rule.rule == *ruling.write && starts_in_dev(rule);
        (starts(&SERIAL) || !starts(&TERMINALS))
            && ruling.access == Access::Write
            && self.spec.paths.iter().any(is_named)
    }
}

fn starts_in_dev(rule: &PathRule) -> bool {
    (rule.patterns.iter()).any(|it| it.prefix().starts_with("/dev"))
}
