//! Single situations in which readers once gave a wrong answer.

use super::check_truth;
use super::files::{Files, Layout};
use super::stories::{Harness, Step};
use super::world::*;
use crate::seal::KEY;
use crate::support::*;

const WITH_UNRELATED: Layout = Layout { has_unrelated: true, rotation: None };
const ROTATED_WHEN_IDLE: Layout = Layout { has_unrelated: true, rotation: Some(0.0) };

/// A conversation of one turn, behind a gateway on the machine `one`. Returns its name.
fn tell(world: &mut World, harness: Harness, steps: &[Step]) -> String {
    let gateway = world.gateway("one", NEW_YEAR);
    world.story("one", harness, NEW_YEAR, Some(gateway)).turn(steps).conversation.clone()
}

/// The first row of this kind from this seam.
fn first(world: &World, seam: &str, evt: &str) -> RowId {
    (0..world.rows.len())
        .find(|&row| world.text(row, "seam") == seam && world.text(row, "evt") == evt)
        .unwrap()
}

#[test]
fn an_unrecorded_call_is_found_with_30_000_rows_of_another_ledger_before_its_result() {
    let mut world = World::new(0, false, 1);
    tell(&mut world, Harness::Claude, &[Step::Unrecorded]);
    let result = first(&world, GATEWAY, "tool_result");
    world.rows[result].written = Moment::at(NEW_YEAR + 60_000);
    world.rows[result].fields["ts"] = json!("2026-01-01T00:01:00Z");
    world.end_sessions();
    let files = Files::new(&world, Layout::default());
    files.home.write(
        "one/busy.jsonl",
        chained(&vec![row("tools_list", "2026-01-01T00:00:30Z", json!({})); 30_000]),
    );
    assert_eq!(
        files.run(&["reconcile", "--json", "one/busy.jsonl"]).exits(1).json()["counts"]["unrecorded"],
        1
    );
}

#[test]
fn a_sealed_hook_on_one_machine_and_a_proxy_on_another_are_two_calls() {
    for (proxys_machine, calls) in [("one", 1), ("two", 2)] {
        let mut world = World::new(0, true, 1);
        let (then, later) = (Moment::at(NEW_YEAR), Moment::at(NEW_YEAR + 3000));
        let hook =
            world.open("one", then, json!({"seam": HOOK, "server": "gemini", "harness_session_digest": "c"}));
        world.add(
            hook,
            "tool_call",
            Some(then),
            then,
            json!({"tool": "mcp_bank_search", "status": "ok", "args": [1]}),
        );
        let proxy = world.open(proxys_machine, then, json!({"seam": PROXY, "server": "shop"}));
        world.add(
            proxy,
            "tool_call",
            Some(later),
            later,
            json!({"tool": "search", "status": "ok", "args": [2]}),
        );
        world.end_sessions();
        assert_eq!(
            Files::new(&world, Layout::default()).run(&["report", "--json"]).exits(0).json()["calls"],
            calls
        );
    }
}

#[test]
fn calls_of_three_conversations_at_once_count_once_and_only_the_key_says_whose_each_sealed_one_is() {
    for (harness, is_sealed) in
        [(Harness::Gemini, true), (Harness::CountingClaude, true), (Harness::CountingClaude, false)]
    {
        let mut world = World::new(0, is_sealed, 1);
        for _ in 0..3 {
            let mut story = world.story("one", harness, NEW_YEAR, None);
            story.is_crowded = true;
            (0..12).for_each(|_| _ = story.turn(&[Step::Mcp]));
        }
        world.end_sessions();
        let files = Files::new(&world, Layout::default());
        assert_eq!(files.run(&["report", "--json"]).exits(0).json()["calls"], 36);
        for flags in [&[][..], &["--identity", KEY]] {
            let found = files.exported(flags);
            check_truth(&files, &found, !flags.is_empty());
            let has_nobodys = world.truths.keys().any(|lead| found[lead].conversation.is_none());
            assert_eq!(has_nobodys, is_sealed && flags.is_empty(), "{harness:?} {flags:?}");
        }
    }
}

