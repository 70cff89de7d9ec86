//! A line of styled text, and how it is made to fit a terminal.

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::terminal::Paint;

/// Pieces of text that are safe for a terminal.
pub type Line = Vec<(Style, String)>;

pub fn width(text: &str) -> usize {
    text.width()
}

/// `text` in at most `columns` columns.
pub fn shorten(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.into();
    }
    let mut used = 0;
    let fits = |char: &char| {
        used += char.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// `text` in exactly `columns` columns.
pub fn pad(text: &str, columns: usize) -> String {
    let text = shorten(text, columns);
    let spaces = columns.saturating_sub(width(&text));
    text + &" ".repeat(spaces)
}

pub fn width_of(line: &Line) -> usize {
    line.iter().map(|(_, text)| width(text)).sum()
}

pub fn paint(lines: impl IntoIterator<Item = Line>) -> String {
    let pieces = |line: Line| {
        line.into_iter().map(|(style, text)| Paint(style, text).to_string()).chain(["\n".into()])
    };
    lines.into_iter().flat_map(pieces).collect()
}

/// The line in at most this many columns, with a sign if that cuts a piece of it.
pub fn cut(line: Line, mut columns: usize) -> Line {
    let fit = |(style, text): (Style, String)| {
        let kept = (columns > 0).then(|| shorten(&text, columns))?;
        columns = columns.saturating_sub(width(&text));
        Some((style, kept))
    };
    line.into_iter().map_while(fit).collect()
}

/// Breaks a line between words, and within a word that is longer than a line. Each later line is indented by `indent` columns.
pub fn wrap(line: Line, columns: usize, indent: usize) -> Vec<Line> {
    let (mut lines, mut current, mut used) = (Vec::new(), Line::new(), 0);
    for (style, text) in line {
        let mut piece = String::new();
        for word in text.split_inclusive(' ') {
            let needed = width(word.trim_end());
            let mut starts_line = used + needed > columns && indent + needed <= columns;
            for char in word.chars() {
                let is_full = char != ' ' && used + char.width().unwrap_or(0) > columns;
                if (std::mem::take(&mut starts_line) || is_full) && used > indent {
                    current.push((style, std::mem::replace(&mut piece, " ".repeat(indent))));
                    lines.push(trimmed(std::mem::take(&mut current)));
                    used = indent;
                }
                piece.push(char);
                used += char.width().unwrap_or(0);
            }
        }
        current.push((style, piece));
    }
    lines.push(trimmed(current));
    lines
}

fn trimmed(mut line: Line) -> Line {
    while line.pop_if(|(_, text)| text.trim_end().is_empty()).is_some() {}
    if let Some((_, text)) = line.last_mut() {
        text.truncate(text.trim_end().len());
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_fits_every_line_and_loses_no_character() {
        let parts = ["a", "word", " ", "   ", "日本語", "/a/path/that/is/longer/than/any/line"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut text =
                || (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
            let line = vec![(Style::new(), text()), (Style::new(), text())];
            let lines = wrap(line.clone(), 20, 4);
            assert!(lines.iter().all(|line| width_of(line) <= 20), "{lines:?}");
            assert_eq!(paint(lines).replace([' ', '\n'], ""), paint([line]).replace([' ', '\n'], ""));
        }
    }
}
