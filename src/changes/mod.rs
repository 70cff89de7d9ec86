//! `--changes`: finds what changed in a git work tree during each call. `docs/reference/changes.md` says what that shows.
//!
//! A work tree has one *snapshot*, which all conversations in it share. A hook compares the tree with the snapshot whenever a call
//! that can write begins or ends, and at both ends of a turn. So the same calls were open for all the time between two scans, and
//! what a scan finds goes to each of their *watchers*. With no call open it goes to the open turns, and otherwise to nobody.
//!
//! The agent can write the work tree, and hooks run outside its sandbox. So nothing here runs a program, writes into the tree,
//! enters a link to a folder, or opens anything but regular files and folders.

mod commits;
mod content;
mod delta;
mod event;
mod ignore_rules;
mod listing;
mod scan;
mod session;
mod snapshot;
mod store;
mod visit;
mod walk;
mod watchers;

pub use content::hash_of;
pub use event::{NewCall, SessionEvent, TurnEdge};
pub use ignore_rules::ignored_folder_around;
pub use session::WatchedTrees;
pub use store::{remove_abandoned, snapshots_folder};
pub use watchers::Ending;
