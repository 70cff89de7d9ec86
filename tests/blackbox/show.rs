//! `show`: one action in full.

use crate::payloads::{HOSTILE, proxys_side_file, raw_and_sealed, recorded, sealed, with_key};
use crate::seal::{fire, sealing};
use crate::support::*;

/// The `REF` of the last call of this tool.
pub fn reference(home: &Home, tool: &str) -> String {
    let rows = home.rows();
    rows.iter().rfind(|row| row["tool"] == tool).unwrap()["chain"].as_str().unwrap()[..8].into()
}

#[test]
fn an_action_comes_with_its_prompt_its_subagent_and_its_payloads() {
    for home in raw_and_sealed() {
        let show = |tool, flags: &[&str]| with_key(&home, &["show", &reference(&home, tool)], flags).exits(0);
        let ran = show("Bash", &[])
            .says("Subagent      cleaner (a1)")
            .says("harness-hook tool_call Bash")
            .says("line 3 of seam.jsonl")
            .says("holds for its 1 row")
            .says("\nPrompt (")
            .says("  │ Tidy up\n  │ the notes\n\nArguments\n  command: DB_PASS=<redacted> rm Notes.txt\n")
            .says("\nResult\n  stdout:\n    │ removed\n    │ café\n")
            .says("--reveal");
        assert!(!ran.out.contains("ran with"), "{}", ran.out);
        assert!(!show("echo", &[]).says("\\u001b[2J").out.contains('\u{1b}'));

        let action = show("Bash", &["--json", "--reveal"]).json();
        assert_eq!(action["prompt"], "Tidy up\nthe notes");
        assert_eq!(action["arguments"]["command"], "DB_PASS=swordfish rm Notes.txt");
        assert_eq!(action["result"], json!({"stdout": "removed\ncafé"}));
        assert_eq!(
            [&action["agent_type"], &action["status"], &action["rows"][0]["seam"]],
            ["cleaner", "ok", "harness-hook"]
        );
        assert_eq!(show("echo", &["--json"]).json()["arguments"]["path"], HOSTILE);
    }
}

#[test]
fn show_says_why_a_payload_is_not_shown() {
    let home = Home::new();
    recorded(&home, &[]);
    let shown = home.run(&["show", &reference(&home, "refund"), LEDGER]).exits(0);
    shown
        .says(&format!("only its digest was kept: {}", digest(&json!({"amount": 40}))))
        .says("--seal")
        .says("--raw");

    let home = sealed();
    let refund = reference(&home, "refund");
    home.run(&["show", &refund, LEDGER]).exits(0).says("sealed; give --identity");
    std::fs::remove_file(proxys_side_file(&home)).unwrap();
    with_key(&home, &["show", &refund], &[]).exits(3).says("side file is missing");
    assert_eq!(
        with_key(&home, &["show", &refund], &["--json"]).exits(3).json()["payloads"][0]["state"],
        "side_file_missing"
    );
}

#[test]
fn either_seams_ref_gives_the_one_action_with_the_prompt_of_its_turn() {
    let (home, recipient) = sealing();
    let flags = ["--seal", &recipient];
    for (turn, prompt) in [("t1", "the cause"), ("t2", "queued meanwhile")] {
        fire(&home, "claude-code", &flags, "UserPromptSubmit", json!({"prompt_id": turn, "prompt": prompt}));
    }
    let members = json!({"prompt_id": "t1", "tool_use_id": "a", "tool_name": "mcp__shop__echo", "tool_input": {"n": 1}, "tool_response": "seen"});
    fire(&home, "claude-code", &flags, "PreToolUse", members.clone());
    let params = json!({"name": "echo", "arguments": {"n": 1}, "_meta": {"claudecode/toolUseId": "a"}});
    home.record(&flags, format!("{}\n", json!({"id": 1, "method": "tools/call", "params": params})));
    fire(&home, "claude-code", &flags, "PostToolUse", members);

    let [by_proxy, by_hook] = ["echo", "mcp__shop__echo"]
        .map(|tool| with_key(&home, &["show", &reference(&home, tool)], &[]).exits(0));
    assert_eq!(by_proxy.out, by_hook.out);
    assert_eq!(by_hook.out.matches("Arguments").count(), 1);
    by_hook
        .says("mcp-stdio tool_call echo")
        .says("harness-hook tool_call mcp__shop__echo")
        .says("  the cause\n")
        .says("Result, as the hook saw it\n  seen");
}

#[test]
fn show_says_whether_the_chain_and_the_evidence_cover_the_action() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})));
    let vkey = home.run(&["keygen", "--origin", "example.com/a", "--out", "key"]).out;
    let show = |tool| home.run(&["show", &reference(&home, tool), LEDGER, "--vkey", &vkey]);
    show("echo").exits(3).says("could not be checked");
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    home.record(&[], call(1, "refund", json!({})));
    show("echo").exits(0).says("covered by the checkpoint signed by example.com/a");
    show("refund").exits(0).says("nothing vouches for it yet");

    let honest = home.read(LEDGER);
    home.write(LEDGER, honest.replace("\"error\"", "\"ok\""));
    show("refund").exits(1).says("NOT VERIFIED");
    show("echo").exits(1).says("BROKEN elsewhere");
    home.write(LEDGER, honest.replace("\"ok\"", "\"error\""));
    home.write(LEDGER, chained(&home.rows()));
    show("echo").exits(1).says("holds for its 1 row").says("FAILS").says("rewritten");
}

#[test]
fn a_ref_that_fits_several_lists_them_and_one_that_fits_none_says_so() {
    let home = Home::new();
    home.record(&[], (0..17).map(|id| call(id, "echo", json!({}))).collect::<String>());
    let chains = pick(&home.rows(), "tool_call", &["chain"]);
    let sharing = |digit: &str| chains.iter().filter(|chain| chain.starts_with(digit)).collect::<Vec<_>>();
    let digit = chains.iter().map(|chain| &chain[..1]).find(|digit| sharing(digit).len() > 1).unwrap();
    let ran = home.run(&["show", digit, LEDGER]).exits(2).says("give more digits");
    assert!(ran.out.is_empty() && sharing(digit).iter().all(|chain| ran.err.contains(*chain)));

    home.write("copy.jsonl", home.read(LEDGER));
    home.run(&["show", &chains[0].to_uppercase(), "."]).exits(0).says("echo");
    home.run(&["show", &"0".repeat(32), LEDGER]).exits(2).says("no call or conversation");
    home.run(&["show", LEDGER]).exits(2).says("show last seam.jsonl");
    home.run(&["show", "00", "absent.jsonl"]).exits(3).says("no such file");
}
