use std::fs;
use std::net::TcpListener;

use super::*;

const COPY: &str = "fleet/machines/ash/seam.log.jsonl";

#[test]
fn the_settings_alone_ship_rows_byte_for_byte_with_their_payloads() {
    let centre = Centre::new();
    let ash = centre.machine_with("ash", &sealing(&centre));
    assert_eq!(ash.record(&[], call(1, "echo", json!({"word": "hush"}))).err, "");
    until("the rows", || (centre.read(COPY) == ash.read(LEDGER)).then_some(()));
    centre.run(&["log", FLEET, "--identity", "key", "--grep", "hush"]).exits(0).says("machine ash");
    let side_file = |home: &Home, ledger: &str| {
        fs::read(
            files_below(&home.path(format!("{ledger}.sealed")))
                .into_iter()
                .find(|path| path.extension().unwrap() == "frames")
                .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(side_file(&centre, COPY), side_file(&ash, LEDGER));
    until("a checkpoint", || centre.verify(&["--complete"]).out.contains("Intact, with all").then_some(()));
    until("the state", || ash.run(&["status"]).out.contains("has acknowledged every row").then_some(()));
    centre.fleet(&[]).exits(0).says("none needs attention");
}

#[test]
fn a_job_that_dies_leaves_the_call_that_was_running() {
    let centre = Centre::new();
    let job = centre.machine("job");
    job.hook("PreToolUse", "a");
    job.hook("PostToolUse", "a");
    job.hook("PreToolUse", "b");
    let expected = ["job Bash ok", "job Bash open"];
    until("the running call", || (centre.calls(&[]) == expected).then_some(()));
    drop(job);
    assert_eq!(centre.calls(&[]), expected);
    centre.verify(&["--complete"]).exits(0);
    centre.fleet(&["--stale", "0s"]).exits(1).says("STALE");
}

#[test]
fn a_call_that_was_shipped_as_begun_counts_once_when_it_ends() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.offline(|| ash.hook("PreToolUse", "a"));
    ash.ship();
    assert_eq!(centre.calls(&[]), ["ash Bash open"]);
    ash.offline(|| ash.hook("PostToolUse", "a"));
    ash.ship();
    assert_eq!(centre.calls(&[]), ["ash Bash ok"]);
    centre.fleet(&[]).exits(0);
}

#[test]
fn a_call_counts_once_though_the_log_is_deleted_or_forked_while_it_runs() {
    let id = "toolu_01AbCdEfGhIjKlMnOpQrStUv";
    for is_deleted in [true, false] {
        let centre = Centre::new();
        let ash = centre.machine("ash");
        ash.work("first");
        ash.offline(|| ash.hook("PreToolUse", id));
        ash.ship();
        if is_deleted {
            ash.inflight()
                .into_iter()
                .chain([ash.path(LEDGER)])
                .for_each(|path| std::fs::remove_file(path).unwrap());
        } else {
            ash.write(LEDGER, ash.read(LEDGER).replacen("\"ok\"", "\"no\"", 1));
            ash.ship();
            assert_eq!(centre.calls(&["--tool", "Bash"]), ["ash Bash open"]);
        }
        ash.offline(|| ash.hook("PostToolUse", id));
        ash.ship();
        assert_eq!(centre.calls(&["--tool", "Bash"]), ["ash Bash ok"]);
    }
}

#[test]
fn closing_ends_open_sessions_and_a_closed_log_is_never_stale_until_it_goes_on() {
    let centre = Centre::new();
    let job = centre.machine("job");
    job.hook("PreToolUse", "a");
    job.run(&["ship", "--close"]).exits(0).says("its log is closed");
    assert_eq!(centre.calls(&[]), ["job Bash unanswered"]);
    assert!(job.inflight().is_empty());
    centre.fleet(&["--stale", "0s"]).exits(0).says("closed");
    job.run(&["rotate"]).exits(0);
    job.ship();
    assert_eq!(centre.standing("job")["state"], "closed");
    job.work("again");
    job.ship();
    assert_eq!((&centre.standing("job")["state"], centre.causes("job")), (&json!("open"), Vec::new()));
}

#[test]
fn a_job_without_any_row_can_close() {
    let centre = Centre::new();
    centre.machine("job").run(&["ship", "--close"]).exits(0).says("0 new rows");
    centre.fleet(&["--stale", "0s"]).exits(0);
    centre.verify(&["--until", "2999-01-01"]).exits(0);
}

#[test]
fn rows_wait_through_an_outage_and_rotations_and_prune_keeps_them() {
    let mut centre = Centre::new();
    let mut ash = centre.machine("ash");
    ash.work("one");
    ash.ship();
    centre.kill();
    ash.point_at("http://127.0.0.1:9");
    for word in ["two", "three"] {
        ash.work(word);
        ash.run(&["rotate"]).exits(0);
    }
    ash.run(&["ship", "--timeout", "0s"]).exits(3).says("they stay here");
    ash.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    let status = ash.run(&["status", "--json"]).exits(0).json();
    assert_eq!(status["ledgers"][0]["shipping"]["rows_behind"], 11);
    assert!(status["headline"].as_str().unwrap().contains("The collector is 11 rows behind"), "{status}");
    ash.run(&["prune", "--older-than", "0s", "--yes"])
        .exits(0)
        .says("the collector has not acknowledged all of it");
    assert!(ash.path("seam.jsonl.segment-000001").exists());

    centre.start(&[]);
    ash.point_at(&centre.url);
    ash.ship().says("8 new rows");
    for segment in [".segment-000001", ".segment-000002", ""] {
        assert_eq!(centre.read(format!("{COPY}{segment}")), ash.read(format!("{LEDGER}{segment}")));
    }
    ash.run(&["prune", "--older-than", "0s", "--yes"]).exits(0).says("segments 1 to 2");
    ash.ship();
    assert_eq!(centre.calls(&[]).len(), 3);
    centre.verify(&["--complete", "--since", "2020-01-01"]).exits(0);
    centre.fleet(&[]).exits(0);
}

#[test]
fn a_collector_that_hangs_holds_up_no_hook_and_no_stream() {
    let (centre, silent) = (Centre::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut ash = centre.machine("ash");
    ash.point_at(&format!("http://{}", silent.local_addr().unwrap()));
    ash.hook("PreToolUse", "a");
    let waiting_shipper = silent.accept().unwrap();
    ash.hook("PostToolUse", "a");
    assert_eq!(ash.record(&[], call(1, "echo", json!({}))).err, "");
    // The shipper takes new settings without being told.
    ash.point_at(&centre.url);
    drop((silent, waiting_shipper));
    until("the calls", || (centre.calls(&[]) == ["ash Bash ok", "ash echo ok"]).then_some(()));
}

#[test]
fn rows_and_payloads_that_are_larger_than_a_request_go_in_parts() {
    let centre = Centre::new();
    let word = "x".repeat(3 << 20);
    let [ash, elm] = [("ash", "raw = true".into()), ("elm", sealing(&centre))]
        .map(|(name, more)| centre.machine_with(name, &more));
    for machine in [&ash, &elm] {
        machine.work(&format!("{word} end"));
        machine.ship();
    }
    assert!(centre.read(COPY) == ash.read(LEDGER));
    assert_eq!(centre.calls(&["--identity", "key", "--grep", "x end"]), ["ash echo ok", "elm echo ok"]);
}

#[test]
fn each_ledger_of_a_machine_is_shipped_and_one_that_is_deleted_is_a_finding() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("own");
    ash.record(&["--ledger", "other.jsonl"], call(1, "echo", json!({})));
    until("the other ledger", || (centre.calls(&[]).len() == 1).then_some(()));
    ash.stop_shippers();
    ash.ship();
    assert_eq!((centre.calls(&[]).len(), centre.causes("ash")), (2, Vec::new()));
    fs::remove_file(ash.path("other.jsonl")).unwrap();
    ash.ship();
    assert_eq!(centre.causes("ash"), ["log_gone"]);
}

#[test]
fn a_ledger_with_a_bom_and_crlf_or_of_the_original_is_kept_as_it_is() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    let rows = chained(&[row("tool_call", "2026-01-01T00:00:00Z", json!({"tool": "t", "status": "ok"}))]);
    ash.write(LEDGER, format!("\u{feff}{}\r\n", rows.replace('\n', "\r\n")));
    ash.ship();
    ash.work("more");
    ash.ship();
    assert_eq!(centre.read(COPY), ash.read(LEDGER));
    centre.verify(&[]).exits(0).says("Intact, with all");
    centre.fleet(&[]).exits(0);
}

