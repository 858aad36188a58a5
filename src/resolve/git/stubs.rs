//! Settings that keep git from committing a stub, which a later checkout would put over the real file.
//!
//! In the project's repositories, a redacted file is ignored if it is untracked, and stands for
//! what the index has if it is tracked.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::policy::{Access, Kind, Layer, List, PathRule, Pattern, Policy, Segment, Spec, Vars};
use crate::resolve::real_path;

const SOURCE: &str = "builtin:redaction";
/// A pattern also reaches files that are not redacted, in a nested repository. Those can be written.
const FILTER: &str = r#"[filter "aixgate"]
clean = "if test -w %f || test ! -e %f; then cat; else git cat-file blob :0:%f; fi"
smudge = cat
required = true
"#;
/// `git stash -u` would fail on the one, and remove the other with no way to put it back.
const LEFT_IN_PLACE: &str = ".aixgate.yaml\n**/.claude/settings.local.json\n";

/// What git's own files say.
#[derive(Default)]
pub struct Repository {
    /// The git folder that all its worktrees share.
    pub common: Option<PathBuf>,
    /// The git folder of a linked worktree or a submodule.
    pub folder: Option<PathBuf>,
    /// The user's files that ours take the place of.
    pub ignore: Vec<PathBuf>,
    pub attributes: Vec<PathBuf>,
}

pub struct Settings {
    folder: PathBuf,
    ignore: String,
    attributes: String,
    users: Repository,
}

/// Points git at the settings, which are still to be written. `None` if nothing is redacted.
pub fn plan(spec: &mut Spec, vars: &Vars, users: Repository) -> Option<Settings> {
    let project = vars.project.as_deref()?;
    let (mut ignore, mut attributes) = (String::new(), String::new());
    for rule in spec.paths.iter().filter(|rule| rule.list == List::Redact) {
        for glob in globs(&rule.patterns, project) {
            ignore += &format!("{glob}\n");
            attributes += &format!("{glob} filter=aixgate\n");
            if !rule.applies_to(Kind::Dir) {
                ignore += &format!("!{glob}/\n");
            }
        }
        for glob in globs(&rule.except, project) {
            ignore += &format!("!{glob}\n");
            attributes += &format!("{glob} !filter\n");
        }
    }
    if !attributes.contains("=aixgate") {
        return None;
    }
    let ignore = without_repeats(&ignore) + LEFT_IN_PLACE;
    let attributes = without_repeats(&attributes);
    // Beside the project's cache, where the agent cannot write.
    let cache = vars.project_cache.as_deref()?;
    let hash = blake3::hash(&[cache.as_os_str().as_bytes(), ignore.as_bytes()].concat());
    let folder = cache.with_file_name("git").join(&hash.to_hex()[..16]);
    let file = folder.join("config").to_str()?.replace('\'', r"'\''");
    let include = |git_folder: &Path, below: &str| {
        format!(
            "'includeif.gitdir:{}{below}.path={file}'",
            plain(git_folder.as_os_str())
        )
    };
    let mut includes = vec![include(project, "/")];
    includes.extend(
        users
            .folder
            .iter()
            .flat_map(|own| [include(own, ""), include(own, "/")]),
    );
    spec.env
        .inject_unless_set("GIT_CONFIG_PARAMETERS", includes.join(" ").into(), SOURCE);
    spec.add_path(PathRule::literal(
        List::AllowRead,
        Layer::Always,
        &folder,
        SOURCE,
    ));
    Some(Settings {
        folder,
        ignore,
        attributes,
        users,
    })
}

impl Settings {
    pub fn write(&self, policy: &Policy) -> io::Result<()> {
        // Under a policy that opens the whole cache folder, an agent could have made it.
        if let Some(link) = self.folder.ancestors().find(|part| part.is_symlink()) {
            return Err(io::Error::other(format!("{} is a symlink", link.display())));
        }
        // A repository can name any file as its ignore list.
        let readable = |file: &PathBuf| policy.judge(file, Kind::File).access >= Access::Read;
        let followed_by = |ours: &str, users: &[PathBuf]| {
            let mut content = ours.as_bytes().to_vec();
            for file in users.iter().map(|file| real_path(file)).filter(readable) {
                let bytes = crate::yaml::read(&file).unwrap_or_default();
                content.extend(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
                content.push(b'\n');
            }
            content
        };
        self.put("ignore", &followed_by(&self.ignore, &self.users.ignore))?;
        self.put(
            "attributes",
            &followed_by(&self.attributes, &self.users.attributes),
        )?;
        let folder = self
            .folder
            .to_string_lossy()
            .replace('\\', r"\\")
            .replace('"', "\\\"");
        let core = format!(
            "[core]\nexcludesFile = \"{folder}/ignore\"\nattributesFile = \"{folder}/attributes\"\n"
        );
        self.put("config", (core + FILTER).as_bytes())
    }

    /// At once, since another session may be using it.
    fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let file = self.folder.join(name);
        if crate::yaml::read(&file).is_ok_and(|present| present == content) {
            return Ok(());
        }
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(content)?;
        Ok(draft.persist(file).map(drop)?)
    }
}

/// The patterns that can match in the project, as git spells them.
fn globs(patterns: &[Pattern], project: &Path) -> Vec<String> {
    let top = Pattern::literal(project, false).segments;
    let mut globs = Vec::new();
    for pattern in patterns {
        let segments = match pattern.segments.strip_prefix(&top[..]) {
            Some(below_the_top) => below_the_top,
            None if pattern.floats() => &pattern.segments,
            None => continue,
        };
        let spell = |segment: &Segment| match segment {
            Segment::Literal(name) => format!("/{}", plain(name)),
            Segment::Wild(glob) => {
                format!("/{}", glob.glob().replace("\\ ", " ").replace(' ', "?"))
            }
            Segment::AnyDepth => "/**".into(),
        };
        let glob: String = segments.iter().map(spell).collect();
        globs.extend(pattern.below.then(|| format!("{glob}/**")));
        globs.extend((!glob.is_empty()).then(|| bare_name(&glob).unwrap_or(&glob).into()));
    }
    globs
}

/// git tries every line on every folder and untracked file, and one with no slash costs far less.
/// Some characters have another meaning at the start of a line.
fn bare_name(glob: &str) -> Option<&str> {
    let name = glob.strip_prefix("/**/")?;
    (!name.contains('/') && !name.starts_with(['#', '!', '[', '"'])).then_some(name)
}

/// The last line that matches counts, so only the last of equal ones can.
fn without_repeats(lines: &str) -> String {
    let mut seen = HashSet::new();
    let mut kept = Vec::from_iter(
        lines
            .split_inclusive('\n')
            .rev()
            .filter(|it| seen.insert(*it)),
    );
    kept.reverse();
    kept.concat()
}

/// A glob for this text that needs quoting in none of git's formats.
fn plain(text: &OsStr) -> String {
    let spell = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(byte) {
        true => char::from(*byte),
        false => '?',
    };
    text.as_bytes().iter().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_shortened_only_where_git_reads_them_alike() {
        let globs = [
            "/**/.env",
            "/**/*.pem",
            "/**/#.env#",
            "/**/[a]b",
            "/**/a/b",
            "/a",
        ];
        assert_eq!(
            globs.map(bare_name),
            [Some(".env"), Some("*.pem"), None, None, None, None]
        );
        assert_eq!(without_repeats("a\n!b\nc\n!b\nd\n"), "a\nc\n!b\nd\n");
    }
}
