//! `--seal` on each seam. Side files are opened here by the format page, with no help from the binary.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::support::*;

pub const KEY: &str = "payloads.key";

/// A home with an identity in `KEY`, and its recipient.
pub fn sealing() -> (Home, String) {
    let home = Home::new();
    let recipient = home.run(&["keygen", "--seal", "--out", KEY]).exits(0).out.trim().to_owned();
    (home, recipient)
}

pub fn side_files(home: &Home) -> Vec<PathBuf> {
    let mut files = files_below(&home.path(""));
    files.retain(|path| path.extension().is_some_and(|extension| extension == "frames"));
    files
}

/// Where each age file stands in a side file.
pub fn frames(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut frames: Vec<Range<usize>> = Vec::new();
    loop {
        let at = frames.last().map_or(0, |last| last.end);
        let Some(length) = bytes[at..].first_chunk() else { return frames };
        frames.push(at + 8..at + 8 + u64::from_be_bytes(*length) as usize);
    }
}

pub fn decrypt(home: &Home, key: &str, frame: &[u8]) -> Vec<u8> {
    let identity: age::pq::Identity = home.read(key).lines().last().unwrap().parse().unwrap();
    age::decrypt(&identity, frame).unwrap()
}

/// All that the holder of `key` can get out of the side files, by sealed digest. Each is checked against that digest.
pub fn unsealed(home: &Home, key: &str) -> HashMap<String, Value> {
    let mut payloads = HashMap::new();
    for bytes in side_files(home).iter().map(|path| std::fs::read(path).unwrap()) {
        for frame in frames(&bytes) {
            let text = decrypt(home, key, &bytes[frame]);
            let values: Vec<Value> =
                serde_json::Deserializer::from_slice(&text).into_iter().map(Result::unwrap).collect();
            for [head, payload] in values[1..].as_chunks().0 {
                let key = hex::decode(head["key"].as_str().unwrap()).unwrap();
                let hmac = Hmac::<Sha256>::new_from_slice(&key).unwrap().chain_update(digest(payload));
                let sealed =
                    format!("hmac-sha256:json-c14n:v1:{}", hex::encode(hmac.finalize().into_bytes()));
                assert_eq!(head["digest"], sealed);
                payloads.insert(sealed, payload.clone());
            }
        }
    }
    payloads
}

/// For each row of one kind, the payload that its field names.
pub fn payloads_of(home: &Home, evt: &str, field: &str) -> Vec<Value> {
    let payloads = unsealed(home, KEY);
    pick(&home.rows(), evt, &[field]).iter().map(|digest| json!(payloads.get(digest))).collect()
}

/// No file may hold the word that all these payloads have, nor even the start of a plain digest of theirs.
#[track_caller]
fn assert_hidden(home: &Home, payloads: &[&Value]) {
    let starts = payloads.iter().map(|payload| digest(payload).rsplit(':').next().unwrap()[..12].to_owned());
    for text in starts.chain(["swordfish".into()]) {
        for path in files_below(&home.path("")) {
            assert!(!home.read(&path).contains(&text), "{path:?} holds {text}");
        }
    }
}

pub fn fire(home: &Home, harness: &str, flags: &[&str], name: &str, members: Value) -> Ran {
    let mut event = json!({"session_id": "s", "hook_event_name": name});
    event.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    run(
        &mut home.command(&[&["hook", harness, "--ledger", LEDGER], flags].concat()),
        event.to_string().as_bytes(),
    )
}

#[test]
fn keygen_prints_only_the_recipient_and_overwrites_nothing() {
    let (home, recipient) = sealing();
    assert!(recipient.starts_with("age1pq1") && !recipient.contains(char::is_whitespace));
    let identity = home.read(KEY);
    home.run(&["keygen", "--seal", "--out", KEY]).exits(1).says("never overwritten");
    assert_eq!(home.read(KEY), identity);
    home.run(&["keygen", "--seal", "--origin", "a", "--out", "other"]).exits(2);
    home.run(&["keygen", "--out", "other"]).exits(2).says("--origin");
}