#[test]
fn a_rolled_back_log_is_kept_apart_and_the_calls_that_both_copies_have_count_once() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("one");
    let backup = ash.read(LEDGER);
    ash.work("two");
    ash.ship();
    let shipped = centre.read(COPY);
    ash.write(LEDGER, backup);
    ash.work("three");
    ash.ship();
    assert_eq!(
        (centre.read(COPY), centre.read("fleet/machines/ash/seam.log2.jsonl")),
        (shipped, ash.read(LEDGER))
    );
    assert_eq!(centre.calls(&[]), ["ash echo ok"; 3]);
    assert_eq!(centre.run(&["report", FLEET, "--json"]).exits(1).json()["calls"], 3);
    centre.fleet(&[]).exits(1).says("rewritten or rolled back");
    centre.verify(&[]).exits(1).says("machine ash: ");

    centre.fleet(&["--accept", "ASH"]).exits(0).says("accepted for ASH");
    centre.verify(&[]).exits(0);
    centre.verify(&["--since", "2020-01-01"]).exits(3).says("in doubt");
    centre.fleet(&["--accept", "elm"]).exits(2).says("no machine is called elm");
}

#[test]
fn a_second_enrolment_and_a_clone_under_another_name_are_findings() {
    let centre = Centre::new();
    let [ash, again, elm] = ["ash", "Ash", "elm"].map(|name| centre.machine(name));
    ash.work("one");
    again.work("two");
    elm.write(LEDGER, ash.read(LEDGER));
    [&ash, &again, &elm].into_iter().for_each(|machine| drop(machine.ship()));
    assert_eq!([centre.causes("ash"), centre.causes("elm")], [["second_enrolment"], ["log_cloned"]]);
    assert_eq!(centre.calls(&[]), ["ash echo ok"; 2]);
    assert_eq!(centre.calls(&["--machine", "elm"]), ["elm echo ok"]);
}

