//! `pack`, and `verify` of one.

use std::fs;

use sha2::{Digest, Sha256};

use crate::periods::{FEBRUARY, pinned_after};
use crate::prune::since;
use crate::rotate::segment;
use crate::seal::{KEY, sealing};
use crate::support::*;
use crate::verdict::judge;

const ROWS: &str = "out/rows.jsonl";
const MANIFEST: &str = "out/pack.json";
const TWO_MONTHS: [&str; 4] = ["--since", "2026-01-15T12:00:02Z", "--until", "2026-03-15T12:00:00Z"];

fn pack(home: &Home, flags: &[&str]) -> Ran {
    let _ = fs::remove_dir_all(home.path("out"));
    home.run(&[&["pack", LEDGER, "--out", "out"], flags].concat())
}

/// Checks the pack where there is nothing else.
fn verify(home: &Home, flags: &[&str]) -> Ran {
    let other = Home::new();
    for path in files_below(&home.path("out")) {
        other.write(path.strip_prefix(home.path("")).unwrap(), fs::read(&path).unwrap());
    }
    other.run(&[&["verify", "--complete", "out"], flags].concat())
}

/// As a forger would.
pub fn mend_sums(home: &Home) {
    let line = |line: &str| {
        let name = line.split_once("  ").unwrap().1;
        format!("{}  {name}\n", hex::encode(Sha256::digest(home.read(format!("out/{name}")))))
    };
    home.write("out/SHA256SUMS", home.read("out/SHA256SUMS").lines().map(line).collect::<String>());
}

fn manifest(home: &Home) -> Value {
    serde_json::from_str(&home.read(MANIFEST)).unwrap()
}

#[test]
fn a_pack_holds_the_period_with_one_row_on_each_side_and_proves_it_with_nothing_else() {
    let (home, vkey) = pinned_after(&[4]);
    assert_eq!(pack(&home, &TWO_MONTHS).exits(0).says("packed 9 lines").err, "");
    assert_eq!(home.rows_of(ROWS), home.whole_log()[1..10]);
    let proven = "proves the period from 2026-01-15T12:00:02Z to 2026-03-15T12:00:00Z, by the checkpoint signed by example.com/test";
    let ran =
        verify(&home, &["--vkey", &vkey]).exits(0).says(proven).says("Intact and vouched for up to row 9");
    ran.says("1 session began before these rows").says("1 session still open after");
    verify(&home, &[]).exits(0).says("is not proven").says("--vkey");
    verify(&home, &[&["--vkey", &vkey][..], &FEBRUARY].concat()).exits(0);
    verify(&home, &["--vkey", &vkey, "--since", "2026-01-01"])
        .exits(3)
        .says("reaches beyond what this pack proves");
    let other_key = home.run(&["keygen", "--origin", "example.com/test", "--out", "other"]).out;
    verify(&home, &["--vkey", &other_key]).exits(1);

    // The calls of January and of March are the two rows outside the period.
    assert_eq!(home.run(&["report", "--json", "out"]).exits(0).json()["calls"], 1);
    assert_eq!(
        pick(&home.run(&["log", "--json", "out"]).exits(0).lines(), "tool_call", &["tool"]),
        ["tool-2"]
    );
    assert!(
        home.read("out/report.html").contains("tool-2")
            && home.read("out/README.txt").contains("tlog.CheckTree")
    );
    assert_eq!(home.run(&["report", "--json", ".", "--vkey", &vkey]).exits(0).json()["calls"], 4);
    for name in
        ["rows.jsonl", "rows.jsonl.checkpoint", "pack.json", "README.txt", "report.html", "SHA256SUMS"]
    {
        let name = format!("out/{name}");
        home.write(&name, format!("\u{feff}{}", home.read(&name).replace('\n', "\r\n")));
    }
    verify(&home, &["--vkey", &vkey]).exits(0).says(proven);
}

