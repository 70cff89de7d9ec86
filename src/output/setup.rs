//! What `setup` says before and after the output of `wrap` and `status`.

use std::collections::BTreeSet;

use clap::builder::styling::Style;

use super::screen::Screen;
use crate::clients::{Coverage, HarnessReport};
use crate::evidence::checkpoint_path;
use crate::recorder::defaults::Defaults;
use crate::setup::UserSettings;

/// `added` has the names of the new settings, and `now` is what is in force with them.
pub fn settings(
    settings: &UserSettings,
    added: &[&str],
    recorders: &[&Coverage],
    now: &Defaults,
    screen: &Screen,
) -> String {
    let mut lines = vec![match added {
        [] => "Nothing was added, and nothing changed.".into(),
        _ => format!("Added {}, and changed nothing else.", added.join(", ")),
    }];
    let keys = settings.keys_folder();
    if keys.is_dir() {
        lines.push(format!("The keys are in {}, which git ignores.", keys.display()));
        lines.push(
            "Your agents run as you, so they can read those keys, as they can their own transcripts.".into(),
        );
        lines.push(
            "What keeps an agent from rewriting the log is its harness's sandbox, or a collector.".into(),
        );
    }
    if now.is_on("seal") && !now.is_on("identity") {
        lines.push("Payloads are sealed to your own recipient. Set `identity` to its key, and readers will open them.".into());
    }
    if settings.has_other_signer() {
        lines.push(format!(
            "Signing is not set up, since another key signs this log. Set `key` to that key's file. If it is gone, delete {} and run setup again.",
            checkpoint_path(&settings.ledger).display()
        ));
    }
    let again = "To drop such flags, run `arcaeon-adapter unwrap` and then setup again.";
    if now.is_on("seal") && recorders.iter().any(|entry| entry.is_raw) {
        lines.push(format!(
            "NOT ENCRYPTED: some of your configs give --raw, which beats these settings. {again}"
        ));
    }
    let other_ledgers = BTreeSet::from_iter(
        recorders
            .iter()
            .filter_map(|entry| entry.ledger.as_ref())
            .filter(|&ledger| *ledger != settings.ledger),
    );
    lines.extend(other_ledgers.iter().map(|ledger| {
        format!("A config's --ledger names {}, so readers need that path. {again}", ledger.display())
    }));
    let lines: String = lines.iter().map(|line| screen.indented(2, Style::new(), line)).collect();
    format!("{}{lines}\n", screen.heading(&format!("Your settings, {}", settings.path.display())))
}

pub fn next_steps(harnesses: &[HarnessReport], screen: &Screen) -> String {
    let hooked = harnesses.iter().filter(|report| !report.has_no_hooks());
    let names = Vec::from_iter(hooked.clone().map(|report| report.client.name()));
    let restart = match &names[..] {
        [] => "No agent with hooks was found. Start yours once, so that it makes its folder, and run setup again.".into(),
        _ => format!("Restart {}, and any other client that runs.", names.join(", ")),
    };
    let gaps = hooked
        .filter(|report| report.has_gap())
        .map(|report| format!("For {}, {}.", report.client.name(), report.advice.join(", then ")));
    let read = "Let your agent work. Then run `arcaeon-adapter log`, or `arcaeon-adapter show last`.";
    let steps = [restart].into_iter().chain(gaps).chain([read.into()]);
    let steps: String = (1..)
        .zip(steps)
        .map(|(number, step)| screen.indented(2, Style::new(), &format!("{number}. {step}")))
        .collect();
    format!("\n{}{steps}", screen.heading("Next"))
}
