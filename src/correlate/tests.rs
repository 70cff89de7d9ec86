use serde_json::{Value, json};

use super::{Basis, Facts, Joining, OpenedArguments, Outline, Part, Scope, correlate};
use crate::format::{Event, OwnedRow, time};
use crate::json::{Digest, Scanner};

/// A row with a `label` to know it by, that began and ended at these seconds.
fn row(label: &str, [started, ended]: [i64; 2], fields: Value) -> Value {
    let mut row =
        json!({"label": label, "evt": "tool_call", "seam": "mcp-stdio", "session": "s", "server": "shop"});
    row["started"] = time::utc(started * 1000).into();
    row["ts"] = time::utc(ended * 1000).into();
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    row
}

fn with(mut row: Value, key: &str, value: impl Into<Value>) -> Value {
    row[key] = value.into();
    row
}

fn task(label: &str, second: i64, call: u64, task: &str) -> Value {
    row(label, [second; 2], json!({"call": call, "status": "task", "task_digest": task}))
}

fn cancelled(label: &str, call: u64) -> Value {
    row(label, [0, 0], json!({"call": call, "status": "cancelled"}))
}

fn outcome(label: &str, call: u64, via: &str, status: &str) -> Value {
    row(label, [1, 1], json!({"evt": "tool_outcome", "call": call, "via": via, "status": status}))
}

fn foreign_end(label: &str, second: i64, task: &str) -> Value {
    let fields = json!({"evt": "tool_outcome", "session": "other", "via": "task", "status": "ok", "task_digest": task});
    row(label, [second; 2], fields)
}

fn proxied(label: &str, span: [i64; 2], tool: &str) -> Value {
    row(label, span, json!({"tool": tool, "tool_use_id": "call_0", "status": "ok"}))
}

fn hooked(label: &str, span: [i64; 2], tool: &str) -> Value {
    with(proxied(label, span, tool), "seam", "harness-hook")
}

/// The actions, sorted. They read `call=end`, `call+after_cancel` and `?lone_outcome`. A hook's row that a proxy's stands for
/// reads `-by_id`, `~inferred` or `!ambiguous`.
fn join_with(rows: &[Value], opened: &OpenedArguments) -> String {
    let mut facts = Facts::default();
    for value in rows {
        let row = OwnedRow::parse(value.to_string().as_bytes(), &mut Scanner::default()).unwrap();
        let folder = value["folder"].as_str().unwrap_or_default();
        facts.add(row.get(), folder.len(), Scope::new(folder), None).unwrap();
    }
    let describe = |action: Outline| -> String {
        let sign = |part| match part {
            Part::Lead if action.fact.is(Event::ToolOutcome) => "?",
            Part::End | Part::HookEnd => "=",
            Part::AfterCancel => "+",
            Part::Hook(Basis::Id) => " -",
            Part::Hook(Basis::Inferred) => " ~",
            Part::Hook(Basis::Ambiguous) => " !",
            _ => "",
        };
        action
            .rows()
            .flat_map(|link| [sign(link.part), rows[link.row as usize]["label"].as_str().unwrap()])
            .collect()
    };
    let actions: Vec<_> = correlate(&facts, Joining::Calls, opened).actions(&facts).map(describe).collect();
    let mut words: Vec<_> = actions.iter().flat_map(|action| action.split_whitespace()).collect();
    words.sort_unstable();
    words.join(" ")
}

fn join(rows: &[Value]) -> String {
    join_with(rows, &OpenedArguments::default())
}

/// Checks the rows in the order given, and in reverse.
#[track_caller]
fn check(rows: &[Value], expected: &str) {
    assert_eq!(join(rows), expected);
    assert_eq!(join(&rows.iter().rev().cloned().collect::<Vec<_>>()), expected, "in reverse");
}

#[test]
fn an_outcome_goes_to_the_call_of_its_own_session_and_number() {
    let elsewhere = with(outcome("y", 1, "task", "ok"), "run", "another");
    check(
        &[task("a", 0, 1, "t"), task("b", 0, 2, "u"), outcome("x", 2, "task", "ok"), elsewhere],
        "?y a b=x",
    );
}

