//! Runs the stages of the correlation in their order.

use super::facts::Facts;
use super::hooks::{self, OpenedArguments};
use super::links::{Links, Part};
use super::outline::Correlation;
use super::{ends, model, rounds};

/// Which rows are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joining {
    /// Each row stands for itself.
    Nothing,
    /// A call has its ends and its rounds, and nothing that another seam saw.
    WithinSeams,
    /// All the rows of a call. Each `input_required` round is a call of its own.
    Calls,
    /// All the rows of a request, with all its rounds.
    Requests,
}

pub fn correlate(facts: &Facts, joining: Joining, opened: &OpenedArguments) -> Correlation {
    let mut found = Correlation { links: Links::new(facts.len()), ..Correlation::default() };
    if joining != Joining::Nothing {
        found.links.extend(ends::find(facts));
    }
    if matches!(joining, Joining::Calls | Joining::Requests) {
        let links;
        (links, found.contested) = hooks::find(facts, &found.links, opened);
        found.links.extend(links);
        let links;
        (links, found.comparisons) = model::compare(facts, &found.links);
        found.links.extend(links);
    }
    if matches!(joining, Joining::WithinSeams | Joining::Requests) {
        found.joins_rounds = true;
        found.links.extend(rounds::find(facts, &found.links));
    } else if joining == Joining::Calls {
        let rounds = rounds::find(facts, &found.links).into_iter().filter(|link| link.part == Part::Round);
        found.first_rounds = rounds.map(|link| (link.row, link.lead)).collect();
    }
    found.is_compared = vec![false; facts.len()];
    found.comparisons.keys().for_each(|&lead| found.is_compared[lead as usize] = true);
    found
}
