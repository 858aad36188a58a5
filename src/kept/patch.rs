//! One file's net change as a patch in git's format.

use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::ZlibEncoder};
use similar::{Algorithm, DiffOp, DiffTag};

use super::Contents;
use crate::history::{Net, State};
use crate::text::unprintable;

/// Both sides are held in memory.
pub const LARGEST_COMPARED: u64 = 64 << 20;
const CONTEXT_LINES: usize = 3;
const SYMLINK: u32 = 0o120_000;
/// git's own alphabet for binary patches.
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// Empty for a change that git has no way to write, such as a new folder.
#[derive(Default)]
pub struct Patch {
    pub text: Vec<u8>,
    pub added_lines: usize,
    pub removed_lines: usize,
    pub is_binary: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    /// In full, so that `git apply` can make the change.
    Encoded,
    /// As one line, for a person.
    Named,
}

/// A file or a symlink, on one side of a patch.
#[derive(Clone, Copy)]
struct Side<'a> {
    name: &'a [u8],
    /// One of the three that git knows.
    mode: u32,
    state: &'a State,
}

impl<'a> Side<'a> {
    fn of(path: Option<&'a Path>, state: &'a State, project: &Path) -> Option<Self> {
        let mode = match state {
            State::File { mode, .. } if mode.is_some_and(|it| it & 0o100 != 0) => 0o100_755,
            State::File { .. } => 0o100_644,
            State::Symlink(_) => SYMLINK,
            _ => return None,
        };
        let name = path?
            .strip_prefix(project)
            .or(path?.strip_prefix("/"))
            .ok()?;
        let name = name.as_os_str().as_bytes();
        Some(Self { name, mode, state })
    }

    fn read(self, contents: &Contents) -> Result<Vec<u8>> {
        if let State::Symlink(text) = self.state {
            ensure!(!text.is_empty(), "the symlink's text was not recorded");
            return Ok(text.clone());
        }
        let content = self
            .state
            .content()
            .context("its content was not recorded")?;
        ensure!(content.size <= LARGEST_COMPARED, "it is over 64 MiB");
        contents.read(content)
    }
}

impl Patch {
    /// Names are relative to `project`. An error says why the content is not to be had.
    pub fn of<T>(
        contents: &Contents,
        row: &Net<T>,
        project: &Path,
        binary: Binary,
    ) -> Result<Self> {
        let old = Side::of(row.old_path.as_deref(), &row.before, project);
        let new = Side::of(row.new_path.as_deref(), &row.after, project);
        // `git apply` takes a renamed symlink to be still there, and writes nothing below its old name.
        let is_replaced = old.zip(new).is_some_and(|(a, b)| {
            (a.mode == SYMLINK || b.mode == SYMLINK) && (a.mode, a.name) != (b.mode, b.name)
        });
        let pairs = match is_replaced {
            true => vec![(old, None), (None, new)],
            false => vec![(old, new)],
        };
        let mut patch = Self::default();
        for (old, new) in pairs {
            let rewritten = row.rewritten || old.is_none() || new.is_none();
            let read = |side: Option<Side>| match side.filter(|_| rewritten) {
                Some(side) => side.read(contents),
                None => Ok(Vec::new()),
            };
            patch.add((old, new), (&read(old)?, &read(new)?), binary)?;
        }
        Ok(patch)
    }