#[test]
fn every_period_of_a_log_gives_a_pack_that_verifies_and_holds_just_its_rows() {
    let (home, vkey) = pinned_after(&[2, 4]);
    let all = home.whole_log();
    let mut times: Vec<_> = all.iter().map(|row| row["ts"].as_str().unwrap()).collect();
    times.extend(["2025-01-01T00:00:00Z", "2026-02-20T00:00:00Z", "2027-01-01T00:00:00Z"]);
    times.sort_unstable();
    times.dedup();
    for (at, since) in times.iter().enumerate() {
        for until in times[at..].iter().step_by(3) {
            pack(&home, &["--since", since, "--until", until]).exits(0);
            let is_within = |row: &&Value| (*since..=*until).contains(&row["ts"].as_str().unwrap());
            let packed = home.rows_of(ROWS);
            assert!(packed.iter().filter(is_within).eq(all.iter().filter(is_within)), "{since} {until}");
            assert!(packed.len() <= all.iter().filter(is_within).count() + 2, "{since} {until}");
            home.run(&["verify", "--complete", "out", "--vkey", &vkey]).exits(0).says("this pack proves");
            fs::create_dir_all(home.path("all")).unwrap();
            fs::rename(home.path("out"), home.path(format!("all/{since} {until}").replace(':', ""))).unwrap();
        }
    }
    home.run(&["verify", "all", "--vkey", &vkey]).exits(0);
    home.run(&["verify", "all", LEDGER, "--vkey", &vkey]).exits(0);
}

#[test]
fn dropping_adding_or_changing_any_one_line_of_any_file_is_caught() {
    let (home, vkey) = pinned_after(&[4]);
    pack(&home, &TWO_MONTHS).exits(0);
    let sums = home.read("out/SHA256SUMS");
    for path in files_below(&home.path("out")) {
        let honest = home.read(&path);
        let lines: Vec<_> = honest.split_inclusive('\n').map(String::from).collect();
        // Only the list of hashes covers the page and the text, each line as any other.
        let step = if lines.len() > 50 { 40 } else { 1 };
        for at in (0..lines.len()).step_by(step) {
            let (before, line, after) = (lines[..at].concat(), &lines[at], lines[at + 1..].concat());
            let changed = if line.contains("ts\": \"2") {
                line.replace("ts\": \"2", "ts\":\"2")
            } else {
                format!("x{line}")
            };
            for middle in [String::new(), line.repeat(2), changed] {
                home.write(&path, format!("{before}{middle}{after}"));
                home.run(&["verify", "out", "--vkey", &vkey]).exits(1);
                if path.ends_with("rows.jsonl") {
                    let mut forged = manifest(&home);
                    let honest_manifest = home.read(MANIFEST);
                    forged["lines"] = home.read(ROWS).lines().count().into();
                    home.write(MANIFEST, forged.to_string());
                    mend_sums(&home);
                    home.run(&["verify", "out", "--vkey", &vkey]).exits(1);
                    home.write(MANIFEST, honest_manifest);
                    home.write("out/SHA256SUMS", &sums);
                }
            }
        }
        home.write(&path, honest);
    }
    verify(&home, &["--vkey", &vkey]).exits(0);
}

/// The forger has every hash right, since they are those of an honest pack of a shorter period.
#[test]
fn a_pack_that_was_trimmed_at_either_end_is_caught() {
    let (home, vkey) = pinned_after(&[4]);
    for (end, claimed, words) in [
        ("since", json!("2026-01-15T12:00:01Z"), "its first row does not come before"),
        ("since", Value::Null, "its first row does not come before"),
        ("until", json!("2026-03-15T12:00:01Z"), "its last row does not come after"),
        ("until", Value::Null, "truncated"),
    ] {
        pack(&home, &TWO_MONTHS).exits(0);
        let mut forged = manifest(&home);
        forged[end] = claimed;
        home.write(MANIFEST, forged.to_string());
        mend_sums(&home);
        verify(&home, &["--vkey", &vkey]).exits(1).says(words);
    }
}

