//! What a machine says of rows that the collector has already, and harms that come more than once.

use super::serving::Client;
use super::*;

/// A client that has shipped one honest session, of which the result has the rows.
fn client_with_a_session(centre: &Centre) -> (Client<'_>, Home) {
    let (client, home) = (Client::enrol(centre, "ash"), Home::new());
    home.record(&[], call(1, "echo", json!({})));
    let rows = home.read(LEDGER);
    client.ship(json!({}), rows.as_bytes());
    client.ship(json!({"log": 1, "is_complete": true}), rows.split_once('\n').unwrap().1.as_bytes());
    (client, home)
}

#[test]
fn an_opening_row_that_misdates_shipped_rows_is_a_finding_and_lets_nothing_expire() {
    let centre = Centre::new();
    let (client, home) = client_with_a_session(&centre);
    home.run(&["rotate", LEDGER]).exits(0);
    let (mut opening, long_ago) = (home.rows().remove(0), "2020-01-01T00:00:00Z");
    opening["ts"] = json!(long_ago);
    ["previous_period", "earlier_period"]
        .into_iter()
        .for_each(|key| opening[key] = json!([long_ago, long_ago]));
    let forged = chained(&[opening]);
    assert_eq!(client.ship(json!({"log": 1, "opens_segment": true}), forged.as_bytes()).0, 200);
    client.send(json!({"kind": "close"}), b"");
    assert_eq!(centre.causes("ash"), ["chain_broken"]);
    centre.verify(&["--since", "1h"]).exits(1);
    centre.run(&["prune", FLEET, "--older-than", "180d", "--yes"]);
    assert_eq!(centre.calls(&[]), ["ash echo ok"]);
}

#[test]
fn a_begun_call_stays_if_its_row_tells_of_another() {
    let (centre, home) = (Centre::new(), Home::new());
    home.record(&[], call(1, "echo", json!({})));
    let (client, rows, mut begun) = (Client::enrol(&centre, "ash"), home.read(LEDGER), home.rows().remove(1));
    (begun["tool"], begun["status"]) = (json!("drop_table"), json!("open"));
    client.ship(json!({}), rows.as_bytes());
    client.ship(json!({"log": 1, "begun_calls": [begun.to_string()]}), b"");
    client.ship(json!({"log": 1}), rows.split_once('\n').unwrap().1.as_bytes());
    assert_eq!(centre.causes("ash"), ["call_withdrawn"]);
    assert!(centre.calls(&[]).contains(&"ash drop_table open".into()));
}

#[test]
fn a_line_that_is_no_row_needs_attention_and_is_a_finding_unless_the_next_declares_it() {
    let centre = Centre::new();
    let (client, _) = client_with_a_session(&centre);
    client.ship(json!({"log": 1}), b"junk\n");
    centre.fleet(&[]).exits(1).says("ends in a line that is no row");
    client.ship(json!({"log": 1}), b"{}\n");
    assert_eq!(centre.causes("ash"), ["chain_broken"]);
}

#[test]
fn a_repeated_shipment_does_not_say_anew_that_the_machine_has_no_further_row() {
    let centre = Centre::new();
    let (client, _) = client_with_a_session(&centre);
    let version = &client.hello("l")["version"];
    let heartbeat =
        json!({"kind": "shipment", "ledger": "l", "log": 1, "version": version, "is_complete": true});
    for is_stale in [false, true] {
        assert!(client.send(heartbeat.clone(), b"").1.contains(&format!("\"is_stale\":{is_stale}")));
    }
}

#[test]
fn a_machine_that_records_again_after_its_close_owes_the_time_since_until_it_has_shipped_all() {
    let centre = Centre::new();
    let (client, home) = client_with_a_session(&centre);
    client.send(json!({"kind": "close"}), b"");
    let (before, time) = (home.read(LEDGER).len(), a_second_between());
    let check = || centre.verify(&["--since", &time, "--until", &time]);
    check().exits(0);
    home.record(&[], "");
    client.ship(json!({"log": 1}), &home.read(LEDGER).as_bytes()[before..]);
    check().exits(3);
    client.ship(json!({"log": 1, "is_complete": true}), b"");
    check().exits(0);
}

#[test]
fn a_harm_that_comes_again_puts_its_own_time_in_doubt() {
    let centre = Centre::new();
    let ash = centre.machine_with("ash", &sealing(&centre));
    let lose_payloads = || {
        ash.work("lost");
        fs::remove_dir_all(ash.path(format!("{LEDGER}.sealed"))).unwrap();
        ash.ship();
    };
    ash.work("kept");
    ash.ship();
    lose_payloads();
    let time = a_second_between();
    lose_payloads();
    lose_payloads();
    centre.verify(&["--since", &time]).exits(1);
    assert_eq!(centre.causes("ash"), ["payloads_missing"; 2]);
}

#[test]
fn a_log_that_was_gone_and_came_back_is_missed_again() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("one");
    ash.ship();
    fs::rename(ash.path(LEDGER), ash.path("away")).unwrap();
    ash.ship();
    a_second_between();
    fs::rename(ash.path("away"), ash.path(LEDGER)).unwrap();
    ash.ship();
    centre.fleet(&["--accept", "ash"]).exits(0);
    fs::remove_file(ash.path(LEDGER)).unwrap();
    ash.work("two");
    ash.ship();
    assert!(centre.causes("ash").contains(&json!("log_replaced")));
}
