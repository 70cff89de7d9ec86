//! `show ID`: one conversation summed up. `content` has what is said of it, and `layout` makes a document of that.

mod content;
mod layout;

pub use content::Recapped;