#[test]
fn a_copy_of_a_ledger_counts_twice() {
    let call = task("a", 0, 1, "t");
    let end = outcome("x", 1, "task", "ok");
    check(&[call.clone(), call, end.clone(), end], "a=x a=x");
}

#[test]
fn a_task_can_end_in_another_process_of_the_same_server() {
    check(&[task("a", 0, 1, "t"), foreign_end("x", 9, "t")], "a=x");
    check(&[task("a", 0, 1, "t"), foreign_end("x", 9, "u")], "?x a");
    check(&[task("a", 0, 1, "t"), with(foreign_end("x", 9, "t"), "server", "bank")], "?x a");
}

#[test]
fn a_tasks_own_end_comes_before_a_foreign_one() {
    check(&[task("a", 0, 1, "t"), foreign_end("x", 0, "t"), outcome("own", 1, "task", "error")], "?x a=own");
}

#[test]
fn a_task_id_that_is_used_again_goes_by_time() {
    let tasks = [task("a", 10, 1, "t"), task("b", 20, 2, "t"), task("c", 30, 3, "t")];
    check(&[&tasks[..], &[foreign_end("x", 5, "t"), foreign_end("y", 25, "t")]].concat(), "?x a b=y c");
    let in_the_same_second = with(task("a", 10, 1, "t"), "started", "1970-01-01T00:00:10.900Z");
    check(&[in_the_same_second, foreign_end("x", 10, "t")], "a=x");
}

#[test]
fn what_follows_a_cancellation_is_kept_apart_from_the_status() {
    check(&[cancelled("a", 1), outcome("late", 1, "late", "ok")], "a+late");
    let handle = with(outcome("handle", 1, "late", "task"), "task_digest", "t");
    check(&[cancelled("a", 1), handle.clone()], "a+handle");
    check(&[cancelled("a", 1), handle.clone(), outcome("end", 1, "task", "ok")], "a+handle+end");
    check(&[cancelled("a", 1), handle, foreign_end("end", 9, "t")], "a+handle+end");
}

#[test]
fn a_hook_row_pairs_only_with_the_same_id_at_the_same_time() {
    let proxy = proxied("p", [100, 110], "echo");
    for (span, expected) in
        [([0, 200], "-h p"), ([115, 115], "-h p"), ([116, 116], "h p"), ([0, 95], "-h p"), ([0, 94], "h p")]
    {
        check(&[proxy.clone(), hooked("h", span, "mcp__shop__echo")], expected);
    }
    check(&[proxy, with(hooked("h", [0, 200], "mcp__shop__echo"), "tool_use_id", "call_1")], "h p");
}

#[test]
fn a_hook_row_pairs_only_with_a_tool_that_its_name_can_stand_for() {
    let shortened = format!("mcp__shop__{}_0123456789ab", "x".repeat(40));
    let cases = [
        ("mcp__any_label__get", "get", true),
        ("mcp__shop__files_read-all", "files.read-all", true),
        ("mcp__shop__files_read_all", "files.read-all", true),
        ("mcp__my__shop__a__b", "a__b", true),
        ("mcp__shop___private", "_private", true),
        (&shortened, &"x".repeat(90), true),
        ("mcp__shop__forget", "get", false),
        ("mcp__shop__get_user", "user", false),
        ("mcp__shop__get", "get_user", false),
        ("Bash", "Bash", false),
    ];
    for (name, tool, fits) in cases {
        check(&[proxied("p", [0, 0], tool), hooked("h", [0, 0], name)], if fits { "-h p" } else { "h p" });
    }
}

#[test]
fn hook_rows_and_proxy_rows_pair_one_to_one() {
    let hooks = [hooked("g", [0, 1], "mcp__shop__echo"), hooked("h", [1, 2], "mcp__shop__echo")];
    let proxies = [proxied("p", [1, 1], "echo"), proxied("q", [1, 1], "echo")];
    check(&[&hooks[..], &proxies[..1]].concat(), "-g h p");
    check(&[&hooks[..1], &proxies[..]].concat(), "-g p q");
    check(&[hooks, proxies].concat(), "-g -h p q");
}

