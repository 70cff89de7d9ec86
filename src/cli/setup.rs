//! `setup`: everything that one person needs, once.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use http::Uri;

use super::configs::{Configs, screen_for};
use super::confirm::ask;
use super::outcome::{self, CommandResult, Exit, Failure};
use super::{ship, status, wrap};
use crate::clients::HarnessReport;
use crate::format::MachineName;
use crate::output::setup;
use crate::recorder::defaults::{Defaults, Shipping, collector_url};
use crate::setup::UserSettings;

const QUESTION: &str = "Keep what your agents are asked, do and say, encrypted on this disk?
Without that, the record has only each call's tool, time and outcome. [Y/n] ";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter setup
  arcaeon-adapter setup --yes
  arcaeon-adapter setup --collector https://collector.example.com --collector-token enrol.token

It makes two keys, adds the settings that are missing, and then runs `wrap --hooks` and `status`. It never changes a \
setting or a key that is there. `unwrap --everywhere` takes the recorder out again.")]
pub struct Args {
    /// Do not ask, and keep prompts, arguments and results, encrypted
    #[arg(long, short)]
    yes: bool,
    /// Ship the log to the collector at this URL
    #[arg(long, value_name = "URL", value_parser = collector_url)]
    collector: Option<Uri>,
    /// A copy of that collector's private/enrol.token
    #[arg(long, value_name = "FILE", requires = "collector")]
    collector_token: Option<PathBuf>,
    /// The certificate to trust for that collector, unless the system trusts it already
    #[arg(long, value_name = "FILE", requires = "collector")]
    collector_ca: Option<PathBuf>,
    /// This machine's name there [default: user@host]
    #[arg(long, value_name = "NAME", requires = "collector")]
    machine: Option<MachineName>,
}

pub fn run(args: Args) -> CommandResult {
    let configs = Configs::all_or(None).select()?;
    let covered = configs.coverage();
    let recorders = Vec::from_iter(covered.iter().flat_map(|file| &file.entries));
    let settings = UserSettings::read(&recorders)?;
    let shipping = args.collector.map(|url| Shipping {
        url,
        token: args.collector_token,
        ca: args.collector_ca,
        machine: args.machine,
        keep_rows: None,
        keep_payloads: None,
    });
    shipping.as_ref().map_or(Ok(()), |shipping| settings.check_shipping(shipping))?;
    let seals = match args.yes || !settings.may_seal() {
        true => true,
        false if !io::stdin().is_terminal() => {
            return Err(Failure::usage(
                "setup has a question, and no terminal to ask it on; give --yes to keep what calls did, encrypted",
            ));
        }
        false => ask(QUESTION, true).ok_or_else(|| Failure::usage("nothing was changed; answer y or n"))?,
    };
    let screen = screen_for(&configs);
    let added = settings.complete(seals, shipping.as_ref())?;
    // A closed pipe must not stop the steps that remain.
    let _ = anstream::stdout()
        .write_all(setup::settings(&settings, &added, &recorders, &Defaults::read(), &screen).as_bytes());
    let wrapped = wrap::for_setup()?;
    let shipped = if Defaults::read().shipping().is_some() { ship::for_setup() } else { Exit::Good };
    let exit = wrapped.max(shipped).max(status::for_setup()?);
    let next = setup::next_steps(&HarnessReport::all(&configs, &configs.coverage()), &screen);
    outcome::printed(exit, anstream::stdout().write_all(next.as_bytes()))
}
