//! A hook's row that has the beginning of one call and the end of another.
//!
//! Without an id, a hook finds a sealed call's beginning by its tool and the length of its arguments, so parallel calls can be
//! mixed up. The key shows that: the arguments at the two ends differ. The first ones then go with the row that ran with them.

use std::collections::HashMap;

use crate::json::Digest;
use crate::query::action::Action;
use crate::query::note::Note;
use crate::query::payloads::{Content, PayloadReader};
use crate::query::source_row::Role;

/// The accounts of the two halves of such a row, and the arguments in each.
pub struct MixUp {
    pub session: usize,
    pub accounts: [usize; 2],
    pub arguments: [Digest; 2],
}

/// A row whose two ends were paired without an id, as one action with its first arguments and one with all else.
pub fn halves(action: &Action) -> Option<[Action; 2]> {
    let has_both_ends =
        action.payloads().any(|(_, named)| named.role == Role::RanArguments && named.is_sealed());
    let is_inferred = action.notes.iter().any(|note| matches!(note, Note::Pairing(_)));
    (has_both_ends && is_inferred).then(|| {
        [true, false].map(|is_beginning| {
            let mut half = action.clone();
            for row in &mut half.rows {
                row.retain_payloads(|role| (role == Role::Arguments) == is_beginning);
            }
            half
        })
    })
}

/// The arguments of both halves, if they can be opened and differ.
pub fn differing_arguments(halves: &[Action; 2], reader: &mut PayloadReader) -> Option<[Digest; 2]> {
    let troubles = std::mem::take(&mut reader.troubles);
    let [first, last] = halves.each_ref().map(|half| match reader.input(half)?.content {
        Content::Opened(opened) => Some(opened.plain_digest),
        _ => None,
    });
    reader.troubles = troubles;
    Some([first?, last?]).filter(|[first, last]| first != last)
}

/// For each mix-up: the later halves in its session that ran with its first arguments.
pub fn true_ends(mixups: &[MixUp]) -> Vec<Vec<usize>> {
    let mut ends = HashMap::<_, Vec<_>>::new();
    for MixUp { session, accounts: [_, end], arguments: [_, ran_with] } in mixups {
        ends.entry((session, *ran_with)).or_default().push(*end);
    }
    mixups
        .iter()
        .map(|mixup| ends.get(&(&mixup.session, mixup.arguments[0])).cloned().unwrap_or_default())
        .collect()
}
