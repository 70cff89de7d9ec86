//! Ledgers that are shared, locked, torn, replaced, full or unusable.

use std::fs;

use crate::support::*;

#[test]
fn the_default_ledger_depends_on_the_home_folder_alone() {
    let home = Home::new();
    let mut command = home.command(&[&["--"], &SERVER[..]].concat());
    run(
        command.env("XDG_STATE_HOME", home.path("xdg")).env("LOCALAPPDATA", home.path("xdg")),
        CALL.as_bytes(),
    )
    .exits(0);
    assert_eq!(home.rows_of(home.default_ledger()).len(), 3);
    home.run(&["verify"]).exits(0).says("3 rows");
}

#[test]
fn an_unusable_ledger_falls_back_to_the_default_with_one_line() {
    for asked in ["folder", "file/seam.jsonl", "${NOT_SET}/a.jsonl", "packed.gz"] {
        let home = Home::new();
        home.write("folder/x", "");
        home.write("file", "");
        home.write("packed.gz", b"\x1f\x8b\x08");
        let ran = home.record(&["--ledger", asked], call(1, "echo", json!({})));
        assert_eq!((ran.lines().len(), ran.err.lines().count()), (1, 1), "{}", ran.err);
        assert_eq!(
            pick(&home.rows_of(home.default_ledger()), "session_begin", &["ledger_requested"]),
            [asked]
        );
    }
}

#[cfg(unix)]
#[test]
fn a_relative_ledger_never_lands_in_the_root() {
    let home = Home::new();
    run(home.recorder(&["--ledger", "proc/a.jsonl"]).current_dir("/"), b"")
        .exits(0)
        .says("working directory is the root");
    assert_eq!(home.rows_of(home.default_ledger()).len(), 2);
}

#[test]
fn with_no_usable_ledger_at_all_traffic_still_flows() {
    let home = Home::new();
    home.write("file", "");
    let mut command = home.recorder(&["--ledger", "file/a"]);
    command.env("HOME", home.path("file")).env("USERPROFILE", home.path("file"));
    assert_eq!(
        run(&mut command, CALL.as_bytes()).exits(0).says("3 rows could not be written").lines().len(),
        1
    );
    #[cfg(target_os = "linux")]
    {
        let ledgers = ["file/a", "file/.local/state/arcaeon-adapter/seam.log.jsonl"];
        let stems = ledgers.map(|ledger| shared_memory_stem(&home.path(ledger)));
        let is_own =
            |path: &std::path::PathBuf| stems.iter().any(|stem| path.to_string_lossy().starts_with(stem));
        let markers = fs::read_dir("/dev/shm").unwrap().map(|entry| entry.unwrap().path()).filter(is_own);
        assert_eq!(markers.map(|marker| fs::remove_file(marker).unwrap()).count(), 1);
    }
}

#[test]
fn variables_in_the_path_are_expanded_and_folders_made() {
    for asked in ["~/new/a.jsonl", "${HOME}/new/a.jsonl", "$HOME/new/a.jsonl", r"%APPDATA%\a.jsonl"] {
        let home = Home::new();
        assert_eq!(
            run(home.recorder(&["--ledger", asked]).env("APPDATA", home.path("new")), b"").exits(0).err,
            ""
        );
        assert_eq!(
            (home.rows_of("new/a.jsonl").len(), fs::read_dir(home.path("")).unwrap().count()),
            (2, 1),
            "{asked}"
        );
        #[cfg(unix)]
        for (name, mode) in [("new", 0o700), ("new/a.jsonl", 0o600), ("new/a.jsonl.lock", 0o600)] {
            assert_eq!(
                std::os::unix::fs::MetadataExt::mode(&home.path(name).metadata().unwrap()) & 0o777,
                mode
            );
        }
    }
}

#[test]
fn sixteen_recorders_make_one_chain() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                let mut live = home.start(&[]);
                (0..200).for_each(|n| live.echo(n));
                live.finish().exits(0);
            });
        }
    });
    // On a loaded machine, one of them may have left its last rows to the next.
    home.record(&[], "");
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"; 3200]);
    home.complete().exits(0).says("17 sessions");
}

#[cfg(unix)]
#[test]
fn a_link_and_its_target_share_a_lock() {
    let home = Home::new();
    std::os::unix::fs::symlink(LEDGER, home.path("link")).unwrap();
    let lock = home.lock();
    home.record(&["--ledger", "link"], CALL);
    assert_eq!(home.read(LEDGER), "");
    drop(lock);
    home.record(&[], "");
    assert_eq!(of(&home.verified(), "tool_call").len(), 1);
}

#[test]
fn while_the_lock_is_held_traffic_flows_and_nothing_is_appended() {
    let home = Home::new();
    let mut live = home.start(&[]);
    let (lock, before) = (home.lock(), home.read(LEDGER));
    (0..100).for_each(|n| live.echo(n));
    let mut stderr = std::io::BufReader::new(live.child.stderr.take().unwrap());
    let mut warning = String::new();
    std::io::BufRead::read_line(&mut stderr, &mut warning).unwrap();
    assert!(warning.contains("holds its lock") && home.read(LEDGER) == before, "{warning}");
    drop(lock);
    home.wait_for_calls(100);
    live.finish().exits(0);
    assert_eq!(std::io::read_to_string(stderr).unwrap(), "");
    home.complete().exits(0);
}

