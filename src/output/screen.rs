//! Fits the prose and the tables of `setup`, `status` and `unwrap` to a terminal. A pipe gets whole lines and whole paths.

use std::path::{MAIN_SEPARATOR, Path};

use clap::builder::styling::Style;

use super::line;
use super::table::table_within;
use super::terminal::{BOLD, safe};

pub struct Screen {
    columns: usize,
    /// The home folder with a separator after it, if `~` is to stand for that.
    home: Option<String>,
}

impl Screen {
    /// `columns` is `None` for a pipe.
    pub fn new(columns: Option<usize>, home: &Path) -> Self {
        let home = columns.and(home.parent()).map(|_| home.join("").to_string_lossy().into());
        Self { columns: columns.unwrap_or(usize::MAX), home }
    }

    pub fn is_terminal(&self) -> bool {
        self.columns != usize::MAX
    }

    /// Only a path at the start of a word is shortened. Within quotes, a shell would not expand `~`.
    fn shortened(&self, text: &str) -> String {
        let Some(home) = &self.home else { return text.into() };
        format!(" {text}").replace(&format!(" {home}"), &format!(" ~{MAIN_SEPARATOR}")).split_off(1)
    }

    /// A paragraph, which is made safe here.
    pub fn prose(&self, style: Style, text: &str) -> String {
        self.indented(0, style, text)
    }

    pub fn heading(&self, text: &str) -> String {
        self.prose(BOLD, text)
    }

    pub fn indented(&self, indent: usize, style: Style, text: &str) -> String {
        let line = vec![(Style::new(), " ".repeat(indent)), (style, safe(&self.shortened(text)).into())];
        line::paint(line::wrap(line, self.columns, indent + 2))
    }

    pub fn table<const N: usize>(&self, headings: [&str; N], rows: &[[(Style, String); N]]) -> String {
        let shortened =
            |row: &[(Style, String); N]| row.each_ref().map(|(style, text)| (*style, self.shortened(text)));
        table_within(self.columns, headings, &Vec::from_iter(rows.iter().map(shortened)))
    }
}
