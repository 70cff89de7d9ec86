use sha2::{Digest, Sha256};

use super::*;

/// A machine that speaks the protocol by hand, as an agent with the token could.
pub struct Client<'a>(&'a Centre, String);

impl<'a> Client<'a> {
    fn try_enrolling(centre: &Centre, name: &str, secret: &str) -> u16 {
        let token = centre.read("fleet/private/enrol.token");
        let body = json!({"machine": name, "credential": hex::encode(Sha256::digest(secret))}).to_string();
        centre.request(&format!("POST /v1/enrol\nAuthorization: Bearer {token}"), body.as_bytes()).0
    }

    pub fn enrol(centre: &'a Centre, name: &str) -> Self {
        assert_eq!(Self::try_enrolling(centre, name, name), 200);
        Self(centre, format!("POST /v1/ship\nAuthorization: Bearer {name}"))
    }

    pub fn send(&self, request: Value, rest: &[u8]) -> (u16, String) {
        self.0.request(&self.1, &[format!("{request}\n").as_bytes(), rest].concat())
    }

    pub fn hello(&self, ledger: &str) -> Value {
        serde_json::from_str(&self.send(json!({"kind": "hello", "ledger": ledger}), b"").1).unwrap()
    }

    pub fn ship(&self, mut shipment: Value, rest: &[u8]) -> (u16, String) {
        let known = json!({"kind": "shipment", "ledger": "l", "version": self.hello("l")["version"], "wants_checkpoint": true});
        shipment.as_object_mut().unwrap().extend(known.as_object().unwrap().clone());
        self.send(shipment, rest)
    }
}

#[test]
fn it_listens_beyond_loopback_only_with_tls_and_takes_only_a_folder_of_its_own() {
    let centre = Centre::new();
    centre.run(&["collect", "other", "--listen", "0.0.0.0:0"]).exits(2).says("--behind-proxy");
    centre.run(&["collect", "other", "--tls-cert", "no.pem", "--tls-key", "no.pem"]).exits(2).says("no.pem");
    assert!(!centre.path("other").exists());
    centre.run(&["collect", ".", "--listen", "127.0.0.1:0"]).exits(2).says("holds something else");
    centre.run(&["collect", FLEET, "--listen", "127.0.0.1:0"]).exits(3).says("another collector is running");
    centre.run(&["fleet", "."]).exits(3).says("no collector's folder");
}

#[test]
fn health_and_metrics_name_no_machine() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("one");
    ash.ship();
    assert_eq!(centre.request("GET /health", b""), (200, "ok\n".into()));
    let (status, metrics) = centre.request("GET /metrics", b"");
    assert_eq!(status, 200);
    assert!(
        metrics.contains("\narcaeon_collector_rows_total 3\n")
            && metrics.contains("\narcaeon_collector_machines 1\n")
    );
    assert!(!metrics.contains("ash"), "{metrics}");
}

