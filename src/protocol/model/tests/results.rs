//! Each result gets one row, however often the history is sent.

use super::*;

const RESULT: &str = "tool result proposal pairing";

fn proposing(id: &str) -> Value {
    json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "ls", "arguments": "{}"}}]})
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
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

    /// Sends `messages`, and has the provider answer that it is overloaded.
    fn fail(&mut self, messages: &[Value]) -> Vec<String> {
        self.refuse(CHAT, json!({"messages": messages}));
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
            assert_eq!(gateway.fail(&messages), [format!("ls same {turn}{inferred}")]);
            assert_eq!(gateway.fail(&messages), NO_ROWS);
            assert_eq!(gateway.chat(&messages, None), NO_ROWS);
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
    assert_eq!(gateway.fail(&old), ["ls last"]);
    assert_eq!(gateway.chat(&old, None), NO_ROWS);
    assert_eq!(gateway.chat(&[&old[..], &[user("Sum it up.")]].concat(), None), NO_ROWS);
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
    let mut gateway = gateway();
    for input in [
        json!([user("one")]),
        json!([user("one")]),
        json!([user("one"), {"role": "assistant"}, user("two"), user("three")]),
    ] {
        gateway.refuse(RESPONSES, json!({"instructions": "long", "input": input}));
    }
    assert_eq!(gateway.take("prompt"), ["one", "", r#"["two","three"]"#]);
}

#[test]
fn what_codex_did_not_run_to_its_end_is_an_error() {
    let outputs = json!([
        "unsupported call: x",
        "aborted by user after 0.1s",
        "Wall time: 1 s\naborted by user",
        "exec_command failed: CreateProcess { message: \"Rejected(…)\" }",
        [{"type": "input_text", "text": "Script failed\nWall time 0.1 seconds\nOutput:\n"}],
        "fine",
    ]);
    let result = |output: &Value| json!({"type": "function_call_output", "call_id": output.to_string(), "output": output});
    let input: Value = outputs.as_array().unwrap().iter().map(result).collect();
    let mut gateway = gateway();
    gateway.exchange(RESPONSES, json!({"input": input}), "{}");
    assert_eq!(gateway.take_only("tool_result", "status"), ["error", "error", "error", "error", "error", ""]);
}

#[test]
fn equal_conversations_side_by_side_have_a_row_for_each_result_and_each_prompt() {
    for (id, prompts) in [("call_0", 1), ("", 1), ("call_0", 300), ("", 7)] {
        let mut gateway = gateway();
        let mut histories: Vec<_> =
            (0..300).map(|number| vec![user(&(number % prompts).to_string())]).collect();
        for _ in 0..4 {
            for messages in &mut histories {
                gateway.exchange(
                    CHAT,
                    json!({"messages": messages}),
                    json!({"choices": [{"message": proposing(id)}]}),
                );
                messages.extend([proposing(id), result(id, "same")]);
            }
        }
        let rows = gateway.take("evt prompt proposal");
        let of_kind = |evt| rows.iter().filter_map(move |row| row.strip_prefix(evt));
        let answered: Vec<u64> = of_kind("tool_result ").map(|number| number.parse().unwrap()).collect();
        assert_eq!((answered.len(), of_kind("model_call ").count()), (900, 300));
        let expected: Vec<_> = (1..=900).collect();
        assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(answered.clone())), expected);
        assert!(
            prompts < 300 || answered == expected,
            "a conversation with its own prompt has its own proposals"
        );
    }
}

#[test]
fn equal_results_whose_proposals_were_not_seen_each_have_a_row() {
    let mut gateway = gateway();
    for prompt in ["one", "one", "two"] {
        let mut messages = vec![user(prompt)];
        for _ in 0..3 {
            messages.extend([proposing("call_0"), result("call_0", "same")]);
            assert_eq!(gateway.chat(&messages, None), ["ls same"]);
        }
    }
}

