//! The two ends of a seam.

/// Who sent something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }

    pub fn word(self) -> &'static str {
        if self == Self::Client { "client" } else { "server" }
    }
}
