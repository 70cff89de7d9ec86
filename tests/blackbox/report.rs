//! `report`. `tests/interop/test_page.py` opens its page in a browser.

use crate::support::*;

fn report(home: &Home, paths: &[&str]) -> Value {
    home.run(&[&["report", "--json"], paths].concat()).exits(0).json()
}

fn changes(report: &Value) -> Vec<String> {
    let words = |change: &Value| {
        format!("{} {}", change["change"].as_str().unwrap(), change["tool"].as_str().unwrap())
    };
    report["tool_changes"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn a_reordering_is_no_change_and_a_new_description_is() {
    let home = Home::new();
    home.transcript("2025-paged-tool-lists", &["--server", "a"]);
    home.transcript("2026-listen", &["--server", "b"]);
    assert_eq!(changes(&report(&home, &[LEDGER])), ["changed send_mail", "added wire_money"]);
    home.run(&["report", LEDGER]).exits(0).says("send_mail");
}

#[test]
fn changes_are_found_within_each_log_in_time_order_and_a_partial_listing_removes_nothing() {
    let home = Home::new();
    let listing = |day: u32, tools: Value, last: bool| {
        chained(&[row(
            "tools_list",
            &format!("2026-01-0{day}T00:00:00Z"),
            json!({"tools": tools, "last_page": last}),
        )])
    };
    home.write("all/x.jsonl.2", listing(1, json!(["a", "b"]), true));
    home.write("all/x.jsonl.1", listing(2, json!(["a"]), false));
    home.write("all/x.jsonl", listing(3, json!(["a", "c"]), true));
    home.write("all/another-machine.jsonl", listing(2, json!(["d"]), true));
    let found = report(&home, &["all"]);
    assert!(found["tool_changes"][0]["file"].as_str().unwrap().ends_with("x.jsonl"));
    assert_eq!(
        (changes(&found), &found["tool_changes"][1]["ts"]),
        (vec!["added c".into(), "removed b".into()], &json!("2026-01-03T00:00:00Z"))
    );
}

#[test]
fn an_empty_cursor_ends_a_listing_unless_the_client_follows_it() {
    let home = Home::new();
    let ask = |params: Value| format!("> {}", json!({"id": 1, "method": "tools/list", "params": params}));
    let page = |names: &[&str], cursor: Option<&str>| {
        let tools: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
        format!("< {}", json!({"id": 1, "result": {"tools": tools, "nextCursor": cursor}}))
    };
    home.play(&[], &[ask(json!({})), page(&["a"], Some(""))]);
    home.play(&[], &[ask(json!({})), page(&["a", "new"], Some(""))]);
    home.play(
        &[],
        &[ask(json!({})), page(&["a"], Some("")), ask(json!({"cursor": ""})), page(&["new"], None)],
    );
    assert_eq!(changes(&report(&home, &[LEDGER])), ["added new"]);
}

#[test]
fn a_killed_call_and_its_session_are_dated_by_when_they_happened() {
    let home = Home::new();
    let recovered = "2026-03-04T08:00:00Z";
    let call = json!({"seq": 2, "tool": "t", "started": "2026-03-03T10:00:07.000Z", "status": "unanswered", "reason": "session_ended:recorder_killed"});
    let rows = [
        row("session_begin", "2026-03-03T10:00:00Z", json!({"seq": 1})),
        row("tool_call", recovered, call),
        row("session_end", recovered, json!({"seq": 3, "reason": "recorder_killed", "unanswered": 1})),
    ];
    home.write(LEDGER, chained(&rows));
    let found = report(&home, &["--html", "page", LEDGER]);
    assert_eq!(
        [&found["latest_unanswered"][0]["ts"], &found["servers"][0]["last"]],
        ["2026-03-03T10:00:07Z"; 2]
    );
    let page = home.read("page");
    assert!(page.contains("7.0 s") && !page.contains("22.0 h"));
}

#[test]
fn calls_failures_and_percentiles() {
    let home = Home::new();
    let status = |ms| ["error", "ok"][usize::from(ms % 10 > 0)];
    let mut rows: Vec<_> = (1..=100)
        .map(|ms| {
            row("tool_call", "2026-01-01T00:00:00Z", json!({"tool": "t", "ms": ms, "status": status(ms)}))
        })
        .collect();
    rows.push(row(
        "tool_call",
        "2026-01-02T00:00:00Z",
        json!({"tool": "t", "ms": 99_999, "status": "unanswered"}),
    ));
    home.write(LEDGER, chained(&rows));
    let found = report(&home, &[LEDGER]);
    assert_eq!(
        ["calls", "errors", "unanswered", "p50_ms", "p95_ms"].map(|key| found["tools"][0][key].clone()),
        [101, 10, 1, 50, 95]
    );
    let server = json!({"server": "shop", "seam": "mcp-stdio", "sessions": 1, "calls": 101, "first": "2026-01-01T00:00:00Z", "last": "2026-01-02T00:00:00Z"});
    assert_eq!((&found["servers"], &found["latest_unanswered"][0]["line"]), (&json!([server]), &json!(101)));
}

#[test]
fn a_task_counts_under_its_real_end_whatever_the_order_of_the_files() {
    let home = Home::new();
    let rows = home.transcript("2026-tasks", &[]);
    home.write("early", chained(&rows[..6]));
    home.write("late", chained(&rows[6..]));
    for paths in [&[LEDGER][..], &["late", "early"]] {
        let found = report(&home, paths);
        assert_eq!(
            ["calls", "succeeded", "errors", "cancelled", "open_tasks", "sessions"]
                .map(|key| found[key].clone()),
            [5, 2, 2, 1, 0, 1]
        );
    }
}

#[test]
fn the_page_escapes_text_states_its_cap_and_overwrites_no_ledger() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(2100) + &call(2, "</script><img src=x>", json!({})));
    home.run(&["report", "--html", "page.html", LEDGER]).exits(0);
    let page = home.read("page.html");
    assert!(
        page.contains("latest 2,000 of 2,101 calls")
            && !page.contains("<img")
            && page.matches("</script>").count() == 1
    );
    home.run(&["report", "--html", "page.html", LEDGER]).exits(0);
    home.run(&["report", "--html", LEDGER, LEDGER]).exits(2).says("would be lost");
}

#[test]
fn rows_with_fields_of_any_type_break_no_reader() {
    let home = Home::new();
    let mut random = fastrand::Rng::with_seed(7);
    let mut rows = home.transcript("2026-tasks", &[]);
    let odd = [
        json!(null),
        json!(-1),
        json!(u64::MAX),
        json!(""),
        json!([1]),
        json!({"name": 1}),
        json!("0000-01-01T00:00:00Z"),
        json!("9999-12-31T23:59:59Z"),
    ];
    for index in 0..3000 {
        let mut row = rows[index % 16].clone();
        let values = row.as_object_mut().unwrap().values_mut();
        for (at, value) in values.filter(|_| random.u8(..5) == 0).enumerate() {
            *value = odd[(at + index) % odd.len()].clone();
        }
        rows.push(row);
    }
    home.write(LEDGER, chained(&rows));
    for reader in [
        &["verify"][..],
        &["log"],
        &["report", "--html", "page"],
        &["report", "--json"],
        &["export", "--format", "csv"],
        &["export", "--format", "otlp"],
    ] {
        // The odd values of `seq` look like rows that were removed.
        let judges_sessions = ["verify", "report"].contains(&reader[0]);
        home.run(&[reader, &[LEDGER]].concat()).exits(judges_sessions.into());
    }
}
