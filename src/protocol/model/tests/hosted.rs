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
