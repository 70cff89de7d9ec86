//! What users stored with each release opens in this one. The samples are never regenerated.

use crate::support::*;

fn home_with(release: &str) -> Home {
    let home = Home::new();
    let folder = data("stored").join(release);
    for path in files_below(&folder) {
        home.write(path.strip_prefix(&folder).unwrap(), std::fs::read(&path).unwrap());
    }
    home
}

#[test]
fn a_ledger_and_inflight_file_of_1_0_0() {
    let home = home_with("1.0.0");
    home.run(&["verify", "killed.jsonl"]).exits(0).says("torn").says(".inflight");
    home.record(&["--ledger", "killed.jsonl"], "");
    home.run(&["verify", "--complete", "killed.jsonl"]).exits(3).says("recorder_killed");
    let calls = pick(&home.rows_of("killed.jsonl"), "tool_call", &["tool", "status", "args"]);
    assert_eq!(
        calls,
        [
            "echo ok",
            r#"refund ok {"amount":1}"#,
            r#"echo ok {"amount":3}"#,
            r#"hang unanswered {"amount":2}"#
        ]
    );
}

#[test]
fn the_key_pins_checkpoint_and_proof_of_1_0_0() {
    let home = home_with("1.0.0");
    let vkey = home.read("sample.vkey");
    let verify =
        ["verify", "pinned.jsonl", "call.tlog-proof", "--vkey", vkey.trim(), "--witness", "pins.txt"];
    home.run(&verify).exits(0).says("rows 1 to 6 match 1 pin").says("this is row 4 of 6");
    // The key's memory refuses a ledger that does not extend what it signed, and goes on with one that does.
    home.run(&["pin", "killed.jsonl", "--key", "sample.key"]).exits(1).says("sample.key.state");
    for means in [["--key", "sample.key"], ["--witness", "pins.txt"]] {
        assert_eq!(
            home.record(&[&["--ledger", "pinned.jsonl", "--auto-pin", "9"], &means[..]].concat(), "").err,
            ""
        );
    }
    home.run(&verify).exits(0).says("rows 1 to 8 match the checkpoint").says("rows 1 to 10 match 2 pins");
}

#[test]
fn a_hook_session_of_1_0_0() {
    let home = home_with("1.0.0");
    // A copy keeps no date, so the session is not yet a day old.
    for name in ["PostToolUse", "SessionEnd"] {
        let event = json!({"session_id": "s", "hook_event_name": name, "tool_use_id": "a"});
        run(&mut home.command(&["hook", "codex", "--ledger", "hooked.jsonl"]), event.to_string().as_bytes())
            .exits(0);
    }
    assert_eq!(pick(&home.rows_of("hooked.jsonl"), "tool_call", &["tool", "status"]), ["Bash ok"]);
    home.run(&["verify", "--complete", "hooked.jsonl"]).exits(0).says("1 session,");
}

#[test]
fn a_config_and_backup_of_1_0_0() {
    let home = home_with("1.0.0");
    let before = home.read("config.json.arcaeon-backup");
    home.run(&["unwrap", "--config", "config.json"]).exits(0).says("1 change");
    assert_eq!(home.read("config.json"), before);
}

#[test]
fn a_backup_that_1_1_0_left_beside_its_config_is_restored_also_after_wrap_has_moved_it() {
    for wraps_again in [false, true] {
        let (home, config) = (home_with("1.1.0"), "project/mcp.json");
        let before = home.read("project/mcp.json.arcaeon-backup");
        if wraps_again {
            // A kill left a temporary file of this name.
            home.write(format!("{config}.{}.tmp", "0a".repeat(16)), &before);
            home.run(&["wrap", "--dry-run", "--config", config]).exits(0);
            assert_eq!(files_below(&home.path("project")).len(), 3);
            home.run(&["wrap", "--config", config]).exits(0).says("replace any keys");
            assert_eq!(files_below(&home.path("project")), [home.path(config)]);
        }
        home.run(&["unwrap", "--config", config]).exits(0).says("1 change");
        assert_eq!((home.read(config), files_below(&home.path("project")).len()), (before, 1));
    }
}

