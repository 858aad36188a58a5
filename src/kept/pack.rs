//! The bytes of a session's pack: frames that are only ever appended.
//!
//! A frame is a kind of one byte, a length of four, and that many bytes. Numbers are little-endian.
//! A killed session may leave a torn frame at the end, where reading stops.

use std::io::{self, BufReader, Read, Seek};

use aixgate_ledger::{Change, Content};

/// The list of what the session left out, as JSON. It is the first frame.
pub const LEFT_OUT: u8 = b'O';
/// A hash, and the content that has it.
pub const CONTENT: u8 = b'C';
/// A [`Logged`] change that is about to be made.
pub const INTENT: u8 = b'I';
/// The id of an intent to make a file, which now exists and is still being written.
pub const BEGUN: u8 = b'B';
/// The id of an intent that needs no more attention.
pub const FINISHED: u8 = b'F';
/// A [`Logged`] change that was given to the ledger.
pub const RECORDED: u8 = b'R';
/// A [`Logged`] fact that no change tells. Of the kind `Linked`, it is two names of one file that
/// is about to be changed. Otherwise it is an entry of a folder that is about to be renamed,
/// described as `before`. The folder itself comes last, with the kind `Renamed`.
pub const SEEN: u8 = b'S';

pub const HEAD_BYTES: u64 = 5;

pub fn put_frame(out: &mut Vec<u8>, kind: u8, put_body: impl FnOnce(&mut Vec<u8>)) {
    out.extend([kind, 0, 0, 0, 0]);
    let start = out.len();
    put_body(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

/// Shows `each` the kind, offset and length of every whole frame's body, and lets it read the body.
pub fn read_frames(
    mut pack: impl Read + Seek,
    mut each: impl FnMut(u8, u64, &mut io::Take<&mut dyn Read>) -> io::Result<()>,
) -> io::Result<()> {
    let end = pack.seek(io::SeekFrom::End(0))?;
    pack.rewind()?;
    let (mut pack, mut offset) = (BufReader::with_capacity(64 << 10, pack), 0);
    while offset + HEAD_BYTES <= end {
        let mut head = [0; HEAD_BYTES as usize];
        pack.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let (start, length) = (offset + HEAD_BYTES, u32::from_le_bytes(length).into());
        offset = start + length;
        if offset > end {
            break;
        }
        let mut body = (&mut pack as &mut dyn Read).take(length);
        each(kind, start, &mut body)?;
        let unread = body.limit();
        pack.seek_relative(unread as i64)?;
    }
    Ok(())
}

/// A change, with its place among those in the ledger.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Logged<'a> {
    /// Names an intent.
    pub id: u64,
    /// How many changes the ledger had been given before it.
    pub ordinal: u64,
    pub micros: i64,
    /// Of what the path holds beforehand. It shows after a kill whether the change was made.
    pub inode: u64,
    pub change: Change<'a>,
}

impl<'a> Logged<'a> {
    pub fn put(&self, out: &mut Vec<u8>, kind: u8) {
        let Self { change, .. } = self;
        let mut items = |items: &[&[u8]]| {
            put_frame(out, kind, |out| {
                for item in items {
                    out.extend((item.len() as u32).to_le_bytes());
                    out.extend_from_slice(item);
                }
            });
        };
        let numbers = [
            self.id,
            self.ordinal,
            self.micros.cast_unsigned(),
            self.inode,
            change.pid.into(),
            change.mode_before.map_or(NONE, Into::into),
            change.mode_after.map_or(NONE, Into::into),
            change.before.map_or(NONE, |it| it.size),
            change.after.map_or(NONE, |it| it.size),
        ];
        let [before, after] = [change.before, change.after].map(|it| it?.blake3);
        items(&[
            numbers.map(u64::to_le_bytes).as_flattened(),
            change.kind.as_str().as_bytes(),
            change.path,
            change.target,
            before.as_slice().as_flattened(),
            after.as_slice().as_flattened(),
            change.link_before,
            change.link_after,
        ]);
    }

    pub fn take(mut body: &'a [u8]) -> Option<Self> {
        let mut item = || {
            let length = u32::from_le_bytes(body.split_off(..4)?.try_into().ok()?);
            body.split_off(..length as usize)
        };
        let numbers: [[u8; 8]; 9] = item()?.as_chunks().0.try_into().ok()?;
        let [
            id,
            ordinal,
            micros,
            inode,
            pid,
            old_mode,
            new_mode,
            old_size,
            new_size,
        ] = numbers.map(u64::from_le_bytes);
        let content = |size, hash: &[u8]| {
            let blake3 = hash.try_into().ok();
            (size != NONE).then_some(Content { blake3, size })
        };
        let change = Change {
            pid: pid.try_into().ok()?,
            kind: str::from_utf8(item()?).ok()?.parse().ok()?,
            path: item()?,
            target: item()?,
            before: content(old_size, item()?),
            after: content(new_size, item()?),
            mode_before: old_mode.try_into().ok(),
            mode_after: new_mode.try_into().ok(),
            link_before: item()?,
            link_after: item()?,
        };
        Some(Self {
            id,
            ordinal,
            micros: micros.cast_signed(),
            inode,
            change,
        })
    }
}

/// Stands for a mode or a size that is absent.
const NONE: u64 = u64::MAX;

#[cfg(test)]
mod tests {
    use aixgate_ledger::ChangeKind;

    use super::*;

    #[test]
    fn a_pack_cut_anywhere_gives_its_whole_frames() {
        let change = Change {
            target: b"/b\xff",
            before: Some(Content {
                blake3: Some([7; 32]),
                size: 0,
            }),
            mode_after: Some(0o120_777),
            link_after: b"../c",
            ..Change::new(9, ChangeKind::Renamed, b"/a")
        };
        let logged = Logged {
            id: 1,
            ordinal: 2,
            micros: 3,
            inode: 4,
            change,
        };
        let mut pack = Vec::new();
        (0..3).for_each(|_| logged.put(&mut pack, INTENT));
        for end in 0..=pack.len() {
            let mut whole = 0;
            let read = read_frames(io::Cursor::new(&pack[..end]), |_, _, frame| {
                let mut body = Vec::new();
                frame.read_to_end(&mut body)?;
                assert_eq!(Logged::take(&body), Some(logged));
                whole += 1;
                Ok(())
            });
            assert!(read.is_ok() && whole == end * 3 / pack.len());
        }
    }
}