#[test]
fn a_hook_row_that_stayed_open_does_not_take_a_later_calls_proxy_row() {
    let name = "mcp__shop__echo";
    check(
        &[hooked("denied", [0, 900], name), hooked("h", [50, 51], name), proxied("p", [50, 50], "echo")],
        "-h denied p",
    );
}

/// Few ids, tools and seconds, so that rows compete for each other.
fn random_rows(random: &mut fastrand::Rng) -> Vec<Value> {
    let mut rows = Vec::new();
    for call in 0..30 {
        let label = |kind| format!("{kind}{call}");
        let second = random.i64(0..20);
        let span = [second, second + random.i64(0..8)];
        let id = ["t", "u"][random.usize(..2)];
        let handle = with(outcome(&label("late"), call, "late", "task"), "task_digest", id);
        let end = outcome(&label("end"), call, "task", "ok");
        let story = match random.u8(..5) {
            0 => vec![task(&label("task"), second, call, id), end],
            1 => vec![cancelled(&label("cancelled"), call), handle, end],
            2 => vec![foreign_end(&label("foreign"), second, id)],
            3 => vec![proxied(&label("proxied"), span, id)],
            _ => vec![hooked(&label("hooked"), span, &format!("mcp__shop__{id}"))],
        };
        rows.extend(story.into_iter().filter(|_| random.u8(..4) > 0));
    }
    rows
}

#[test]
fn each_row_is_in_one_action_and_the_rows_of_another_folder_change_none() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rows = random_rows(&mut random);
        let expected = join(&rows);
        let mut labels: Vec<_> = rows.iter().map(|row| row["label"].as_str().unwrap()).collect();
        let mut found: Vec<_> =
            expected.split([' ', '=', '+', '-', '?']).filter(|label| !label.is_empty()).collect();
        labels.sort_unstable();
        found.sort_unstable();
        assert_eq!(found, labels, "seed {seed}");
        let mut mixed = rows.clone();
        for other in random_rows(&mut random) {
            mixed.insert(random.usize(..=mixed.len()), with(with(other, "folder", "other"), "label", ""));
        }
        let joined = join(&mixed);
        let own: Vec<_> = joined.split(' ').filter(|action| action.contains(char::is_alphabetic)).collect();
        assert_eq!(own.join(" "), expected, "seed {seed}");
    }
}

fn without_id(label: &str, span: [i64; 2], tool: &str, arguments: &str) -> Value {
    row(label, span, json!({"tool": tool, "args_digest": arguments, "status": "ok"}))
}

fn hooked_without_id(label: &str, span: [i64; 2], tool: &str, arguments: &str) -> Value {
    with(without_id(label, span, tool, arguments), "seam", "harness-hook")
}

#[test]
fn without_an_id_the_tool_the_arguments_and_the_time_must_all_fit() {
    let proxy = without_id("p", [10, 11], "get-sum", "a");
    for name in ["mcp_shop_get-sum", "shop-get-sum", "shop_get_sum", "MCP:get-sum"] {
        check(&[proxy.clone(), hooked_without_id("h", [10, 11], name, "a")], "p ~h");
    }
    check(&[proxy.clone(), hooked_without_id("h", [10, 11], "get-sum", "a")], "h p");
    check(&[proxy.clone(), hooked_without_id("h", [10, 11], "shop_get-sum", "b")], "h p");
    check(&[proxy.clone(), hooked_without_id("h", [20, 21], "shop_get-sum", "a")], "h p");

    for (name, joined) in [("mcp_shop_get-sum", "p ~h"), ("builtin_get_sum", "h p")] {
        check(
            &[proxy.clone(), with(hooked_without_id("h", [10, 11], name, "a"), "server", "gemini")],
            joined,
        );
    }

    let with_id = with(hooked_without_id("h", [10, 11], "mcp__shop__get_sum", "a"), "tool_use_id", "x");
    check(&[proxy.clone(), with(with_id.clone(), "server", "claude-code")], "h p");
    check(&[proxy, with(with_id, "server", "codex")], "p ~h");
}

