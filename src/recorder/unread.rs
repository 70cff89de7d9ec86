//! Observes what a killed recorder left in its spool, as that recorder would have.

use std::path::Path;

use crate::format::Gaps;
use crate::ledger::inflight::OpenSession;
use crate::ledger::spool::{Observed, Unread};
use crate::ledger::write;
use crate::protocol::mcp::stdio::McpStdio;
use crate::protocol::{Output, PayloadOptions};

pub fn observe_unread(Unread { recipe, position, chunks }: &Unread, gaps: Gaps) -> Observed {
    let new_key = recipe.seal.is_some().then_some(rand::random as fn() -> _);
    let mut out = Output::new(PayloadOptions { raw: recipe.raw, bind_inputs: recipe.bind_inputs, new_key });
    out.gaps = gaps;
    let open = McpStdio::observe_unread(recipe.max_frame, *position, chunks, &mut out);
    Observed { open, finished: out.rows, sealed: out.sealed, gaps: out.gaps }
}

/// For readers: the lines that a session owes its ledger, as [`write::preview`] gives them.
pub fn preview(ledger: &Path, session: &OpenSession) -> Vec<u8> {
    write::preview(ledger, session, observe_unread)
}
