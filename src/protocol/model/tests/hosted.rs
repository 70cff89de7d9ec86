//! Calls that the provider runs, where one exchange does not tell all of them.

use super::*;

#[test]
fn the_output_of_a_hosted_call_in_a_resent_history_is_no_result() {
    let container = json!({"type": "container_reference"});
    for call in [
        json!({"type": "clock_call", "call_id": "h"}),
        json!({"type": "multi_agent_call", "call_id": "h"}),
        json!({"type": "program", "call_id": "h"}),
        json!({"type": "shell_call", "call_id": "h", "environment": container}),
        json!({"type": "video_read_call", "call_id": "h", "execution": "server"}),
    ] {
        let output = json!({"type": format!("{}_output", call["type"].as_str().unwrap()), "call_id": "h"});
        let own = json!({"type": "function_call_output", "call_id": "c", "output": "done"});
        let mut gateway = gateway();
        gateway.ask(RESPONSES, json!({"input": [call, output, own]}));
        assert_eq!(gateway.take("evt tool_use_id"), ["tool_result c"], "{call}");
    }
}

fn mcp_item(kind: &str, id: &str, arguments: &str) -> Value {
    json!({"type": kind, "id": id, "name": "send", "server_label": "mail", "arguments": arguments})
}

#[test]
fn a_denial_is_recorded_once_and_an_approved_call_is_the_result_of_its_request() {
    let requests = ["no", "yes", "changed"].map(|id| mcp_item("mcp_approval_request", id, "{}"));
    let answer =
        |id, approve| json!({"type": "mcp_approval_response", "approval_request_id": id, "approve": approve});
    let ran = [("yes", "{}", json!(null)), ("changed", "[1]", json!("down")), ("unseen", "{}", json!(null))]
        .map(|(id, arguments, error)| {
            let mut item = mcp_item("mcp_call", &format!("ran-{id}"), arguments);
            (item["approval_request_id"], item["error"]) = (id.into(), error);
            item
        });
    let answers = [answer("no", false), answer("yes", true), answer("changed", true)];
    let history = [&requests[..], &answers].concat();
    for request in [json!({"previous_response_id": "r1", "input": answers}), json!({"input": history})] {
        let mut gateway = gateway();
        gateway.exchange(RESPONSES, json!({}), json!({"id": "r1", "output": requests}));
        assert_eq!(gateway.take_only("tool_proposed", "hosted needs_approval"), ["true true"; 3]);
        gateway.refuse(RESPONSES, request.clone());
        gateway.exchange(RESPONSES, request, json!({"id": "r2", "output": ran}));
        gateway.exchange(RESPONSES, json!({"input": ([&history[..], &ran].concat())}), json!({"output": []}));
        assert_eq!(
            gateway.take("evt proposal tool_use_id args status reason hosted proposals"),
            [
                "tool_result 1 no cancelled permission_denied",
                "model_call error http_status:503 0",
                "tool_result 2 yes ok true",
                "tool_result 3 changed [1] error true",
                "tool_result unseen {} ok true",
                "model_call ok 0",
                "model_call ok 0",
            ]
        );
    }
}
