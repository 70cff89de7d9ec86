//! Styles for a terminal, and the escaping that keeps text from outside mere text.

use std::borrow::Cow;
use std::fmt::{self, Display};

use clap::builder::styling::{AnsiColor, Style};
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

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

/// Whether a character can move the cursor, reorder the text around it, or hide in it unseen.
fn is_unsafe(char: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, PrivateUse, Unassigned};

    if char.is_ascii() {
        return char.is_ascii_control();
    }
    // Unicode files these under letters and marks, though they print as nothing: fillers and variation selectors.
    // U+FE0F is not among them, since ordinary emoji have it.
    let is_blank = matches!(
        char,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0e}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}'
    );
    is_blank
        || matches!(
            char.general_category(),
            Control | Format | LineSeparator | ParagraphSeparator | PrivateUse | Unassigned
        )
}

/// `text` with each unsafe character spelled as JSON would escape it, so that JSON stays the same JSON.
pub fn safe(text: &str) -> Cow<'_, str> {
    // Most text is printable ASCII, and a test that never stops early checks many bytes at once.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.contains(is_unsafe) {
        return text.into();
    }
    let mut spelled = String::new();
    for char in text.chars() {
        if is_unsafe(char) {
            spelled.extend(char.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            spelled.push(char);
        }
    }
    spelled.into()
}
