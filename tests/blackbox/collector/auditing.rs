use super::serving::Client;
use super::*;

/// A laptop with two segments and a job that has closed, both shipped.
fn small_fleet() -> (Centre, Machine) {
    let centre = Centre::new();
    let [ash, job] = ["ash", "job"].map(|name| centre.machine(name));
    ash.work("one");
    ash.run(&["rotate"]).exits(0);
    ash.work("two");
    ash.ship();
    job.work("three");
    job.run(&["ship", "--close"]).exits(0);
    (centre, ash)
}

#[test]
fn a_period_is_proven_for_a_machine_once_it_has_shipped_after_its_end() {
    let (centre, ash) = small_fleet();
    let end = a_second_between();
    centre.machine("newcomer").ship();
    let period = ["--since", "2020-01-01", "--until", &end];
    let unproven =
        centre.verify(&period).exits(3).says("machine ash: the collector has all its rows only up to");
    assert_eq!(unproven.out.matches("not proven").count(), 1);
    let lines = centre.verify(&[&period[..], &["--json"]].concat()).lines();
    let machines = Vec::from_iter(
        lines.iter().filter(|line| line["file"].is_null()).map(|line| (&line["machine"], &line["ok"])),
    );
    assert_eq!(json!(machines), json!([["ash", null], ["job", true], ["newcomer", true]]));
    centre.verify(&[&period[..], &["--machine", "job"]].concat()).exits(0);
    centre.run(&[&["pack", FLEET, "--out", "early"], &period[..]].concat()).exits(3).says("machine ash");

    ash.ship();
    centre.verify(&period).exits(0);
    centre.run(&[&["report", FLEET, "--html", "page.html"], &period[..]].concat()).exits(0);
    let page = centre.read("page.html");
    assert!(
        page.find("<h1>") < page.find("id=\"machines\"")
            && page.find("id=\"machines\"") < page.find("<main>")
    );
    centre.run(&[&["pack", FLEET, "--out", "pack"], &period[..]].concat()).exits(0).says("2 logs");
    let verify_pack =
        |flags: &[&str]| centre.run(&[&["verify", "pack", "--vkey", &centre.vkey()], flags].concat());
    verify_pack(&[]).exits(0);
    verify_pack(&period).exits(0);
    let beyond = verify_pack(&["--until", "2999-01-01"]).exits(3).says("reaches beyond this pack's");
    assert_eq!(beyond.out.matches("not proven").count(), 3, "{}", beyond.out);
    assert_eq!(
        pick(&centre.run(&["export", "--format", "jsonl", "pack"]).lines(), "tool_call", &["machine"]),
        ["ash", "ash", "job"]
    );
    fs::remove_dir_all(centre.path("pack/machines/job")).unwrap();
    verify_pack(&[]).exits(1).says("machine job: log 1 is in the roster, and is missing");
}

#[test]
fn a_pack_of_a_shorter_period_does_not_pass_for_a_machines_part() {
    let (centre, ash) = small_fleet();
    let middle = a_second_between();
    ash.work("later");
    ash.ship();
    let parts = [("whole", &[][..]), ("end", &["--since", &middle]), ("start", &["--until", &middle])];
    parts.iter().for_each(|(out, period)| {
        drop(centre.run(&[&["pack", FLEET, "--out", out], *period].concat()).exits(0))
    });
    for part in ["end", "start"] {
        fs::remove_dir_all(centre.path("whole/machines/ash")).unwrap();
        copy_folder(&centre.path(part).join("machines/ash"), &centre.path("whole/machines/ash"));
        centre
            .run(&["verify", "whole", "--vkey", &centre.vkey()])
            .exits(3)
            .says("machine ash: the pack of log 1");
    }
}

#[test]
fn a_silent_machine_is_stale_until_it_is_retired_and_its_silence_stays_on_record() {
    let (centre, _ash) = small_fleet();
    let end = a_second_between();
    centre.fleet(&["--stale", "1s"]).exits(1).says("STALE");
    centre.fleet(&["--stale", "1s", "--accept", "ash"]).exits(0);
    centre.verify(&[]).exits(0);
    centre.verify(&["--until", &end]).exits(3).says("machine ash: accepted: it was given up");
    centre.verify(&[]).exits(0).says("accepted gaps");
}