#[test]
#[expect(deprecated, reason = "classic keys must work")]
fn recipients_are_checked_and_a_private_key_is_never_repeated() {
    let (home, recipient) = sealing();
    let classic = age::x25519::Identity::generate().to_public().to_string();
    let private = home.read(KEY).lines().last().unwrap().to_owned();
    let refused: [(&[&str], &str); 5] = [
        (&["--seal", &recipient, "--raw"], "--raw"),
        (&["--bind-inputs", "--seal", &recipient], "--bind-inputs"),
        (&["--seal", &recipient[..500]], "no whole age recipient"),
        (&["--seal", &recipient, "--seal", &classic], "only one kind"),
        (&["--seal", &private], "private key"),
    ];
    for (flags, cause) in refused {
        assert!(!run(&mut home.recorder(flags), b"").exits(2).says(cause).err.contains(&private));
    }
    assert!(!home.path(LEDGER).exists());
    home.record(&["--seal", &classic], call(1, "echo", json!({})));
    assert!(home.read(&side_files(&home)[0]).contains("-> X25519 "));
}

#[test]
fn each_digest_of_user_data_is_sealed_and_each_recipient_can_open_it() {
    let (home, recipient) = sealing();
    let second = home.run(&["keygen", "--seal", "--out", "second.key"]).out;
    let arguments = json!({"word": "swordfish"});
    let result = json!({"content": "swordfish"});
    let params = json!({"uri": "file:///swordfish"});
    let task = json!({"task": {"taskId": "swordfish", "status": "working"}});
    let frames = [
        r#"> {"id":0,"method":"tools/list"}"#.into(),
        r#"< {"id":0,"result":{"tools":[{"name":"t"}]}}"#.into(),
        format!("> {}", call(1, "t", arguments.clone()).trim()),
        format!("< {}", json!({"id": 1, "result": result})),
        format!("> {}", call(2, "t", arguments.clone()).trim()),
        format!("< {}", json!({"id": 2, "result": task})),
        format!("> {}", json!({"id": 3, "method": "resources/read", "params": params})),
        format!("< {}", json!({"id": 3, "result": result})),
    ];
    let rows = home.play(&["--seal", &recipient, "--seal", &second], &frames);
    home.complete().exits(0);
    assert_hidden(&home, &[&arguments, &result, &params, &params["uri"], &task, &json!("swordfish")]);
    assert_eq!(payloads_of(&home, "tool_call", "args_digest"), [arguments.clone(), arguments]);
    assert_eq!(payloads_of(&home, "tool_call", "result_digest"), [result, task]);
    assert_eq!(payloads_of(&home, "tool_call", "task_digest")[1], "swordfish");
    assert_eq!(payloads_of(&home, "mcp_request", "params_digest"), [params]);
    assert_eq!(unsealed(&home, "second.key"), unsealed(&home, KEY));

    let digests = pick(&rows, "tool_call", &["args_digest"]);
    assert_ne!(digests[0], digests[1], "equal payloads must not look equal");
    assert_eq!(of(&rows, "tools_list")[0]["tool_digests"]["t"], digest(&json!({"name": "t"})));
    assert_eq!(
        rows[0]["sealed_to"],
        json!([recipient.as_str(), second.trim()].map(|text| byte_digest(text.as_bytes())))
    );
}

#[test]
fn a_flood_and_a_large_result_are_stored_whole() {
    let (home, recipient) = sealing();
    let large = json!({"text": "x".repeat(1 << 20)});
    let arguments: Vec<_> =
        (0..1000).map(|n| if n == 500 { large.clone() } else { json!({"n": n}) }).collect();
    let calls = arguments.iter().enumerate().map(|(id, arguments)| call(id, "echo", arguments.clone()));
    home.record(&["--seal", &recipient], calls.collect::<String>());
    assert_eq!(payloads_of(&home, "tool_call", "args_digest"), arguments);
    assert_eq!(unsealed(&home, KEY).len(), 2001, "two for each call, and the command");
}

