//! Each result gets one row, however often the history is sent.

use super::*;

const RESULT: &str = "tool result proposal pairing";

fn proposing(id: &str) -> Value {
    json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "ls", "arguments": "{}"}}]})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

impl Gateway {
    /// Sends `messages`, and has the model answer with a call of this id, or with none.
    fn chat(&mut self, messages: &[Value], id: Option<&str>) -> Vec<String> {
        let answer = json!({"choices": [{"message": id.map_or(json!({}), proposing)}]});
        self.exchange(CHAT, json!({"messages": messages}), answer);
        self.take_only("tool_result", RESULT)
    }
}

#[test]
fn a_long_conversation_with_retries_has_one_row_for_each_result() {
    for id_of in [|turn| format!("call_{turn}"), |_: usize| "call_0".into(), |_| String::new()] {
        let mut gateway = gateway();
        let mut messages = Vec::new();
        gateway.chat(&messages, Some(&id_of(1)));
        for turn in 1..=50 {
            messages.extend([proposing(&id_of(turn)), result(&id_of(turn), "same")]);
            let inferred = if id_of(turn).is_empty() { " inferred" } else { "" };
            assert_eq!(gateway.chat(&messages, None), [format!("ls same {turn}{inferred}")]);
            assert_eq!(gateway.chat(&messages, Some(&id_of(turn + 1))), NO_ROWS);
            assert_eq!(gateway.chat(&messages, None), NO_ROWS);
        }
    }
}

#[test]
fn shortened_and_dropped_history_makes_no_rows() {
    let mut gateway = gateway();
    gateway.chat(&[], Some("a"));
    gateway.chat(&[proposing("a"), result("a", "long")], Some("b"));
    let shortened = [proposing("a"), result("a", "…"), proposing("b"), result("b", "two")];
    assert_eq!(gateway.chat(&shortened, Some("c")), ["ls two 2"]);
    assert_eq!(gateway.chat(&[proposing("b"), result("b", "two, reworded")], None), NO_ROWS);
    assert_eq!(gateway.chat(&[proposing("c"), result("c", "three")], None), ["ls three 3"]);
}

#[test]
fn a_resumed_conversation_brings_only_its_latest_results() {
    let old = [proposing("a"), result("a", "old"), proposing("b"), result("b", "last")];
    let mut gateway = gateway();
    assert_eq!(gateway.chat(&old, None), ["ls last"]);
    assert_eq!(gateway.chat(&old, None), NO_ROWS);
}

#[test]
fn a_result_counts_wherever_it_first_appears() {
    let mut gateway = gateway();
    gateway.chat(&[], Some("a"));
    assert_eq!(
        gateway.chat(&[proposing("a"), result("a", "one"), json!({"role": "assistant"})], None),
        ["ls one 1"]
    );
}

#[test]
fn the_same_conversation_twice_is_recorded_twice() {
    let mut gateway = gateway();
    for number in 1..=2 {
        gateway.chat(&[], Some("call_0"));
        assert_eq!(
            gateway.chat(&[proposing("own"), result("own", "one")], None),
            [format!("ls one {number} inferred")]
        );
    }
}

#[test]
fn results_without_ids_go_by_name_and_arguments() {
    let call = |path| json!({"functionCall": {"name": "read", "args": {"path": path}}});
    let answer = |response| json!({"functionResponse": {"name": "read", "response": response}});
    let mut gateway = gateway();
    gateway.exchange(
        GEMINI,
        json!({}),
        json!({"candidates": [{"content": {"parts": [call("a"), call("b")]}}]}),
    );
    let contents = json!([
        {"role": "model", "parts": [call("b"), call("a")]},
        {"role": "user", "parts": [answer(json!({"error": "no b"})), answer(json!({"output": "a"}))]},
    ]);
    gateway.exchange(GEMINI, json!({"contents": contents}), "{}");
    assert_eq!(gateway.take_only("tool_result", "proposal status model"), ["2 error g-1", "1 g-1"]);
}

#[test]
fn a_tool_that_is_still_running_has_a_row_for_each_result() {
    let call = json!({"type": "tool_use", "id": "t", "name": "build", "input": {}});
    let mut gateway = gateway();
    gateway.exchange(MESSAGES, json!({}), json!({"type": "message", "content": [call]}));
    let mut messages = Vec::new();
    for status in ["running", "failed"] {
        let block = json!({"type": "tool_result", "tool_use_id": "t", "status": status, "content": status});
        messages.extend([
            json!({"role": "assistant", "content": []}),
            json!({"role": "user", "content": [block]}),
        ]);
        gateway.exchange(MESSAGES, json!({"messages": messages}), "{}");
    }
    assert_eq!(
        gateway.take_only("tool_result", "result status proposal"),
        ["running ok 1", "failed error 1"]
    );
}

#[test]
fn only_a_new_prompt_is_kept() {
    let user = |text| json!({"role": "user", "content": text});
    let mut gateway = gateway();
    for input in [
        json!([user("one")]),
        json!([user("one")]),
        json!([user("one"), {"role": "assistant"}, user("two"), user("three")]),
    ] {
        gateway.exchange(RESPONSES, json!({"instructions": "long", "input": input}), "{}");
    }
    assert_eq!(gateway.take("prompt"), ["one", "", r#"["two","three"]"#]);
}

#[test]
fn what_codex_did_not_run_to_its_end_is_an_error() {
    let outputs =
        ["unsupported call: x", "aborted by user after 0.1s", "Wall time: 1 s\naborted by user", "fine"];
    let input: Value = outputs
        .iter()
        .map(|text| json!({"type": "function_call_output", "call_id": text, "output": text}))
        .collect();
    let mut gateway = gateway();
    gateway.exchange(RESPONSES, json!({"input": input}), "{}");
    assert_eq!(gateway.take_only("tool_result", "status"), ["error", "error", "error", ""]);
}
