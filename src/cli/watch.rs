//! `watch`: a live viewer in the terminal.

use std::io::{self, IsTerminal};

use super::outcome::{CommandResult, Failure};
use super::payloads::PayloadFlags;
use super::query::{Filters, Paths};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter watch
  arcaeon-adapter watch --identity ~/.keys/payloads.key ledgers/

Its keys are on the screen. It exits 1 if it has seen a break in the chain.")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payloads: PayloadFlags,
}

pub fn run(args: Args) -> CommandResult {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    if !io::stdout().is_terminal() || !io::stdin().is_terminal() || is_dumb {
        return Err(Failure::usage("watch needs a terminal; use log -f to follow a ledger without one"));
    }
    watch(args)
}

#[cfg(not(feature = "viewer"))]
fn watch(_: Args) -> CommandResult {
    Err(Failure::usage("this build has no viewer; use log -f, or build it with the feature `viewer`"))
}

#[cfg(feature = "viewer")]
fn watch(args: Args) -> CommandResult {
    use super::outcome::Exit;
    use crate::output::viewer::Viewer;
    use crate::query::Search;
    use crate::query::live::Live;

    let inputs = args.paths.files("watch")?;
    let mut ledgers = inputs.originals();
    // A folder may hold old files too, and those no longer grow.
    ledgers.retain(|path| path.extension().is_none_or(|extension| extension != "gz"));
    let title = match ledgers.as_slice() {
        [] => return Err(Failure::usage("watch follows plain files; use log for gzipped ledgers")),
        [ledger] => ledger.display().to_string(),
        several => format!("{} ledgers", several.len()),
    };
    let has_colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let (filter, payloads) = (args.filters.filter(&inputs)?, args.payloads.reader()?);
    let mut live = Live::open(&ledgers, Search::new(filter.clone(), payloads.with_same_keys()))?;
    let mut viewer = Viewer::new(title, filter, payloads, args.payloads.secrets(), has_colour);
    super::screen::run(&mut live, &mut viewer)
        .map_err(|error| Failure::could_not_look(format_args!("cannot watch: {error}")))?;
    if live.chain_state().breaks > 0 {
        return Err(Failure::bad("the chain is BROKEN; run verify for details"));
    }
    Ok(Exit::Good)
}
