//! The refs of a repository made with `--ref-format=reftable`, for which gix has no reader.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix::ObjectId;

use super::corrupt;
use super::refs::{MAX_REFS_BYTES, Refs, Target};
use crate::nofollow;

/// git merges its tables so that their number grows with the logarithm of the refs.
const MAX_TABLES: usize = 256;

/// `None` if the git folder keeps its refs in files. Only names that are `wanted` are kept.
pub fn read(git_folder: &Path, wanted: impl Fn(&[u8]) -> bool) -> io::Result<Option<Refs>> {
    let folder = git_folder.join("reftable");
    let list = nofollow::read(&folder.join("tables.list"), 128 * MAX_TABLES as u64);
    let Some(list) = nofollow::or_empty(list.map(Some))? else {
        return Ok(None);
    };
    let (mut refs, mut room) = (Refs::new(), MAX_REFS_BYTES);
    // The oldest table comes first, and later ones override it.
    for name in list
        .split(|byte| *byte == b'\n')
        .filter(|it| !it.is_empty())
    {
        if name.contains(&b'/') {
            return Err(corrupt("a table of refs lies elsewhere"));
        }
        let table = nofollow::read(&folder.join(OsStr::from_bytes(name)), room)?;
        room -= table.len() as u64;
        apply_table(&table, &wanted, &mut refs)
            .ok_or_else(|| corrupt("a table of refs is invalid"))?;
    }
    Ok(Some(refs))
}

fn apply_table(table: &[u8], wanted: &impl Fn(&[u8]) -> bool, refs: &mut Refs) -> Option<()> {
    let (mut at, id_size) = match table.strip_prefix(b"REFT")?.first()? {
        1 => (24, 20),
        2 if table.get(24..28)? == b"s256" => (28, 32),
        2 => (28, 20),
        _ => return None,
    };
    // The length of the first block includes the table's header.
    let mut block_start = 0;
    while let &[b'r', high, middle, low] = table.get(at..at + 4)? {
        let end = block_start + u32::from_be_bytes([0, high, middle, low]) as usize;
        // A block ends with a list of three-byte offsets for seeking, and their number.
        let (block, offsets) = table.get(at + 4..end)?.split_last_chunk()?;
        let offsets = 3 * usize::from(u16::from_be_bytes(*offsets));
        let mut records = block.get(..block.len().checked_sub(offsets)?)?;
        let mut name = Vec::new();
        while !records.is_empty() {
            match take_record(&mut records, &mut name, id_size)? {
                _ if !wanted(&name) => {}
                Some(target) => _ = refs.insert(name.clone(), target),
                None => _ = refs.remove(&name),
            }
        }
        at = end + table[end..].iter().position(|byte| *byte != 0)?;
        block_start = at;
    }
    Some(())
}

/// A record names its ref by what it adds to the start of the one before. No target is a deletion.
fn take_record(bytes: &mut &[u8], name: &mut Vec<u8>, id_size: usize) -> Option<Option<Target>> {
    let (shared, length_and_type) = (take_number(bytes)?, take_number(bytes)?);
    name.truncate(shared);
    name.extend(bytes.split_off(..length_and_type >> 3)?);
    let _update_index = take_number(bytes).filter(|_| name.len() <= 4096)?;
    Some(match length_and_type & 7 {
        0 => None,
        // An annotated tag has a second id, that of its commit.
        ids @ (1 | 2) => {
            let id = &bytes.split_off(..ids * id_size)?[..id_size];
            Some(Target::Commit(ObjectId::try_from(id).ok()?))
        }
        3 => {
            let length = take_number(bytes)?;
            Some(Target::Ref(bytes.split_off(..length)?.into()))
        }
        _ => return None,
    })
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let byte = *bytes.split_off_first()?;
        number |= usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
}