#[test]
fn a_backup_in_the_private_folder_of_1_2_0() {
    let home = home_with("1.2.0");
    let folder = home.default_ledger().parent().unwrap().with_file_name("arcaeon-adapter-backups");
    std::fs::create_dir_all(folder.parent().unwrap()).unwrap();
    let before = home.read("backups/969a8d4b1f57c463cb6f09b18d362bbb.backup");
    std::fs::rename(home.path("backups"), &folder).unwrap();
    home.run(&["unwrap", "--config", "project/mcp.json"]).exits(0).says("1 change");
    // Without its backup the entry would keep an empty list of arguments.
    assert_eq!(home.read("project/mcp.json"), before);
}

#[test]
fn a_hook_session_of_1_1_0_in_the_middle_of_a_turn() {
    let home = home_with("1.1.0");
    for (id, tool) in [("a", "Slow"), ("b", "Bash")] {
        let mut event = json!({"session_id": "s", "hook_event_name": "PostToolUse", "tool_use_id": id, "tool_name": tool});
        event["agent_id"] = json!((id == "b").then_some("a1"));
        run(&mut home.command(&["hook", "codex", "--ledger", "turn.jsonl"]), event.to_string().as_bytes())
            .exits(0);
    }
    let rows = home.rows_of("turn.jsonl");
    assert_eq!(pick(&rows, "user_prompt", &["turn_id"]), ["t1"]);
    assert_eq!(
        pick(&rows, "tool_call", &["tool", "status", "agent_type"]),
        ["Slow unanswered", "Bash unknown helper"]
    );
    assert_eq!(pick(&rows, "tool_outcome", &["call", "status"]), ["1 ok"]);
    home.run(&["verify", "--complete", "turn.jsonl"]).exits(0);
}

#[test]
fn a_recorder_of_1_1_0_that_was_killed_with_all_saved() {
    let home = home_with("1.1.0");
    home.run(&["verify", "--complete", "saved.jsonl"]).exits(0);
    home.record(&["--ledger", "saved.jsonl"], "");
    home.run(&["verify", "--complete", "saved.jsonl"]).exits(0).says("2 sessions");
    home.run(&["log", "saved.jsonl"]).says("with every call saved");
}

#[test]
fn the_sealed_payloads_erasure_and_disclosing_proof_of_1_1_0() {
    let home = home_with("1.1.0");
    home.record(&["--ledger", "sealed.jsonl"], "");
    let log = || home.run(&["log", "sealed.jsonl", "--identity", "payloads.key"]).exits(0);
    log().says("“{\"amount\":1}”").says("(erased)").says("“{\"amount\":3}”  session_ended:recorder_killed");
    home.run(&["erase", "sealed.jsonl", "--identity", "payloads.key", "--tool", "hang", "--yes"]).exits(0);
    assert_eq!(log().says("“{\"amount\":1}”").out.matches("(erased)").count(), 2);
    home.run(&["verify", "disclosing.tlog-proof", "--vkey", &home.read("sealed.vkey")])
        .exits(0)
        .says("refunded 1");
}

#[test]
fn a_rotated_and_pruned_log_of_1_1_0_with_its_key_and_a_session_that_names_a_policy() {
    let home = home_with("1.1.0");
    let vkey = home.read("year.vkey");
    let verify = || home.run(&["verify", "--complete", "year.jsonl", "--vkey", &vkey]);
    // The hook session's first row is still in its in-flight file.
    verify()
        .exits(3)
        .says("its last rows wait")
        .says("9 rows")
        .says("segment 1, which held 2026-12-29T00:40:31Z")
        .says("has expired");
    let end = json!({"session_id": "s", "hook_event_name": "SessionEnd"}).to_string();
    run(&mut home.command(&["hook", "codex", "--ledger", "year.jsonl"]), end.as_bytes()).exits(0);
    home.run(&["log", "year.jsonl"]).exits(0).says("policy ~/prompt.md");
    // The key last signed rows that are pruned, so this takes the stored consistency proof.
    home.run(&["pin", "year.jsonl", "--key", "year.key"]).exits(0).says("18 rows");
    verify().exits(0).says("Intact and vouched for up to row 12");
}

