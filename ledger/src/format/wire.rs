//! Numbered fields, each a number or a string of bytes, in ascending order.
//! A reader passes over the fields that it does not know.

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Writes `bytes` after their length.
pub fn put_item(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline(always)]
fn take_varint(input: &mut &[u8]) -> Option<u64> {
    if let [small @ ..0x80, rest @ ..] = *input {
        *input = rest;
        return Some((*small).into());
    }
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 63 || byte < 2).then_some(value);
        }
    }
    None
}

#[inline(always)]
pub fn take_item<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_varint(input)?).ok()?;
    input.split_off(..length)
}

/// Writes fields. The caller gives them in ascending order.
pub struct Put<'a>(pub &'a mut Vec<u8>);

impl Put<'_> {
    pub fn number(&mut self, field: u64, value: u64) -> &mut Self {
        put_varint(self.0, field << 1);
        put_varint(self.0, value);
        self
    }

    pub fn optional(&mut self, field: u64, value: Option<impl Into<u64>>) -> &mut Self {
        match value {
            Some(value) => self.number(field, value.into()),
            None => self,
        }
    }

    /// Empty bytes are left out.
    pub fn bytes(&mut self, field: u64, value: &[u8]) -> &mut Self {
        if !value.is_empty() {
            put_varint(self.0, field << 1 | 1);
            put_item(self.0, value);
        }
        self
    }
}

/// Reads fields. The caller asks for them in ascending order.
pub struct Take<'a>(pub &'a [u8]);

impl<'a> Take<'a> {
    /// Moves to the value under `key`, or stops before the first field that comes after it.
    /// A query does this for every field of every record, and nearly always the next byte says which.
    #[inline(always)]
    fn seek(&mut self, key: u64) -> Option<()> {
        match self.0.split_first()? {
            (&next @ ..0x80, rest) if u64::from(next) == key => self.0 = rest,
            (&next @ ..0x80, _) if u64::from(next) > key => return None,
            _ => self.search(key)?,
        }
        Some(())
    }

    fn search(&mut self, key: u64) -> Option<()> {
        loop {
            let mut rest = self.0;
            let found = take_varint(&mut rest).filter(|&found| found <= key)?;
            if found == key {
                self.0 = rest;
                return Some(());
            }
            match found & 1 {
                0 => take_varint(&mut rest).map(drop)?,
                _ => take_item(&mut rest).map(drop)?,
            }
            self.0 = rest;
        }
    }

    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self, field: u64) -> Option<T> {
        self.seek(field << 1)?;
        take_varint(&mut self.0)?.try_into().ok()
    }

    /// Absent bytes are empty.
    #[inline(always)]
    pub fn bytes(&mut self, field: u64) -> &'a [u8] {
        self.seek(field << 1 | 1)
            .and_then(|()| take_item(&mut self.0))
            .unwrap_or_default()
    }

    /// Comparing with text that it is `likely` to be is quicker than checking that it is UTF-8.
    #[inline(always)]
    pub fn text(&mut self, field: u64, likely: &mut &'a str) -> Option<&'a str> {
        match self.bytes(field) {
            [] => Some(""),
            bytes if bytes == likely.as_bytes() => Some(likely),
            bytes => str::from_utf8(bytes).ok().inspect(|text| *likely = text),
        }
    }

    pub fn array<const N: usize>(&mut self, field: u64) -> Option<[u8; N]> {
        self.bytes(field).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_passed_over_and_absent_ones_are_empty() {
        let mut out = Vec::new();
        Put(&mut out)
            .number(1, u64::MAX)
            .bytes(2, b"new")
            .number(3, 7)
            .bytes(900, b"x");
        let mut fields = Take(&out);
        assert_eq!(fields.number(1), Some(u64::MAX));
        assert_eq!(fields.bytes(4), b"");
        assert_eq!(fields.number::<u64>(5), None);
        assert_eq!(fields.bytes(900), b"x");
    }

    #[test]
    fn text_is_checked_unless_it_is_the_likely_one() {
        let mut likely = "";
        let stored = [&b"rule"[..], b"rule", b"rul\xff", b"", b"other"].map(|bytes| {
            let mut out = Vec::new();
            Put(&mut out).number(1, 300).bytes(70, bytes);
            out
        });
        let read = stored.each_ref().map(|it| Take(it).text(70, &mut likely));
        assert_eq!(
            read,
            [Some("rule"), Some("rule"), None, Some(""), Some("other")]
        );
    }

    #[test]
    fn lengths_and_numbers_beyond_their_bounds_are_refused() {
        assert_eq!(take_item(&mut &[5, 1, 2][..]), None);
        assert_eq!(take_varint(&mut &[0xff; 11][..]), None);
    }
}
