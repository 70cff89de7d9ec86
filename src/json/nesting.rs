//! Finds where a JSON object or array closes, in text that comes piece by piece.

/// A count of the brackets that are open outside strings. Whether the text is JSON at all is for the scanner to say.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    pub(super) depth: usize,
    pub(super) in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    /// Takes the next piece. If the outermost bracket closes in it, returns the length up to there, and ignores the rest.
    pub fn find_end(&mut self, text: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            let was_inside = self.depth > 0;
            at += self.advance(&text[at..])?;
            if was_inside && self.depth == 0 {
                return Some(at);
            }
        }
    }

    /// Takes the text up to the next quote or bracket that opens or closes something, and returns that length. Without
    /// one, it takes all.
    pub(super) fn advance(&mut self, text: &[u8]) -> Option<usize> {
        let mut at = 0;
        while self.in_string {
            if self.after_backslash {
                text.get(at)?;
                at += 1;
            }
            self.after_backslash = false;
            at += memchr::memchr2(b'"', b'\\', &text[at..])? + 1;
            self.after_backslash = text[at - 1] == b'\\';
            if !self.after_backslash {
                self.in_string = false;
                return Some(at);
            }
        }
        let at = text.iter().position(|byte| matches!(byte, b'"' | b'{' | b'[' | b'}' | b']'))?;
        match text[at] {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            _ => self.depth = self.depth.saturating_sub(1),
        }
        Some(at + 1)
    }
}
