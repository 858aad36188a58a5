//! Loading a policy and the files that it extends.

use std::path::{Path, PathBuf};

use crate::config::{ConfigDir, Pin};
use crate::policy::{Document, Pattern, Problem, Vars};
use crate::resolve::profiles::{self, BUILT_IN, BuiltIn};
use crate::resolve::real_path;
use crate::yaml;

const MAX_FILES: usize = 16;

#[derive(Debug)]
pub struct Link {
    pub document: Document,
    /// As it was named, and absolute. A built-in has none.
    pub path: Option<PathBuf>,
    bytes: Vec<u8>,
}

/// A policy, then what it extends, and so on. It ends early at `extends: auto`.
#[derive(Debug)]
pub struct Chain {
    pub links: Vec<Link>,
    /// How many links come before the first profile that is reached by name.
    pinned: usize,
}

impl Link {
    pub fn built_in(profile: &BuiltIn) -> Result<Self, Problem> {
        let document = Document::parse(
            &format!("builtin:{}", profile.name),
            profile.text.as_bytes(),
        )?;
        Ok(Self {
            document,
            path: None,
            bytes: Vec::new(),
        })
    }

    /// `named_at` is where to lay the blame if the file cannot be read.
    fn file(path: &Path, named_at: &str) -> Result<Self, Problem> {
        let unreadable =
            |error| Problem::new(named_at, format!("cannot read {}: {error}", path.display()));
        let path = std::path::absolute(path).map_err(unreadable)?;
        let bytes = yaml::read(&path).map_err(unreadable)?;
        let document = Document::parse(&real_path(&path).to_string_lossy(), &bytes)?;
        Ok(Self {
            document,
            path: Some(path),
            bytes,
        })
    }

    fn profile(config: &ConfigDir, name: &str, named_at: &str) -> Result<Self, Problem> {
        if let Some(file) = profiles::user_file(config, name) {
            return Self::file(&file, named_at);
        }
        let bare = name.strip_prefix("defaults/").unwrap_or(name);
        if let Some(profile) = profiles::built_in(bare) {
            return Self::built_in(profile);
        }
        let users = profiles::user_names(config);
        let names = BUILT_IN
            .iter()
            .map(|profile| profile.name)
            .chain(users.iter().map(String::as_str));
        let advice = match yaml::closest(bare, names) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "`aixgate profile list` names them".into(),
        };
        Err(Problem::new(
            named_at,
            format!("there is no profile `{name}`; {advice}"),
        ))
    }
}

impl Chain {
    pub fn from_file(config: &ConfigDir, vars: &Vars, path: &Path) -> Result<Self, Problem> {
        Self::follow(config, vars, Link::file(path, "policy")?)
    }

    pub fn from_profile(config: &ConfigDir, vars: &Vars, name: &str) -> Result<Self, Problem> {
        Self::follow(config, vars, Link::profile(config, name, "profile")?)
    }

    fn follow(config: &ConfigDir, vars: &Vars, first: Link) -> Result<Self, Problem> {
        let mut links = vec![first];
        let mut pinned = 1;
        while let Some(last) = links.last() {
            let (document, file) = (&last.document, &last.document.file);
            if file.profile.as_ref().is_none_or(String::is_empty) && !file.only_restricts() {
                return Err(Problem::new(
                    document.source(""),
                    "the key `profile` is missing; add a line such as `profile: my-project`",
                ));
            }
            let Some(name) = file.extends.as_deref().filter(|name| *name != "auto") else {
                break;
            };
            let place = document.source("/extends");
            let is_file = name.ends_with(".yaml")
                || name.ends_with(".yml")
                || name.contains('/') && !name.starts_with("defaults/");
            let next = if is_file {
                pinned += usize::from(pinned == links.len());
                Link::file(
                    &extended_file(last, name, vars)
                        .map_err(|message| Problem::new(&place, message))?,
                    &place,
                )?
            } else {
                Link::profile(config, name, &place)?
            };
            if let Some(start) = links
                .iter()
                .position(|link| link.document.origin == next.document.origin)
            {
                let cycle: Vec<_> = links[start..]
                    .iter()
                    .chain([&next])
                    .map(|link| link.document.origin.as_str())
                    .collect();
                let advice = "remove one, or write `defaults/NAME` for a built-in profile";
                return Err(Problem::new(
                    place,
                    format!("cycle in `extends`: {}; {advice}", cycle.join(" -> ")),
                ));
            }
            if links.len() == MAX_FILES {
                return Err(Problem::new(
                    place,
                    format!("`extends` leads through more than the limit of {MAX_FILES} files"),
                ));
            }
            links.push(next);
        }
        Ok(Self { links, pinned })
    }

    pub fn top(&self) -> &Document {
        &self.links[0].document
    }

    pub fn only_restricts(&self) -> bool {
        self.links.len() == 1 && self.top().file.only_restricts()
    }

    /// Whether it builds on the profile that would have been chosen without it.
    pub fn is_open_ended(&self) -> bool {
        self.only_restricts()
            || self
                .links
                .last()
                .is_some_and(|last| last.document.file.extends.is_some())
    }

    /// The origin and text of each file that `pin` covers.
    pub fn pinned_texts(&self) -> impl Iterator<Item = (&str, std::borrow::Cow<'_, str>)> {
        self.links[..self.pinned].iter().map(|link| {
            (
                link.document.origin.as_str(),
                String::from_utf8_lossy(&link.bytes),
            )
        })
    }

    /// Profiles are left out: they are the user's own, or part of aixgate.
    pub fn pin(&self) -> Pin {
        let named = self.links[0].path.as_deref().unwrap_or(Path::new("/"));
        // Not the file's own target, or a symlink would bring one project's trust to another.
        let file =
            real_path(named.parent().unwrap_or(named)).join(named.file_name().unwrap_or_default());
        Pin::new(
            &file,
            self.links[..self.pinned]
                .iter()
                .map(|link| link.bytes.as_slice()),
        )
    }
}

/// A relative name starts at the folder of the file that has it.
fn extended_file(from: &Link, name: &str, vars: &Vars) -> Result<PathBuf, String> {
    if !name.starts_with(['~', '$']) {
        let file = real_path(from.path.as_deref().unwrap_or(Path::new("/")));
        return Ok(file.with_file_name(name));
    }
    match Pattern::parse(name, vars)?.as_slice() {
        [file] if file.is_literal() => Ok(file.prefix()),
        _ => Err(format!("`{name}` does not name one file")),
    }
}