#[test]
fn each_harm_to_the_collectors_folder_shows() {
    let (mut centre, ash) = small_fleet();
    copy_folder(&centre.path(FLEET), &centre.path("earlier"));
    ash.work("four");
    ash.run(&["ship", "--close"]).exits(0);
    centre.kill();
    copy_folder(&centre.path(FLEET), &centre.path("sound"));
    let machine = |name: &str| centre.path("fleet/machines").join(name);
    let harms: [(&str, &dyn Fn()); 6] = [
        ("machine job: log 1 is in the roster, and is missing", &|| {
            fs::remove_dir_all(machine("job")).unwrap()
        }),
        ("is missing", &|| fs::remove_dir_all(machine("")).unwrap()),
        ("machine ash: log 1 was truncated", &|| {
            copy_folder(&centre.path("earlier/machines/ash"), &machine("ash"))
        }),
        ("machine job: log 1 has the checkpoint of", &|| copy_folder(&machine("ash"), &machine("job"))),
        ("the roster does not name", &|| copy_folder(&machine("job"), &machine("made-up"))),
        ("machine ash: log 1 is not labelled as the roster says", &|| {
            let label = "fleet/machines/ash/seam.log.jsonl.collected.state";
            centre.write(label, centre.read(label).replace("\"first_segment\":1", "\"first_segment\":2"));
            fs::remove_file(machine("ash/seam.log.jsonl.segment-000001")).unwrap();
        }),
    ];
    for (finding, harm) in harms {
        harm();
        centre.verify(&[]).exits(1).says(finding);
        fs::remove_dir_all(centre.path(FLEET)).unwrap();
        copy_folder(&centre.path("sound"), &centre.path(FLEET));
    }
    centre.verify(&["--complete"]).exits(0);
    fs::remove_dir_all(machine("job")).unwrap();
    centre.fleet(&[]).exits(1).says("copy of log 1 is missing");
    centre.run(&["log", FLEET]).exits(1).says("a log of job is missing");
    fs::remove_file(centre.path("fleet/roster.jsonl")).unwrap();
    centre.verify(&[]).exits(3).says("a missing machine would not show");
    centre.run(&["collect", FLEET]).exits(1).says("restore it");
}

#[test]
fn a_row_that_is_added_to_the_roster_without_the_key_excuses_nothing() {
    let (mut centre, _ash) = small_fleet();
    centre.kill();
    let mut rows = centre.rows_of("fleet/roster.jsonl");
    rows.push(json!({"evt": "roster", "machine": "ash", "entry": {"kind": "closed", "enrolment": 1}, "ts": "2026-01-01T00:00:00Z"}));
    centre.append("fleet/roster.jsonl", chained(&rows).split_inclusive('\n').next_back().unwrap());
    centre.verify(&["--until", "2999-01-01"]).exits(3).says("machine ash: ");
}

#[test]
fn a_machines_own_prune_and_erasure_remove_nothing_and_excuse_no_gap() {
    let centre = Centre::new();
    let ash = centre.machine_with("ash", &sealing(&centre));
    let erase = |word| {
        ash.run(&["erase", "--identity", centre.path("key").to_str().unwrap(), "--grep", word, "--yes"])
            .exits(0)
    };
    ash.work("one");
    ash.run(&["rotate"]).exits(0);
    ash.ship();
    erase("one");
    ash.run(&["prune", "--older-than", "0s", "--yes"]).exits(0).says("segment 1");
    ash.run(&["rotate"]).exits(0);
    ash.ship();
    assert_eq!(centre.calls(&["--identity", "key", "--grep", "one"]), ["ash echo ok"]);
    centre.fleet(&[]).exits(0);

    ash.work("two");
    erase("two");
    ash.ship();
    ash.work("three");
    ash.run(&["rotate"]).exits(0);
    ash.run(&["prune", "--older-than", "0s", "--yes", "--force"]).exits(0).says("had not acknowledged");
    ash.ship();
    assert_eq!(centre.causes("ash"), ["payloads_missing", "segments_missing"]);
    centre.fleet(&["--accept", "ash"]).exits(0);
    centre.verify(&[]).exits(0);
    fs::remove_file(centre.path("fleet/machines/ash/seam.log.jsonl.segment-000001")).unwrap();
    centre.verify(&[]).exits(1).says("segment 1, which held");
}

#[test]
fn a_later_frame_cannot_mark_a_stored_payload_as_erased() {
    let centre = Centre::new();
    let source = centre.machine_with("source", &sealing(&centre));
    source.work("hush");
    let client = Client::enrol(&centre, "ash");
    let (rows, session) = (source.read(LEDGER), source.rows()[0]["session"].as_str().unwrap().to_owned());
    let frames = fs::read(source.path(format!("{LEDGER}.sealed/{session}.frames"))).unwrap();
    client.ship(json!({}), rows.as_bytes());
    client.ship(
        json!({"log": 1, "side_files": [[session, frames.len()]]}),
        &[&frames, rows.split_once('\n').unwrap().1.as_bytes()].concat(),
    );
    source.run(&["erase", "--identity", centre.path("key").to_str().unwrap(), "--yes"]).exits(0);
    let erased = fs::read(source.path(format!("{LEDGER}.sealed/{session}.frames"))).unwrap();
    assert_eq!(client.ship(json!({"log": 1, "side_files": [[session, erased.len()]]}), &erased).0, 200);
    assert_eq!(
        fs::read(centre.path(format!("fleet/machines/ash/seam.log.jsonl.sealed/{session}.frames"))).unwrap(),
        frames
    );
}

