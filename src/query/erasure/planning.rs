//! Goes through a timeline twice: to learn what each seam says of each call, and to list the payloads of the calls that are chosen.

use std::path::PathBuf;

use super::accounts::Accounts;
use super::choice::Choices;
use super::plan::{ErasurePlan, NamedPayloads};
use crate::query::action::Action;
use crate::query::error::RecordError;
use crate::query::payloads::PayloadReader;
use crate::query::search::Search;
use crate::query::timeline::Timeline;

/// `timeline` must have all the rows of `ledgers`, whatever the period, with nothing joined across seams. `show` gets each action
/// that has something to erase.
pub fn plan<E: From<RecordError>>(
    timeline: &Timeline,
    ledgers: &[PathBuf],
    search: &mut Search,
    mut show: impl FnMut(Action, &mut PayloadReader) -> Result<(), E>,
) -> Result<ErasurePlan, E> {
    let Search { filter, payloads, digests_only, file_calls, .. } = search;
    let leads = timeline.select(Some);
    let batches = || timeline.batches(&leads).map(|batch| timeline.load(batch));
    let (mut accounts, mut named) = (Accounts::new(filter), NamedPayloads::default());
    for batch in batches() {
        for action in batch? {
            let outline = timeline.outline(action.lead().id);
            if filter.accepts_fields(outline) {
                // All three note what the filters cannot look into.
                digests_only.count(&action);
                file_calls.count(filter, &action, payloads);
                filter.accepts_payloads(&action, payloads);
            }
            named.add(&action);
            accounts.add(&action, outline, payloads);
        }
    }
    let choices = Choices::new(accounts, &timeline.facts, payloads);
    let mut plan = ErasurePlan::default();
    for batch in batches() {
        for (action, choice) in batch?.into_iter().flat_map(|action| choices.of(action)) {
            match plan.add(&action, choice, payloads) {
                true if choice.is_chosen() => show(action, payloads)?,
                true => plan.undecided.push(action),
                false => {}
            }
        }
    }
    let rowless = named.add_rowless(ledgers);
    let everywhere = filter.only_grep();
    plan.unexamined = if everywhere.is_some() { 0 } else { rowless };
    plan.add_unnamed(named, everywhere, payloads);
    Ok(plan)
}
