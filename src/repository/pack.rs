//! One pack of git objects with its index, read piece by piece.
//!
//! gix's own pack reader maps both files into memory, so an agent could kill the supervisor by
//! truncating one. Only its parser for an entry's header is used here.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use gix::objs::Kind;
use gix::odb::pack::data::Entry;
use gix::odb::pack::data::entry::Header;
use gix::oid;

use super::corrupt;
use super::objects::Budget;
use crate::nofollow;

const INDEX_V2: [u8; 8] = *b"\xfftOc\0\0\0\x02";
/// The ids follow the header and a table of 256 running counts, one for each first byte.
const IDS_START: u64 = 8 + 256 * 4;
/// git makes no longer chain of deltas.
const MAX_DELTAS: usize = 4095;

pub struct Pack<'a> {
    index: File,
    index_path: &'a Path,
}

impl<'a> Pack<'a> {
    pub fn open(index_path: &'a Path) -> io::Result<Self> {
        let index = nofollow::open(index_path)?;
        let pack = Self { index, index_path };
        match pack.bytes_at(0)? == INDEX_V2 {
            true => Ok(pack),
            false => Err(corrupt("a pack's index is not of version 2")),
        }
    }

    /// The object that the index lists under `id`. The caller checks its hash.
    pub fn read(&self, id: &oid, budget: &Budget) -> io::Result<Option<(Kind, Vec<u8>)>> {
        let Some(mut offset) = self.offset_of(id)? else {
            return Ok(None);
        };
        let mut pack = BufReader::new(nofollow::open(&self.index_path.with_extension("pack"))?);
        let mut deltas: Vec<Vec<u8>> = Vec::new();
        while deltas.len() <= MAX_DELTAS {
            pack.seek(SeekFrom::Start(offset))?;
            let entry = Entry::from_read(&mut pack, offset, id.as_bytes().len())?;
            let stream = ZlibDecoder::new(budget.limit_input(&mut pack));
            let mut data = budget.read_exactly(stream, entry.decompressed_size)?;
            let base = match entry.header {
                Header::OfsDelta { base_distance } => offset.checked_sub(base_distance),
                Header::RefDelta { base_id } => self.offset_of(&base_id)?,
                whole => {
                    for delta in deltas.iter().rev() {
                        data = apply_delta(&data, delta, budget)
                            .ok_or_else(|| corrupt("a delta is invalid or too large"))?;
                    }
                    return Ok(whole.as_kind().map(|kind| (kind, data)));
                }
            };
            offset = base.ok_or_else(|| corrupt("a delta has no base"))?;
            deltas.push(data);
        }
        Err(corrupt("a chain of deltas does not end"))
    }

    fn offset_of(&self, id: &oid) -> io::Result<Option<u64>> {
        let id = id.as_bytes();
        let id_size = id.len() as u64;
        let count_up_to = |first_byte: u8| self.number_at(8 + 4 * u64::from(first_byte));
        let mut low = id[0].checked_sub(1).map_or(Ok(0), count_up_to)?;
        let mut high = count_up_to(id[0])?;
        let mut found = vec![0; id.len()];
        while low < high {
            let middle = low.midpoint(high);
            self.index
                .read_exact_at(&mut found, IDS_START + middle * id_size)?;
            match found[..].cmp(id) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => {
                    // After the ids come checksums, short offsets, and the offsets past 2 GiB.
                    let count = count_up_to(255)?;
                    let offsets = IDS_START + count * (id_size + 4);
                    let offset = self.number_at(offsets + middle * 4)?;
                    return Ok(Some(match offset.checked_sub(1 << 31) {
                        Some(long) => {
                            u64::from_be_bytes(self.bytes_at(offsets + count * 4 + long * 8)?)
                        }
                        None => offset,
                    }));
                }
            }
        }
        Ok(None)
    }

    fn number_at(&self, offset: u64) -> io::Result<u64> {
        Ok(u32::from_be_bytes(self.bytes_at(offset)?).into())
    }

    fn bytes_at<const N: usize>(&self, offset: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.index.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}

/// A delta gives two sizes, and then instructions to copy from the base or to insert new bytes.
fn apply_delta(base: &[u8], mut delta: &[u8], budget: &Budget) -> Option<Vec<u8>> {
    let (_base_size, size) = (take_size(&mut delta)?, take_size(&mut delta)?);
    let size = budget.reserve(size).ok()?;
    let mut result = Vec::with_capacity(size);
    while let Some(&instruction) = delta.split_off_first() {
        let piece = if instruction < 0x80 {
            delta.split_off(..usize::from(instruction))?
        } else {
            // Seven bits say which of four bytes of offset and three of length are given.
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| instruction & (1 << bit) != 0) {
                fields[bit] = *delta.split_off_first()?;
            }
            let fields = u64::from_le_bytes(fields);
            let length = match (fields >> 32) as usize {
                0 => 0x10000,
                length => length,
            };
            base.get(fields as u32 as usize..)?.get(..length)?
        };
        if result.len() + piece.len() > size {
            return None;
        }
        result.extend_from_slice(piece);
    }
    Some(result)
}

fn take_size(bytes: &mut &[u8]) -> Option<u64> {
    let mut size = 0;
    for shift in (0..63).step_by(7) {
        let byte = *bytes.split_off_first()?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(size);
        }
    }
    None
}
