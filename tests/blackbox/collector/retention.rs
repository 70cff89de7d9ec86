use super::*;

fn side_files(home: &Home, folder: &str) -> usize {
    files_below(&home.path(folder))
        .iter()
        .filter(|path| path.extension().is_some_and(|end| end == "frames"))
        .count()
}

#[test]
fn a_machine_drops_what_it_has_shipped_so_one_erasure_at_the_centre_is_enough() {
    let centre = Centre::new();
    let mut ash = centre.machine_with("ash", &format!("{}keep-payloads = '0s'\n", sealing(&centre)));
    let key = centre.path("key");
    let grep = |word| ash.run(&["log", "--identity", key.to_str().unwrap(), "--grep", word]);
    ash.work("hush");
    let event = json!({"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "hush too"});
    ash.offline(|| run(&mut ash.command(&["hook", "claude-code"]), event.to_string().as_bytes()).exits(0));
    assert_eq!(grep("hush").exits(0).out.lines().count(), 2);
    ash.ship();
    assert_eq!(grep("hush").exits(3).says("only the collector has them").out, "");

    ash.work("unshipped");
    ash.point_at("http://127.0.0.1:9");
    ash.run(&["ship", "--timeout", "0s"]).exits(3);
    ash.point_at(&centre.url);
    ash.offline(|| ash.hook("PostToolUse", "a"));
    ash.ship();
    let at_centre =
        |word| centre.run(&["log", FLEET, "--identity", "key", "--grep", word]).exits(0).out.lines().count();
    assert_eq!([at_centre("hush"), at_centre("unshipped")], [2, 1]);
    centre
        .run(&["erase", FLEET, "--identity", "key", "--grep", "hush", "--yes"])
        .exits(0)
        .says("roster.jsonl now declares");
    assert_eq!([at_centre("hush"), at_centre("unshipped")], [0, 1]);
    let reference = of(&ash.rows(), "tool_call")[0]["chain"].as_str().unwrap().to_owned();
    centre.run(&["show", &reference, FLEET, "--identity", "key"]).exits(0).says("erased");
    centre.verify(&["--complete"]).exits(0).says("Intact, with all");
    centre.fleet(&[]).exits(0);
}

#[test]
fn what_was_erased_is_erased_from_each_copy_and_is_not_taken_in_again() {
    let centre = Centre::new();
    let ash = centre.machine_with("ash", &sealing(&centre));
    ash.work("hush");
    let backup = ash.read(LEDGER);
    let roll_back = || {
        ash.work("lost");
        ash.ship();
        ash.write(LEDGER, &backup);
        ash.work("new");
        ash.ship();
    };
    roll_back();
    centre.run(&["erase", FLEET, "--identity", "key", "--grep", "hush", "--yes"]).exits(0);
    roll_back();
    for log in ["", "2", "3"] {
        let path = format!("fleet/machines/ash/seam.log{log}.jsonl");
        assert_eq!(centre.run(&["log", &path, "--identity", "key", "--grep", "hush"]).exits(0).out, "");
    }
}

#[test]
fn keep_rows_prunes_the_segments_that_are_shipped() {
    let centre = Centre::new();
    let ash = centre.machine_with("ash", "keep-rows = '0s'\n");
    ash.work("one");
    ash.run(&["rotate"]).exits(0);
    ash.ship();
    assert!(!ash.path("seam.jsonl.segment-000001").exists());
    assert_eq!(centre.read("fleet/machines/ash/seam.log.jsonl"), ash.read(LEDGER));
    assert_eq!(centre.calls(&[]), ["ash echo ok"]);
    ash.run(&["verify"]).exits(0).says("expired");
}

#[test]
fn prune_at_the_centre_takes_old_segments_and_ended_logs_while_it_runs() {
    let centre = Centre::new();
    let seal = sealing(&centre);
    let [ash, job] = ["ash", "job"].map(|name| centre.machine_with(name, &seal));
    ash.work("one");
    ash.run(&["rotate"]).exits(0);
    ash.work("two");
    ash.ship();
    job.work("three");
    job.run(&["ship", "--close"]).exits(0);
    centre.run(&["prune", FLEET, "--older-than", "1d"]).exits(0).says("nothing to prune");

    centre.run(&["prune", FLEET, "--payloads-older-than", "0s", "--yes"]).exits(0);
    assert_eq!(side_files(&centre, "fleet/machines"), 1);
    let exported = centre
        .run(&["export", FLEET, "--format", "jsonl", "--payloads", "--identity", "key"])
        .exits(0)
        .lines();
    assert_eq!(pick(&exported, "tool_call", &["payloads"]), ["expired", "opened", "expired"]);

    centre.run(&["prune", FLEET, "--older-than", "0s"]).exits(2).says("would remove all of this log");
    centre.run(&["prune", FLEET, "--older-than", "0s", "--yes"]).exits(0).says("roster.jsonl now declares");
    assert_eq!(
        files_below(&centre.path("fleet/machines/job")),
        [centre.path("fleet/machines/job/status1.json")]
    );
    ash.work("four");
    ash.ship();
    assert_eq!(centre.calls(&[]), ["ash echo ok"; 2]);
    centre.fleet(&[]).exits(0);
    centre.verify(&["--complete"]).exits(0).says("have expired");
    centre.verify(&["--since", "2020-01-01"]).exits(1).says("machine job: the rows of log 1");
    centre.run(&["pack", FLEET, "--out", "pack", "--vkey", &centre.vkey()]).exits(0);
}

#[test]
fn a_machine_cannot_have_its_rows_pruned_early_by_backdating_its_segments() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("one");
    ash.run(&["rotate"]).exits(0);
    let mut opening = ash.rows();
    opening[0]["ts"] = json!("2020-01-01T00:00:00Z");
    ash.write(LEDGER, chained(&opening));
    ash.ship();
    centre.run(&["prune", FLEET, "--older-than", "30d", "--yes"]).exits(0);
    assert_eq!(centre.calls(&[]), ["ash echo ok"]);
}

#[test]
fn a_restored_collector_has_a_finding_for_what_a_machine_that_it_forgot_has_dropped() {
    for (keeps, causes) in
        [("", &[][..]), ("keep-payloads = '0s'", &["copy_lost"]), ("keep-rows = '0s'", &["copy_lost"])]
    {
        let mut centre = Centre::new();
        copy_folder(&centre.path(FLEET), &centre.path("backup"));
        let mut ash = centre.machine_with("ash", &(sealing(&centre) + keeps));
        ash.work("one");
        ash.run(&["rotate"]).exits(0);
        a_second_between();
        ash.ship();
        let old_url = centre.url.clone();
        centre.kill();
        fs::remove_dir_all(centre.path(FLEET)).unwrap();
        fs::rename(centre.path("backup"), centre.path(FLEET)).unwrap();
        centre.start(&[]);
        // A real collector would be back at its address.
        let state = format!("{LEDGER}.shipped.state");
        ash.write(&state, ash.read(&state).replace(&old_url, &centre.url));
        ash.point_at(&centre.url);
        ash.ship();
        assert_eq!(centre.causes("ash"), causes, "{keeps}");
    }
}

#[test]
fn closing_drops_each_payload_though_another_shipper_has_sent_the_sessions_end() {
    let centre = Centre::new();
    let job = centre.machine_with("job", &(sealing(&centre) + "keep-payloads = '0s'"));
    job.offline(|| job.hook("PreToolUse", "a"));
    job.ship();
    let state = format!("{LEDGER}.shipped.state");
    let earlier = job.read(&state);
    job.offline(|| ["PostToolUse", "SessionEnd"].map(|event| job.hook(event, "a")));
    copy_folder(&job.path(format!("{LEDGER}.sealed")), &job.path("sealed"));
    job.ship();
    copy_folder(&job.path("sealed"), &job.path(format!("{LEDGER}.sealed")));
    job.write(&state, earlier);
    job.run(&["ship", "--close"]).exits(0);
    assert_eq!(side_files(&job, &format!("{LEDGER}.sealed")), 0);
}