#[test]
fn a_killed_calls_arguments_survive_sealed() {
    let (home, recipient) = sealing();
    let arguments = json!({"word": "swordfish"});
    let mut live = home.start(&["--seal", &recipient, "--fail-closed"]);
    live.send(call(1, "hang", arguments.clone()));
    live.ping();
    live.kill();
    assert_hidden(&home, &[&arguments]);
    home.record(&[], "");
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["unanswered"]);
    assert_hidden(&home, &[&arguments]);
    assert_eq!(payloads_of(&home, "tool_call", "args_digest"), [arguments]);
}

#[test]
fn hooks_seal_too_and_keep_nothing_that_depends_on_a_payloads_content() {
    let memory_after = |secret: &str| {
        let (home, recipient) = sealing();
        let prompt = json!(format!("find {secret}"));
        let input = json!({"command": secret});
        let response = json!({"stdout": secret});
        let call =
            json!({"tool_use_id": "a", "tool_name": "Bash", "tool_input": input, "tool_response": response});
        let events = [
            ("UserPromptSubmit", json!({"prompt": prompt})),
            ("PreToolUse", call.clone()),
            ("PostToolUse", call),
        ];
        for (name, members) in events {
            // The second is what another of our handlers would bring.
            for extra in [&[][..], &["--max-frame", "9999"]] {
                let flags = [&["--seal", &recipient], extra].concat();
                assert_eq!(fire(&home, "claude-code", &flags, name, members.clone()).exits(0).err, "");
                assert_hidden(&home, &[&prompt, &input, &response]);
            }
        }
        assert_eq!(payloads_of(&home, "user_prompt", "prompt_digest"), [prompt]);
        assert_eq!(payloads_of(&home, "tool_call", "args_digest"), [input]);
        assert_eq!(payloads_of(&home, "tool_call", "result_digest"), [response]);
        let mark = home.rows_of(&home.inflight()[0]).pop().unwrap()["mark"].take();
        [mark["finished"].clone(), mark["deliveries"][0]["event"].clone()]
    };
    let memory = memory_after("swordfish");
    assert!(memory.iter().all(|part| !part.is_null()));
    assert_eq!(memory, memory_after("goldfinch"));
}

#[test]
fn sealed_calls_without_ids_keep_their_results_with_what_they_ran_with() {
    let (home, recipient) = sealing();
    let events = [
        ("BeforeTool", "a"),
        ("BeforeTool", "b"),
        ("BeforeTool", "long"),
        ("AfterTool", "long"),
        ("AfterTool", "b"),
        ("AfterTool", "a"),
    ];
    for (name, path) in events {
        let members = json!({"tool_name": "read_file", "tool_input": path, "tool_response": {"llmContent": path}, "timestamp": name});
        fire(&home, "gemini", &["--seal", &recipient], name, members).exits(0);
    }
    assert_eq!(
        pick(&home.rows(), "tool_call", &["call", "pairing"]),
        ["3 inferred", "1 inferred", "2 inferred"]
    );
    assert_eq!(payloads_of(&home, "tool_call", "ran_args_digest"), ["long", "b", "a"]);
    assert_eq!(payloads_of(&home, "tool_call", "result_digest")[1]["llmContent"], "b");
}

#[test]
fn the_next_hook_cuts_off_half_a_frame_and_keeps_a_prompt_of_the_same_length() {
    let (home, recipient) = sealing();
    let prompt = |text| {
        fire(
            &home,
            "codex",
            &["--seal", &recipient],
            "UserPromptSubmit",
            json!({"prompt": text, "turn_id": "t"}),
        )
        .exits(0)
    };
    prompt("first");
    let side_file = &side_files(&home)[0];
    let whole = std::fs::read(side_file).unwrap();
    home.write(side_file, [&whole[..], &whole[..whole.len() / 2]].concat());
    prompt("other");
    assert_eq!(payloads_of(&home, "user_prompt", "prompt_digest"), ["first", "other"]);
}