#[test]
fn rows_that_the_exit_could_not_write_are_left_to_the_next_recorder() {
    let home = Home::new();
    let lock = home.lock();
    assert_eq!(home.record(&[], call(1, "echo", json!({}))).err.lines().count(), 1);
    drop(lock);
    home.complete().exits(3).says("the next recorder");
    home.record(&[], "");
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_call", &["status"]), ["ok"]);
    assert_eq!(pick(&rows, "session_end", &["reason"]), ["child_exit"; 2]);
    home.complete().exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_fills_at_any_byte_of_a_row_and_then_frees_loses_nothing() {
    let home = Home::new();
    let mut live = home.start(&[]);
    let size = || home.path(LEDGER).metadata().unwrap().len();
    let rooms: Vec<_> = (1..440).step_by(37).chain(440..520).collect();
    for (n, room) in rooms.iter().enumerate() {
        let full = size() + room;
        limit_file_size(&live, full);
        (0..2).for_each(|_| live.echo(7));
        until("a full disk", || (size() == full).then_some(()));
        limit_file_size(&live, libc::RLIM_INFINITY);
        home.wait_for_calls(2 * n + 2);
    }
    assert_eq!(live.finish().exits(0).err.lines().count(), 1);
    assert_eq!(
        pick(&home.verified(), "tool_call", &["call"]),
        (1..=2 * rooms.len()).map(|n| n.to_string()).collect::<Vec<_>>()
    );
    home.complete().exits(0).says("torn");
}

#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_fills_in_a_flood_of_calls_loses_nothing() {
    let home = Home::new();
    let mut live = home.start(&[]);
    limit_file_size(&live, 12_000_000);
    live.flood(30_000, 30_000);
    live.finish().exits(0).says("cannot write");
    until("recovery", || home.record(&[], "").code.filter(|_| home.inflight().is_empty()));
    let expected: Vec<_> = (0..30_000).map(|id| format!("{id} ok")).collect();
    assert!(pick(&home.verified(), "tool_call", &["rpc_id", "status"]) == expected);
    home.complete().exits(0);
}

#[test]
fn a_replaced_ledger_starts_with_a_notice_of_the_old_ones_last_chain_value() {
    let ways: [fn(&Home); 3] = [
        |home| fs::rename(home.path(LEDGER), home.path("gone")).unwrap(),
        |home| fs::remove_file(home.path(LEDGER)).unwrap(),
        |home| home.write(LEDGER, ""),
    ];
    for (way, replace) in ways.into_iter().enumerate() {
        let home = Home::new();
        let mut live = home.start(&[]);
        if way < 2 {
            home.record(&[], "");
        }
        let old = home.read(LEDGER);
        let last = home.rows().pop().unwrap();
        replace(&home);
        live.echo(1);
        live.finish().exits(0);
        let first = &home.verified()[0];
        assert_eq!((&first["kind"], &first["previous_chain"]), (&json!("ledger_replaced"), &last["chain"]));
        home.complete().exits(1).says("replaced");
        home.write("old", old);
        home.run(&["verify", "--complete", "old", LEDGER]).exits(0);
        home.run(&["verify", "--complete", LEDGER, "old"]).exits(0);
        home.run(&["verify", "--complete", "old"]).exits(1).says("no session_end");
    }
}

#[test]
fn torn_lines_stay_and_are_named_by_a_notice() {
    for (torn, named) in [
        ("{\"evt\": \"too", "{\"evt\": \"too"),
        ("{\"a\n\n{\"evt\": \"ledger_no\n", "{\"a\n{\"evt\": \"ledger_no"),
        ("\0\0\0", "\0\0\0"),
    ] {
        let home = Home::new();
        home.record(&[], "");
        home.append(LEDGER, torn);
        home.run(&["verify", LEDGER]).exits(1).says("line 3: unparseable");
        home.record(&[], "");
        assert_eq!(
            pick(&home.verified(), "ledger_notice", &["kind", "length", "digest"]),
            [format!("torn_line {} {}", named.len(), byte_digest(named.as_bytes()))]
        );
        home.complete().exits(0).says("line 3: torn");
        home.write(LEDGER, home.read(LEDGER).replacen(torn, &torn.replacen(['{', '\0'], "(", 1), 1));
        home.run(&["verify", LEDGER]).exits(1).says("line 3: unparseable");
    }
}

#[test]
fn the_chain_goes_on_from_a_last_row_of_any_length_or_ending() {
    let long = chained(&[json!({"text": "x".repeat(3 << 20)})]);
    for text in [
        long.clone(),
        long.trim_end().into(),
        long.replace('\n', "\r\n\r\n"),
        format!("\u{feff}{long}"),
        "\u{feff}".into(),
    ] {
        let home = Home::new();
        home.write(LEDGER, text);
        home.record(&[], "");
        assert!(of(&home.verified(), "ledger_notice").is_empty());
    }
}

/// Reading a terabyte would not end, so this passes only if the recorder reads the tail alone.
#[cfg(target_os = "linux")]
#[test]
fn start_up_reads_only_the_tail() {
    let home = Home::new();
    fs::File::create(home.path(LEDGER)).unwrap().set_len(1 << 40).unwrap();
    home.append(LEDGER, &format!("\n{}", chained(&[json!({})])));
    assert_eq!(home.record(&[], CALL).err, "");
    assert!(home.path(LEDGER).metadata().unwrap().len() > (1 << 40) + 1000);
}
