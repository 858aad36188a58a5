//! The variables that send programs to the session's folder and the project's cache. On Linux they
//! find both unasked, as `/tmp` and through `XDG_CACHE_HOME`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Each variable, and its place in the cache. These tools would use `~/Library/Caches` or the
/// user's own temporary folder, where a file planted from inside would run outside.
const CACHES: [(&str, &str); 10] = [
    ("CLANG_MODULE_CACHE_PATH", "clang"),
    ("COMPOSER_CACHE_DIR", "composer"),
    ("COURSIER_CACHE", "coursier"),
    ("DENO_DIR", "deno"),
    ("GOCACHE", "go-build"),
    ("GOLANGCI_LINT_CACHE", "golangci-lint"),
    ("PIP_CACHE_DIR", "pip"),
    ("POETRY_CACHE_DIR", "pypoetry"),
    ("YARN_CACHE_FOLDER", "yarn"),
    // /usr/bin/git and /usr/bin/cc look up the real tools there.
    ("xcrun_db", "xcrun_db"),
];

/// What the policy gives has the last word, but for the places that are Linux's.
pub fn of_command(given: &[(OsString, OsString)], scratch: &Path) -> BTreeMap<OsString, OsString> {
    let mut all = BTreeMap::from_iter(given.iter().cloned());
    let path = |name: &str| all.get(OsStr::new(name)).map(PathBuf::from);
    let (cache, browsers) = (path("XDG_CACHE_HOME"), path("PLAYWRIGHT_BROWSERS_PATH"));
    if path("TMPDIR") == Some("/tmp".into()) {
        all.insert("TMPDIR".into(), scratch.into());
    }
    if browsers.is_some_and(|it| it.ends_with(".cache/ms-playwright")) {
        all.remove(OsStr::new("PLAYWRIGHT_BROWSERS_PATH"));
    }
    // zsh and Claude Code ignore TMPDIR.
    let temporary = [
        ("TMPPREFIX", scratch.join("zsh")),
        ("CLAUDE_CODE_TMPDIR", scratch.into()),
    ];
    let caches =
        (cache.iter()).flat_map(|cache| CACHES.map(|(name, place)| (name, cache.join(place))));
    for (name, value) in temporary.into_iter().chain(caches) {
        all.entry(name.into()).or_insert(value.into());
    }
    all
}
