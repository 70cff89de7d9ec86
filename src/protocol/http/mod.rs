//! What all protocols over HTTP share: the phases of an exchange, and the decoding of its bodies.

mod body;
mod decode;
mod open;
mod traffic;

pub use body::BodyReader;
pub use decode::Coding;
pub use open::{Holding, OpenExchanges};
pub use traffic::{Closed, ContentType, Phase, Traffic, Withholding};
