//! What a shell script, or a command in git's settings, may start.
//!
//! This does not parse the shell's language. It offers every word, and the caller keeps those that
//! name a program. A program that is missed fails inside as not found, and the refusal is reported.

use std::collections::BTreeSet;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Word {
    /// A name to look up on PATH.
    Command(String),
    Absolute(String),
    InHome(String),
    /// What follows a variable or a substitution, as in `"$(dirname "$0")/lib.sh"`.
    Beside(String),
}

pub fn words(script: &str) -> BTreeSet<Word> {
    let mut found = BTreeSet::new();
    for line in script.lines().map(str::trim) {
        let is_message = (line.starts_with("echo ") || line.starts_with("printf "))
            && !line.contains(['|', ';', '&', '(']);
        if line.starts_with('#') || is_message {
            continue;
        }
        let line = line.split(" #").next().unwrap_or(line);
        let line = line.replace("${HOME}", "~").replace("$HOME", "~");
        // A quoted path may hold spaces.
        let quoted = line
            .split(['"', '\''])
            .filter(|it| it.starts_with(['/', '~']));
        found.extend(quoted.filter_map(word));
        let line = line.replace(['"', '\''], "").replace(")/", "$/");
        let is_gap = |c: char| c.is_whitespace() || ";|&()<>`=!".contains(c);
        let plain: Vec<_> = line.split(is_gap).filter(|it| !it.is_empty()).collect();
        found.extend(plain.iter().copied().filter_map(word));
        let subcommands = plain.windows(2).filter(|pair| pair[0] == "git");
        found.extend(subcommands.filter_map(|pair| word(&format!("git-{}", pair[1]))));
    }
    found
}

fn word(text: &str) -> Option<Word> {
    if let Some((_, variable)) = text.rsplit_once('$') {
        let (_, rest) = variable.split_once('/')?;
        return Some(Word::Beside(rest.trim_start_matches("*}/").into()));
    }
    match text.strip_prefix("~/") {
        Some(rest) => Some(Word::InHome(rest.into())),
        None if text.starts_with('/') => Some(Word::Absolute(text.into())),
        None => (!text.contains('/') && !text.starts_with('-')).then(|| Word::Command(text.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::Word::*;
    use super::*;

    #[test]
    fn programs_are_found_however_a_hook_spells_them() {
        let found = words(
            "#!/bin/sh\r\nPY='/my tools/python'\n\"$HOME\"/bin/scan -q|lint # deploy\n\
             . \"$(dirname \"$0\")/lib.sh\"; . \"${0%/*}/more.sh\"\ngit lfs pre-push\necho run release\n",
        );
        for word in [
            Absolute("/my tools/python".into()),
            InHome("bin/scan".into()),
            Command("lint".into()),
            Command("git-lfs".into()),
            Beside("lib.sh".into()),
            Beside("more.sh".into()),
        ] {
            assert!(found.contains(&word), "{word:?} in {found:?}");
        }
        for mentioned in ["deploy", "release"] {
            assert!(!found.contains(&Command(mentioned.into())));
        }
    }
}
