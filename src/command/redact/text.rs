//! Small steps for walking through one argument.

/// A start and an end, in bytes.
pub type Span = (usize, usize);

pub fn is_name_part(char: char) -> bool {
    char.is_ascii_alphanumeric() || matches!(char, '_' | '-' | '.')
}

pub fn is_quote(char: char) -> bool {
    matches!(char, '"' | '\'')
}

/// The first position from `from` on at which `stop` holds, or the end.
pub fn until(text: &str, from: usize, stop: impl Fn(char) -> bool) -> usize {
    text[from..].find(stop).map_or(text.len(), |at| from + at)
}

/// The pieces of `text` between the characters for which `parts` holds, each with its position.
pub fn pieces(text: &str, parts: impl Fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    text.split(parts)
        .filter(|piece| !piece.is_empty())
        .map(|piece| (piece.as_ptr().addr() - text.as_ptr().addr(), piece))
}

pub const REDACTED: &str = "<redacted>";

pub fn replace(word: &str, secrets: &[Span]) -> String {
    let mut out = String::new();
    let mut copied = 0;
    for &(start, end) in secrets {
        out += &word[copied..start];
        out += REDACTED;
        copied = end;
    }
    out + &word[copied..]
}
