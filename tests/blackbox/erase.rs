//! `erase`.

use crate::payloads::{proxys_side_file, recorded, sealed, with_key};
use crate::seal::{KEY, fire, payloads_of, sealing, side_files, unsealed};
use crate::show::reference;
use crate::support::*;

/// Whether the holder of `key` can still find the text.
fn remains(home: &Home, key: &str, text: &str) -> bool {
    unsealed(home, key).values().any(|payload| payload.to_string().contains(text))
}

/// The payloads that are left, but for the servers' commands, which belong to no call.
fn left_of_traffic(home: &Home) -> Vec<Value> {
    let commands = pick(&home.rows(), "session_begin", &["command_digest"]);
    unsealed(home, KEY)
        .into_iter()
        .filter(|(digest, _)| !commands.contains(digest))
        .map(|(_, payload)| payload)
        .collect()
}

#[test]
fn the_text_is_gone_for_every_key_and_the_checkpoint_still_verifies() {
    let (home, recipient) = sealing();
    let second = home.run(&["keygen", "--seal", "--out", "second.key"]).out;
    recorded(&home, &["--seal", &recipient, "--seal", &second]);
    let vkey = home.run(&["keygen", "--origin", "example.com/a", "--out", "key"]).out;
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    let before = home.read(LEDGER);
    let report = || {
        ["calls", "sessions", "servers"].map(|key| home.run(&["report", "--json", LEDGER]).json()[key].take())
    };
    let counts = report();

    let ran = with_key(&home, &["erase"], &["--grep", "swordfish", "--yes"]).exits(0);
    assert_eq!(ran.says("rm Notes.txt").says("lookup_order").says("erased 5 payloads").err, "");
    for key in [KEY, "second.key"] {
        assert!(!remains(&home, key, "swordfish") && !remains(&home, key, "has shipped"));
        assert!(remains(&home, key, "refunded 40") && remains(&home, key, "Tidy up"));
    }
    assert!(home.read(LEDGER).starts_with(&before));
    home.run(&["verify", "--complete", "--strict", LEDGER, "--vkey", &vkey]).exits(0);
    assert_eq!(report(), counts);
    let rows = home.rows();
    let declared: Vec<_> =
        of(&rows, "erasure").iter().flat_map(|row| row["digests"].as_array().unwrap()).collect();
    assert!(declared.len() == 5 && declared.contains(&&of(&rows, "tool_call")[0]["args_digest"]));

    home.run(&["log", LEDGER]).exits(0).says("(erased)").says("3 payloads");
    with_key(&home, &["show", &reference(&home, "Bash")], &[])
        .exits(0)
        .says("Arguments\n  erased")
        .says("declared by");
    with_key(&home, &["erase"], &["--grep", "swordfish", "--yes"]).exits(0).says("nothing was erased");
    assert_eq!(home.rows(), rows);
}

#[test]
fn nothing_is_erased_without_a_yes_or_with_the_wrong_key() {
    let home = sealed();
    let before = home.read(LEDGER);
    let answer = |input: &str| {
        run(&mut home.command(&["erase", LEDGER, "--identity", KEY, "--tool", "refund"]), input.as_bytes())
    };
    for input in ["", "n\n", "\n"] {
        answer(input).exits(2).says("“{\"amount\":40}”").says("Erase 2 payloads").says("--yes");
    }
    home.run(&["keygen", "--seal", "--out", "other.key"]);
    home.run(&["erase", LEDGER, "--identity", "other.key", "--yes"]).exits(3).says("another key");
    home.run(&["erase", LEDGER, "--yes"]).exits(2).says("--identity");
    with_key(&home, &["erase"], &["--grep", "", "--yes"]).exits(2);
    assert!(home.read(LEDGER) == before && remains(&home, KEY, "refunded"));
    answer("y\n").exits(0);
    assert!(!remains(&home, KEY, "refunded"));
}

#[test]
fn what_it_cannot_reach_is_named() {
    let (home, _) = sealing();
    recorded(&home, &[]);
    with_key(&home, &["erase"], &["--tool", "refund", "--yes"])
        .exits(0)
        .says("plain digests of 1 matching row stay");
    with_key(&home, &["erase"], &["--grep", "swordfish", "--yes"]).exits(0).says("only digests");
    recorded(&home, &["--raw"]);
    with_key(&home, &["erase"], &["--grep", "swordfish", "--yes"])
        .exits(3)
        .says("2 matching rows")
        .says("cannot be erased");
}

