//! The only kind of path that the gate judges.

use std::ffi::OsStr;
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};

/// An absolute path on the host with no `.` or `..` in it. Host I/O follows no symlink along it, so
/// what is judged is what is touched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPath {
    path: PathBuf,
    folds: bool,
}

impl HostPath {
    pub fn root() -> Self {
        Self {
            path: PathBuf::from("/"),
            folds: false,
        }
    }

    pub fn canonicalize(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.canonicalize()?,
            folds: false,
        })
    }

    /// `name` is one directory entry, as the kernel or a listing gives it.
    pub fn push(&mut self, name: &OsStr) {
        debug_assert_eq!(Path::new(name).file_name(), Some(name));
        self.path.push(name);
    }

    /// Goes to the folder above, which may not ignore letter case. False at the root.
    pub fn pop(&mut self) -> bool {
        self.folds = false;
        self.path.pop()
    }

    pub fn child(&self, name: &OsStr) -> Self {
        self.descendant([name].into_iter())
    }

    pub fn descendant<'a>(&self, names: impl Iterator<Item = &'a OsStr> + Clone) -> Self {
        let added: usize = names.clone().map(|name| name.len() + 1).sum();
        let mut path = PathBuf::with_capacity(self.path.as_os_str().len() + added);
        path.as_mut_os_string().push(&self.path);
        let mut descendant = Self { path, ..*self };
        names.for_each(|name| descendant.push(name));
        descendant
    }

    /// Whether this is `folder.child(name)`.
    pub fn is_child(&self, folder: &Self, name: &OsStr) -> bool {
        let [path, folder] = [self, folder].map(|it| it.as_os_str().as_encoded_bytes());
        let rest = path.strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder));
        rest.and_then(<[u8]>::split_first) == Some((&b'/', name.as_encoded_bytes()))
    }

    /// Notes that a folder on the way ignores letter case.
    pub fn fold(&mut self) {
        self.folds = true;
    }

    pub fn folds(&self) -> bool {
        self.folds
    }
}

impl Deref for HostPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}