#[test]
fn rows_that_no_checkpoint_covers_are_marked() {
    let (home, vkey) = pinned_after(&[2]);
    pack(&home, &[]).exits(0).says("no checkpoint covers lines 8 to 15; run pin --key first");
    assert_eq!(home.read("out/report.html").matches("no checkpoint</span>").count(), 2);
    assert!(home.read("out/README.txt").contains("NO CHECKPOINT covers those after line 7"));
    let ran = verify(&home, &["--vkey", &vkey]).exits(0).says("no checkpoint covers lines 8 to 15");
    ran.says("from the start to its last vouched row, of 2026-02-15T12:00:02Z");
    verify(&home, &["--vkey", &vkey, "--until", "2026-03-31"]).exits(3);
    pack(&home, &["--since", "2026-04-01", "--until", "2026-04-30"])
        .exits(0)
        .says("no row comes after the period");
    verify(&home, &["--vkey", &vkey]).exits(3).says("proves no part");
}

#[test]
fn pack_is_safe_on_a_ledger_that_is_being_written_rotated_and_pinned() {
    let (home, vkey) = crate::evidence::keyed();
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    let mut live = home.start(&["--auto-pin", "20", "--key", "key", "--rotate", "30k"]);
    live.echo(0);
    until("the session's rows", || (home.rows().len() > 5).then_some(()));
    let is_done = std::sync::atomic::AtomicBool::new(false);
    let ran: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            (1..3000)
                .take_while(|_| !is_done.load(std::sync::atomic::Ordering::Relaxed))
                .for_each(|call| live.echo(call))
        });
        let ran = (0..4).map(|_| (pack(&home, &[]), verify(&home, &["--vkey", &vkey]))).collect();
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        ran
    });
    for (packed, verified) in ran {
        packed.exits(0);
        verified.exits(0).says("1 session still open").says("this pack proves");
    }
}

#[test]
fn a_pruned_log_is_packed_from_what_is_left_and_a_damaged_one_not_at_all() {
    let (home, vkey) = pinned_after(&[4]);
    home.prune(&since(3), &[]).exits(0);
    pack(&home, &FEBRUARY).exits(1).says("have expired");
    pack(&home, &["--until", "2025-12-01"]).exits(1).says("have expired");
    assert!(!home.path("out").exists());
    pack(&home, &[]).exits(0).says("have expired");
    verify(&home, &["--vkey", &vkey])
        .exits(0)
        .says("proves the period from 2026-02-15T12:00:03Z to its last vouched row");

    home.run(&["pack", LEDGER, "--out", "out"]).exits(2).says("holds something else");
    for writer in [
        &["rotate"][..],
        &["pin", "--key", "key"],
        &["prune", "--older-than", "0s"],
        &["pack", "--out", "again"],
    ] {
        home.run(&[writer, &[ROWS]].concat()).exits(3);
    }
    home.write(segment(3), home.read(segment(3)).replace("\"tool\": ", "\"tool\":"));
    pack(&home, &[]).exits(1).says("not the log that its checkpoint was made of");
    fs::remove_file(home.path(segment(3))).unwrap();
    pack(&home, &[]).exits(1).says("is missing");
}

#[test]
fn a_pack_that_begins_where_the_pruned_rows_end_says_what_has_expired() {
    let (home, vkey) = pinned_after(&[4]);
    home.prune(&since(3), &[]).exits(0);
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    let verdict = || judge(&home, &["out", "--vkey", &vkey]).1;
    let says_expired = || {
        verdict()["tone"] == "calm" && verdict()["findings"].to_string().contains("segments 1 to 2, which")
    };
    // The row that declares the prune comes after this period.
    pack(&home, &["--until", "2026-03-31"]).exits(0);
    assert!(says_expired(), "{:#}", verdict());
    pack(&home, &[]).exits(0);
    let mut forged = manifest(&home);
    forged.as_object_mut().unwrap().remove("expired").unwrap();
    home.write(MANIFEST, forged.to_string());
    mend_sums(&home);
    assert!(says_expired(), "{:#}", verdict());
    pack(&home, &["--since", "2026-04-01"]).exits(0);
    assert_eq!(verdict()["tone"], "good");
}