#[test]
fn a_pack_of_1_1_0() {
    let home = home_with("1.1.0");
    let verify = home.run(&["verify", "--complete", "year-pack", "--vkey", &home.read("year.vkey")]);
    verify.exits(0).says("proves the period from 2026-12-29T00:40:32Z to 2026-12-29T00:40:32Z");
}

#[test]
fn a_gateway_of_1_1_0_that_was_killed_in_an_exchange() {
    let home = home_with("1.1.0");
    home.record(&["--ledger", "model.jsonl"], "");
    let rows = home.rows_of("model.jsonl");
    assert_eq!(pick(&rows, "model_call", &["exchange", "model", "status"]), ["1 m ok", "2 m unanswered"]);
    home.run(&["reconcile", "model.jsonl"]).exits(1).says("ls “notes”");
}

#[test]
fn a_bridge_of_1_1_0_that_was_killed_with_a_row_waiting() {
    let home = home_with("1.1.0");
    home.record(&["--ledger", "bridge.jsonl"], "");
    assert_eq!(pick(&home.rows_of("bridge.jsonl"), "tool_call", &["tool", "answered_by"]), ["refund bridge"]);
}

#[test]
fn remote_entries_that_1_1_0_wrapped() {
    let home = home_with("1.1.0");
    for file in ["remote.json", "remote.toml"] {
        home.run(&["unwrap", "--config", file]).exits(0);
    }
    let keyed = json!({"type": "http", "url": "http://shop.test/mcp", "headers": {"Authorization": "Bearer ${NOPE}"}});
    assert_eq!(
        serde_json::from_str::<Value>(&home.read("remote.json")).unwrap()["mcpServers"]["keyed"],
        keyed
    );
    assert_eq!(
        home.read("remote.toml"),
        "[mcp_servers.shop]\nrequired = true\nurl = \"http://shop.test/mcp\"\n"
    );
}