#[test]
fn a_filter_on_the_principal_finds_a_call_whose_hook_row_is_2100_rows_late() {
    let mut world = World::new(0, false, 1);
    let conversation = tell(&mut world, Harness::Claude, &[Step::Mcp]);
    let proxy = first(&world, PROXY, "tool_call");
    world.rows[proxy].fields.as_object_mut().unwrap().remove("authority");
    world.add_unrelated_calls("one", &[world.rows[proxy].written.time + 1; 2100]);
    world.end_sessions();
    let (files, principal) = (Files::new(&world, WITH_UNRELATED), format!("user-{}", short(&conversation)));
    let exported = files.run(&["export", "--format", "jsonl", "--principal", &principal]).exits(0).lines();
    assert_eq!(pick(&exported, "tool_call", &["seam"]), [PROXY]);
    let report = files.run(&["report", "--json"]).exits(0).json();
    let listed = report["principals"].as_array().unwrap().iter().find(|one| one["principal"] == principal);
    assert_eq!(listed.unwrap()["calls"], 1);
}

#[test]
fn a_call_that_waits_over_a_weekend_is_one_matched_action() {
    for harness in [Harness::Claude, Harness::CountingClaude] {
        let mut world = World::new(0, false, 1);
        tell(&mut world, harness, &[false, true].map(|is_mcp| Step::Weekend { is_mcp }));
        world.end_sessions();
        let files = Files::new(&world, Layout::default());
        check_truth(&files, &files.exported(&[]), false);
        assert_eq!(files.run(&["report", "--json"]).exits(0).json()["calls"], 2);
        assert_eq!(files.run(&["reconcile", "--json"]).exits(0).json()["counts"]["matched"], 2);
    }
}

#[test]
fn a_counted_id_of_another_turn_hides_no_unproposed_call() {
    let mut world = World::new(0, false, 1);
    let gateway = world.gateway("one", NEW_YEAR);
    world
        .story("one", Harness::CountingClaude, NEW_YEAR, Some(gateway))
        .turn(&[Step::Mcp])
        .turn(&[Step::Unproposed]);
    world.end_sessions();
    Files::new(&world, Layout::default()).run(&["reconcile"]).exits(1).says("Injected");
}

#[test]
fn only_in_gemini_cli_may_a_user_activate_a_skill_that_the_model_never_asked_for() {
    for (harness, code) in [(Harness::Gemini, 0), (Harness::Claude, 1)] {
        let mut world = World::new(0, false, 1);
        tell(&mut world, harness, &[Step::BuiltIn, Step::Unproposed]);
        world.end_sessions();
        Files::new(&world, Layout::default()).run(&["reconcile"]).exits(1);
        world.rows[*world.truths.keys().last().unwrap()].fields["tool"] = json!("activate_skill");
        Files::new(&world, Layout::default()).run(&["reconcile"]).exits(code);
    }
}

#[test]
fn the_findings_of_reconcile_are_in_the_verdict_on_a_ledger_and_on_its_pack() {
    for (step, code) in [(Step::BuiltIn, 0), (Step::Unrecorded, 1)] {
        let mut world = World::new(0, false, 1);
        tell(&mut world, Harness::Claude, &[step; 2]);
        world.end_sessions();
        let mut files = Files::new(&world, Layout::default());
        for plain_code in [0, code] {
            let (judged, verdict) = crate::verdict::judge(&files.home, &[&files.paths[0]]);
            assert_eq!((judged, verdict["missing"]["tone"] == "bad"), (code, code == 1), "{verdict:#}");
            let verified = files.run(&["verify", "--complete", "--json"]).json();
            assert_eq!(verified["disagreements"], json!({"unrecorded": 2 * code, "unproposed": 0}));
            files.run(&["verify"]).exits(plain_code);
            if !files.home.path("packs").exists() {
                files.pack();
            }
        }
        assert_eq!(files.home.read("packs/0/report.html").contains("class=\"verdict bad\""), code == 1);
    }
}

