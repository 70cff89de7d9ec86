//! A short document of sections, for a terminal or as Markdown. Text from outside is marked as such, and stays text in both.

use clap::builder::styling::Style;

use super::line::{self, Line, pad, width};
use super::terminal::{BOLD, DIM, safe};

/// A block of Markdown does not wrap by itself, so its text is wrapped at this many columns.
const BLOCK_COLUMNS: usize = 100;

pub enum Piece {
    Own(Style, String),
    Outside(Style, String),
}

pub fn own(text: impl Into<String>) -> Piece {
    Piece::Own(Style::new(), text.into())
}

pub fn outside(text: impl Into<String>) -> Piece {
    Piece::Outside(Style::new(), text.into())
}

pub struct Item {
    /// Our own word or time before it, which may be empty.
    pub label: String,
    pub pieces: Vec<Piece>,
    /// Text from outside of any number of lines, which comes before the pieces.
    pub block: Option<String>,
}

impl Item {
    pub fn new(label: impl Into<String>, pieces: Vec<Piece>) -> Self {
        Self { label: label.into(), pieces, block: None }
    }
}

pub struct Document {
    pub title: Vec<Piece>,
    pub subtitle: String,
    pub sections: Vec<(&'static str, Vec<Item>)>,
}

impl Document {
    pub fn for_terminal(&self, columns: usize) -> String {
        let title = styled(&self.title).into_iter().map(|(_, text)| (BOLD, text)).collect();
        let mut lines = [
            line::wrap(title, columns, 0),
            line::wrap(vec![(Style::new(), self.subtitle.clone())], columns, 0),
        ]
        .concat();
        for (heading, items) in &self.sections {
            lines.extend([Line::new(), vec![(BOLD, (*heading).into())]]);
            let widest = items.iter().map(|item| width(&item.label)).max().unwrap_or(0);
            let mut last_label = "";
            for Item { label, pieces, block } in items {
                let indent = if label.is_empty() { 2 } else { widest + 4 };
                let mut label = if std::mem::replace(&mut last_label, label) == label && block.is_none() {
                    ""
                } else {
                    label
                };
                // The bar keeps the lines of a text apart from our own.
                let texts =
                    block.iter().flat_map(|block| block_lines(block, columns.saturating_sub(indent + 2)));
                let texts = texts.map(|text| vec![(DIM, "│ ".into()), (Style::new(), text)]);
                for body in texts.chain((!pieces.is_empty()).then(|| styled(pieces))) {
                    let start = vec![(DIM, pad(&format!("  {}", std::mem::take(&mut label)), indent))];
                    lines.extend(line::wrap([start, body].concat(), columns, indent + 2));
                }
            }
        }
        line::paint(lines)
    }

    /// All outside text is in code spans and fenced blocks, where it can be no link, image, mention or HTML.
    pub fn markdown(&self) -> String {
        let mut out = format!("### {}\n\n{}\n", inline(&self.title), self.subtitle);
        for (heading, items) in &self.sections {
            out += &format!("\n#### {heading}\n\n");
            for Item { label, pieces, block } in items {
                let words = [label.clone(), inline(pieces)].join(" ");
                out += &format!("- {}\n", words.trim());
                if let Some(block) = block {
                    let fence = fence_for(block, 3);
                    let lines: String =
                        block_lines(block, BLOCK_COLUMNS).iter().map(|line| format!("  {line}\n")).collect();
                    out += &format!("  {fence}text\n{lines}  {fence}\n");
                }
            }
        }
        out
    }
}

fn styled(pieces: &[Piece]) -> Line {
    pieces
        .iter()
        .map(|(Piece::Own(style, text) | Piece::Outside(style, text))| (*style, safe(text).into()))
        .collect()
}

/// The lines of a text, wrapped and safe for a terminal.
fn block_lines(text: &str, columns: usize) -> Vec<String> {
    let wrapped = text.trim().lines().flat_map(|line| {
        line::wrap(vec![(Style::new(), safe(&line.replace('\t', "    ")).into())], columns, 0)
    });
    wrapped.map(|line| line.into_iter().map(|(_, text)| text).collect()).collect()
}

fn inline(pieces: &[Piece]) -> String {
    let piece = |piece: &Piece| match piece {
        Piece::Own(_, text) => text.clone(),
        Piece::Outside(_, text) if text.trim().is_empty() => String::new(),
        Piece::Outside(_, text) => {
            let (fence, space) = (fence_for(text, 1), if text.contains('`') { " " } else { "" });
            format!("{fence}{space}{}{space}{fence}", safe(text))
        }
    };
    pieces.iter().map(piece).collect()
}

/// More backticks than `text` has anywhere in a row, and at least `least`.
fn fence_for(text: &str, least: usize) -> String {
    let longest = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
