//! Conversations in Google's Interactions API.

use super::*;

fn call(id: &str) -> Value {
    json!({"type": "function_call", "id": id, "name": "ls", "arguments": {}})
}

fn result(id: &str) -> Value {
    json!({"type": "function_result", "call_id": id, "result": "none", "is_error": true})
}

#[test]
fn a_result_is_recorded_once_whoever_keeps_the_history_and_input_that_comes_back_is_no_proposal() {
    let prompt = json!({"type": "user_input", "content": [{"type": "text", "text": "go"}]});
    let history = [prompt.clone(), call("a"), result("a")];
    let kept = |input| json!({"previous_interaction_id": "r1", "input": input});
    for request in [kept(result("a")), kept(json!([result("a")])), json!({"input": history})] {
        let mut gateway = gateway();
        let first = json!({"id": "r1", "status": "requires_action", "steps": [call("a")]});
        gateway.exchange(INTERACTIONS, json!({"input": [prompt]}), first);
        gateway.refuse(INTERACTIONS, request.clone());
        let steps = [&history[..], &[call("b")]].concat();
        gateway.exchange(
            INTERACTIONS,
            request,
            json!({"id": "r2", "status": "requires_action", "steps": steps}),
        );
        assert_eq!(
            gateway.take("evt proposal tool_use_id prompt result status"),
            [
                "tool_proposed 1 a",
                "model_call go ok",
                "tool_result 1 a none error",
                "model_call error",
                "tool_proposed 2 b",
                "model_call ok",
            ]
        );
    }
}

#[test]
fn a_function_that_an_agent_answers_itself_gets_a_hosted_result() {
    let steps = [result("earlier"), call("own"), result("own"), call("clients")];
    let whole = json!({"id": "r", "agent": "a", "status": "requires_action", "steps": steps});
    let mut events = vec![json!({"event_type": "interaction.created", "interaction": {"id": "r"}})];
    for (index, step) in steps.iter().enumerate() {
        events.push(json!({"event_type": "step.start", "index": index, "step": step}));
        events.push(json!({"event_type": "step.stop", "index": index}));
    }
    events.push(json!({"event_type": "interaction.completed", "interaction": whole}));
    for response in [whole.to_string(), stream(&events)] {
        let mut gateway = gateway();
        gateway.exchange(INTERACTIONS, json!({"agent": "a"}), response);
        let mut rows = gateway.take("evt model proposal tool_use_id hosted");
        rows.sort();
        assert_eq!(
            rows,
            [
                "model_call a",
                "tool_proposed a 1 own",
                "tool_proposed a 2 clients",
                "tool_result a 1 own true"
            ]
        );
    }
}

#[test]
fn a_prompt_that_is_sent_again_to_continue_a_long_response_is_no_new_prompt() {
    let mut gateway = gateway();
    gateway.exchange(INTERACTIONS, json!({"input": "go"}), json!({"status": "requires_continuation"}));
    gateway.exchange(
        INTERACTIONS,
        json!({"input": "go", "continuation_token": "t"}),
        json!({"status": "completed"}),
    );
    assert_eq!(gateway.take("evt prompt"), ["model_call go", "model_call"]);
}

#[test]
fn a_call_in_an_event_of_unknown_kind_is_declared() {
    let mut gateway = gateway();
    gateway.exchange(
        INTERACTIONS,
        json!({}),
        stream(&[json!({"event_type": "content.delta", "delta": call("a")})]),
    );
    assert_eq!(gateway.take("evt unread"), ["model_call true"]);
}
