//! What MCP means, from 2024-11-05 to 2026-07-28: transcripts of the official SDKs, and their true outcomes.

use crate::support::*;

fn transcript(name: &str) -> Vec<Value> {
    let home = Home::new();
    let rows = home.transcript(name, &[]);
    home.complete().exits(0);
    for private in ["A-1", "billing://", "ec2bc4f7", "v1.qwQ", "card declined", "damaged"] {
        assert!(!home.read(LEDGER).contains(private), "{private}");
    }
    rows
}

fn play(frames: &[(char, Value)]) -> Vec<Value> {
    Home::new().play(&[], &frames.iter().map(|(side, frame)| format!("{side} {frame}")).collect::<Vec<_>>())
}

fn ask(id: u64, method: &str, params: Value) -> (char, Value) {
    ('>', json!({"id": id, "method": method, "params": params}))
}

fn result(id: u64, result: Value) -> (char, Value) {
    ('<', json!({"id": id, "result": result}))
}

fn identities(rows: &[Value]) -> Vec<String> {
    let name = |info: &Value| info["name"].as_str().unwrap_or("-").to_owned();
    let line = |row: &Value| {
        format!(
            "{} {} {}",
            name(&row["client_info"]),
            name(&row["server_info"]),
            row["protocol_version"].as_str().unwrap()
        )
    };
    of(rows, "mcp_initialize").into_iter().map(line).collect()
}

#[test]
fn paged_tool_lists() {
    let rows = transcript("2025-paged-tool-lists");
    assert_eq!(identities(&rows), ["mcp paged 2025-11-25"]);
    assert_eq!(
        pick(&rows, "tools_list", &["first_page", "last_page"]),
        ["true false", "false false", "false true"].repeat(3)
    );
    let digests =
        |tool: &str| -> Vec<_> { rows.iter().filter_map(|row| row["tool_digests"].get(tool)).collect() };
    let (mail, zeta) = (digests("send_mail"), digests("zeta"));
    assert!(mail[0] == mail[1] && mail[1] != mail[2] && zeta == [zeta[0]; 3]);
    assert_eq!(
        *zeta[0],
        digest(&json!({"name": "zeta", "description": "zeta tool", "inputSchema": {"type": "object"}}))
    );
}

#[test]
fn server_requests() {
    let rows = transcript("2025-server-requests");
    assert_eq!(
        pick(&rows, "tool_call", &["tool", "status"]),
        ["refund ok", "summarize ok", "refund error", "refund error"]
    );
    let (elicit, sample) = ("server elicitation/create", "server sampling/createMessage ok");
    let ok = format!("{elicit} ok");
    assert_eq!(
        pick(&rows, "mcp_request", &["from", "method", "status"]),
        [&ok, &ok, sample, &ok, &format!("{elicit} error")]
    );
}

#[test]
fn cancelled_calls() {
    assert_eq!(pick(&transcript("2025-cancelled"), "tool_call", &["tool", "status"]), ["slow cancelled"]);
    assert_eq!(
        pick(&transcript("2026-cancelled"), "tool_call", &["tool", "status"]),
        ["slow cancelled", "add ok"]
    );
}

#[test]
fn no_handshake() {
    let rows = transcript("2026-basic");
    assert_eq!(identities(&rows), ["mcp billing 2026-07-28"]);
    assert_eq!(
        pick(&rows, "tool_call", &["tool", "status"]),
        ["add ok", "boom error", "nope error", "slow ok"]
    );
    assert_eq!(
        pick(&rows, "mcp_request", &["method", "name", "status"]),
        ["resources/read ok", "prompts/get dunning ok"]
    );
    assert_eq!(of(&rows, "mcp_request")[0]["uri_digest"], digest(&json!("billing://customers/42")));
}