#[test]
fn both_seams_copies_of_a_call_go() {
    let (home, recipient) = sealing();
    let members = json!({"tool_name": "mcp_shop_echo", "tool_input": {"a": "swordfish"}, "tool_response": "swordfish", "timestamp": "t"});
    fire(&home, "gemini", &["--seal", &recipient], "BeforeTool", members.clone());
    home.record(&["--seal", &recipient], call(1, "echo", json!({"a": "swordfish"})));
    fire(&home, "gemini", &["--seal", &recipient], "AfterTool", members);
    with_key(&home, &["erase"], &["--tool", "echo", "--yes"]).exits(0);
    assert!(left_of_traffic(&home).is_empty());
}

#[test]
fn a_payload_whose_row_a_kill_took_goes_too() {
    for filter in [["--tool", "echo"], ["--grep", "swordfish"]] {
        let (home, recipient) = sealing();
        let hook =
            |name, members| fire(&home, "claude-code", &["--seal", &recipient], name, members).exits(0);
        let members = json!({"tool_use_id": "a", "tool_name": "echo", "tool_response": "swordfish"});
        hook("PreToolUse", members.clone());
        // As if the next hook were killed between its frame and its row.
        let saved = [home.path(LEDGER), home.inflight().remove(0)].map(|path| (home.read(&path), path));
        hook("PostToolUse", members);
        saved.iter().for_each(|(text, path)| home.write(path, text));
        hook("SessionEnd", json!({}));
        assert!(remains(&home, KEY, "swordfish"));
        with_key(&home, &["erase", "--yes"], &filter).exits(0).says("that no row here names");
        assert!(!remains(&home, KEY, "swordfish"));
    }
}

#[test]
fn payloads_of_rows_in_a_file_that_was_not_given_stay() {
    let (home, recipient) = sealing();
    let mut live = home.start(&["--seal", &recipient]);
    live.echo(1);
    home.wait_for_calls(1);
    std::fs::rename(home.path(LEDGER), home.path("seam.jsonl.1")).unwrap();
    live.echo(2);
    live.finish().exits(0);
    with_key(&home, &["erase"], &["--yes"]).exits(0).says("erased 2 payloads");
    let old = home.read("seam.jsonl.1");
    home.run(&["erase", "seam.jsonl.1", "--identity", KEY, "--yes"]).exits(0).says("erased 3 payloads");
    assert!(home.read("seam.jsonl.1") == old && of(&home.verified(), "erasure").len() == 2);
}

#[test]
fn a_live_recorder_loses_nothing_to_it() {
    let (home, recipient) = sealing();
    let mut live = home.start(&["--seal", &recipient]);
    let mut calls = 0;
    for round in 0..5 {
        let doomed = format!("doomed-{round}");
        live.send(call(doomed.as_str(), "lookup_order", json!({"order": doomed})));
        live.line();
        home.wait_for_calls(calls + round + 1);
        let mut erase = Live::spawn(&mut home.command(&[
            "erase",
            LEDGER,
            "--identity",
            KEY,
            "--tool",
            "lookup_order",
            "--yes",
        ]));
        while erase.child.try_wait().unwrap().is_none() {
            live.echo(calls as u64);
            calls += 1;
            home.wait_for_calls(calls + round + 1);
        }
        erase.finish().exits(0).says("erased 2 payloads");
    }
    assert_eq!(live.finish().exits(0).err, "");
    home.complete().exits(0);
    let kept =
        payloads_of(&home, "tool_call", "args_digest").into_iter().filter(|payload| !payload.is_null());
    assert!(kept.eq((0..calls).map(|n| json!({"n": n}))) && !remains(&home, KEY, "doomed"));
}