#[test]
fn old_results_and_side_jobs_do_not_take_the_proposal_of_another_conversation() {
    for other_id in ["call_0", "call_1"] {
        let mut gateway = gateway();
        let answered = [user("one"), proposing("call_0"), result("call_0", "first")];
        gateway.chat(&answered[..1], Some("call_0"));
        assert_eq!(gateway.chat(&answered, None), ["ls first 1"]);
        gateway.chat(&[user("two")], Some(other_id));
        for more in [&[user("Sum it up.")][..], &[json!({"role": "assistant"}), user("Go on.")]] {
            assert_eq!(gateway.chat(&[&answered[..], more].concat(), None), NO_ROWS);
        }
        let other = [user("two"), proposing(other_id), result(other_id, "second")];
        assert_eq!(gateway.chat(&other, None), ["ls second 2"]);
    }
}

#[test]
fn a_proposal_that_a_broken_stream_left_behind_makes_no_result_new() {
    let mut gateway = gateway();
    let piece = json!({"choices": [{"delta": proposing("call_0")}]});
    gateway.exchange(CHAT, json!({"messages": [user("go")]}), stream(&[piece]));
    gateway.chat(&[user("go")], Some("call_0"));
    let answered = [user("go"), proposing("call_0"), result("call_0", "one")];
    assert_eq!(gateway.fail(&answered), ["ls one 2"]);
    for _ in 0..2 {
        assert_eq!(gateway.chat(&answered, None), NO_ROWS);
    }
}

#[test]
fn a_conversation_that_gave_up_does_not_hide_an_equal_one() {
    let mut gateway = gateway();
    for number in 1..=2 {
        gateway.chat(&[], Some("call_0"));
        assert_eq!(
            gateway.fail(&[proposing("call_0"), result("call_0", "one")]),
            [format!("ls one {number}")]
        );
    }
}

#[test]
fn where_the_provider_keeps_the_history_a_second_yes_is_kept_and_its_retry_is_not() {
    let responses = |member: &str, id: Value| (RESPONSES, json!({"input": "yes", member: id}));
    let thread = |id| (MESSAGES, json!({"messages": [user("yes")], "thread": {"previous_message_id": id}}));
    for [first, second] in [
        [json!("c"), json!({"id": "c"})].map(|id| responses("conversation", id)),
        ["r1", "r2"].map(|id| responses("previous_response_id", id.into())),
        ["m1", "m2"].map(thread),
    ] {
        let done = if first.0 == MESSAGES { json!({"type": "message"}) } else { json!({"output": []}) };
        let mut gateway = gateway();
        gateway.exchange(first.0, first.1.clone(), &done);
        gateway.refuse(second.0, second.1.clone());
        gateway.exchange(second.0, second.1.clone(), &done);
        assert_eq!(gateway.take("prompt"), ["yes", "yes", ""]);

        // The user gives up on a failed prompt, says something else, and then says the first thing again.
        gateway.refuse(first.0, first.1.clone());
        gateway.exchange(first.0, first.1.to_string().replace("yes", "no").parse().unwrap(), &done);
        gateway.exchange(second.0, second.1, &done);
        assert_eq!(gateway.take("prompt"), ["yes", "no", "yes"]);
    }
}

#[test]
fn where_the_provider_keeps_the_history_equal_results_each_answer_their_own_proposal() {
    let call = json!({"type": "function_call", "call_id": "call_0", "name": "ls", "arguments": "{}"});
    let output = json!([{"type": "function_call_output", "call_id": "call_0", "output": "same"}]);
    for is_stored in [true, false] {
        let mut gateway = gateway();
        for turn in 0..4 {
            for conversation in ["a", "b"] {
                let mut request = json!({"input": if turn == 0 { json!("go") } else { output.clone() }});
                if is_stored {
                    request["conversation"] = conversation.into();
                } else if turn > 0 {
                    request["previous_response_id"] = format!("{conversation}{}", turn - 1).into();
                }
                gateway.refuse(RESPONSES, request.clone());
                gateway.exchange(
                    RESPONSES,
                    request,
                    json!({"id": format!("{conversation}{turn}"), "output": [call]}),
                );
            }
        }
        assert_eq!(gateway.take_only("tool_result", "proposal"), ["1", "2", "3", "4", "5", "6"]);
    }
}