#[cfg(unix)]
#[test]
fn a_signal_has_it_sign_all_that_has_come_and_end_cleanly() {
    let mut centre = Centre::new();
    let ash = centre.machine("ash");
    ash.record(&[], call(1, "echo", json!({})));
    until("the rows", || {
        (centre.read("fleet/machines/ash/seam.log.jsonl") == ash.read(LEDGER)).then_some(())
    });
    let mut process = centre.process.take().unwrap();
    // SAFETY: the process is this test's own child.
    unsafe { libc::kill(process.child.id() as i32, libc::SIGTERM) };
    assert!(process.wait().0.success());
    centre.verify(&[]).exits(0).says("Intact, with all");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_acknowledges_nothing_and_shipping_goes_on_once_there_is_room() {
    let centre = Centre::new();
    let ash = centre.machine_with("ash", "raw = true");
    ash.work("one");
    ash.ship();
    let before = centre.read("fleet/machines/ash/seam.log.jsonl");
    ash.work(&"x".repeat(20_000));
    limit_file_size(centre.process.as_ref().unwrap(), 10_000);
    ash.run(&["ship", "--timeout", "0s"]).exits(3).says("cannot store");
    assert_eq!(
        (centre.request("GET /health", b"").0, centre.read("fleet/machines/ash/seam.log.jsonl")),
        (503, before)
    );
    limit_file_size(centre.process.as_ref().unwrap(), libc::RLIM_INFINITY);
    ash.ship();
    assert_eq!(centre.request("GET /health", b"").0, 200);
    centre.verify(&["--complete"]).exits(0);
    centre.fleet(&[]).exits(0);
}

#[test]
fn names_sizes_and_malformed_messages_are_refused() {
    let centre = Centre::new();
    for name in ["../private", "a/b", "a\\b", ".", "", "a\n", "a.", "é", &"a".repeat(101)] {
        assert_eq!(Client::try_enrolling(&centre, name, "s"), 400, "{name}");
    }
    assert_eq!(centre.request("POST /v1/enrol\nAuthorization: Bearer x", b"").0, 403);
    assert_eq!(centre.request("POST /v1/ship", b"").0, 401);
    let client = Client::enrol(&centre, "ash");
    assert_eq!(centre.request(&format!("{}\nContent-Length: 1048577", client.1), b"").0, 413);
    assert_eq!(centre.request(&format!("{}\nArcaeon-Part: 1 0 268435457", client.1), b"").0, 400);
    let malformed: [(Value, &[u8]); 5] = [
        (json!({}), b"half a row"),
        (json!({}), b"\x1f\x8b\x08\n"),
        (json!({"log": 1}), b"{}\n"),
        (json!({"side_files": [["../../private/x", 1]]}), b"x{}\n"),
        (json!({"side_files": [[uuid::Uuid::nil().to_string(), 99]]}), b"{}\n"),
    ];
    for (shipment, rest) in malformed {
        assert_eq!(client.ship(shipment.clone(), rest).0, 400, "{shipment}");
    }
    assert_eq!(files_below(&centre.path("fleet/machines")), Vec::<std::path::PathBuf>::new());
}

#[test]
fn what_a_machine_says_of_itself_stays_text() {
    let centre = Centre::new();
    let client = Client::enrol(&centre, "ash");
    let evil = "\u{1b}[2J<script>";
    client.ship(json!({}), b"{}\n");
    client.send(json!({"kind": "status", "version": evil, "servers": {evil: true}}), b"");
    client
        .send(json!({"kind": "status", "version": evil, "servers": {evil: false}, "problems": [evil]}), b"");
    for command in
        [&["fleet", FLEET][..], &["fleet", FLEET, "--json"], &["report", FLEET, "--html", "page.html"]]
    {
        assert!(!centre.run(command).exits(1).says("\\u001b[2J").out.contains('\u{1b}'));
    }
    assert!(!centre.read("page.html").contains("J<script>"));
}

#[test]
fn one_machine_can_neither_read_nor_add_to_another() {
    let centre = Centre::new();
    let ash = centre.machine("ash");
    ash.work("one");
    ash.ship();
    let roster = centre.rows_of("fleet/roster.jsonl");
    let ledger = roster.iter().find_map(|row| row["entry"]["ledger"].as_str()).unwrap();
    let token = centre.read("fleet/private/enrol.token");
    let body = json!({"machine": "ash", "credential": hex::encode(Sha256::digest("mine"))}).to_string();
    centre.request(&format!("POST /v1/enrol\nAuthorization: Bearer {token}"), body.as_bytes());
    for client in
        [Client::enrol(&centre, "elm"), Client(&centre, "POST /v1/ship\nAuthorization: Bearer mine".into())]
    {
        assert_eq!(client.hello(ledger)["logs"], json!([]));
        assert_eq!(client.send(json!({"kind": "shipment", "ledger": ledger, "log": 1}), b"{}\n").0, 400);
    }
    assert_eq!(centre.read("fleet/machines/ash/seam.log.jsonl"), ash.read(LEDGER));
}

#[test]
fn a_machine_over_its_quota_waits_and_others_do_not() {
    let centre = Centre::with(&["--quota", "100k"]);
    let [ash, elm] = ["ash", "elm"].map(|name| centre.machine_with(name, "raw = true"));
    ash.work(&"x".repeat(200_000));
    ash.run(&["ship"]).exits(3).says("quota");
    elm.work("one");
    elm.ship();
}

#[cfg(unix)]
#[test]
fn idle_connections_at_the_limit_keep_no_machine_out() {
    let home = Home::new();
    let mut command = home.program("sh");
    command.args(["-c", "ulimit -n 240; exec \"$0\" collect fleet --listen 127.0.0.1:0", BIN]);
    let mut process = Live::spawn(&mut command);
    let centre = Centre { home, url: process.line().trim().into(), process: Some(process) };
    let _idle = Vec::from_iter(
        (0..100).map(|_| TcpStream::connect(centre.url.trim_start_matches("http://")).unwrap()),
    );
    let ash = centre.machine("ash");
    ash.work("one");
    ash.run(&["ship", "--timeout", "0s"]).exits(0);
}

#[test]
fn a_revoked_credential_and_a_replaced_token_stop_working_at_once() {
    let centre = Centre::new();
    let [ash, elm, late] = ["ash", "elm", "late"].map(|name| centre.machine(name));
    for machine in [&ash, &elm] {
        machine.work("one");
        machine.ship();
    }
    centre.fleet(&["--revoke", "ash", "--accept", "ash"]).exits(0).says("revoked");
    centre.run(&["collect", FLEET, "--new-token"]).exits(0);
    ash.work("two");
    ash.run(&["ship"]).exits(3).says("has been revoked");
    late.run(&["ship"]).exits(3).says("has been replaced");
    elm.ship();
    centre.machine("oak").ship();
    assert_eq!(centre.calls(&[]), ["ash echo ok", "elm echo ok"]);
    centre.verify(&[]).exits(0);
}

#[test]
fn a_new_key_proves_all_that_the_old_one_did_even_if_that_is_lost() {
    let mut centre = Centre::new();
    let [mut ash, job] = ["ash", "job"].map(|name| centre.machine(name));
    for machine in [&ash, &job] {
        machine.work("one");
        machine.run(&["rotate"]).exits(0);
    }
    ash.ship();
    job.run(&["ship", "--close"]).exits(0);
    let old = centre.vkey();
    centre.run(&["pack", FLEET, "--out", "earlier"]).exits(0);
    centre.kill();
    fs::remove_file(centre.path("fleet/private/collector.key")).unwrap();
    centre.run(&["collect", FLEET]).exits(3).says("--new-key");
    assert_eq!(centre.run(&["collect", FLEET, "--new-key"]).exits(0).out.trim(), centre.vkey());
    assert_ne!(centre.vkey(), old);
    centre.verify(&["--complete"]).exits(0).says("Intact, with all");
    centre.run(&["verify", "earlier", "--vkey", &old]).exits(0);

    centre.start(&[]);
    ash.point_at(&centre.url);
    ash.work("two");
    ash.ship();
    centre.verify(&["--complete"]).exits(0).says("Intact, with all");
    centre.fleet(&[]).exits(0);
}
