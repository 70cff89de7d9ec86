//! Makes one action of the rounds of one request.
//!
//! A server that answers `input_required` is called again, and the retry's row names the round before it in `previous_call`.

use foldhash::{HashMap, HashSet};

use super::facts::Facts;
use super::links::{Link, Links, Part};
use crate::format::{Event, Status};

pub fn find(facts: &Facts, links: &Links) -> Vec<Link> {
    let calls = || facts.of_kind(Event::ToolCall).filter(|&(row, _)| links.is_lead(row));
    let mut retries: HashMap<_, _> =
        calls().filter_map(|(row, call)| Some(((facts.origin(call).session, call.parent?), row))).collect();
    let interim = calls().filter(|(_, call)| call.status == Some(Status::InputRequired));
    let next_round: HashMap<_, _> = interim
        .filter_map(|(row, call)| Some((row, retries.remove(&(facts.origin(call).session, call.number?))?)))
        .collect();
    let later_rounds: HashSet<_> = next_round.values().collect();
    let mut found = Vec::new();
    for &lead in next_round.keys().filter(|round| !later_rounds.contains(round)) {
        for row in std::iter::successors(next_round.get(&lead), |round| next_round.get(round)) {
            found.push(Link { lead, row: *row, part: Part::Round });
            found.extend(links.of(*row).iter().map(|link| Link { lead, ..*link }));
        }
    }
    found
}
