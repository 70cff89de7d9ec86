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
    text.split(parts).filter(|piece| !piece.is_empty()).map(|piece| (offset(text, piece), piece))
}

/// The pieces of `text` between the characters for which `parts` holds outside quotes.
pub fn words_of(text: &str, parts: impl Fn(char) -> bool) -> Vec<&str> {
    let mut open = None;
    let is_end = |char| {
        if open == Some(char) {
            open = None;
        } else if open.is_none() && is_quote(char) {
            open = Some(char);
        }
        open.is_none() && parts(char)
    };
    text.split(is_end).filter(|word| !word.is_empty()).collect()
}

/// The words of `API_KEY`, `--api-key` or `APIKey`. Digits stay with the letters before them.
pub fn humps(text: &str) -> Vec<&str> {
    let mut humps = Vec::new();
    for (_, mut run) in pieces(text, |char| !char.is_alphanumeric()) {
        let begins_word = |bytes: &[u8], at: usize| {
            let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            bytes[at].is_ascii_uppercase() && (!bytes[at - 1].is_ascii_uppercase() || ends_acronym)
        };
        while let Some(at) = (1..run.len()).find(|&at| begins_word(run.as_bytes(), at)) {
            humps.push(&run[..at]);
            run = &run[at..];
        }
        humps.push(run);
    }
    humps
}

/// Where a slice of `text` starts in it.
pub fn offset(text: &str, slice: &str) -> usize {
    slice.as_ptr().addr() - text.as_ptr().addr()
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a list of words with spaces between them has this one, in any case.
pub fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Stands for `<redacted>` while a command line is judged, since no argument can hold it.
pub const HIDDEN: char = '\0';

/// `text` with `mark` in place of each span. Spans may overlap, and come in any order.
pub fn replace(text: &str, mut spans: Vec<Span>, mark: &str) -> String {
    spans.sort_unstable();
    let (mut out, mut copied) = (String::new(), None);
    for (start, end) in spans {
        if copied.is_none_or(|copied| start > copied) {
            out += &text[copied.unwrap_or(0)..start];
            out += mark;
        }
        copied = copied.max(Some(end));
    }
    out + &text[copied.unwrap_or(0)..]
}
