//! The same worlds through release 1.1.0. Wherever it says something else than today's binary, a known fault of its must explain that.

use std::collections::BTreeMap;

use super::check_truth;
use super::files::{Files, Layout};
use super::seeds::{seeds, world_of};
use super::stories::Step;
use super::world::{RowId, World};
use crate::support::*;

/// What a binary says of the action that each row stands for: its status and conversation, and its finding.
fn told(files: &Files, binary: &str) -> BTreeMap<RowId, BTreeMap<&'static str, String>> {
    let output = |words: &[&str]| run(files.home.program(binary).args(words).args(&files.paths), b"");
    let mut told = BTreeMap::<_, BTreeMap<_, _>>::new();
    let table = output(&["export", "--format", "csv"]).exits(0).bytes;
    for record in csv::Reader::from_reader(&table[..]).into_records().map(Result::unwrap) {
        let cells = [("status", 6), ("principal", 16), ("conversation", 18)]
            .map(|(name, at)| (name, record[at].into()));
        told.insert(files.row(&record[14]).unwrap(), cells.into());
    }
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for finding in output(&["reconcile", "--json"]).json()["findings"].as_array().unwrap() {
        told.entry(files.row(&text(&finding["ref"])).unwrap())
            .or_default()
            .insert("finding", text(&finding["class"]));
    }
    told
}

/// The fault of release 1.1.0 that can explain a difference in the call which `lead` stands for.
fn fault(world: &World, lead: RowId, has_lost_its_caller: bool) -> Option<&'static str> {
    let truth = &world.truths[&lead];
    let is_counted = world.text(lead, "tool_use_id").starts_with("call_");
    let lacks_id = truth.lacks_proxy_id || truth.lacks_any_id;
    let is_proposal_in_its_second = |&row: &RowId| {
        let ledger = |row: RowId| &world.sessions[world.rows[row].session].ledger;
        world.text(row, "evt") == "tool_proposed"
            && world.text(row, "ts") == world.text(lead, "ts")
            && ledger(row) > ledger(lead)
    };
    Some(match truth.step {
        Step::Rounds if world.is_later_round(lead) => {
            "a later round had no conversation, or took a hook's row"
        }
        _ if has_lost_its_caller && world.is_sealed && truth.is_crowded => {
            "a guess among several callers was given as a fact"
        }
        Step::Weekend { .. } => "a call that outlived its session counted twice",
        Step::ClockJump(_) => "a step of the clock parted rows that share an id",
        _ if truth.action.rows.iter().any(is_proposal_in_its_second) => {
            "a call was read before its proposal in another ledger, and missed it"
        }
        _ if is_counted => "a counted id joined the rows of other calls",
        _ if lacks_id && world.is_sealed => "sealed rows without ids joined those of other calls",
        _ if lacks_id && truth.is_crowded => {
            "plain rows without ids were parted or mixed up beside other conversations"
        }
        _ => return None,
    })
}

#[test]
#[ignore = "needs OLD_BINARY; tests/previous-release runs it"]
fn each_difference_is_a_correction() {
    let old_binary = std::env::var("OLD_BINARY").unwrap();
    let mut counts = BTreeMap::<_, u64>::new();
    for seed in seeds() {
        let world = world_of(seed);
        let files = Files::new(&world, Layout::default());
        check_truth(&files, &files.exported(&[]), false);
        let [old, new] = [&*old_binary, BIN].map(|binary| told(&files, binary));
        for (&lead, truth) in world.truths.iter().filter(|&(&lead, _)| !world.is_unrelated(lead)) {
            let [old, new] = [&old, &new].map(|told| {
                Vec::from_iter(truth.action.rows.iter().filter_map(|row| Some((row, told.get(row)?))))
            });
            let [had_caller, has_caller] = [&old, &new].map(|told| {
                told.iter().any(|&(&row, cells)| {
                    row == lead && cells.get("conversation").is_some_and(|name| !name.is_empty())
                })
            });
            let name = if old == new {
                Some("no difference")
            } else {
                fault(&world, lead, had_caller && !has_caller)
            };
            let name =
                name.unwrap_or_else(|| panic!("seed {seed}, {:?}: {old:?}, and now {new:?}", truth.step));
            *counts.entry(name).or_default() += 1;
        }
    }
    println!("{counts:#?}");
    assert!(counts.len() > 1, "OLD_BINARY has none of the faults of release 1.1.0");
}