#[test]
fn show_and_a_conversations_log_say_of_a_rotated_log_what_they_say_of_one_file() {
    for (harness, is_sealed) in [(Harness::Claude, false), (Harness::Claude, true), (Harness::Codex, true)] {
        let mut world = World::new(0, is_sealed, 1);
        let conversation = tell(&mut world, harness, &[Step::Weekend { is_mcp: false }, Step::Task(2 * DAY)]);
        world.add_unrelated_calls("one", &[-9, 9, 19].map(|day| NEW_YEAR + day * DAY));
        world.end_sessions();
        let task = first(&world, PROXY, "tool_call");
        let [whole, rotated] = [WITH_UNRELATED, ROTATED_WHEN_IDLE].map(|layout| {
            let files = Files::new(&world, layout);
            // The words of each line, without its `REF`.
            let log = files.run(&["log", "--conversation", &conversation]).exits(0).out;
            let log = Vec::from_iter(
                log.split_whitespace().filter(|word| files.row(word).is_none()).map(String::from),
            );
            let show = |erasures: usize| {
                let shown =
                    files.run(&["show", &files.refs[&task], "--json", "--identity", KEY]).exits(0).json();
                assert_eq!(
                    ["rows", "erasures"].map(|key| shown[key].as_array().unwrap().len()),
                    [5, erasures]
                );
                assert_eq!(shown["prompt_is_of_its_turn"], true);
                ["status", "class", "conversation", "prompt"].map(|key| shown[key].clone())
            };
            let before = show(0);
            if is_sealed {
                files.run(&["erase", "--identity", KEY, "--yes", "--server", "shop"]).exits(0);
                // Each seam's side file has its own.
                assert_eq!(show(3), before);
            }
            (log, before)
        });
        assert_eq!(rotated, whole);
    }
}

#[test]
fn show_finds_the_result_of_a_call_in_a_later_segment_of_the_gateways_ledger() {
    let mut world = World::new(0, false, 1);
    tell(&mut world, Harness::Claude, &[Step::Weekend { is_mcp: false }]);
    let later = world.add_unrelated_calls("one", &[NEW_YEAR + 9 * DAY]);
    world.sessions[later].ledger = "one/gateway.jsonl".into();
    world.end_sessions();
    let proposal = first(&world, GATEWAY, "tool_proposed");
    world.sessions[world.rows[proposal].session].ledger = "one/gateway.jsonl".into();
    let [whole, rotated] = [WITH_UNRELATED, ROTATED_WHEN_IDLE].map(|layout| Files::new(&world, layout));
    rotated.home.write("one/hooks.jsonl", whole.home.read("one/0.jsonl"));
    let shown = rotated.home.run(&[
        "show",
        &rotated.refs[&proposal],
        "--json",
        "one/gateway.jsonl",
        "one/hooks.jsonl",
    ]);
    assert_eq!(shown.exits(0).json()["rows"].as_array().unwrap().len(), 4);
}

#[test]
fn sealed_gemini_conversations_at_once_raise_no_false_finding() {
    for seed in 0..12 {
        let mut world = World::new(seed, true, 1);
        let mut gateway = world.gateway("one", NEW_YEAR);
        for _ in 0..3 {
            world.story("one", Harness::Gemini, NEW_YEAR, Some(gateway)).turn(&[Step::BuiltIn, Step::Mcp]);
            if seed % 2 == 0 {
                gateway = world.gateway("one", NEW_YEAR);
            }
        }
        world.end_sessions();
        let found = Files::new(&world, Layout::default()).run(&["reconcile", "--json"]).exits(0).json();
        assert_eq!(found["counts"]["matched"], 6, "seed {seed}");
    }
}

#[test]
fn erase_takes_every_seams_payloads_of_a_call_across_a_weekend_or_a_step_of_the_clock() {
    let weekend = Step::Weekend { is_mcp: true };
    for (harness, step) in [
        (Harness::Claude, weekend),
        (Harness::CountingClaude, weekend),
        (Harness::Claude, Step::ClockJump(2 * HOUR)),
        (Harness::Claude, Step::ClockJump(-2 * HOUR)),
    ] {
        let mut world = World::new(0, true, 1);
        let conversation = world.story("one", harness, NEW_YEAR, None).turn(&[step]).conversation.clone();
        world.end_sessions();
        Files::new(&world, Layout::default()).check_erase(&conversation);
    }
}

/// In these two worlds, sealed Gemini conversations run at once, and no proposal fits one of them alone.
#[test]
fn a_conversation_that_is_known_only_by_contested_calls_keeps_its_own_findings() {
    for world in [107, 127].map(super::seeds::world_of) {
        let files = Files::new(&world, Layout::default());
        check_truth(&files, &files.exported(&[]), false);
    }
}

/// In this world, a row begins to compete only once the key has settled others.
#[test]
fn the_key_settles_a_sealed_call_whose_rival_shows_late() {
    let world = super::seeds::world_of(221);
    let files = Files::new(&world, Layout::default());
    check_truth(&files, &files.exported(&["--identity", KEY]), true);
}
