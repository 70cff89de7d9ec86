//! `setup`: everything that one person needs, once.

use std::io::{self, IsTerminal, Write};

use super::configs::{Configs, screen_for};
use super::confirm::ask;
use super::outcome::{self, CommandResult, Failure};
use super::{status, wrap};
use crate::clients::HarnessReport;
use crate::output::setup;
use crate::recorder::defaults::Defaults;
use crate::setup::UserSettings;

const QUESTION: &str = "Keep what your agents are asked, do and say, encrypted on this disk?
Without that, the record has only each call's tool, time and outcome. [Y/n] ";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter setup
  arcaeon-adapter setup --yes

It makes two keys, adds the settings that are missing, and then runs `wrap --hooks` and `status`. It never changes a
setting or a key that is there. `unwrap --everywhere` takes the recorder out again.")]
pub struct Args {
    /// Do not ask, and keep what calls did, encrypted
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> CommandResult {
    if !args.yes && !io::stdin().is_terminal() {
        return Err(Failure::usage(
            "setup has a question, and no terminal to ask it on; give --yes to keep what calls did, encrypted",
        ));
    }
    let configs = Configs::all_or(None).select()?;
    let covered = configs.coverage();
    let recorders = Vec::from_iter(covered.iter().flat_map(|file| &file.entries));
    let settings = UserSettings::read(&recorders)?;
    let seals = match args.yes || !settings.may_seal() {
        true => true,
        false => ask(QUESTION, true).ok_or_else(|| Failure::usage("nothing was changed; answer y or n"))?,
    };
    let screen = screen_for(&configs);
    let added = settings.complete(seals)?;
    // A closed pipe must not stop the steps that remain.
    let _ = anstream::stdout()
        .write_all(setup::settings(&settings, &added, &recorders, &Defaults::read(), &screen).as_bytes());
    let exit = wrap::for_setup()?.max(status::for_setup()?);
    let next = setup::next_steps(&HarnessReport::all(&configs, &configs.coverage()), &screen);
    outcome::printed(exit, anstream::stdout().write_all(next.as_bytes()))
}
