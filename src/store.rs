//! Small records in `held/` in the config folder, which is out of every sandbox's reach.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::ConfigDir;

/// Where what is of one `kind` and about the path `subject` is kept.
pub fn place_for(config: &ConfigDir, kind: &str, subject: &Path) -> PathBuf {
    let hash = blake3::hash(subject.as_os_str().as_bytes()).to_hex();
    config.path().join("held").join(kind).join(&hash[..32])
}

pub fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub fn open_or_create(file: &Path) -> io::Result<File> {
    file.parent().map_or(Ok(()), make_folder)?;
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options.open(file)
}

/// Replaces `file` at once, so that a reader or a crash finds the old content or the new.
pub fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    make_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    Ok(draft.persist(file).map(drop)?)
}

/// A value in a JSON file. A missing file holds the default.
pub struct Record<T>(PathBuf, PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default + Clone + PartialEq> Record<T> {
    pub fn at(file: PathBuf) -> Self {
        Self(file, PhantomData)
    }

    pub fn read(&self) -> io::Result<T> {
        let read = || match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            content => Ok(serde_json::from_slice(&content?)?),
        };
        read().map_err(|error: io::Error| {
            let file = self.0.display();
            io::Error::other(format!("cannot read {file} ({error}); move it away"))
        })
    }

    /// Keeps other processes from updating the record until the file is dropped.
    pub fn lock(&self) -> io::Result<File> {
        let lock = open_or_create(&self.0.with_extension("lock"))?;
        lock.lock().map(|()| lock)
    }

    /// The caller holds the lock.
    pub fn write(&self, value: &T) -> io::Result<()> {
        replace(&self.0, &serde_json::to_vec(value)?)
    }

    pub fn update(&self, change: impl FnOnce(&mut T) -> io::Result<()>) -> io::Result<()> {
        let _lock = self.lock()?;
        let before = self.read()?;
        let mut after = before.clone();
        change(&mut after)?;
        match after == before {
            true => Ok(()),
            false => self.write(&after),
        }
    }
}

/// For `#[serde(with)]`: a path as text if it is UTF-8, and otherwise as a list of bytes.
pub mod any_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.collect_seq(path.as_os_str().as_bytes()),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.into(),
            Stored::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
