//! Our handlers in a harness's file of hooks. All of this works on the file's text, and does no I/O.

mod command;
mod json;
mod plugin;
mod target;
mod toml;

pub use json::{BadHooks, Handler};
pub use target::{HookTarget, Installed};