#[test]
fn sealed_payloads_go_in_only_on_request_and_only_those_of_its_rows() {
    let (home, recipient) = sealing();
    let mut live = home.start(&["--seal", &recipient]);
    for (number, text) in ["before", "within", "after"].into_iter().enumerate() {
        live.send(call(1, "echo", json!({"text": text})));
        live.line();
        home.wait_for_calls(number + 1);
    }
    live.finish().exits(0);
    let mut rows = home.rows();
    for (row, day) in rows.iter_mut().zip(1..) {
        row["ts"] = json!(format!("2026-01-0{day}T00:00:00Z"));
    }
    home.write(LEDGER, chained(&rows));
    let day = ["--since", "2026-01-03", "--until", "2026-01-03"];
    pack(&home, &day).exits(0);
    assert!(!home.path("out/rows.jsonl.sealed").exists());
    pack(&home, &[&day[..], &["--payloads"]].concat()).exits(0);
    fs::remove_dir_all(home.path("seam.jsonl.sealed")).unwrap();
    let opened = Value::from_iter(crate::seal::unsealed(&home, KEY).into_values()).to_string();
    assert!(opened.contains("within") && !opened.contains("before") && !opened.contains("after"), "{opened}");
    home.run(&["log", "out", "--identity", KEY]).exits(0).says("within");
    home.run(&["erase", "out", "--identity", KEY, "--yes"]).exits(3).says("in a pack");
    verify(&home, &[]).exits(0);
}

#[test]
fn a_pin_covers_the_earlier_segments_in_a_pack_too() {
    let (home, _) = pinned_after(&[4]);
    pack(&home, &[]).exits(0);
    home.run(&["verify", "out", "--witness", "pins"]).exits(0).says("this pack proves");
    let mut first = home.rows_of(segment(1));
    first[1]["tool"] = json!("other");
    home.write(ROWS, home.read(ROWS).replace(&home.read(segment(1)), &chained(&first)));
    mend_sums(&home);
    home.run(&["verify", "out", "--witness", "pins"]).exits(1).says("line 4: chain mismatch");
}

#[test]
fn each_pack_of_a_set_is_held_against_the_pins_of_its_log() {
    let (home, _) = pinned_after(&[1, 2, 3, 4]);
    home.run(&["pack", LEDGER, "--until", "2026-02-28", "--out", "all/early"]).exits(0);
    home.run(&["pack", LEDGER, "--since", "2026-03-01", "--out", "all/late"]).exits(0);
    let verified = home.run(&["verify", "all", "--witness", "pins"]).exits(0);
    assert_eq!(verified.out.matches("this pack proves").count(), 2);
}

#[test]
fn packs_that_adjoin_count_each_call_once_and_those_that_overlap_say_so() {
    let (home, vkey) = pinned_after(&[4]);
    for (name, since, until) in
        [("a", "01-01", "01-31"), ("b", "02-01", "02-28"), ("c", "02-01", "03-31"), ("d", "01-01", "02-28")]
    {
        let [since, until] = [since, until].map(|day| format!("2026-{day}"));
        home.run(&["pack", LEDGER, "--since", &since, "--until", &until, "--out", name]).exits(0);
    }
    let report = |packs: &[&str], until| {
        home.run(&[&["report", "--vkey", &vkey, "--since", "2026-01-01", "--until", until], packs].concat())
    };
    assert!(!report(&["a", "b"], "2026-02-28").exits(0).says("Tools (2 calls)").out.contains("twice"));
    report(&["a", "b"], "2026-03-31").exits(3).says("reaches beyond");
    report(&["d", "c"], "2026-03-31").exits(0).says("count twice");
    home.run(&["log", "d", "c"]).exits(0).says("come twice");
    home.write("a/rows.jsonl", home.read("a/rows.jsonl").split_inclusive('\n').take(2).collect::<String>());
    home.run(&["log", "a"]).exits(1).says("it has 2 lines, and was made with 4");
}

