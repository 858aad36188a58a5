//! Rules, as a verdict names them and as the engine holds them.

use super::pattern::alternatives;
use super::schema::{Entry, Errno, OnlyKind};
use super::{Kind, Pattern, Problem, Segment, Spec, Vars};

/// What a verdict cites.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    name: String,
    source: String,
    errno: Option<i32>,
    /// The same rule under the name of each alternative, if its glob has several.
    alternatives: Vec<Rule>,
}

impl Rule {
    pub fn new(list: &str, text: &str, source: &str) -> Self {
        Self {
            name: format!("{list}:{text}"),
            source: source.to_owned(),
            errno: None,
            alternatives: Vec::new(),
        }
    }

    /// Names each alternative of `glob`, which follows the list in the rule's name.
    pub(super) fn spell_out(&mut self, glob: &str) {
        let (Some((list, text)), true) = (self.name.split_once(':'), glob.contains(',')) else {
            return;
        };
        let rest = text.strip_prefix(glob).unwrap_or_default();
        let named = |text: String| Self {
            errno: self.errno,
            ..Self::new(list, &(text + rest), &self.source)
        };
        self.alternatives = alternatives(glob)
            .into_iter()
            .flatten()
            .map(named)
            .collect();
    }

    /// The rule as a verdict cites it when this one of its alternatives matched.
    pub(super) fn alternative(&self, index: u16) -> &Self {
        self.alternatives.get(usize::from(index)).unwrap_or(self)
    }

    pub fn is_built_in(&self) -> bool {
        self.source.starts_with("builtin:")
    }

    /// Such as `redact:**/.env` or `default:deny`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Such as `FILE:LINE` or `builtin:generic:12`.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The error that the rule asks its refusals to give.
    pub fn errno(&self) -> Option<i32> {
        self.errno
    }

    pub fn is_default(&self) -> bool {
        self.name.starts_with("default:") || self.name.starts_with("exec.default:")
    }

    pub fn problem(&self, message: impl std::fmt::Display) -> Problem {
        Problem::new(&self.source, format!("`{:.200}`: {message}", self.name))
    }
}

/// On whose word a rule stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    /// The user's policy.
    Own,
    /// A repository's restrictions, which nobody has vouched for.
    Untrusted,
    /// The managed policy. Its grants open nothing: they bound the user's.
    Ceiling,
    /// What the launched command has under any policy.
    Always,
}

impl Layer {
    /// Whether its grants count on the user's side, and on the ceiling's.
    pub(super) fn sides(self) -> [bool; 2] {
        [
            matches!(self, Self::Own | Self::Always),
            matches!(self, Self::Ceiling | Self::Always),
        ]
    }
}

/// From weakest to strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    /// A symlink on the way to something allowed.
    Passage,
    /// The twin of an anchored `redact`, which shows its stub.
    ShowStub,
    Socket,
    AllowRead,
    Direct,
    AllowWrite,
    /// It changes what a file reads as, and leaves its verdict to the other lists.
    Mask,
    Protect,
    Redact,
    Deny,
}

impl List {
    pub fn grants(self) -> bool {
        self <= Self::AllowWrite
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::Passage => "link",
            Self::Socket => "sockets.allow",
            Self::AllowRead => "allow_read",
            Self::Direct => "direct",
            Self::AllowWrite => "allow_write",
            Self::Protect => "protect",
            Self::Mask => "mask",
            Self::Redact | Self::ShowStub => "redact",
            Self::Deny => "deny",
        }
    }
}

#[derive(Debug, Clone)]
pub struct PathRule {
    pub rule: Rule,
    pub list: List,
    pub layer: Layer,
    pub entry: Entry,
    /// The entry's alternatives, and the other names that symlinks give them.
    pub patterns: Vec<Pattern>,
    pub except: Vec<Pattern>,
}

impl PathRule {
    pub fn parse(
        list: List,
        layer: Layer,
        entry: &Entry,
        source: &str,
        vars: &Vars,
    ) -> Result<Self, Problem> {
        let mut parsed = Self::bare(list, layer, entry.clone(), source);
        let rule = &parsed.rule;
        check_options(list, entry).map_err(|message| rule.problem(message))?;
        let parse = |glob: &str, narrows: bool| {
            let mut patterns = Pattern::parse(glob, vars)?;
            // A folder that is named stands for its content. In doubt, as with `dir/*`, a pattern
            // that takes access away reaches deep, and one that gives access does not.
            for pattern in &mut patterns {
                let named = matches!(pattern.segments.last(), Some(Segment::Literal(_)));
                pattern.below |= narrows || named;
            }
            Ok::<_, String>(patterns)
        };
        parsed.patterns = match parsed.is_for_files() {
            true => Pattern::parse(&entry.path, vars),
            false => parse(&entry.path, !list.grants()),
        }
        .map_err(|message| rule.problem(message))?;
        for glob in entry.except.iter().flatten() {
            let except = parse(glob, list.grants());
            parsed.except.extend(
                except.map_err(|message| rule.problem(format!("except `{glob}`: {message}")))?,
            );
        }
        if matches!(list, List::Direct | List::Socket)
            && !parsed.patterns.iter().all(Pattern::is_literal)
        {
            return Err(rule.problem("name the path in full, without wildcards"));
        }
        // Another errno could tell which hidden files exist.
        if layer != Layer::Untrusted {
            parsed.rule.errno = entry.errno.map(|errno| match errno {
                Errno::Eacces => libc::EACCES,
                Errno::Enoent => libc::ENOENT,
                Errno::Eperm => libc::EPERM,
                Errno::Erofs => libc::EROFS,
            });
        }
        parsed.rule.spell_out(&entry.path);
        Ok(parsed)
    }

