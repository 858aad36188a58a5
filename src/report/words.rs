//! Events, commands and numbers in a few words.

use std::borrow::Cow;

use aixgate_analysis::words::plural;
pub use aixgate_analysis::words::{command_line, plain_count};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// What an event was about: a path, a command, an address or a note.
pub fn subject(path: &str, argv: &[impl AsRef<str>], target: &str, detail: &str) -> String {
    let thing = match (path, argv, target) {
        (_, [_, args @ ..], _) => {
            command_line(std::iter::once(path).chain(args.iter().map(AsRef::as_ref)))
        }
        (only, _, "") | ("", _, only) => only.into(),
        _ if path == target => path.into(),
        _ => format!("{path} -> {target}"),
    };
    match (thing.as_str(), detail) {
        (_, "") => thing,
        ("", _) => detail.into(),
        _ => format!("{thing} ({detail})"),
    }
}

/// "a, b and 3 more".
pub fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest @ [_, ..])) => {
            let more = grouped(rest.len() as u64);
            format!("{} and {more} more", shown.join(", "))
        }
        _ => names.join(", "),
    }
}

/// "1 file", "1,234 files".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), plural(number))
}

/// "1,234".
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// At most `room` cells of a terminal. The middle goes, since a path says most at its end.
pub fn fit(text: &str, room: usize) -> Cow<'_, str> {
    cut(text, room, room.saturating_sub(1) / 3)
}

/// As [`fit`], for text that says most at its start.
pub fn clip(text: &str, room: usize) -> Cow<'_, str> {
    cut(text, room, room.saturating_sub(1))
}

fn cut(text: &str, room: usize, head_room: usize) -> Cow<'_, str> {
    // Counting characters by themselves can only overstate a width.
    fn bytes_within(chars: impl Iterator<Item = char>, room: usize) -> usize {
        let mut used = 0;
        let fitting = chars.take_while(|c| {
            used += c.width().unwrap_or(0).max(1);
            used <= room
        });
        fitting.map(char::len_utf8).sum()
    }
    if text.width() <= room {
        return text.into();
    }
    let room = room.saturating_sub(1);
    let head = &text[..bytes_within(text.chars(), head_room)];
    let tail = &text[text.len() - bytes_within(text.chars().rev(), room - head_room)..];
    format!("{head}…{tail}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitted_text_is_never_too_wide_and_keeps_its_end() {
        for text in [
            "/home/me/work/project/src/main.rs",
            "/家/仕事/設計書/最終版.rs",
            "/☺\u{fe0f}☺\u{fe0f}☺\u{fe0f}☺\u{fe0f}/e\u{301}.rs",
        ] {
            for room in 1..40 {
                let fitted = fit(text, room);
                assert!(fitted.width() <= room, "{fitted} in {room}");
                assert!(room < 6 || fitted.ends_with(".rs"), "{fitted}");
            }
        }
    }
}