#[test]
fn input_required_rounds() {
    let rows = transcript("2026-input-required");
    let expected = [
        "1 refund input_required",
        "2 refund input_required 2 1 state",
        "3 refund ok 3 2 state",
        "4 summarize input_required",
        "5 summarize ok 2 4 state",
        "6 refund input_required",
        "7 refund error 2 6 state",
        "8 refund input_required",
    ];
    assert_eq!(
        pick(&rows, "tool_call", &["call", "tool", "status", "round", "previous_call", "link"]),
        expected
    );
    assert_eq!(
        of(&rows, "tool_call")[6]["input_responses_digest"],
        digest(&json!({"__main__:confirm": {"action": "decline"}}))
    );
}

#[test]
fn a_subscription() {
    let rows = transcript("2026-listen");
    assert_eq!(pick(&rows, "tool_call", &["tool", "status"]), ["install_plugin ok", "wire_money ok"]);
    assert_eq!(pick(&rows, "mcp_request", &["method", "status"]), ["subscriptions/listen cancelled"]);
    let has_it = |row: &&Value| row["tool_digests"].get("wire_money").is_some();
    assert_eq!(of(&rows, "tools_list").iter().map(has_it).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn tasks_of_2026() {
    let rows = transcript("2026-tasks");
    assert_eq!(identities(&rows), ["ts2auto-client deployer 2026-07-28"]);
    assert_eq!(pick(&rows, "tool_call", &["status"]), ["task"; 5]);
    let expected = [
        "1 deploy task ok",
        "2 deploy task error",
        "3 deploy task error",
        "4 deploy task ok",
        "5 deploy task cancelled",
    ];
    assert_eq!(pick(&rows, "tool_outcome", &["call", "tool", "via", "status"]), expected);
    assert_eq!(
        of(&rows, "tool_outcome")[1]["result_digest"],
        digest(&json!({"code": -32603, "message": "rollout failed"}))
    );
    assert_eq!(pick(&rows, "mcp_request", &["method"]), ["tasks/update", "tasks/cancel"]);
}

#[test]
fn tasks_of_2025_end_once_whether_or_not_the_result_is_fetched() {
    let task = |status| json!({"taskId": "t", "status": status});
    let begin = [
        ask(1, "tools/call", json!({"name": "job", "task": {}})),
        result(1, json!({"task": task("working")})),
    ];
    let poll = |status| [ask(2, "tasks/get", json!({"taskId": "t"})), result(2, task(status))];
    let fetch =
        |payload: &Value| [ask(3, "tasks/result", json!({"taskId": "t"})), result(3, payload.clone())];
    let (good, bad) = (json!({"content": []}), json!({"isError": true}));
    let lost =
        [ask(2, "tasks/get", json!({"taskId": "t"})), ('<', json!({"id": 2, "error": {"code": -32602}}))];
    let pushed = [('<', json!({"method": "notifications/tasks/status", "params": task("failed")}))];
    let cases = [
        (
            [poll("working"), poll("completed"), fetch(&good), fetch(&good), poll("completed")].concat(),
            vec![format!("ok {}", digest(&good))],
        ),
        ([poll("failed"), fetch(&bad)].concat(), vec![format!("error {}", digest(&bad))]),
        ([poll("completed"), poll("completed")].concat(), vec!["ok".into()]),
        (pushed.into(), vec!["error".into()]),
        (
            vec![ask(4, "tasks/cancel", json!({"taskId": "t"})), result(4, task("cancelled"))],
            vec!["cancelled".into()],
        ),
        (lost.into(), vec![]),
    ];
    for (frames, expected) in cases {
        let rows = play(&[&begin[..], &frames].concat());
        assert_eq!(pick(&rows, "tool_call", &["status"]), ["task"]);
        assert_eq!(pick(&rows, "tool_outcome", &["status", "result_digest"]), expected);
        assert_eq!(rows.last().unwrap().get("open_tasks").is_some(), expected.is_empty());
    }
}

#[test]
fn the_end_of_a_task_begun_elsewhere_is_joined_by_its_digest() {
    let done = json!({"taskId": "t", "status": "completed", "result": {}});
    let rows = play(&[
        ('<', json!({"method": "notifications/tasks", "params": done})),
        ask(1, "tasks/get", json!({"taskId": "t"})),
        result(1, done),
    ]);
    assert_eq!(
        pick(&rows, "tool_outcome", &["call", "status", "task_digest"]),
        [format!("ok {}", digest(&json!("t")))]
    );
}

#[test]
fn a_cancellation_is_written_when_it_happens_and_a_late_answer_after_it() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send(
        call(1, "hang", json!({}))
            + "{\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n",
    );
    home.wait_for_calls(1);
    live.say(format!("{RES}\n{RES}\n").as_bytes());
    live.finish().exits(0);
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_call", &["status"]), ["cancelled"]);
    assert_eq!(pick(&rows, "tool_outcome", &["call", "tool", "via", "status"]), ["1 hang late ok"]);
}

#[test]
fn a_round_without_state_is_linked_by_inference() {
    let call = |id, order, extra: Value| {
        let mut params = json!({"name": "t", "arguments": {"order": order}});
        params.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        ask(id, "tools/call", params)
    };
    let more = |id| result(id, json!({"resultType": "input_required", "inputRequests": {"k": {}}}));
    let answers = json!({"inputResponses": {"k": {}}});
    let rows = play(&[
        call(1, 1, json!({})),
        more(1),
        call(2, 2, json!({})),
        more(2),
        call(3, 2, answers.clone()),
        call(4, 3, answers),
    ]);
    assert_eq!(pick(&rows, "tool_call", &["call", "previous_call", "link"]), ["1", "2", "3 2 inferred", "4"]);
}

#[test]
fn a_failed_discover_is_routine_and_the_results_version_is_in_force() {
    let meta = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}});
    let rows = play(&[
        ask(0, "server/discover", meta),
        ('<', json!({"id": 0, "error": {"code": -32601}})),
        ask(1, "initialize", json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "c"}})),
        result(1, json!({"protocolVersion": "2024-11-05", "serverInfo": {"name": "s"}})),
    ]);
    assert_eq!(identities(&rows), ["c s 2024-11-05"]);
    assert_eq!(pick(&rows, "mcp_request", &["method", "status"]), ["server/discover error"]);
}

