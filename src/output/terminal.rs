//! Styles for a terminal, and the escaping that keeps text from outside mere text.

use std::borrow::Cow;
use std::fmt::{self, Display};

use clap::builder::styling::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Text in a style. `anstream` drops the style where the output is no terminal, or `NO_COLOR` is set.
pub struct Paint<T>(pub Style, pub T);

impl<T: Display> Display for Paint<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.1.fmt(f)?;
        write!(f, "{:#}", self.0)
    }
}

/// Whether a character can move the cursor, start an escape sequence, or reorder the text around it.
pub fn is_unsafe(char: char) -> bool {
    char.is_control()
        || matches!(char, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with each unsafe character spelled as JSON would escape it, so that JSON stays the same JSON.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell =
        |char: char| if is_unsafe(char) { format!("\\u{:04x}", u32::from(char)) } else { char.into() };
    text.chars().map(spell).collect::<String>().into()
}