    /// A rule for a path that aixgate worked out, and for all below it.
    pub fn literal(list: List, layer: Layer, path: &std::path::Path, source: &str) -> Self {
        let mut rule = Self::bare(list, layer, Entry::glob(path.to_string_lossy()), source);
        rule.patterns
            .push(Pattern::literal(path, list != List::Passage));
        rule
    }

    /// A restriction on the `names`, a glob, in a folder that aixgate worked out. No glob can spell
    /// every folder's path.
    pub fn within(
        list: List,
        folder: &std::path::Path,
        names: &str,
        source: &str,
    ) -> Result<Self, Problem> {
        let entry = Entry::glob(folder.join(names).to_string_lossy());
        let mut rule = Self::bare(list, Layer::Always, entry, source);
        let names = Pattern::parse(&format!("/{names}/**"), &Vars::default())
            .map_err(|message| rule.rule.problem(message))?;
        rule.patterns = (names.iter().map(|it| it.moved(folder, &it.segments))).collect();
        Ok(rule)
    }

    fn bare(list: List, layer: Layer, entry: Entry, source: &str) -> Self {
        let rule = Rule::new(list.key(), &entry.path, source);
        Self {
            rule,
            list,
            layer,
            entry,
            patterns: Vec::new(),
            except: Vec::new(),
        }
    }

    /// Whether a change that it would refuse goes to a private copy instead. Nobody has vouched for
    /// an untrusted file's `hold`, and a managed rule is never relaxed.
    pub fn holds(&self) -> bool {
        self.entry.hold && matches!(self.layer, Layer::Own | Layer::Always)
    }

    /// The same rule, with `hold` set as given.
    pub fn holding(mut self, hold: bool) -> Self {
        self.entry.hold = hold;
        self
    }

    /// Whether it is a built-in profile's rule on secrets, which `reveal` can lift. The rules that
    /// hide aixgate's own files are not.
    pub(super) fn can_be_lifted(&self) -> bool {
        matches!(self.list, List::Mask | List::Redact | List::Deny)
            && matches!(self.layer, Layer::Own | Layer::Always)
            && self.rule.is_built_in()
            && self.rule.source != Spec::OWN_SOURCE
    }

    /// Whether it masks a file that git or an agent cannot start without. Where values cannot be
    /// masked, such a file stays readable, with a warning.
    #[cfg(any(target_os = "macos", test))]
    pub fn is_optional_mask(&self) -> bool {
        self.list == List::Mask && self.rule.is_built_in()
    }

    /// Whether it lets a file change in ways that pass a check.
    pub fn is_checked(&self) -> bool {
        let Entry {
            keys,
            except_keys,
            check,
            ..
        } = &self.entry;
        self.list == List::Protect && (keys.is_some() || except_keys.is_some() || check.is_some())
    }

    /// Whether it is a user's grant of reading, which comes before `default` even if that gives more.
    pub(super) fn is_read_only(&self) -> bool {
        self.layer == Layer::Own
            && matches!(self.list, List::Socket | List::AllowRead | List::Direct)
    }

    /// Whether a file of this kind may change in such ways. A symlink's content is its text.
    pub(super) fn checks(&self, kind: Kind) -> bool {
        let for_symlinks = self.entry.kind == Some(OnlyKind::Symlink) && self.entry.check.is_some();
        self.is_checked()
            && kind
                == if for_symlinks {
                    Kind::Symlink
                } else {
                    Kind::File
                }
    }

    fn is_for_files(&self) -> bool {
        self.entry.kind.is_some() || self.is_checked() || self.list == List::Mask
    }

    pub fn applies_to(&self, kind: Kind) -> bool {
        if self.entry.kind == Some(OnlyKind::Symlink) || self.list == List::Passage {
            return kind == Kind::Symlink;
        }
        kind != Kind::Dir || !self.is_for_files()
    }
}

fn check_options(list: List, entry: &Entry) -> Result<(), String> {
    let checks = [
        entry.keys.is_some(),
        entry.except_keys.is_some(),
        entry.check.is_some(),
    ];
    match checks.iter().filter(|given| **given).count() {
        0 => {}
        1 if list == List::Protect => {}
        _ if list == List::Mask && entry.keys.is_some() && entry.check.is_none() => {}
        _ if list == List::Mask => {
            return Err(
                "`mask` takes `keys`, with or without `except_keys`, and no `check`".into(),
            );
        }
        1 => return Err("`keys`, `except_keys` and `check` belong to `protect` rules".into()),
        _ => return Err("give only one of `keys`, `except_keys` and `check`".into()),
    }
    for key in entry.keys.iter().chain(&entry.except_keys).flatten() {
        for level in key.split('.') {
            if list == List::Mask && level == super::mask::THIS_PROJECT {
                continue;
            }
            if level.contains("**") {
                return Err(format!(
                    "key `{key}`: `*` is one level, and a key covers all below it; `**` has no meaning"
                ));
            }
            globset::Glob::new(level).map_err(|error| format!("key `{key}`: {}", error.kind()))?;
        }
    }
    if list == List::Direct && *entry != Entry::glob(&entry.path) {
        return Err("a direct folder is mounted whole, and takes no options".into());
    }
    if entry.hold && (list != List::Protect || entry.check.is_some()) {
        return Err("`hold` belongs to `protect` rules that have no `check`".into());
    }
    if list <= List::Mask && entry.errno.is_some() {
        return Err("`errno` belongs to `deny`, `redact` and `protect` rules".into());
    }
    Ok(())
}
