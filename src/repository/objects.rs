//! A repository's objects. Each one is checked against its id before it is used.
//!
//! Replace refs, grafts, alternates and promisor remotes are not looked at.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use flate2::bufread::ZlibDecoder;
use gix::ObjectId;
use gix::objs::Kind;

use super::corrupt;
use super::pack::Pack;
use crate::nofollow;

const MAX_OBJECT_BYTES: u64 = 16 << 20;
const MAX_FILES_IN_PACK_FOLDER: usize = 20_000;
/// What one look at a repository may read and unpack in all.
const BUDGET_BYTES: u64 = 512 << 20;
/// What opening a file or a compressed stream counts as, so that many small steps also end.
const STEP_BYTES: u64 = 2048;

/// Bounds the time and memory that a hostile repository can cost.
pub struct Budget(Cell<u64>);

type Content = Rc<[u8]>;

pub struct Objects {
    folder: PathBuf,
    /// The packs' index files, listed when first needed.
    indexes: OnceCell<Vec<PathBuf>>,
    cache: RefCell<HashMap<(ObjectId, Kind), Content>>,
    budget: Budget,
}

impl Objects {
    pub fn at(folder: PathBuf) -> Self {
        Self {
            folder,
            indexes: OnceCell::new(),
            cache: RefCell::default(),
            budget: Budget(BUDGET_BYTES.into()),
        }
    }

    /// Fails with `NotFound` if the repository does not have the object.
    pub fn read(&self, id: ObjectId, kind: Kind) -> io::Result<Rc<[u8]>> {
        if let Some(data) = self.cache.borrow().get(&(id, kind)) {
            self.budget.reserve(data.len() as u64 / 16)?;
            return Ok(data.clone());
        }
        let (found_kind, data) = match nofollow::or_empty(self.loose(id).map(Some))? {
            Some(object) => object,
            None => self.packed(id)?,
        };
        if found_kind != kind || gix::objs::compute_hash(id.kind(), kind, &data).ok() != Some(id) {
            return Err(corrupt("an object is not what its id says"));
        }
        let data = Rc::<[u8]>::from(data);
        self.cache.borrow_mut().insert((id, kind), data.clone());
        Ok(data)
    }

    fn loose(&self, id: ObjectId) -> io::Result<(Kind, Vec<u8>)> {
        self.budget.reserve(0)?;
        let hex = id.to_string();
        let file = BufReader::new(nofollow::open(
            &self.folder.join(&hex[..2]).join(&hex[2..]),
        )?);
        let mut stream = BufReader::new(ZlibDecoder::new(self.budget.limit_input(file)));
        let mut header = Vec::new();
        stream.by_ref().take(32).read_until(0, &mut header)?;
        let (kind, size, _) = gix::objs::decode::loose_header(&header)
            .map_err(|_| corrupt("an object has no header"))?;
        Ok((kind, self.budget.read_exactly(stream, size)?))
    }

    fn packed(&self, id: ObjectId) -> io::Result<(Kind, Vec<u8>)> {
        let indexes = self.indexes.get_or_init(|| {
            let folder = self.folder.join("pack");
            let names = nofollow::list(&folder, MAX_FILES_IN_PACK_FOLDER).unwrap_or_default();
            let is_index = |name: &_| Path::new(name).extension() == Some("idx".as_ref());
            let indexes = names.iter().filter(|name| is_index(*name));
            indexes.map(|name| folder.join(name)).collect()
        });
        for index in indexes {
            self.budget.reserve(0)?;
            // git also passes over a pack whose index it cannot open.
            if let Ok(pack) = Pack::open(index)
                && let Some(object) = pack.read(&id, &self.budget)?
            {
                return Ok(object);
            }
        }
        Err(io::ErrorKind::NotFound.into())
    }
}

impl Budget {
    /// Pays for one step that yields `size` bytes.
    pub fn reserve(&self, size: u64) -> io::Result<usize> {
        if size > MAX_OBJECT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.spend(size + STEP_BYTES).map(|()| size as usize)
    }

    pub fn read_exactly(&self, mut stream: impl Read, size: u64) -> io::Result<Vec<u8>> {
        let mut data = vec![0; self.reserve(size)?];
        stream.read_exact(&mut data)?;
        Ok(data)
    }

    /// A compressed stream can go on for any length without yielding a byte, so its input counts too.
    pub fn limit_input<R: BufRead>(&self, input: R) -> impl BufRead {
        Metered(input, self)
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.0.set(self.0.get().saturating_sub(bytes));
        match self.0.get() {
            0 => Err(io::Error::other("the repository takes too much reading")),
            _ => Ok(()),
        }
    }
}

struct Metered<'a, R>(R, &'a Budget);

impl<R: BufRead> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: BufRead> BufRead for Metered<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.1.spend(0)?;
        self.0.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        // An empty budget fails the next read.
        let _ = self.1.spend(count as u64);
        self.0.consume(count);
    }
}