#[test]
fn a_hole_between_packs_and_a_pack_of_another_history_are_named_with_their_period() {
    let (home, vkey) = pinned_after(&[4]);
    let pack = |ledger, out, since: &str, until: &str| {
        let [since, until] = [since, until].map(|day| format!("2026-{day}"));
        home.run(&["pack", ledger, "--since", &since, "--until", &until, "--out", out]).exits(0);
    };
    let verify = |paths: &[&str]| home.run(&[&["verify", "--vkey", &vkey], paths].concat());
    pack(LEDGER, "january", "01-01", "01-31");
    pack(LEDGER, "march", "03-01", "03-31");
    let hole = "holds the period from 2026-02-01T00:00:00Z to 2026-02-28T23:59:59Z";
    verify(&["march", "january"]).exits(0).says(hole).says("not everything was checked");
    assert!(!verify(&["march", "january", LEDGER]).exits(0).out.contains(hole));

    // The key's holder signs a second history, which begins as the first does.
    let forge = |name: &str, rows: &[Value]| {
        home.write(name, home.read(segment(1)));
        let added = chained(&[&home.rows_of(segment(1))[..], rows].concat());
        home.append(name, &added.split_inclusive('\n').skip(3).collect::<String>());
        fs::remove_file(home.path("key.state")).unwrap();
        home.run(&["pin", name, "--key", "key"]).exits(0);
    };
    let notice = |day| row("notice", &format!("2026-{day}T00:00:00Z"), json!({"session": null}));
    forge("other.jsonl", &[notice("02-02"), notice("04-02")]);
    pack("other.jsonl", "february", "02-01", "02-28");
    pack("other.jsonl", "empty-march", "03-01", "03-31");
    verify(&["january", "february"])
        .exits(1)
        .says("within the period from 2026-01-01T00:00:00Z to 2026-02-28T23:59:59Z");
    verify(&["march", "empty-march"])
        .exits(1)
        .says("within the period from 2026-03-01T00:00:00Z to 2026-03-31T23:59:59Z");
    verify(&[LEDGER, "february"]).exits(1).says("contradict each other");
    home.run(&["verify", "january", "february"]).exits(0).says("give its key with --vkey");
}

#[test]
fn a_second_idle_period_in_a_row_is_proven_after_rotate_and_pin() {
    let (home, vkey) = pinned_after(&[]);
    home.rotate();
    let mut opening = home.rows();
    opening[0]["ts"] = json!("2026-06-01T00:00:00Z");
    home.write(LEDGER, chained(&opening));
    home.run(&["rotate", LEDGER]).exits(0).says("closed 0 rows");
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    for [since, until] in
        [["2026-05-01", "2026-05-31"], ["2026-06-01", "2026-06-30"], ["2026-07-01", "2026-07-31"]]
    {
        let period = ["--since", since, "--until", until];
        assert_eq!(pack(&home, &period).exits(0).err, "");
        verify(&home, &[&["--vkey", &vkey][..], &period].concat()).exits(0);
    }
    home.prune(&since(8), &[]).exits(0);
    home.run(&["verify", "--complete", LEDGER, "--vkey", &vkey]).exits(0).says("segments 1 to 5");
}