    fn add(
        &mut self,
        (old, new): (Option<Side>, Option<Side>),
        (before, after): (&[u8], &[u8]),
        binary: Binary,
    ) -> Result<()> {
        let (Some(a), Some(b)) = (old.or(new), new.or(old)) else {
            return Ok(());
        };
        if old.is_some() == new.is_some() && (a.name, a.mode, before) == (b.name, b.mode, after) {
            return Ok(());
        }
        let out = &mut self.text;
        writeln!(
            out,
            "diff --git {} {}",
            quoted("a/", a.name),
            quoted("b/", b.name)
        )?;
        match (old, new) {
            (None, _) => writeln!(out, "new file mode {:o}", b.mode)?,
            (_, None) => writeln!(out, "deleted file mode {:o}", a.mode)?,
            _ if a.mode != b.mode => writeln!(out, "old mode {:o}\nnew mode {:o}", a.mode, b.mode)?,
            _ => {}
        }
        if a.name != b.name {
            let (from, to) = (quoted("", a.name), quoted("", b.name));
            writeln!(out, "rename from {from}\nrename to {to}")?;
        }
        if before == after {
            return Ok(());
        }
        let label = |prefix, side: Option<Side>| {
            side.map_or("/dev/null".into(), |it| quoted(prefix, it.name))
        };
        let (from, to) = (label("a/", old), label("b/", new));
        self.is_binary = is_binary(before) || is_binary(after);
        if !self.is_binary {
            // The tab tells `patch` where a name with a space ends.
            let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
            writeln!(out, "--- {from}{}\n+++ {to}{}", end(&from), end(&to))?;
            return self.add_hunks(&lines(before), &lines(after));
        } else if binary == Binary::Named {
            return Ok(writeln!(out, "Binary files {from} and {to} differ")?);
        }
        let (from, to) = (blob_id(old.map(|_| before))?, blob_id(new.map(|_| after))?);
        writeln!(out, "index {from}..{to}\nGIT binary patch")?;
        // The second hunk is for `git apply --reverse`.
        put_literal(out, after).and_then(|()| put_literal(out, before))
    }

    fn add_hunks(&mut self, old: &[&[u8]], new: &[&[u8]]) -> Result<()> {
        let out = &mut self.text;
        let (mut old_line, mut new_line) = (0, 0);
        for hunk in similar::group_diff_ops(compare(old, new), CONTEXT_LINES) {
            // A hunk starts with context, unless it is at the top of the file.
            if let Some(DiffOp::Equal {
                old_index,
                new_index,
                ..
            }) = hunk.first()
            {
                (old_line, new_line) = (*old_index, *new_index);
            }
            let range = |first: usize, side: fn(&DiffOp) -> Range<usize>| match hunk
                .iter()
                .map(|op| side(op).len())
                .sum()
            {
                0_usize => format!("{first},0"),
                1 => format!("{}", first + 1),
                count => format!("{},{count}", first + 1),
            };
            let (from, to) = (
                range(old_line, DiffOp::old_range),
                range(new_line, DiffOp::new_range),
            );
            writeln!(out, "@@ -{from} +{to} @@")?;
            for (tag, old_range, new_range) in hunk.iter().map(DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    put_lines(out, b' ', &old[old_range]);
                    continue;
                }
                self.removed_lines += old_range.len();
                self.added_lines += new_range.len();
                put_lines(out, b'-', &old[old_range]);
                put_lines(out, b'+', &new[new_range]);
            }
        }
        Ok(())
    }
}

pub fn is_binary(content: &[u8]) -> bool {
    memchr::memchr(0, content).is_some()
}

/// As git takes them: only a line feed ends one, and it is part of the line.
pub fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|&byte| byte == b'\n').collect()
}

pub fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

fn put_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}

/// A name as git writes it: in C's quotes, unless it is plain text.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let is_special = |c: char| unprintable(c) || c == '"' || c == '\\';
    let is_plain = |name: &&str| !name.contains(is_special) && name.trim() == *name;
    if let Some(name) = str::from_utf8(name).ok().filter(is_plain) {
        return format!("{prefix}{name}");
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", String::from_iter(name.iter().map(escape)))
}

fn blob_id(content: Option<&[u8]>) -> Result<gix::ObjectId> {
    let sha1 = gix::hash::Kind::Sha1;
    let hash = |content| gix::objs::compute_hash(sha1, gix::objs::Kind::Blob, content).ok();
    content
        .map_or(Some(sha1.null()), hash)
        .context("git would refuse it as a SHA-1 collision")
}

/// Deflated, in lines of up to 52 bytes. A letter at the start of each gives their number.
fn put_literal(out: &mut Vec<u8>, content: &[u8]) -> Result<()> {
    writeln!(out, "literal {}", content.len())?;
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(content)?;
    for line in deflated.finish()?.chunks(52) {
        out.push(BASE_85[9 + line.len()]);
        for group in line.chunks(4) {
            let mut bytes = [0; 4];
            bytes[..group.len()].copy_from_slice(group);
            let digit =
                |place| BASE_85[(u32::from_be_bytes(bytes) / 85_u32.pow(place) % 85) as usize];
            out.extend([4, 3, 2, 1, 0].map(digit));
        }
        out.push(b'\n');
    }
    out.push(b'\n');
    Ok(())
}
