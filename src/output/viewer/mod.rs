//! The screen of `watch`. It is given actions and keys, and draws into a frame; `cli/watch.rs` owns the terminal.

mod draw;
mod keys;
mod startup_folder;
mod state;

pub use keys::Pressed;
pub use state::Viewer;
