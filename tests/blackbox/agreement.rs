//! A seeded property test of reading. Hooks, proxies and gateways on two machines record conversations whose truth is known.
//! Each reader must tell that truth, whatever else it is given to read and however the rows are kept.

mod cases;
mod files;
mod previous_release;
mod readers;
mod seeds;
mod stories;
mod world;

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use files::{Files, Layout};
use seeds::{seeds, world_of};
use world::{Action, Actions, GATEWAY, HOOK, RowId, World};

use crate::seal::KEY;

/// Holds what `export` found against what happened. Where the rows cannot tell, it may say less, but nothing false.
fn check_truth(files: &Files, found: &Actions, has_key: bool) {
    let world = files.world;
    let mut rows = Vec::from_iter(found.values().flat_map(|action| &action.rows));
    rows.sort_unstable();
    assert!(rows.into_iter().eq(BTreeSet::from_iter(files.refs.keys())), "each row is in one action");
    let is_about_tool =
        |lead: &&RowId| world.text(**lead, "evt").starts_with("tool_") && !world.is_unrelated(**lead);
    let leads = found.keys().filter(is_about_tool).chain(world.truths.keys().filter(is_about_tool));
    for &lead in leads {
        let fields = &world.rows[lead].fields;
        let (Some(action), Some(truth)) = (found.get(&lead), world.truths.get(&lead)) else {
            panic!("an action too many or too few, {:?}: {fields}", found.get(&lead));
        };
        let is_guess = world.is_sealed && truth.is_crowded;
        let may_swap = |row: RowId| match world.text(row, "seam") {
            HOOK => is_guess && truth.lacks_proxy_id && !has_key,
            GATEWAY => is_guess && (truth.lacks_any_id || (truth.lacks_proxy_id && !has_key)) && row != lead,
            _ => false,
        };
        let may_be_nobodys = (is_guess && truth.lacks_proxy_id && !has_key)
            || (truth.lacks_any_id && truth.is_crowded && world.text(lead, "seam") == GATEWAY);
        let [action, expected] = [action, &truth.action].map(|one| {
            let mut rows =
                Vec::from_iter(one.rows.iter().map(|&row| if may_swap(row) { RowId::MAX } else { row }));
            rows.sort_unstable();
            if may_be_nobodys && action.conversation.is_none() {
                let principal = fields["authority"]["principal"].as_str().map(String::from);
                let principal = if std::ptr::eq(one, action) { one.principal.clone() } else { principal };
                Action { rows, conversation: None, principal, ..one.clone() }
            } else {
                Action { rows, ..one.clone() }
            }
        });
        assert_eq!(action, expected, "found and true, with key: {has_key}, {:?} {fields}", truth.step);
    }
}

/// Some rows of calls, and the name of one conversation.
fn sample(world: &World, count: usize) -> (Vec<RowId>, &str) {
    let mut rng = world.rng.clone();
    let rows = world.truths.values().flat_map(|truth| truth.action.rows.iter().copied());
    let rows = rng.choose_multiple(rows.filter(|&row| !world.is_unrelated(row)), count);
    let conversation = world.rows[rows[0]].owner.as_deref().unwrap();
    (rows, conversation)
}

/// Runs a check on the world of each seed, and names all the seeds that fail.
fn for_each_world(check: fn(&World)) {
    let failed = Vec::from_iter(seeds().filter(|&seed| {
        catch_unwind(|| check(&world_of(seed))).inspect_err(|_| eprintln!("That was seed {seed}.")).is_err()
    }));
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

#[test]
fn every_reader_tells_what_happened() {
    for_each_world(|world| {
        let files = Files::new(world, Layout::default());
        let actions = files.exported(&[]);
        check_truth(&files, &actions, false);
        let (requests, (rows, conversation)) = (files.with_rounds_joined(&actions), sample(world, 2));
        files.check_log(&requests);
        #[cfg(all(unix, feature = "viewer"))]
        files.check_watch(&requests);
        rows.into_iter().for_each(|row| files.check_show(&requests, row));
        files.check_conversation(&actions, conversation);
        files.check_report_and_reconcile(&actions);
        if world.is_sealed {
            check_truth(&files, &files.exported(&["--identity", KEY]), true);
            files.check_erase(conversation);
        }
    });
}

#[test]
fn unrelated_rows_and_ledgers_and_the_order_of_the_files_change_no_action() {
    for_each_world(|world| {
        let mut files = Files::new(world, Layout::default());
        let actions = files.exported(&[]);
        files.paths.reverse();
        files.assert_same("in reverse order", &files.exported(&[]), &actions);

        let mut files = Files::new(world, Layout { has_unrelated: true, rotation: None });
        world.rng.clone().shuffle(&mut files.paths);
        let mut found = files.exported(&[]);
        files.check_report_and_reconcile(&found);
        found.retain(|&lead, _| !world.is_unrelated(lead));
        files.assert_same("among unrelated rows", &found, &actions);
        if world.is_sealed {
            files.check_erase(sample(world, 1).1);
        }
    });
}

#[test]
fn rotation_and_packing_change_no_action() {
    for_each_world(|world| {
        let actions = Files::new(world, Layout::default()).exported(&[]);
        let mut files = Files::new(world, Layout { has_unrelated: false, rotation: Some(0.02) });
        let (requests, (rows, conversation)) = (files.with_rounds_joined(&actions), sample(world, 4));
        files.assert_same("rotated", &files.exported(&[]), &actions);
        files.check_log(&requests);
        rows.iter().for_each(|&row| files.check_show(&requests, row));
        files.check_conversation(&actions, conversation);
        files.pack();
        files.assert_same("packed", &files.exported(&[]), &actions);
        files.check_log(&requests);
        files.check_report_and_reconcile(&actions);
    });
}