#[test]
fn a_call_that_did_not_run_leaves_the_proxys_row_to_its_identical_retry() {
    let proxy = without_id("p", [10, 10], "echo", "a");
    let first = hooked_without_id("first", [9, 10], "shop_echo", "a");
    let retry = hooked_without_id("retry", [10, 10], "shop_echo", "a");
    check(&[with(first.clone(), "status", "unanswered"), retry, proxy.clone()], "first p ~retry");
    check(&[with(with(first, "status", "cancelled"), "reason", "permission_denied"), proxy], "first p");
}

#[test]
fn a_hook_row_finds_its_proxy_row_however_many_others_follow_that() {
    let others: Vec<_> = (0..50_001).map(|_| without_id("", [99, 99], "echo", "b")).collect();
    let pair = [without_id("p", [1, 1], "echo", "a"), hooked_without_id("h", [1, 1], "shop_echo", "a")];
    assert_eq!(join(&[&pair[..], &others].concat()), "p ~h");
}

#[test]
fn an_end_that_comes_after_the_turns_end_is_the_calls_own() {
    for tool in ["Bash", "run_shell_command"] {
        let call = with(with(hooked_without_id("c", [0, 0], tool, "a"), "status", "unanswered"), "call", 1);
        check(&[with(call, "reason", "no_end_event"), outcome("end", 1, "late", "ok")], "c=end");
    }
}

#[test]
fn only_a_distinctive_id_joins_across_folders_and_at_any_time() {
    let pair = |id: &str, span, folder: &str| {
        let hook = with(with(hooked("h", span, "mcp__shop__echo"), "folder", folder), "tool_use_id", id);
        [with(proxied("p", [100, 100], "echo"), "tool_use_id", id), hook]
    };
    for (span, folder) in [([100, 100], "other"), ([9000, 9000], ""), ([0, 0], "other")] {
        check(&pair("toolu_01A09q90qw90lq917835lq9", span, folder), "-h p");
        check(&pair("call_0", span, folder), "h p");
        check(&pair("functions.get_the_weather:0", span, folder), "h p");
    }
    let hook = with(hooked_without_id("h", [1, 1], "shop_echo", "a"), "folder", "other");
    check(&[without_id("p", [1, 1], "echo", "a"), hook], "h p");
}

#[test]
fn sealed_calls_of_two_conversations_at_once_are_put_down_to_neither_until_the_key_settles_it() {
    let sealed = "hmac-sha256:json-c14n:v1:0";
    let hook = |label, span| with(hooked_without_id(label, span, "shop_echo", sealed), "session", label);
    let proxy = |label, span| with(without_id(label, span, "echo", sealed), "session", label);
    check(&[hook("g", [1, 1]), proxy("p", [1, 1]), hook("h", [3, 3]), proxy("q", [3, 3])], "p q ~g ~h");
    let rows = [hook("g", [1, 1]), hook("h", [1, 1]), proxy("p", [1, 1]), proxy("q", [1, 1])];
    check(&rows, "!g !h p q");
    check(&rows[1..], "!h p q");
    let opened = (0..).zip(["a", "b", "b", "a"].map(|arguments| Digest::of_bytes(arguments.as_bytes())));
    assert_eq!(join_with(&rows, &opened.collect()), "p q ~g ~h");
}

#[test]
fn a_hooks_call_that_outlives_its_session_is_one_action() {
    let call = |label, session: &str, id: &str| {
        let fields = json!({"seam": "harness-hook", "session": session, "harness_session_digest": "c", "tool": "Bash", "tool_use_id": id});
        with(row(label, [0, 0], fields), "status", "ok")
    };
    let cut_off =
        |id| with(with(call("first", "s", id), "status", "unanswered"), "reason", "session_ended:abandoned");
    let id = "toolu_01A09q90qw90lq917835lq9";
    check(&[cut_off(id), call("later", "next", id)], "first=later");
    check(&[cut_off("call_0"), call("later", "next", "call_0")], "first later");
    check(
        &[cut_off("call_0"), call("later", "next", "call_0")].map(|row| with(row, "turn_id", "t")),
        "first=later",
    );
}
