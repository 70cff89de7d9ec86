//! `reconcile`, and the model's side in the other readers, on ledgers that are written row by row.

use crate::support::*;

/// The rows of one run, a tenth of a second apart.
#[derive(Default)]
struct Run {
    rows: Vec<Value>,
    exchanges: u64,
    proposals: u64,
    /// The gateway's rows name no conversation, as with Gemini CLI.
    is_nameless: bool,
}

impl Run {
    fn add(&mut self, evt: &str, seam: &str, mut fields: Value) -> &mut Self {
        let tenths = self.rows.len();
        let time =
            format!("2026-03-01T{:02}:{:02}:{:02}", tenths / 36_000, tenths / 600 % 60, tenths / 10 % 60);
        let mut row =
            json!({"evt": evt, "seam": seam, "session": seam, "server": "agent", "ts": format!("{time}Z")});
        row["started"] = format!("{time}.{}00Z", tenths % 10).into();
        if seam == "harness-hook" || (seam == "model-gateway" && !self.is_nameless) {
            row["harness_session_digest"] = digest(&json!("c")).into();
        }
        row.as_object_mut().unwrap().append(fields.as_object_mut().unwrap());
        self.rows.push(row);
        self
    }

    fn prompt(&mut self) -> &mut Self {
        self.add("user_prompt", "harness-hook", json!({}))
    }

    /// An exchange in which the model proposes these calls.
    fn model(&mut self, calls: &[Value]) -> &mut Self {
        self.exchanges += 1;
        for call in calls {
            self.proposals += 1;
            self.add("tool_proposed", "model-gateway", call.clone());
            let row = self.rows.last_mut().unwrap();
            (row["exchange"], row["proposal"]) = (self.exchanges.into(), self.proposals.into());
        }
        let call = json!({
            "exchange": self.exchanges, "api": "anthropic", "model": "m", "status": "ok", "ms": 5, "stop_reason": "tool_use",
            "proposals": calls.len(), "input_tokens": 100, "output_tokens": 7,
        });
        self.add("model_call", "model-gateway", call)
    }

    fn ran(&mut self, seam: &str, mut call: Value) -> &mut Self {
        call.as_object_mut().unwrap().entry("status").or_insert("ok".into());
        self.add("tool_call", seam, call)
    }

    fn hooked(&mut self, call: Value) -> &mut Self {
        self.ran("harness-hook", call)
    }

    fn result(&mut self, proposal: u64, status: &str) -> &mut Self {
        let result = json!({"proposal": proposal, "status": status, "result": "told", "result_digest": digest(&json!("told"))});
        let is_it = |row: &&Value| row["evt"] == "tool_proposed" && row["proposal"] == proposal;
        let id = self.rows.iter().rfind(is_it).unwrap()["tool_use_id"].clone();
        self.add("tool_result", "model-gateway", with(result, json!({"tool_use_id": id})))
    }

    fn home(&self) -> Home {
        let home = Home::new();
        home.write(LEDGER, chained(&self.rows));
        home
    }

