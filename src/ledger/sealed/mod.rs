//! Side files: each holds one session's sealed payloads, as frames that only a key's holder can open.
//!
//! `docs/formats/sealed.md` is the specification.

mod append;
mod file;
mod frame;
mod keys;
mod read;
mod rewrite;

pub use append::SideFileWriter;
pub use file::{copy_frames, frames_in, next_frame, read_range};
pub use keys::{Identities, Recipients, generate, generate_classic, recipients_of};
pub use read::{Opened, SideFiles, Unopened, sessions_of};
pub use rewrite::{Rewrite, RewriteError, remove};
