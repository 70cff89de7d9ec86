//! Finds secrets in text of any length, such as a script or a tool's output, by their names and shapes. Most of
//! such text is harmless and of no known kind, so here all else stays.

use super::kinds::{known_spans, private_keys};
use super::names::{follows_its_name, is_no_secret, is_secret_name};
use super::text::{Span, is_quote, replace};
use super::{named, shapes};
use crate::command::REDACTED;

/// The rules take quadratic time at worst, so a longer line is judged in pieces of about this size.
const PIECE: usize = 1024;

/// `text` without its secrets.
pub fn prose(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let known = [private_keys(text), known_spans(text)].concat();
    for line in replace(text, known, REDACTED).split_inclusive('\n') {
        let content = line.trim_end_matches(['\r', '\n']);
        for piece in pieces(content) {
            let named = named::find(piece, true).into_iter().map(|span| within_its_command(piece, span));
            out += &replace(piece, named.chain(shapes::random_runs(piece)).collect(), REDACTED);
        }
        out += &line[content.len()..];
    }
    out
}

/// Ends an unquoted secret where a shell would begin the next command, which is what a reader may be looking for.
fn within_its_command(text: &str, (start, end): Span) -> Span {
    let separators =
        ["; ", " && ", " || ", " | "].into_iter().filter_map(|separator| text[start..end].find(separator));
    let cut = separators.min().filter(|_| !text[..start].ends_with(is_quote));
    (start, cut.map_or(end, |at| start + at))
}

/// Cuts a line after a comma or a semicolon if it can, and otherwise after a space, so that a name stays with its value.
fn pieces(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let limit = (PIECE..line.len()).find(|&at| line.is_char_boundary(at));
        let end = limit.map_or(line.len(), |limit| {
            line[..limit].rfind([',', ';']).or_else(|| line[..limit].rfind(' ')).map_or(limit, |at| at + 1)
        });
        let piece;
        (piece, line) = line.split_at(end);
        (!piece.is_empty()).then_some(piece)
    })
}

/// Whether the value of an object's member is a secret, going by the member's name.
pub fn is_secret_member(name: &str, value: &str) -> bool {
    let counts_tokens = name.to_ascii_lowercase().ends_with("tokens") && value.parse::<u64>().is_ok();
    name.len() <= PIECE && is_secret_name(name) && !is_no_secret(value) && !counts_tokens
}

/// Whether an element of a list is a secret, going by the one before it, as in `["--password", "x"]`.
pub fn is_secret_element(previous: &str, element: &str) -> bool {
    previous.len() <= PIECE && follows_its_name(&[previous], element, false) && !element.starts_with("--")
}