#[test]
fn hooks_that_are_switched_off_stay_a_finding_when_they_are_on_again() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.write(".claude/settings.json", "{}");
    ash.write(".cursor/mcp.json", json!({"mcpServers": {"shop": {"command": "shop"}}}).to_string());
    ash.ship();
    let standing = centre.standing("ash");
    assert_eq!(standing["unrecorded_harnesses"], json!(["claude-code", "cursor"]));
    assert_eq!(standing["unrecorded_servers"], json!(["cursor/shop"]));
    centre.fleet(&[]).exits(1).says("not recorded: claude-code");
    ash.run(&["wrap", "--hooks"]).exits(0);
    ash.ship();
    centre.fleet(&[]).exits(0);

    let hooks = ash.read(".claude/settings.json");
    for settings in ["{}", &hooks] {
        ash.write(".claude/settings.json", settings);
        ash.ship();
    }
    centre.fleet(&[]).exits(1).says("recording has stopped for claude-code");
}

#[test]
fn fleet_names_the_settings_in_which_a_machine_differs_from_most() {
    let centre = Centre::new();
    for (name, more) in [("ash", "rotate = 'daily'"), ("elm", "rotate = 'daily'"), ("oak", "raw = true")] {
        centre.machine_with(name, more).ship();
    }
    assert_eq!(centre.standing("ash")["differing_settings"], json!({}));
    assert_eq!(centre.standing("oak")["differing_settings"], json!({"raw": "true", "rotate": null}));
    centre.fleet(&[]).exits(0).says("settings differ: raw, rotate");
}

#[test]
fn setup_enrols_the_machine_and_never_changes_its_collector() {
    let (centre, home) = (Centre::new(), Home::new());
    let setup = |url: &str| {
        home.run(&["setup", "--yes", "--collector", url, "--collector-token", "token", "--machine", "ash"])
    };
    setup("http://example.com").exits(2).says("needs https://");
    setup(&centre.url).exits(3).says("token");
    assert!(!home.path(settings::file()).exists());
    home.write("token", format!("\u{feff}{}\r\n", centre.read("fleet/private/enrol.token").trim()));
    setup(&centre.url).exits(0).says("has all that ash owes");
    assert_eq!(centre.standing("ash")["version"], env!("CARGO_PKG_VERSION"));
    setup("http://127.0.0.1:9").exits(1).says("another collector");
}

#[test]
fn what_keeps_a_machine_from_shipping_is_named_and_fails_status() {
    let centre = Centre::new();
    let mut ash = centre.machine("ash");
    ash.work("one");
    ash.write("token", "0123");
    ash.run(&["ship"]).exits(3).says("token is wrong").says("collector-token");
    ash.run(&["status"]).exits(1).says("shipping has stopped");
    ash.point_at(&format!("{}/elsewhere", centre.url));
    ash.run(&["ship"]).exits(3).says("404");
    ash.point_at("http://example.com");
    ash.run(&["ship"]).exits(3).says("line 2: collector: a collector on another machine needs https://");
    centre.fleet(&[]).exits(0).says("No machine");
}
