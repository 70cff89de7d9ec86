//! Tests of the built binary, through its command line and its files alone.

mod complete;
mod frames;
mod ledger_file;
mod limits;
mod mcp;
#[cfg(unix)]
mod process;
mod recorder;
mod recovery;
mod stored;
mod support;
mod verify;
#[cfg(windows)]
mod windows;