#[test]
fn a_payload_that_cannot_be_stored_is_declared_and_its_row_is_written() {
    let (home, recipient) = sealing();
    home.write(format!("{LEDGER}.sealed"), "a file in the folder's place");
    let arguments = json!({"word": "swordfish"});
    let ran = home
        .record(&["--seal", &recipient], call(1, "echo", arguments.clone()))
        .says("cannot store sealed payloads");
    assert!(ran.out.contains("swordfish") && ran.err.lines().count() == 1);
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"]);
    home.complete().exits(1).says("3 sealed payload(s) not stored");

    let ran = run(
        &mut home.recorder(&["--seal", &recipient, "--fail-closed"]),
        call(1, "echo", json!({})).as_bytes(),
    );
    assert_eq!(ran.exits(125).says("cannot store sealed payloads").out, "");

    let before = json!({"tool_use_id": "a", "tool_name": "Bash", "tool_input": arguments});
    fire(&home, "claude-code", &["--seal", &recipient], "PreToolUse", before).exits(1).says("cannot store");
    assert_eq!(pick(&home.rows(), "ledger_notice", &["kind", "count"]).pop().unwrap(), "payloads_unstored 1");
    let before = json!({"tool_use_id": "b", "tool_name": "Bash"});
    fire(&home, "claude-code", &["--seal", &recipient, "--fail-closed"], "PreToolUse", before).exits(2);
    assert_hidden(&home, &[&arguments]);
}

#[cfg(feature = "network")]
#[test]
fn http_seals_too() {
    use crate::http::{JSON, Proxy};
    use crate::mock::{Mock, respond};

    let (home, recipient) = sealing();
    let arguments = json!({"word": "swordfish"});
    let upstream = Mock::start(|_, _, stream| {
        respond(stream, 200, JSON, "{\"id\":1,\"result\":{\n\"a\": \"swordfish\"\n}}")
    });
    let proxy = Proxy::start(&home, &upstream.url, &["--seal", &recipient]);
    proxy.post(JSON, call(1, "t", arguments.clone()));
    proxy.rows(&home, 1);
    assert_hidden(&home, &[&arguments, &json!({"a": "swordfish"})]);
    assert_eq!(payloads_of(&home, "tool_call", "args_digest"), [arguments]);
    assert_eq!(payloads_of(&home, "tool_call", "result_digest"), [json!({"a": "swordfish"})]);
}

#[test]
fn wrap_puts_seal_in_the_place_of_raw_and_shows_which_key() {
    let (home, recipient) = sealing();
    let original = r#"{"mcpServers": {"shop": {"command": "server", "args": []}}}"#;
    home.write("config.json", original);
    home.run(&["wrap", "--config", "config.json", "--raw"]).exits(0);
    home.run(&["wrap", "--config", "config.json", "--seal", &recipient])
        .exits(0)
        .says(&format!("{recipient:.20}…"));
    let wrapped = home.read("config.json");
    assert!(wrapped.contains(&recipient) && !wrapped.contains("--raw"));
    home.run(&["unwrap", "--config", "config.json"]).exits(0);
    assert_eq!(home.read("config.json"), original);
}

#[test]
fn the_whole_command_is_a_payload_that_is_masked_when_shown_and_can_be_erased() {
    let (home, recipient) = sealing();
    let does_nothing: &[&str] = if cfg!(windows) { &["cmd", "/c", "rem"] } else { &["true"] };
    let command = [does_nothing, &["swordfish", "-pHunter2"]].concat();
    home.run(&[&["--ledger", LEDGER, "--seal", &recipient, "--"], &command[..]].concat()).exits(0);
    let begin = home.verified().remove(0);
    assert_eq!(begin["command"], json!([command[0]]));
    assert_eq!(payloads_of(&home, "session_begin", "command_digest"), [json!(command)]);
    assert_hidden(&home, &[&json!(command)]);

    let show = |flags: &[&str]| {
        let reference = begin["chain"].as_str().unwrap();
        home.run(&[&["show", reference, LEDGER, "--identity", KEY], flags].concat()).exits(0).out
    };
    assert!(show(&[]).contains("-p<redacted>") && !show(&["--json"]).contains("Hunter2"));
    assert!(show(&["--reveal"]).contains("-pHunter2"));
    home.run(&["erase", LEDGER, "--grep", "Hunter2", "--identity", KEY, "--yes"]).exits(0);
    assert!(unsealed(&home, KEY).is_empty());
}