    /// The classes that occur, with their counts, and then each finding's tool.
    fn reconciles(&self, code: i32, expected: &str) -> Value {
        let found = self.home().run(&["reconcile", LEDGER, "--json"]).exits(code).json();
        let counts = found["counts"].as_object().unwrap().iter().filter(|(_, count)| **count != 0);
        let findings = found["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["tool"].as_str().unwrap().into());
        let words: Vec<String> =
            counts.map(|(class, count)| format!("{class} {count}")).chain(findings).collect();
        assert_eq!(words.join(", "), expected);
        found
    }
}

fn call(tool: &str, id: impl Into<Value>, arguments: u64) -> Value {
    json!({"tool": tool, "tool_use_id": id.into(), "args": [arguments], "args_digest": digest(&json!([arguments]))})
}

fn with(mut row: Value, mut more: Value) -> Value {
    row.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    row
}

fn each_class() -> Run {
    let mut run = Run::default();
    let hosted = with(call("search", "h", 0), json!({"hosted": true}));
    run.prompt().model(&[
        call("Edit", "a", 1),
        call("Bash", "b", 0),
        hosted,
        call("Hidden", "c", 0),
        call("Later", "d", 0),
    ]);
    run.hooked(call("Edit", "a", 2));
    run.hooked(with(call("Bash", "b", 0), json!({"status": "cancelled", "reason": "permission_denied"})));
    run.hooked(call("Injected", "x", 0)).result(1, "ok").result(2, "error").result(4, "ok").model(&[]);
    run
}

#[test]
fn each_action_has_its_class_and_each_finding_a_ref() {
    let run = each_class();
    let found = run.reconciles(
        1,
        "hosted 1, matched 1, refused 1, unfinished 1, unproposed 1, unrecorded 1, Hidden, Injected",
    );
    let home = run.home();
    let reference = found["findings"][0]["ref"].as_str().unwrap();
    home.run(&["reconcile", LEDGER])
        .exits(1)
        .says(reference)
        .says("2 findings")
        .says("cannot see")
        .says("other arguments");
    home.run(&["show", reference, LEDGER]).exits(0).says("only the gateway saw it").says("told");
    home.run(&["reconcile", LEDGER, "--tool", "Edit", "--conversation", "c"]).exits(0).says("No findings");
    home.run(&["reconcile", LEDGER, "--since", "2026-03-02"]).exits(3).says("nothing to compare");
    home.write(LEDGER, home.read(LEDGER).replace("Later", "Other"));
    home.run(&["reconcile", LEDGER, "--tool", "Edit"]).exits(1).says("BROKEN");
}

#[test]
fn a_proposal_its_call_and_its_result_are_one_action() {
    let home = each_class().home();
    let log = home.run(&["log", LEDGER]).exits(0).says("unproposed").says("100 tokens in, 7 out").out;
    for tool in ["Edit", "Bash", "search", "Hidden", "Later", "Injected"] {
        assert_eq!(log.matches(tool).count(), 1, "{log}");
    }
    assert_eq!(log.lines().count(), 9, "{log}");
    let proposal = of(&home.rows(), "tool_proposed")[0]["chain"].as_str().unwrap().to_owned();
    home.run(&["show", &proposal, LEDGER])
        .exits(0)
        .says("as the model gave them")
        .says("as it went back to the model");
    let shown = home.run(&["show", &proposal, LEDGER, "--json"]).json();
    assert_eq!(
        (&shown["class"], &shown["arguments"], shown["rows"].as_array().unwrap().len()),
        (&json!("matched"), &json!([2]), 3)
    );
    assert_eq!(home.run(&["export", LEDGER, "--format", "csv"]).out.lines().count(), 1 + 3);
}

#[test]
fn following_shows_an_action_once() {
    let mut run = Run::default();
    let home = run.prompt().model(&[call("Edit", "a", 1)]).home();
    let mut live = Live::spawn(&mut home.command(&["log", "-f", LEDGER]));
    let mut extend = |run: &Run, lines: &[&str]| {
        home.append(LEDGER, &chained(&run.rows)[home.read(LEDGER).len()..]);
        for expected in lines {
            let line = live.line();
            assert!(line.contains(expected) && !line.contains("unproposed"), "{line}");
        }
    };
    extend(&run, &["prompt", "tokens"]);
    extend(run.hooked(call("Edit", "a", 1)), &["Edit"]);
    extend(run.result(1, "ok").model(&[]), &["tokens"]);
    extend(run.model(&[call("Slow", "b", 1)]), &["tokens"]);
    extend(run.result(2, "ok"), &["unrecorded"]);
    live.kill();
}

#[test]
fn without_a_gateway_there_is_nothing_to_compare() {
    let found = Run::default().prompt().hooked(call("Bash", "a", 0)).reconciles(3, "");
    assert_eq!(found["not_compared"]["calls"], 1);
}

#[test]
fn a_retry_and_an_id_that_comes_again_are_no_findings() {
    let mut run = Run::default();
    run.prompt().model(&[call("Bash", "call_0", 0)]);
    for proposal in 2..=4 {
        run.model(&[call("Bash", "call_0", proposal)])
            .hooked(call("Bash", "call_0", proposal))
            .result(proposal, "ok");
    }
    assert_eq!(run.reconciles(0, "matched 3, unfinished 1")["rewritten"], 0);
}

#[test]
fn a_call_that_is_run_twice_was_proposed_once() {
    let mut run = Run::default();
    run.prompt()
        .model(&[call("Bash", "a", 0)])
        .hooked(call("Bash", "a", 0))
        .hooked(call("Bash", "a", 0))
        .result(1, "ok");
    run.reconciles(1, "matched 1, unproposed 1, Bash");
}

#[test]
fn a_turn_that_the_gateway_did_not_read_in_full_is_not_judged() {
    let mut run = Run::default();
    run.prompt().hooked(call("Before", "a", 0));
    run.prompt().model(&[call("Bash", "b", 0)]).hooked(call("Bash", "b", 0)).result(1, "ok");
    run.prompt().hooked(call("Resumed", "c", 0));
    for doubt in [
        json!({"unread": true}),
        json!({"unread": true, "api": null}),
        json!({"proposals": 1}),
        json!({"proposals": null}),
    ] {
        let last = run.prompt().model(&[]).rows.pop().unwrap();
        run.rows.push(with(last, doubt));
        run.hooked(call("Unread", "d", 0));
    }
    assert_eq!(run.reconciles(0, "matched 1")["not_compared"]["calls"], 6);
}

#[test]
fn a_turn_in_the_background_is_judged_only_once_its_end_was_fetched() {
    for (more, code, expected) in
        [(json!({"in_progress": true}), 0, "matched 1"), (json!({}), 1, "matched 1, unproposed 1, Injected")]
    {
        let mut run = Run::default();
        run.prompt().model(&[]).model(&[call("Edit", "a", 1)]);
        run.rows[1] = with(run.rows[1].take(), json!({"response_id": "r", "in_progress": true}));
        run.rows[3] = with(with(run.rows[3].take(), json!({"response_id": "r", "fetched": true})), more);
        run.hooked(call("Edit", "a", 1)).hooked(call("Injected", "x", 0)).reconciles(code, expected);
    }
}

#[test]
fn without_ids_calls_go_by_name_arguments_and_time() {
    let mut run = Run { is_nameless: true, ..Run::default() };
    run.model(&[call("mcp_a_get-sum", (), 1), call("mcp_b_get-sum", (), 2)]);
    run.ran("mcp-stdio", call("get-sum", (), 2)).result(1, "ok").result(2, "ok");
    assert_eq!(run.reconciles(1, "matched 1, unrecorded 1, mcp_a_get-sum")["inferred"], 1);
    // The first is the same client's, and the second may be anybody's.
    run.ran("mcp-stdio", call("wipe", (), 0)).ran("mcp-http", call("other", (), 0));
    run.reconciles(1, "matched 1, unproposed 1, unrecorded 1, mcp_a_get-sum, wipe");
}

#[test]
fn an_error_that_no_hook_saw_is_a_rejection_only_while_hooks_are_on() {
    let run = |has_hooks| {
        let mut run = Run::default();
        if has_hooks {
            run.add("session_begin", "model-gateway", json!({})).prompt();
        }
        run.model(&[call("nonsense", "a", 0)]).result(1, "error");
        run
    };
    run(true).reconciles(0, "refused 1");
    run(false).reconciles(1, "unrecorded 1, nonsense");
}

#[test]
fn a_scripts_calls_are_tied_to_it_by_its_item_or_its_turn() {
    let script =
        |id: &str| with(call("exec", id, 0), json!({"item_id": format!("item-{id}"), "turn_id": "t"}));
    let in_turn = |id, turn| with(call("Bash", id, 0), json!({"turn_id": turn}));
    let mut run = Run::default();
    run.model(&[script("a"), script("b")])
        .ran("mcp-stdio", with(call("echo", "exec-1", 0), json!({"item_id": "item-a"})));
    run.result(1, "ok").result(2, "ok").reconciles(1, "matched 1, unrecorded 1, exec");

    let mut run = Run::default();
    run.prompt()
        .model(&[script("a")])
        .hooked(in_turn("exec-1", "t"))
        .hooked(in_turn("exec-2", "t"))
        .result(1, "ok");
    run.model(&[script("idle")]).result(2, "ok");
    assert_eq!(run.reconciles(0, "matched 2")["not_compared"]["proposals"], 1);
    run.home().run(&["log", LEDGER]).says("a script that made 2 calls").says("made by script");
    run.hooked(in_turn("own", "t"))
        .hooked(in_turn("exec-3", "other"))
        .reconciles(1, "matched 2, unproposed 2, Bash, Bash");
}

#[test]
fn the_calls_of_codexs_reviewer_are_shown_as_its_own_and_neither_raise_nor_hide_a_finding() {
    let of_reviewer =
        |call| with(call, json!({"agent_id": "r", "agent_type": "guardian", "item_id": "item"}));
    let mut run = Run::default();
    run.prompt().model(&[call("Bash", "a", 0)]).hooked(call("Bash", "a", 0));
    run.model(
        &[call("exec", "b", 0), call("exec_command", "c", 0), call("exec_command", "d", 0)].map(of_reviewer),
    );
    run.result(2, "ok").result(3, "ok").result(4, "error").result(1, "ok");
    assert_eq!(run.reconciles(0, "matched 1")["not_compared"]["reviewer_calls"], 3);
    let home = run.home();
    home.run(&["reconcile", LEDGER]).exits(0).says("3 calls of Codex's automatic reviewer");
    assert_eq!(home.run(&["log", LEDGER]).out.matches("subagent guardian").count(), 3);
    run.hooked(call("Injected", "exec-1", 0)).reconciles(1, "matched 1, unproposed 1, Injected");
}

#[test]
fn a_call_finds_its_proposal_however_many_rows_lie_between_them() {
    let mut run = Run::default();
    run.prompt().model(&[call("Agent", "slow", 0)]);
    let began = run.hooked(call("Agent", "slow", 0)).rows.pop().unwrap();
    for number in 2..=11_001 {
        let id = number.to_string();
        run.model(&[call("Bash", &*id, 0)]).hooked(call("Bash", &*id, 0)).result(number, "ok");
    }
    run.hooked(call("Injected", "x", 0));
    let ended = run.rows.last().unwrap()["ts"].clone();
    run.rows.push(with(began, json!({"ts": ended})));
    let found = run.reconciles(1, "matched 11001, unproposed 1, Injected");
    assert_eq!(found["not_compared"]["calls"], 0);
}

#[test]
fn the_report_has_models_tokens_and_the_reconciliation() {
    let mut run = each_class();
    let home = run.model(&[call("<script>", "s", 0)]).home();
    let report = home.run(&["report", LEDGER, "--json", "--html", "page.html"]).json();
    let figures =
        |object: &Value| ["calls", "input_tokens", "output_tokens"].map(|key| object[key].as_u64().unwrap());
    assert_eq!([&report["models"][0], &report["tokens_by_conversation"][0]].map(figures), [[3, 300, 21]; 2]);
    assert_eq!(report["reconciliation"], home.run(&["reconcile", LEDGER, "--json"]).json());
    assert_eq!(report["calls"], 3);
    home.run(&["report", LEDGER]).says("Tokens by conversation").says("`reconcile` lists the findings");
    let page = home.read("page.html");
    assert!(
        page.contains("disagree on 2 actions") && page.contains("Hidden") && !page.contains("<code><script>")
    );
}

#[test]
fn a_model_that_took_over_gets_the_call_and_the_tokens() {
    let mut run = Run::default();
    run.model(&[]).rows[0]["fallback_model"] = "second".into();
    run.home().run(&["log", LEDGER]).exits(0).says("second");
    run.home().run(&["report", LEDGER]).exits(0).says("second");
}

#[test]
fn a_model_call_is_a_gen_ai_span() {
    let request = each_class().home().run(&["export", LEDGER, "--format", "otlp"]).exits(0).json();
    let spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    let names: Vec<_> = spans.iter().map(|span| span["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["chat m", "execute_tool Edit", "execute_tool Bash", "execute_tool Injected", "chat m"]
    );
    let attributes = spans[0]["attributes"].as_array().unwrap();
    let value =
        |key: &str| attributes.iter().find(|pair| pair["key"] == key).map(|pair| pair["value"].clone());
    assert_eq!(value("gen_ai.provider.name"), Some(json!({"stringValue": "anthropic"})));
    assert_eq!(value("gen_ai.usage.input_tokens"), Some(json!({"intValue": "100"})));
    assert_eq!(value("mcp.method.name"), None);
}

#[test]
fn a_conversation_beside_the_gateway_neither_takes_nor_hides_its_calls() {
    let beside =
        |tool, arguments| with(call(tool, (), arguments), json!({"harness_session_digest": "other"}));
    let mut run = Run { is_nameless: true, ..Run::default() };
    run.add("session_begin", "model-gateway", json!({}))
        .prompt()
        .model(&[call("read", (), 1)])
        .hooked(beside("read", 1))
        .hooked(call("read", (), 1))
        .result(1, "ok");
    run.hooked(beside("glob", 0)).reconciles(0, "matched 1");
    run.model(&[call("write", (), 2)]).hooked(call("write", (), 2)).result(2, "ok");
    run.model(&[call("shell", (), 3)]).hooked(beside("shell", 4)).result(3, "ok");
    run.reconciles(1, "matched 2, unrecorded 1, shell");
    assert_eq!(run.home().run(&["log", LEDGER, "--conversation", "c"]).out.matches("tokens in").count(), 3);
}

#[test]
fn another_tool_under_a_proposals_id_is_shown() {
    let mut run = Run::default();
    run.prompt().model(&[call("Read", "a", 0)]).hooked(call("Bash", "a", 0)).result(1, "ok");
    run.home().run(&["reconcile", LEDGER]).exits(0).says("the model asked for Read");
}
