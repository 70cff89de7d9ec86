use serde_json::{Value, json};

use super::{Join, Joined, Links};
use crate::format::time;
use crate::ledger::read::ChainWalk;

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

/// A join whose output reads `call=end`, `call+after_cancel`, `-seen_by_proxy`, `~inferred` and `?lone_outcome`.
struct Trial {
    join: Join<String>,
    added: u64,
    out: Vec<String>,
}

fn describe(joined: Joined<String>) -> String {
    match joined {
        Joined::Action(action) => {
            let end = action.end.iter().map(|end| format!("={end}"));
            let after_cancel = action.after_cancel.iter().map(|outcome| format!("+{outcome}"));
            [action.call].into_iter().chain(end).chain(after_cancel).collect()
        }
        Joined::SeenByProxy { hook, is_inferred: false, .. } => format!("-{hook}"),
        Joined::SeenByProxy { hook, is_inferred: true, .. } => format!("~{hook}"),
        Joined::LoneOutcome(row) => format!("?{row}"),
    }
}

impl Trial {
    fn new(limit: usize) -> Self {
        Self { join: Join::new(limit), added: 0, out: Vec::new() }
    }

    fn add(&mut self, rows: &[Value]) -> &mut Self {
        for value in rows {
            ChainWalk::new(false).feed(value.to_string().as_bytes(), &mut |line| {
                let row = line.row.unwrap();
                let links = Links::of(row, row.evt().unwrap()).unwrap();
                let label = value["label"].as_str().unwrap().into();
                self.join.add(self.added, links, label, &mut |joined| self.out.push(describe(joined)));
            });
            self.added += 1;
        }
        self
    }

    fn hurry(&mut self, places: impl IntoIterator<Item = u64>) -> &mut Self {
        for place in places {
            self.join.hurry(place, &mut |joined| self.out.push(describe(joined)));
        }
        self
    }

    fn flush(&mut self) -> &mut Self {
        self.join.flush(&mut |joined| self.out.push(describe(joined)));
        self
    }

    /// What has come out since the last time, sorted.
    fn take(&mut self) -> String {
        self.out.sort();
        std::mem::take(&mut self.out).join(" ")
    }
}

fn join(rows: &[Value]) -> String {
    Trial::new(usize::MAX / 2).add(rows).flush().take()
}

/// Checks the rows in the order given, and in reverse.
#[track_caller]
fn check(rows: &[Value], expected: &str) {
    assert_eq!(join(rows), expected);
    assert_eq!(join(&rows.iter().rev().cloned().collect::<Vec<_>>()), expected, "in reverse");
}

#[test]
fn a_call_comes_out_as_soon_as_nothing_more_can_come() {
    let mut trial = Trial::new(10);
    let rows = [task("a", 0, 1, "t"), proxied("b", [0, 0], "echo"), hooked("c", [0, 0], "Bash")];
    assert_eq!(trial.add(&rows).take(), "b c");
    assert_eq!(trial.add(&[outcome("end", 1, "task", "ok")]).take(), "a=end");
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

#[test]
fn hurrying_decides_all_but_a_task_and_an_end_that_have_not_met() {
    let mut trial = Trial::new(10);
    let rows = [
        task("open", 0, 1, "t"),
        task("a", 0, 2, "u"),
        cancelled("b", 3),
        hooked("h", [0, 0], "mcp__shop__echo"),
        outcome("late", 4, "late", "ok"),
        outcome("early", 5, "task", "ok"),
        foreign_end("x", 9, "u"),
    ];
    assert_eq!(trial.add(&rows).hurry(0..6).take(), "?late a=x b h");
    assert_eq!(
        trial.add(&[foreign_end("y", 9, "t"), task("c", 0, 5, "v")]).hurry([7]).take(),
        "c=early open=y"
    );
}

#[test]
fn past_the_limit_the_oldest_rows_stop_waiting() {
    let mut trial = Trial::new(2);
    assert_eq!(
        trial.add(&[task("a", 0, 1, "t"), outcome("x", 9, "task", "ok"), cancelled("b", 2)]).take(),
        "a"
    );
    assert_eq!(trial.add(&[cancelled("c", 3)]).take(), "?x");

    let mut trial = Trial::new(1);
    trial.add(&["a", "b", "c"].map(|tool| proxied(tool, [0, 0], tool))).take();
    let hooks = ["b", "c"].map(|tool| hooked(tool, [0, 0], &format!("mcp__shop__{tool}")));
    assert_eq!(trial.add(&hooks).take(), "b");
    assert_eq!(trial.flush().take(), "-c");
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
fn any_order_of_files_gives_the_same_actions_and_each_row_once() {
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
        for rows_per_file in [1, 2, 7] {
            let mut files: Vec<_> = rows.chunks(rows_per_file).collect();
            random.shuffle(&mut files);
            assert_eq!(join(&files.concat()), expected, "seed {seed}");
        }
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
    let mut trial = Trial::new(usize::MAX / 2);
    trial.add(&[without_id("p", [1, 1], "echo", "a"), hooked_without_id("h", [1, 1], "shop_echo", "a")]);
    assert_eq!(trial.add(&others).flush().take().trim(), "p ~h");
}

#[test]
fn an_end_that_comes_after_the_turns_end_is_the_calls_own() {
    for tool in ["Bash", "run_shell_command"] {
        let call = with(with(hooked_without_id("c", [0, 0], tool, "a"), "status", "unanswered"), "call", 1);
        check(&[with(call, "reason", "no_end_event"), outcome("end", 1, "late", "ok")], "c=end");
    }
}
