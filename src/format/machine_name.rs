//! The name under which a machine is known to its collector.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LONGEST: usize = 100;

/// A name that is safe as a folder's name, as a part of a checkpoint's origin, and on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct MachineName(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "a machine's name has up to {LONGEST} letters, digits and . _ - @, with a letter or a digit at each end"
)]
pub struct BadMachineName;

fn is_allowed(char: char) -> bool {
    char.is_ascii_alphanumeric() || "._-@".contains(char)
}

impl MachineName {
    /// The closest name to any text.
    pub fn resembling(text: &str) -> Self {
        let allowed = text.chars().map(|char| if is_allowed(char) { char } else { '-' });
        let name = String::from_iter(allowed.take(LONGEST));
        let name = name.trim_matches(|char: char| !char.is_ascii_alphanumeric());
        Self(if name.is_empty() { "machine" } else { name }.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Names that differ only in case are one name, since some file systems would give them one folder.
    pub fn is(&self, other: &str) -> bool {
        self.0.eq_ignore_ascii_case(other)
    }
}

impl FromStr for MachineName {
    type Err = BadMachineName;

    fn from_str(text: &str) -> Result<Self, BadMachineName> {
        Some(Self::resembling(text)).filter(|name| name.0 == text).ok_or(BadMachineName)
    }
}

impl TryFrom<String> for MachineName {
    type Error = BadMachineName;

    fn try_from(text: String) -> Result<Self, BadMachineName> {
        text.parse()
    }
}

impl fmt::Display for MachineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
