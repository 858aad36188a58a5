//! A credential's `allow` list: the methods and paths that it may be used for.

use globset::{GlobBuilder, GlobSet};
use percent_encoding::percent_decode_str;

use crate::policy::Rule;

const MAX_ENTRIES: usize = 1000;
const LONGEST_ENTRY: usize = 1024;
const METHODS: &str = "GET HEAD POST PUT PATCH DELETE OPTIONS *";

#[derive(Debug, Clone)]
pub struct Requests {
    /// Refuses what the list leaves out.
    pub rule: Rule,
    pub entries: Vec<String>,
    paths: GlobSet,
    /// The methods of each glob in `paths`.
    methods: Vec<Vec<String>>,
}

impl Requests {
    /// Each entry is `METHOD[,METHOD…] /GLOB`.
    pub fn parse(name: &str, entries: &[String], source: &str) -> Result<Self, String> {
        if entries.len() > MAX_ENTRIES || entries.iter().any(|it| it.len() > LONGEST_ENTRY) {
            return Err(format!(
                "`allow` is past the limit of {MAX_ENTRIES} entries of {LONGEST_ENTRY} bytes"
            ));
        }
        let (mut globs, mut methods) = (Vec::new(), Vec::new());
        for entry in entries {
            let wrong = |advice: &str| format!("`{entry:.200}`: {advice}");
            let (verbs, path) = entry.split_at(entry.find('/').unwrap_or(0));
            let verbs = verbs.split([',', ' ', '\t']).filter(|it| !it.is_empty());
            let verbs = Vec::from_iter(verbs.map(str::to_ascii_uppercase));
            let is_known = |verb: &String| METHODS.split(' ').any(|it| it == verb);
            if verbs.is_empty() || !verbs.iter().all(is_known) {
                return Err(wrong(&format!(
                    "write a method and a path, as in 'GET /**'; the methods are {METHODS}"
                )));
            } else if path.contains('?') {
                return Err(wrong("only the path is compared; leave out the query"));
            }
            let path = percent_decode_str(path.trim_end()).decode_utf8_lossy();
            // As for files, `/a/**` covers `/a` too.
            for path in [&*path].into_iter().chain(path.strip_suffix("/**")) {
                let glob = GlobBuilder::new(path).literal_separator(true).build();
                globs.push(glob.map_err(|error| wrong(&error.kind().to_string()))?);
                methods.push(verbs.clone());
            }
        }
        Ok(Self {
            rule: Rule::new("credentials.allow", name, source),
            entries: entries.to_vec(),
            paths: GlobSet::new(globs).map_err(|error| format!("`allow`: {}", error.kind()))?,
            methods,
        })
    }

    pub(super) fn covers(&self, method: &str, path: &str) -> bool {
        let is_meant = |listed: &String| {
            listed == "*" || listed == method || listed == "GET" && method == "HEAD"
        };
        unambiguous(path).is_some_and(|path| {
            let matching = self.paths.matches(path);
            (matching.iter()).any(|index| self.methods[*index].iter().any(is_meant))
        })
    }
}

/// The path with its escapes undone. `None` if a server could take it for another: some resolve
/// `..` after decoding once or twice, take `\` for `/`, or drop what follows `;` or a NUL.
fn unambiguous(path: &str) -> Option<String> {
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let is_dots = |segment: &str| {
        let name = segment.split([';', '?', '#']).next().unwrap_or_default();
        matches!(name.trim(), "." | "..")
    };
    let is_plain = path.starts_with('/')
        && !path.contains(|c: char| c == '\\' || c.is_control())
        && !path.split('/').any(is_dots)
        && percent_decode_str(&path).eq(path.bytes());
    is_plain.then(|| path.into_owned())
}