/// The two locks stop it after it has built the new file, and after it has declared the erasure.
#[test]
fn a_kill_at_either_step_loses_nothing_and_the_next_run_finishes() {
    let home = sealed();
    let side_file = proxys_side_file(&home);
    let whole = std::fs::read(&side_file).unwrap();
    let refund = reference(&home, "refund");
    let arguments = ["erase", LEDGER, "--identity", KEY, "--tool", "refund", "--yes"];
    let temporary = side_file.with_extension("frames.tmp");
    for is_declared in [false, true] {
        let _ = std::fs::remove_file(&temporary);
        let ledger_lock = home.lock();
        let erase = Live::spawn(&mut home.command(&arguments));
        until("the new file", || temporary.exists().then_some(()));
        let append_lock = std::fs::File::create(side_file.with_file_name("append.lock")).unwrap();
        append_lock.lock().unwrap();
        if is_declared {
            drop(ledger_lock);
            until("the erasure's row", || of(&home.rows(), "erasure").pop().map(drop));
        }
        erase.kill();
        let _ = append_lock.unlock();
        assert_eq!(std::fs::read(&side_file).unwrap(), whole);
    }
    with_key(&home, &["show", &refund], &[]).exits(3).says("still there");
    home.run(&arguments).exits(0);
    assert!(!temporary.exists() && !remains(&home, KEY, "refunded") && side_files(&home).len() == 2);
    home.complete().exits(0);

    home.write(
        LEDGER,
        home.read(LEDGER).split_inclusive('\n').filter(|line| !line.contains("erasure")).collect::<String>(),
    );
    with_key(&home, &["show", &refund], &[]).exits(3).says("no row here declares");
}

#[test]
fn text_goes_from_sessions_that_were_rotated_away_and_other_filters_say_that_they_leave_them() {
    let home = sealed();
    std::fs::rename(home.path(LEDGER), home.path("seam.jsonl.1")).unwrap();
    home.record(&[], "");
    with_key(&home, &["erase"], &["--tool", "Bash", "--yes"]).exits(0).says("2 sessions with no row here");
    with_key(&home, &["erase"], &["--grep", "swordfish", "--yes"])
        .exits(0)
        .says("3 payloads that no row here names");
    assert!(!remains(&home, KEY, "swordfish") && remains(&home, KEY, "refunded"));
}

#[test]
fn a_call_that_was_joined_to_anothers_hook_is_marked_and_keeps_its_payloads() {
    let (home, recipient) = sealing();
    let members =
        json!({"tool_name": "mcp_shop_echo", "tool_input": "alice", "tool_response": {}, "timestamp": "t"});
    fire(&home, "gemini", &["--seal", &recipient], "BeforeTool", members.clone());
    home.record(&["--seal", &recipient], call(1, "echo", json!("bob")));
    fire(&home, "gemini", &["--seal", &recipient], "AfterTool", members);
    with_key(&home, &["log"], &[]).says("the hook of another call");
    assert!(
        !with_key(&home, &["erase"], &["--grep", "alice", "--yes"])
            .exits(0)
            .says("“alice”")
            .out
            .contains("bob")
    );
    assert!(!remains(&home, KEY, "alice") && remains(&home, KEY, "bob"));
}

/// Has a Gemini conversation report one end of a call of `echo`, whose result names that conversation.
fn echo_event(home: &Home, seal: &[&str], conversation: &str, name: &str, arguments: &Value) {
    let members = json!({
        "session_id": conversation, "timestamp": "t", "tool_name": "mcp_shop_echo", "tool_input": arguments,
        "tool_response": {"llmContent": format!("told {conversation}")},
    });
    fire(home, "gemini", seal, name, members).exits(0);
}

/// Calls of one tool that all overlap, each with its conversation and its text. One proxy sees them, in the reverse order.
fn overlapping(calls: &[(&str, &str)], unhooked: &[&str]) -> Home {
    let (home, recipient) = sealing();
    let seal = ["--seal", &recipient];
    let report = |name| {
        for (conversation, text) in calls {
            echo_event(&home, &seal, conversation, name, &json!({"text": text}));
        }
    };
    report("BeforeTool");
    let texts = calls.iter().map(|(_, text)| text).chain(unhooked).rev();
    home.record(
        &seal,
        String::from_iter((1..).zip(texts).map(|(id, text)| call(id, "echo", json!({"text": text})))),
    );
    report("AfterTool");
    home
}

fn count_of(home: &Home, text: &str) -> usize {
    left_of_traffic(home).iter().filter(|payload| payload.to_string().contains(text)).count()
}

