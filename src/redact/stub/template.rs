//! A stub before it is known how much room there is for masks and layout.

use std::collections::HashMap;

use crate::redact::shapes::looks_secret;

/// From the longest to the shortest. All values of a file get the same mask.
pub const BARE: &[&str] = &["REDACTED", "***", "*", ""];
pub const QUOTED: &[&str] = &["\"REDACTED\"", "\"***\"", "\"*\"", "\"\"", "0"];

enum Piece {
    Text(String),
    /// Written this many times where there is room.
    Layout(&'static str, usize),
    Mask,
}

#[derive(Default)]
pub struct Template {
    pieces: Vec<Piece>,
    aliases: HashMap<String, String>,
}

impl Template {
    pub fn text(&mut self, text: &str) -> &mut Self {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.into())),
        }
        self
    }

    pub fn layout(&mut self, text: &'static str, times: usize) -> &mut Self {
        self.pieces.push(Piece::Layout(text, times));
        self
    }

    pub fn mask(&mut self) -> &mut Self {
        self.pieces.push(Piece::Mask);
        self
    }

    /// Ends the line, if one was begun.
    pub fn line(&mut self) -> &mut Self {
        if self.pieces.is_empty() {
            self
        } else {
            self.text("\n")
        }
    }

    /// `key`, or its alias if it looks like a secret.
    pub fn shown(&mut self, key: &str) -> String {
        if looks_secret(key.as_bytes()) {
            self.alias(key)
        } else {
            key.into()
        }
    }

    /// Aliases are numbered, because most formats refuse a repeated key.
    pub fn alias(&mut self, key: &str) -> String {
        let number = self.aliases.len() + 1;
        self.aliases
            .entry(key.into())
            .or_insert_with(|| format!("KEY{number}"))
            .clone()
    }

    /// The most readable text of at most `len` bytes.
    pub fn fit(&self, masks: &[&str], len: usize) -> Option<String> {
        let roomy = masks.iter().take(2).map(|mask| (mask, true));
        let mut styles = roomy.chain(masks.iter().map(|mask| (mask, false)));
        styles.find_map(|(mask, roomy)| self.render(mask, roomy, len))
    }

    fn render(&self, mask: &str, roomy: bool, len: usize) -> Option<String> {
        let mut out = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => out += text,
                Piece::Layout(text, times) if roomy => {
                    out.extend(std::iter::repeat_n(*text, *times))
                }
                Piece::Layout(..) => {}
                Piece::Mask => out += mask,
            }
            if out.len() > len {
                return None;
            }
        }
        Some(out)
    }
}