#[test]
fn a_log_that_was_pruned_before_its_enrolment_raises_no_alarm() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("old");
    ash.offline(|| {
        [&["rotate"][..], &["prune", "--older-than", "0s", "--yes"]].map(|command| ash.run(command).exits(0))
    });
    ash.work("new");
    ash.run(&["ship", "--close"]).exits(0);
    centre.fleet(&[]).exits(0);
    centre.verify(&["--complete", "--since", "2020-01-01"]).exits(0);
    centre.run(&["pack", FLEET, "--since", "2020-01-01", "--out", "pack", "--vkey", &centre.vkey()]).exits(0);
}

#[test]
fn every_reader_names_the_machine_and_no_id_joins_two() {
    let centre = Centre::new();
    let id = "toolu_01AbCdEfGhIjKlMnOpQrStUv";
    let [ash, elm] = ["ash", "elm"].map(|name| centre.machine(name));
    let event = json!({"session_id": "s", "hook_event_name": "PostToolUse", "tool_name": "mcp__shop__echo", "tool_use_id": id, "tool_input": {}});
    ash.offline(|| run(&mut ash.command(&["hook", "claude-code"]), event.to_string().as_bytes()).exits(0));
    let params = json!({"name": "echo", "arguments": {}, "_meta": {"claudecode/toolUseId": id}});
    elm.offline(|| {
        elm.record(
            &["--server", "shop"],
            format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})),
        )
    });
    ash.ship();
    elm.ship();
    assert_eq!(centre.calls(&[]), ["ash mcp__shop__echo ok", "elm echo ok"]);

    let reference = of(&ash.rows(), "tool_call")[0]["chain"].as_str().unwrap().to_owned();
    let readers: [(&[&str], &str); 9] = [
        (&["log"], "machine ash"),
        (&["conversations"], "claude-code on ash"),
        (&["conversations", "--json"], "\"machine\":\"ash\""),
        (&["show", "last"], "claude-code on ash"),
        (&["show", &reference, "--json"], "\"machine\":\"ash\""),
        (&["export", "--format", "csv"], ",ash\n"),
        (&["export", "--format", "otlp"], "arcaeon.machine"),
        (&["report"], "claude-code on ash"),
        (&["verify"], "ash"),
    ];
    for (reader, named) in readers {
        let ran = centre.run(&[reader, &[FLEET, "--machine", "ash"]].concat()).exits(0).says(named);
        assert!(!ran.out.contains("elm"), "{reader:?}: {}", ran.out);
    }
    centre.run(&["log", "fleet/machines/ash/seam.log.jsonl"]).exits(0).says("machine ash");
    assert_eq!(centre.run(&["log", "--json", "fleet/machines/elm"]).out, elm.read(LEDGER));
    centre.run(&["log", FLEET, "--machine", "oak"]).exits(2).says("no machine there is called oak");
}

#[test]
fn nothing_but_the_collector_writes_to_its_copies() {
    let (centre, _ash) = small_fleet();
    let copy = "fleet/machines/ash/seam.log.jsonl";
    centre.run(&["rotate", copy]).exits(3).says("collector's copy");
    centre.run(&["rotate", "fleet/roster.jsonl"]).exits(3).says("stays one file");
    centre.run(&["pin", copy, "--key", "fleet/private/collector.key"]).exits(3).says("collector's copy");
    centre.run(&["prove", copy, "--line", "3", "--out", "call.tlog-proof"]).exits(0);
    centre.run(&["verify", "call.tlog-proof", "--vkey", &centre.vkey()]).exits(0);
    centre.verify(&["--complete"]).exits(0);
}

#[test]
fn a_call_never_gets_the_prompt_of_another_machine_that_has_the_same_conversation() {
    let centre = Centre::new();
    let [ash, elm] = ["ash", "elm"].map(|name| centre.machine_with(name, "raw = true"));
    let prompt = json!({"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "elm's prompt"});
    elm.offline(|| run(&mut elm.command(&["hook", "claude-code"]), prompt.to_string().as_bytes()).exits(0));
    for machine in [&ash, &elm] {
        machine.offline(|| ["PreToolUse", "PostToolUse"].map(|event| machine.hook(event, "a")));
        machine.ship();
    }
    let prompt_shown = |machine: &Machine| {
        let chain = pick(&machine.rows(), "tool_call", &["chain"]).remove(0);
        centre.run(&["show", &chain, FLEET]).out.contains("elm's prompt")
    };
    assert_eq!([&ash, &elm].map(prompt_shown), [false, true]);
}
