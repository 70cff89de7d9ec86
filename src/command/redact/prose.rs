//! Finds secrets in text of any length, such as a script or a tool's output, by the rules for a command line.

use super::names::{follows_its_name, is_harmless, is_secret_name};
use super::spans;
use super::text::{REDACTED, replace};

/// The rules take quadratic time at worst, so a longer line is judged in pieces of about this size.
const PIECE: usize = 1024;

/// `text` without its secrets.
pub fn prose(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut is_in_private_key = false;
    for line in text.split_inclusive('\n') {
        let content = line.trim_end_matches(['\r', '\n']);
        if let Some((before, _)) = content.split_once("PRIVATE KEY") {
            is_in_private_key = before.contains("-----BEGIN") && !content.contains("-----END");
        } else if is_in_private_key {
            out += REDACTED;
            out += &line[content.len()..];
            continue;
        }
        for piece in pieces(content) {
            out += &replace(piece, &spans::find(piece, "", true));
        }
        out += &line[content.len()..];
    }
    out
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
    name.len() <= PIECE && is_secret_name(name) && !is_harmless(value) && !counts_tokens
}

/// Whether an element of a list is a secret, going by the one before it, as in `["--password", "x"]`.
pub fn is_secret_element(previous: &str, element: &str) -> bool {
    previous.len() <= PIECE && follows_its_name(&[previous], element, false) && !element.starts_with("--")
}
