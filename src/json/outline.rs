//! The outline of a JSON object that is too large to hold: its own members, with each long string, object and array emptied.

use super::nesting::Nesting;

const LONGEST_STRING: usize = 1 << 10;
/// An outline stops growing at this size, and is then no JSON.
const LARGEST: usize = 1 << 20;

#[derive(Default)]
pub struct Outline {
    pub text: Vec<u8>,
    nesting: Nesting,
    /// The length so far of the string that is being read.
    string_len: usize,
}

impl Outline {
    /// Takes the next piece, and returns whether the object has closed.
    pub fn feed(&mut self, mut text: &[u8]) -> bool {
        while !text.is_empty() {
            let before = self.nesting;
            let (piece, rest) = text.split_at(self.nesting.advance(text).unwrap_or(text.len()));
            text = rest;
            let last = &piece[piece.len() - 1..];
            match (before.depth, self.nesting.depth) {
                (1, _) if before.in_string => self.add_to_string(piece),
                (0 | 1, _) => self.add(piece),
                (_, 1) => self.add(last),
                _ => {}
            }
            if before.depth > 0 && self.nesting.depth == 0 {
                return true;
            }
        }
        false
    }

    fn add_to_string(&mut self, piece: &[u8]) {
        let kept = if self.string_len <= LONGEST_STRING { self.string_len } else { 0 };
        self.string_len += piece.len();
        let is_short = self.string_len <= LONGEST_STRING;
        if is_short {
            self.add(piece);
        } else {
            self.text.truncate(self.text.len().saturating_sub(kept));
        }
        if !self.nesting.in_string {
            self.string_len = 0;
            self.add(if is_short { b"" } else { b"\"" });
        }
    }

    fn add(&mut self, bytes: &[u8]) {
        if self.text.len() + bytes.len() <= LARGEST {
            self.text.extend_from_slice(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outline_is_the_same_however_the_text_is_cut() {
        let long = r#"}\"\\"#.repeat(400);
        let text = format!(r#"{{"a": "{long}", "b": {{"c": ["}}", {{}}]}}, "d": [1], "e": "x\"y", "f": 7}}"#);
        for size in [1, 2, 3, 7, 1000, text.len()] {
            let mut outline = Outline::default();
            let closed: Vec<_> = text.as_bytes().chunks(size).map(|piece| outline.feed(piece)).collect();
            assert_eq!(closed.iter().position(|&has_closed| has_closed), Some(closed.len() - 1));
            assert_eq!(
                String::from_utf8(outline.text).unwrap(),
                r#"{"a": "", "b": {}, "d": [], "e": "x\"y", "f": 7}"#
            );
        }
    }
}