#[test]
fn calls_of_parallel_conversations_that_share_no_id_go_by_their_arguments() {
    let calls =
        [("ada", "first of ada"), ("bob", "first of bob"), ("cy", "only of cy"), ("ada", "second, of ada")];
    for filter in
        [&["--conversation", "ada"][..], &["--conversation", "ada", "--tool", "echo", "--status", "ok"]]
    {
        let home = overlapping(&calls, &["of nobody"]);
        let others = || ["bob", "cy", "nobody"].map(|name| count_of(&home, name));
        let before = others();
        assert!(!with_key(&home, &["erase", "--yes"], filter).exits(0).err.contains("decide"));
        assert_eq!((count_of(&home, "ada"), others()), (0, before));
    }
}

#[test]
fn equal_calls_of_two_conversations_are_named_and_stay_unless_both_are_chosen() {
    let home = overlapping(&[("ada", "same"), ("bob", "same")], &[]);
    let erase = |filter: &[&str]| with_key(&home, &["erase", "--yes"], filter);
    erase(&["--conversation", "ada"])
        .exits(3)
        .says("could not decide about 2 records")
        .says("erased 3 payloads");
    assert_eq!(["told ada", "told bob", "same"].map(|text| count_of(&home, text)), [0, 1, 2 + 4]);

    let home = overlapping(&[("ada", "same"), ("bob", "same")], &[]);
    with_key(&home, &["erase", "--yes"], &["--conversation", "ada", "--conversation", "bob"]).exits(0);
    assert!(left_of_traffic(&home).is_empty());
}

#[test]
fn an_equal_call_of_a_client_without_hooks_is_not_taken_for_the_conversations() {
    let home = overlapping(&[("ada", "same")], &["same"]);
    with_key(&home, &["erase", "--yes"], &["--conversation", "ada"]).exits(3).says("2 records");
    assert_eq!(count_of(&home, "same"), 4);
}

#[test]
fn a_filter_on_the_proxys_row_takes_only_the_hook_with_its_arguments() {
    let (home, recipient) = sealing();
    let seal = ["--seal", &recipient];
    let report = |name| ["ada", "bob"].map(|who| echo_event(&home, &seal, who, name, &json!({"of": who})));
    report("BeforeTool");
    for who in ["bob", "ada"] {
        home.record(&[&seal[..], &["--server", who]].concat(), call(1, "echo", json!({"of": who})));
    }
    report("AfterTool");
    let before = count_of(&home, "bob");
    with_key(&home, &["erase", "--yes"], &["--server", "ada"]).exits(0);
    assert_eq!((count_of(&home, "ada"), count_of(&home, "bob")), (0, before));
}

#[test]
fn parallel_calls_that_a_hook_has_mixed_up_go_by_the_arguments_they_ran_with() {
    for filter in [["--grep", "told ada"], ["--grep", "\"ada"], ["--server", "ada"]] {
        let (home, recipient) = sealing();
        let seal = ["--seal", &recipient];
        let report = |name, order: [&str; 2]| {
            for who in order {
                let members = json!({
                    "timestamp": "t", "tool_name": "mcp_shop_echo", "tool_input": {"of": who},
                    "tool_response": {"llmContent": format!("told {who}")},
                });
                fire(&home, "gemini", &seal, name, members).exits(0);
            }
        };
        report("BeforeTool", ["ada", "bob"]);
        for who in ["ada", "bob"] {
            home.record(&[&seal[..], &["--server", who]].concat(), call(1, "echo", json!({"of": who})));
        }
        report("AfterTool", ["bob", "ada"]);
        assert_ne!(
            payloads_of(&home, "tool_call", "args_digest")[2],
            json!({"of": "bob"}),
            "nothing was mixed up"
        );
        let before = count_of(&home, "bob");
        with_key(&home, &["erase", "--yes"], &filter).exits(0);
        assert_eq!((count_of(&home, "ada"), count_of(&home, "bob")), (0, before), "{filter:?}");
    }
}

#[test]
fn an_id_that_two_conversations_share_goes_by_the_arguments_too() {
    let (home, recipient) = sealing();
    let seal = ["--seal", &recipient];
    let report = |name| {
        for who in ["ada", "bob"] {
            let members = json!({
                "session_id": who, "tool_name": "mcp__shop__echo", "tool_use_id": "call_0", "tool_input": {"of": who},
            });
            fire(&home, "claude-code", &seal, name, members).exits(0);
        }
    };
    report("PreToolUse");
    for who in ["bob", "ada"] {
        let params =
            json!({"name": "echo", "arguments": {"of": who}, "_meta": {"claudecode/toolUseId": "call_0"}});
        home.record(&seal, format!("{}\n", json!({"id": 1, "method": "tools/call", "params": params})));
    }
    report("PostToolUse");
    let before = count_of(&home, "bob");
    with_key(&home, &["erase", "--yes"], &["--conversation", "ada"]).exits(0);
    assert_eq!((count_of(&home, "ada"), count_of(&home, "bob")), (0, before));
}

