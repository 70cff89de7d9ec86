//! Ledgers, packs and proofs under a witness that cosigns.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest, Sha256};

use crate::evidence::{CHECKPOINT, keyed};
use crate::mock::{Mock, respond};
use crate::support::*;
use crate::verdict::judge;

const NAME: &str = "example.com/witness";
pub const TRUST: [&str; 2] = ["--trust", "policy"];
pub const PIN: [&str; 6] = ["pin", LEDGER, "--key", "key", "--trust", "policy"];

#[derive(Default)]
pub struct WitnessState {
    pub size: u64,
    pub root: String,
    pub is_down: bool,
    /// How far its clock is behind ours.
    pub seconds_behind: i64,
}

/// Starts a witness for one log, and writes the policy that needs it. It compares sizes and roots, and checks no proof.
pub fn witness(home: &Home, vkey: &str) -> Arc<Mutex<WitnessState>> {
    let key = SigningKey::from_bytes(&[7; 32]);
    let public = [&[4][..], key.verifying_key().as_bytes()].concat();
    let id = Sha256::digest([NAME.as_bytes(), b"\n", &public].concat())[..4].to_vec();
    let witness_key = format!("{NAME}+{}+{}", hex::encode(&id), STANDARD.encode(public));
    let shared = Arc::<Mutex<WitnessState>>::default();
    let state = shared.clone();
    let mock = Mock::start(move |request, _, stream| {
        let request = request.text();
        let [proof, note, _] = request.split("\n\n").collect::<Vec<_>>()[..] else { panic!("{request}") };
        let [_, size, root] = note.lines().collect::<Vec<_>>()[..] else { panic!("{request}") };
        let mut state = state.lock().unwrap();
        if state.is_down {
            respond(stream, 503, "", "");
        } else if proof.lines().next() != Some(&format!("old {}", state.size)) {
            respond(stream, 409, "", format!("{}\n", state.size));
        } else if size == state.size.to_string() && root != state.root {
            respond(stream, 422, "", "");
        } else {
            (state.size, state.root) = (size.parse().unwrap(), root.into());
            let time = chrono::Utc::now().timestamp() - state.seconds_behind;
            let signature = key.sign(format!("cosignature/v1\ntime {time}\n{note}\n").as_bytes());
            let line = STANDARD.encode([&id[..], &time.to_be_bytes(), &signature.to_bytes()].concat());
            respond(stream, 200, "", format!("— {NAME} {line}\n"));
        }
    });
    home.write("policy", format!("log {vkey}\nwitness w {witness_key} {}\nquorum w\n", mock.url));
    shared
}

fn trusted(home: &Home, path: &str) -> (i32, String) {
    let (code, verdict) = judge(home, &[&[path][..], &TRUST].concat());
    (code, verdict.to_string())
}

#[track_caller]
fn assert_verdict(home: &Home, path: &str, code: i32, words: &str) {
    let found = trusted(home, path);
    assert!(found.0 == code && found.1.contains(words), "{found:?}");
}

#[test]
fn a_pack_of_a_log_that_was_rolled_back_behind_a_witness_is_not_green() {
    let (home, vkey) = keyed();
    let witness = witness(&home, &vkey);
    home.run(&PIN).exits(0);
    home.run(&[&["pack", LEDGER, "--out", "fresh"][..], &TRUST].concat()).exits(0);
    assert_verdict(&home, "fresh", 0, "Intact and vouched for up to row 5\"");
    witness.lock().unwrap().is_down = true;
    assert_verdict(&home, "fresh", 0, "witness w could not be asked");
    witness.lock().unwrap().is_down = false;
    let root = std::mem::take(&mut witness.lock().unwrap().root);
    assert_verdict(&home, "fresh", 1, "has seen other rows");
    witness.lock().unwrap().root = root;

    let earlier = [LEDGER, CHECKPOINT].map(|name| (name, home.read(name)));
    home.record(&[], call(1, "echo", json!({})));
    home.run(&PIN).exits(0);
    earlier.iter().for_each(|(name, text)| home.write(name, text));
    home.run(&[&["pack", LEDGER, "--out", "out"][..], &TRUST].concat()).exits(1).says("rolled back");
    home.run(&["pack", LEDGER, "--out", "out"]).exits(0);
    assert_verdict(&home, "out", 0, "witness w has seen 8 rows, and this checkpoint has 5");
    assert_verdict(&home, "out", 0, "but not everything was checked");
}

#[test]
fn a_pin_while_the_witness_is_down_keeps_what_it_had_cosigned() {
    let home = Home::new();
    let vkey = home.run(&["keygen", "--origin", "example.com/test", "--out", "key"]).exits(0).out;
    let witness = witness(&home, vkey.trim());
    (1..=2).for_each(|month| home.add_month(month));
    home.run(&PIN).exits(0);
    witness.lock().unwrap().is_down = true;
    (3..=4).for_each(|month| home.add_month(month));
    home.run(&PIN).exits(3);
    let pack = |out, period: &[&str]| home.run(&[&["pack", LEDGER, "--out", out], period].concat()).exits(0);
    pack("all", &[]);
    pack("january", &["--until", "2026-01-31"]);
    pack("april", &["--since", "2026-04-01"]);
    for path in [LEDGER, "all"] {
        assert_verdict(&home, path, 3, "up to row 6 of 12");
        assert_eq!(judge(&home, &[path, "--vkey", &vkey]).1["tone"], "good");
    }
    assert_verdict(&home, "january", 0, "Intact and vouched for up to row 4\"");
    assert_verdict(&home, "april", 3, "proves no part");
    home.run(&["prove", LEDGER, "--line", "2", "--out", "proof"]).exits(0);
    home.run(&["verify", "proof", "--trust", "policy"]).exits(0).says("cosigned by w");

    let whole = home.read(LEDGER);
    home.write(LEDGER, whole.split_inclusive('\n').take(9).collect::<String>());
    assert_verdict(&home, LEDGER, 1, "truncated");
    home.write(LEDGER, whole);
    witness.lock().unwrap().is_down = false;
    home.run(&PIN).exits(0);
    assert_verdict(&home, LEDGER, 0, "Intact and vouched for up to row 12\"");
}

#[test]
fn a_row_that_is_dated_after_its_cosignature_is_a_finding_unless_clock_skew_explains_it() {
    for (seconds_behind, code) in [(-3600, 0), (300, 0), (5 * 365 * 86_400, 3)] {
        let (home, vkey) = keyed();
        witness(&home, &vkey).lock().unwrap().seconds_behind = seconds_behind;
        home.run(&PIN).exits(0);
        home.run(&["pack", LEDGER, "--out", "out"]).exits(0);
        home.run(&["prove", LEDGER, "--line", "2", "--out", "proof"]).exits(0);
        let verify =
            |words: &[&str]| home.run(&[&["verify", "--offline"], words, &TRUST].concat()).exits(code);
        let existed_by = verify(&["proof", "--json"]).json()["existed_by"].take();
        assert_eq!(verify(&[LEDGER, "--json"]).out.matches(&format!("\"as_of\":{existed_by}")).count(), 1);
        verify(&["proof"]).says(&format!("existed by {}", existed_by.as_str().unwrap()));
        for path in [LEDGER, "out"] {
            assert_eq!(verify(&[path]).out.contains("line 1 is dated"), code == 3);
        }
        assert_eq!(verify(&["out"]).out.contains("this pack proves"), code == 0);
    }
}