#[cfg(all(target_os = "linux", feature = "network"))]
#[test]
fn a_login_of_1_1_0_whose_token_has_expired() {
    let home = home_with("1.1.0");
    std::fs::create_dir_all(home.path(".local/share")).unwrap();
    std::fs::rename(home.path("logins"), home.path(".local/share/arcaeon-adapter-logins")).unwrap();
    // As the outer proxy, it gets the requests for the sample's host.
    let server = crate::mock::Mock::start(|_, before, stream| {
        crate::mock::respond(stream, 200, "", if before == 0 { r#"{"access_token":"new"}"# } else { RES })
    });
    let mut command = home.command(&["connect", "http://shop.test/mcp", "--server", "shop"]);
    run(command.env("HTTP_PROXY", &server.url), CALL.as_bytes()).exits(0).says(RES);
    assert!(server.seen()[0].text().contains("refresh_token=sample-refresh-token"));
    assert_eq!(server.seen()[1].header("authorization"), Some("Bearer new"));
}

#[test]
fn a_settings_file_of_1_1_0() {
    let home = home_with("1.1.0");
    home.write(crate::settings::file(), home.read("settings.toml"));
    let ran = run(&mut home.command(&[&["--"], &SERVER[..]].concat()), call(1, "echo", json!({})).as_bytes());
    assert_eq!(ran.exits(0).err, "");
    let rows = home.rows_of("year.jsonl");
    let begin = rows.iter().rfind(|row| row["evt"] == "session_begin").unwrap();
    assert!(begin["raw_payloads"] == true && begin["fail_closed"] == true, "{begin}");
    assert!(
        begin["authority"]["principal"] == "build-7"
            && begin["policy_pins"].to_string().contains("year.vkey"),
        "{begin}"
    );
    home.run(&["verify", "--vkey", &home.read("year.vkey")]).exits(0).says("up to row 12 of 12");
}

#[cfg(target_os = "linux")]
#[test]
fn managed_hooks_of_1_1_0() {
    let home = home_with("1.1.0");
    home.run(&["unwrap", "--scope", "managed", "--root", "managed"]).exits(0).says("3 changes made");
    let requirements = "managed/etc/codex/requirements.toml";
    assert_eq!(files_below(&home.path("managed")), [home.path(requirements)]);
    assert_eq!(home.read(requirements), "allowed_approval_policies = [\"on-request\"]\n");
}

#[cfg(all(target_os = "linux", feature = "network"))]
#[test]
fn the_bookmark_of_an_export_of_1_1_0_that_was_killed_with_a_call_waiting() {
    use sha2::Digest;

    let (home, collector) = (home_with("1.1.0"), crate::export_follow::Collector::start());
    std::fs::rename(home.path("exported.jsonl"), home.path(LEDGER)).unwrap();
    // A bookmark is named for its endpoint and its ledger, and both differ from run to run.
    let owner = format!("{}/ {}", collector.mock.url, home.path(LEDGER).canonicalize().unwrap().display());
    let name = hex::encode(&sha2::Sha256::digest(owner)[..12]);
    home.write(
        format!(".local/share/arcaeon-adapter/exports/{name}.json"),
        home.read("exported.bookmark.json"),
    );
    let _export = collector.follow(&home);
    collector.gets(&home, &["waiting", "unread"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_spool_of_a_killed_recorder_of_1_2_0() {
    let home = home_with("1.2.0");
    let stem = shared_memory_stem(&home.path("spooled.jsonl").canonicalize().unwrap());
    let spool = format!("{stem}.{}.spool", home.rows_of("spooled.jsonl")[0]["session"].as_str().unwrap());
    let mut sample =
        flate2::read::GzDecoder::new(std::fs::File::open(home.path("spooled.spool.gz")).unwrap());
    std::io::copy(&mut sample, &mut std::fs::File::create_new(&spool).unwrap()).unwrap();

    home.record(&["--ledger", "spooled.jsonl"], "");
    assert!(std::fs::remove_file(spool).is_err(), "the spool is left");
    assert_eq!(
        pick(&home.rows_of("spooled.jsonl"), "tool_call", &["tool", "status", "args"]),
        [r#"lookup ok {"amount":1}"#, r#"refund unanswered {"amount":2}"#]
    );
    home.run(&["verify", "--complete", "spooled.jsonl"]).exits(0);
}

#[test]
fn a_pack_of_1_2_0_that_names_a_call_without_a_row() {
    home_with("1.2.0").run(&["verify", "spooled-pack"]).exits(3).says("a call of refund (shop)");
}

#[test]
fn a_marker_of_1_2_0() {
    let home = home_with("1.2.0");
    let verify = || home.run(&["verify", "--complete", "marked.jsonl"]).exits(1);
    verify().says("claude-code: 1 row could not be recorded");
    home.record(&["--ledger", "marked.jsonl"], "");
    assert_eq!(pick(&home.rows_of("marked.jsonl"), "ledger_notice", &["kind", "count"]), ["rows_unlogged 1"]);
    verify();
}

#[test]
fn the_note_of_a_lost_log_of_1_2_0_and_its_acknowledgement() {
    let home = home_with("1.2.0");
    let sample = home.read("lost.note.json");
    std::fs::remove_file(home.path("lost.note.json")).unwrap();
    // A note is named for its host and its ledger, so the sample takes the place of one that a recorder made.
    crate::lost_log::record(&home);
    home.write(&crate::lost_log::notes(&home)[0], sample);
    home.write(home.default_ledger(), home.read("lost.jsonl"));
    home.run(&["status"]).exits(1).says("has lost at least 6 rows, written from 2026-12-30T05:15:33Z");
    home.run(&["status", "--acknowledge"]).exits(0);
    crate::lost_log::assert_calm(&home);
    home.run(&["verify", "--complete", "acknowledged.jsonl"])
        .exits(0)
        .says("declares that it lost at least 6 rows");
}

#[test]
fn a_last_cosigned_checkpoint_and_a_pack_of_a_pruned_log_of_1_2_0() {
    let home = home_with("1.2.0");
    home.run(&["verify", "cosigned.jsonl", "--trust", "cosigned.policy", "--offline"])
        .exits(3)
        .says("rows 1 to 6 match the checkpoint signed by example.com/test and cosigned by w");
    home.run(&["verify", "pruned-pack", "--vkey", home.read("pruned.vkey").trim()])
        .exits(0)
        .says("segments 1 to 2, which held");
}

#[cfg(target_os = "linux")]
#[test]
fn the_settings_keys_and_conversation_of_setup_in_1_2_0() {
    let home = home_with("1.2.0-setup");
    std::fs::rename(home.path("config"), home.path(".config")).unwrap();
    std::fs::rename(home.path("local"), home.path(".local")).unwrap();
    let recap = home.run(&["show", "last"]).exits(0).says("covered by").says("It is gone.");
    recap.says("claude-code in shop").says("cd /home/me/shop && claude --resume 0b7e1c52");
    home.run(&["log"]).exits(0).says("notification").says("rm notes.txt");
    home.run(&["setup", "--yes"]).exits(0).says("Added changes, and changed nothing else");
}

/// The sample has a finished turn, and a second one whose call was open when its harness was killed.
#[cfg(target_os = "linux")]
#[test]
fn the_changes_on_disk_of_1_2_0() {
    let home = home_with("1.2.0-changes");
    let why = |subject| home.run(&["why", subject, LEDGER, "--identity", "payloads.key"]);
    why("/home/me/shop/legacy.py").exits(0).says("Drop the old code").says("deleted   legacy.py  (4 bytes");
    why("/home/me/shop/server.log").exits(0).says("changed during 1 turn");
    home.run(&["show", "last", LEDGER, "--identity", "payloads.key"]).says("Commit ").says("Drop it");
    why("/home/me/shop/cart.py").exits(3).says("still open");
    let end = json!({"hook_event_name": "SessionEnd", "session_id": "0b7e1c52"}).to_string();
    run(&mut home.command(&["hook", "claude-code", "--ledger", LEDGER]), end.as_bytes()).exits(0);
    assert_eq!(pick(&home.rows(), "tool_call", &["compared"]), ["work_tree", "no_snapshot"]);
    home.run(&["verify", "--complete", LEDGER]).exits(0);
}

/// The sample's machine lost one log, which was accepted. In its second log one call is erased, and one is still open.
#[cfg(target_os = "linux")]
#[test]
fn a_collectors_folder_its_pack_and_its_machine_of_1_2_0() {
    let (home, key) = (home_with("1.2.0-collector"), ["--payloads", "--identity", "payloads.key"]);
    std::fs::rename(home.path("local"), home.path(".local")).unwrap();
    let vkey = home.read("fleet/collector.vkey");
    let verify = |folder| home.run(&["verify", folder, "--vkey", vkey.trim()]);
    let calls = || {
        let exported = home.run(&[&["export", "--format", "jsonl", "fleet"], &key[..]].concat()).lines();
        pick(&exported, "tool_call", &["tool_use_id", "status", "payloads"])
    };
    verify("pack").exits(3).says("24 of 24 rows").says("had no row yet");
    verify("fleet").says("Chain        intact: 24 rows in 3 ledgers").says("accepted: /home/me/seam.jsonl");
    let stored = ["one ok opened", "two ok erased", "three ok opened", "four open opened"];
    assert_eq!(calls(), stored);
    home.run(&["fleet", "fleet", "--stale", "9000w"]).exits(0).says("me@example");

    // The machine ships with its stored credential and no token. Its ledger has another path now, so it begins a third log.
    let mut collector = Live::spawn(&mut home.command(&["collect", "fleet", "--listen", "127.0.0.1:0"]));
    home.write(
        crate::settings::file(),
        format!("ledger = '~/seam.jsonl'\ncollector = '{}'", collector.line().trim()),
    );
    home.run(&["ship"]).exits(0).says("has all that me@example owes it: 8 new rows");
    collector.kill();
    assert_eq!(calls(), stored);
}