#[test]
fn a_payload_without_a_row_stays_if_it_may_be_of_a_call_that_was_not_chosen() {
    let (home, recipient) = sealing();
    let hook = |name, members| fire(&home, "claude-code", &["--seal", &recipient], name, members).exits(0);
    let members = |tool| json!({"tool_use_id": tool, "tool_name": tool, "tool_response": "swordfish"});
    hook("PreToolUse", members("chosen"));
    hook("PreToolUse", members("other"));
    let saved = [home.path(LEDGER), home.inflight().remove(0)].map(|path| (home.read(&path), path));
    hook("PostToolUse", members("other"));
    saved.iter().for_each(|(text, path)| home.write(path, text));
    hook("SessionEnd", json!({}));
    with_key(&home, &["erase", "--yes"], &["--tool", "chosen"]).exits(3).says("that no row names");
    assert!(remains(&home, KEY, "swordfish"));
    with_key(&home, &["erase", "--yes"], &["--conversation", "s"]).exits(0);
    assert!(left_of_traffic(&home).is_empty());
}

#[cfg(feature = "network")]
#[test]
fn a_gateways_rows_that_name_no_conversation_go_by_their_prompts_and_arguments() {
    use crate::gateway::{ask, gateway, wait_for_model_calls};
    use crate::mock::{Mock, respond};

    let proposing = |text: &Value| json!({"functionCall": {"name": "mcp_shop_echo", "args": {"text": text}}});
    let mock = Mock::start(move |request, _, stream| {
        let contents = &serde_json::from_slice::<Value>(&request.body).unwrap()["contents"];
        let is_first = contents[1].is_null() && contents[0]["parts"][0]["text"] != "a side job";
        let parts = Vec::from_iter(is_first.then(|| proposing(&contents[0]["parts"][0]["text"])));
        let answer = json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
        respond(stream, 200, "", answer.to_string());
    });
    let (home, recipient) = sealing();
    let seal = ["--seal", &recipient];
    let proxy = gateway(&home, &mock.url, &seal);
    let send = |contents: &[Value]| {
        ask(&proxy, "/models/m:generateContent", "", json!({"contents": contents}).to_string())
    };
    let prompt = |text: &str| json!({"role": "user", "parts": [{"text": text}]});
    // The third conversation has no hooks.
    let (all, hooked) = (["ada", "bob", "nobody"], ["bob", "ada"]);
    for who in hooked {
        fire(&home, "gemini", &seal, "BeforeAgent", json!({"session_id": who, "prompt": who})).exits(0);
    }
    all.iter().for_each(|who| _ = send(&[prompt(who)]));
    for name in ["BeforeTool", "AfterTool"] {
        hooked.iter().for_each(|who| echo_event(&home, &seal, who, name, &json!({"text": who})));
    }
    for who in all {
        let result = json!({"functionResponse": {"name": "mcp_shop_echo", "response": {"output": who}}});
        send(&[
            prompt(who),
            json!({"role": "model", "parts": [proposing(&who.into())]}),
            json!({"parts": [result]}),
        ]);
    }
    send(&[prompt("a side job")]);
    wait_for_model_calls(&home, 7);
    proxy.live.kill();

    let others = || ["bob", "nobody", "a side job"].map(|text| count_of(&home, text));
    let before = others();
    let ran = with_key(&home, &["erase", "--yes"], &["--conversation", "ada"]).exits(3).says("4 records");
    assert_eq!((count_of(&home, "ada"), others()), (0, before));
    assert!(ran.out.contains("a side job") && !ran.out.contains("bob"), "{}", ran.out);
    with_key(&home, &["erase", "--yes"], &["--session", &pick(&home.rows(), "model_call", &["session"])[0]])
        .exits(0);
    assert_eq!(others(), [5, 0, 0]);
}
