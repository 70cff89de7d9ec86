//! What the agent said, and what its harness said in the user's place.

use super::*;

fn replies(home: &Home) -> Vec<Value> {
    Vec::from_iter(of(&own_rows(home), "agent_reply").iter().map(|row| row["reply"].clone()))
}

#[test]
fn the_last_message_of_a_turn_is_recorded_in_each_harness_that_gives_it() {
    let cases = [
        ("claude-code", "UserPromptSubmit", "Stop", "last_assistant_message"),
        ("codex", "UserPromptSubmit", "Stop", "last_assistant_message"),
        ("gemini", "BeforeAgent", "AfterAgent", "prompt_response"),
        ("opencode", "chat.message", "session.idle", "last_assistant_message"),
        ("cursor", "beforeSubmitPrompt", "afterAgentResponse", "text"),
    ];
    for (harness, start, end, member) in cases {
        let home = Home::new();
        let agent = Agent { harness, ..Agent::new(&home, "s", "shop") };
        agent.fire(start, json!({"prompt": "hello"})).fire(end, json!({member: "All done."}));
        assert_eq!(replies(&home), ["All done."], "{harness}");
        home.run(&["log"]).exits(0).says("“All done.”");
    }
}

#[test]
fn a_subagents_words_an_error_and_a_second_handlers_copy_are_no_reply() {
    let home = Home::new();
    let agent = Agent::new(&home, "s", "shop");
    agent.is_asked("hello");
    agent.fire("SubagentStop", json!({"agent_id": "a1", "last_assistant_message": "Found it."}));
    agent.fire("StopFailure", json!({"last_assistant_message": "API Error: 529"}));
    agent.fire("Stop", json!({"last_assistant_message": null})).says("Done.");
    Agent { flags: &["--raw", "--max-frame", "99999"], ..agent }.says("Done.");
    assert_eq!(replies(&home), ["Done."]);
}

#[test]
fn a_reply_is_a_payload_like_any_other() {
    let home = Home::new();
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    for (session, flags) in [("plain-session", &[][..]), ("sealed-session", &["--seal", recipient.trim()])] {
        Agent { flags, ..Agent::new(&home, session, "shop") }.is_asked("hello").says("Ada's order").ends();
    }
    assert_eq!(of(&own_rows(&home), "agent_reply")[0]["reply_digest"], digest(&json!("Ada's order")));
    for file in files_below(home.default_ledger().parent().unwrap()) {
        assert!(!home.read(&file).contains("Ada's") && !home.read(&file).contains("-session"), "{file:?}");
    }
    let sealed = ["--identity", "key", "--conversation", "sealed-session"];
    let export = [&["export", "--format", "jsonl", "--payloads"], &sealed[..]].concat();
    let lines = home.run(&export).exits(0).lines();
    assert_eq!(of(&lines, "agent_reply")[0]["result"], "\"Ada's order\"");
    home.run(&[&["erase", "--yes", "--grep", "Ada's"], &sealed[..]].concat())
        .exits(0)
        .says("erased 1 payload");
    assert_eq!(of(&home.run(&export).exits(0).lines(), "agent_reply")[0]["payloads"], "erased");
}

#[test]
fn a_reply_over_the_limit_is_declared() {
    let home = Home::new();
    let agent = Agent { flags: &["--max-frame", "1000"], ..Agent::new(&home, "s", "shop") };
    agent.is_asked("hello");
    let event =
        json!({"hook_event_name": "Stop", "session_id": "s", "last_assistant_message": "a".repeat(2000)});
    run(&mut home.command(&["hook", "claude-code", "--max-frame", "1000"]), event.to_string().as_bytes())
        .says("only counted");
    agent.ends();
    home.run(&["verify", "--complete"]).exits(1).says("1 oversize frame");
}

#[test]
fn a_harnesss_notification_is_not_the_users_prompt() {
    let home = Home::new();
    let agent = Agent::new(&home, "s", "shop");
    agent.is_asked("Build it").says("Started.");
    agent
        .is_asked("<task-notification>\n<status>completed</status>\n</task-notification>")
        .runs("cat build.log");
    let rows = own_rows(&home);
    assert_eq!([of(&rows, "user_prompt").len(), of(&rows, "harness_message").len()], [1, 1]);
    let call = of(&rows, "tool_call")[0]["chain"].as_str().unwrap();
    assert_eq!(home.run(&["show", call, "--json"]).exits(0).json()["prompt"], "Build it");
    assert_eq!(home.run(&["report", "--json"]).exits(0).json()["conversations"][0]["prompts"], 1);
}