#[test]
fn a_client_that_is_never_answered_is_still_named() {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientInfo": {"name": "c"}});
    assert_eq!(
        identities(&play(&[ask(1, "tools/call", json!({"name": "t", "_meta": meta}))])),
        ["c - 2026-07-28"]
    );
}

#[test]
fn unknown_methods_have_rows_and_pings_have_none() {
    let traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let rows = play(&[
        ask(1, "ping", json!({})),
        ask(2, "vendor/wipe", json!({"_meta": {"traceparent": traceparent, "baggage": "user=x"}})),
        ('<', json!({"id": 2, "method": "vendor/ask"})),
        result(2, json!({})),
        ask(3, "tools/call", json!({"_meta": {"traceparent": traceparent}})),
    ]);
    assert_eq!(
        pick(&rows, "mcp_request", &["from", "method", "status"]),
        ["client vendor/wipe ok", "server vendor/ask unanswered"]
    );
    assert_eq!(pick(&rows, "tool_call", &["traceparent"]), [traceparent]);
}

#[test]
fn a_task_that_ends_before_its_handle_comes_has_one_outcome() {
    let (done, failed) = (
        json!({"taskId": "t", "status": "completed", "result": {}}),
        json!({"taskId": "t", "status": "failed"}),
    );
    let cases = [
        (
            "notifications/tasks",
            done,
            json!({"resultType": "task", "taskId": "t", "status": "working"}),
            "ok",
        ),
        (
            "notifications/tasks/status",
            failed,
            json!({"task": {"taskId": "t", "status": "working"}}),
            "error",
        ),
    ];
    for (method, end, handle, status) in cases {
        let early = [
            ask(1, "tools/call", json!({"name": "job"})),
            ('<', json!({"method": method, "params": end})),
            result(1, handle),
        ];
        for polls in [vec![], vec![ask(2, "tasks/get", json!({"taskId": "t"})), result(2, end)]] {
            let rows = play(&[&early[..], &polls].concat());
            assert_eq!(
                (pick(&rows, "tool_outcome", &["status"]), rows.last().unwrap().get("open_tasks")),
                (vec![status.into()], None)
            );
        }
    }
}