/// Windows takes no time zone from the environment.
#[cfg(unix)]
#[test]
fn an_auditor_who_types_the_packers_dates_in_another_time_zone_is_told_both_zones() {
    let (home, vkey) = pinned_after(&[4]);
    let in_zone = |zone, words: &[&str]| run(home.command(words).env("TZ", zone), b"");
    in_zone("EST5", &[&["pack", LEDGER, "--out", "out"][..], &FEBRUARY].concat()).exits(0);
    let verify =
        |zone, period: &[&str]| in_zone(zone, &[&["verify", "out", "--vkey", &vkey], period].concat());
    verify("EST5", &FEBRUARY).exits(0);
    verify("IST-5:30", &FEBRUARY)
        .exits(3)
        .says("read in UTC+05:30, and the pack's days fit UTC-05:00")
        .says("--since 2026-02-01T05:00:00Z");
    verify("PST8", &FEBRUARY[2..]).exits(3).says("read in UTC-08:00").says("--until 2026-03-01T04:59:59Z");
    verify("PST8", &["--since", "2026-02-01T05:00:00Z", "--until", "2026-03-01T04:59:59Z"]).exits(0);
    verify("EST5", &["--since", "2026-01-31"]).exits(3).says("ask for a pack of the rest");
}

#[test]
fn the_row_after_the_period_begins_no_session() {
    let home = Home::new();
    home.add_month(1);
    home.append(LEDGER, "{\"torn");
    home.record(&[], "");
    pack(&home, &["--until", "2026-01-31"]).exits(0);
    assert_eq!(home.rows_of(ROWS).pop().unwrap()["kind"], "torn_line");
    verify(&home, &[]).exits(0).says("within 1 session, nothing missing");
}

#[test]
fn a_pack_names_each_call_that_had_no_row_yet_and_is_judged_in_full() {
    let hook = |home: &Home, name| {
        let event =
            json!({"session_id": "s", "hook_event_name": name, "tool_use_id": "a", "tool_name": "Destroy"});
        run(&mut home.command(&["hook", "claude-code", "--ledger", LEDGER]), event.to_string().as_bytes())
            .exits(0);
    };
    let killed_recorder = |home: &Home| {
        let mut live = Live::spawn(home.recorder(&[]).arg("--mute"));
        live.send(call(1, "Destroy", json!({})));
        live.say(b"\n");
        live.kill();
    };
    let jobs: [&dyn Fn(&Home); 2] = [&|home| hook(home, "PreToolUse"), &killed_recorder];
    for job in jobs {
        let (home, vkey) = crate::evidence::keyed();
        let pack = |out| {
            home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
            home.run(&["pack", LEDGER, "--out", out])
        };
        job(&home);
        pack("early").exits(0).says("a call of Destroy");
        home.run(&["verify", "early", "--vkey", &vkey])
            .exits(3)
            .says("a call of Destroy")
            .says("had no row yet");
        assert!(home.read("early/report.html").contains("a call of Destroy"));

        hook(&home, "SessionEnd");
        home.record(&[], "");
        pack("late").exits(0);
        home.run(&["verify", "late", "--vkey", &vkey]).exits(0);
        home.run(&["log", "late"]).exits(0).says("Destroy");

        home.record(&["--max-frame", "9"], CALL);
        pack("gap").exits(0).says("oversize");
        home.run(&["verify", "gap", "--vkey", &vkey]).exits(1).says("oversize");
    }
}

#[test]
fn following_a_pack_from_the_middle_of_a_log_gives_its_rows_and_no_alarm() {
    let (home, _) = pinned_after(&[4]);
    pack(&home, &TWO_MONTHS).exits(0);
    let logged = home.run(&["log", "out"]).exits(0).says("tool-2").out;
    let mut follower = Live::spawn(&mut home.command(&["log", "-f", "out"]));
    for line in logged.lines() {
        assert!(follower.line().split_whitespace().eq(line.split_whitespace()), "{line}");
    }
    follower.child.kill().unwrap();
    let rest = follower.finish();
    assert_eq!([rest.out, rest.err], ["", ""]);
}
