//! Witnesses that are down, slow or wrong. `tests/interop/test_evidence.py` has a real one.

use std::io::Read;

use crate::evidence::{CHECKPOINT, keyed};
use crate::mock::{Mock, respond};
use crate::support::*;

const WITNESS: &str = "example.com/witness+21457d9f+BIE5dw6ofRdfVqNUZsNMfszLjYqRtO43ol32D1uPybOU";

fn trusting(mock: &Mock, quorum: &str) -> Home {
    let (home, vkey) = keyed();
    home.write("policy", format!("log {vkey}\nwitness w {WITNESS} {}\nquorum {quorum}\n", mock.url));
    home
}

const PIN: [&str; 6] = ["pin", LEDGER, "--key", "key", "--trust", "policy"];
const VERIFY: [&str; 4] = ["verify", LEDGER, "--trust", "policy"];

#[test]
fn a_witness_that_gives_nothing_is_never_exit_0() {
    let replayed =
        std::fs::read_to_string(data("seq-2.tlog-proof")).unwrap().lines().last().unwrap().to_owned() + "\n";
    for (status, body) in
        [(0, String::new()), (500, String::new()), (404, String::new()), (200, replayed), (409, "x".into())]
    {
        let mock = Mock::start(move |_, _, stream| {
            if status > 0 {
                respond(stream, status, "", &body);
            }
        });
        let home = trusting(&mock, "none");
        home.run(&PIN).exits(3).says("witness w did not cosign");
        assert_eq!(home.read(CHECKPOINT).matches('—').count(), 1);
        home.run(&VERIFY).exits(3).says("could not be asked");
        let asked = mock.seen().len();
        home.run(&[&VERIFY[..], &["--offline"]].concat()).exits(0).says("no witness was asked");
        assert_eq!(mock.seen().len(), asked);
        home.write("policy", home.read("policy").replace("quorum none", "quorum w"));
        home.run(&[&VERIFY[..], &["--offline"]].concat()).exits(1).says("quorum");
    }
}

#[test]
fn a_witness_that_has_seen_another_ledger_stops_the_pin_without_a_loop() {
    for (status, body, word, requests) in [
        (409, "9\n", "truncated", 1),
        (422, "", "rewritten", 1),
        (409, "", "rewritten", 1),
        (409, "5\n", "rewritten", 2),
    ] {
        let mock = Mock::start(move |_, _, stream| respond(stream, status, "", body));
        let home = trusting(&mock, "none");
        home.run(&PIN).exits(1).says(word);
        assert_eq!((mock.seen().len(), home.path(CHECKPOINT).exists()), (requests, false));
        home.run(&PIN[..4]).exits(0);
        home.run(&VERIFY).exits(1).says(word);
    }
}

#[test]
fn a_witness_that_never_answers_holds_up_neither_traffic_nor_pins_nor_the_exit() {
    let mock = Mock::start(|_, _, mut stream| drop(stream.read(&mut [0])));
    let home = trusting(&mock, "w");
    let mut live = home.start(&["--auto-pin", "1", "--key", "key", "--trust", "policy"]);
    until("the witness to be asked", || mock.seen().pop());
    (0..20).for_each(|n| live.echo(n));
    live.finish().exits(0).says("a witness did not answer");
    assert!(home.read(CHECKPOINT).contains("\n27\n"));
}

#[test]
fn a_key_of_a_type_that_we_lack_is_named_and_ignored_unless_the_quorum_needs_it() {
    let (home, vkey) = keyed();
    // Type 06, and the 1,312 bytes of an ML-DSA-44 key with a little to spare.
    let foreign = format!("example.com/pq+01020304+BgAA{}", "AAAA".repeat(437));
    let policy = |quorum: &str| format!("log {vkey}\nlog {foreign}\nwitness pq {foreign}\nquorum {quorum}\n");
    home.write("policy", policy("none"));
    home.run(&PIN).exits(0).says("'example.com/pq' has type 06");
    home.run(&VERIFY).exits(0).says("'example.com/pq' has type 06").says("ignored");
    home.write("policy", policy("pq"));
    home.run(&VERIFY)
        .exits(2)
        .says("its quorum needs a witness that cannot be checked")
        .says("example.com/pq");
}
