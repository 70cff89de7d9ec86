//! A collector, and machines that ship to it. TLS, other users and real clients are in `tests/interop/` and `tests/agents/`.

mod auditing;
mod false_claims;
mod retention;
mod serving;
mod shipping;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::path::Path;

use crate::settings;
use crate::support::*;

pub const FLEET: &str = "fleet";

pub struct Centre {
    home: Home,
    process: Option<Live>,
    pub url: String,
}

impl Deref for Centre {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Centre {
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(flags: &[&str]) -> Self {
        let mut centre = Self { home: Home::new(), process: None, url: String::new() };
        centre.start(flags);
        centre
    }

    /// Each start takes a new port, since another test may have taken the last one.
    pub fn start(&mut self, flags: &[&str]) {
        let mut process =
            Live::spawn(&mut self.command(&[&["collect", FLEET, "--listen", "127.0.0.1:0"], flags].concat()));
        self.url = process.line().trim().into();
        self.process = Some(process);
    }

    pub fn kill(&mut self) {
        self.process.take().into_iter().for_each(Live::kill);
    }

    pub fn machine(&self, name: &str) -> Machine {
        self.machine_with(name, "")
    }

    /// `more` has settings beside those for shipping.
    pub fn machine_with(&self, name: &str, more: &str) -> Machine {
        let mut machine =
            Machine { home: Home::new(), name: name.into(), url: String::new(), more: more.into() };
        machine.write("token", self.read("fleet/private/enrol.token"));
        machine.point_at(&self.url);
        machine
    }

    pub fn vkey(&self) -> String {
        self.read("fleet/collector.vkey").trim().into()
    }

    pub fn verify(&self, flags: &[&str]) -> Ran {
        self.run(&[&["verify", FLEET, "--vkey", &self.vkey()], flags].concat())
    }

    pub fn fleet(&self, flags: &[&str]) -> Ran {
        self.run(&[&["fleet", FLEET], flags].concat())
    }

    /// The line of `fleet --json` for a machine.
    pub fn standing(&self, name: &str) -> Value {
        self.fleet(&["--json"]).lines().into_iter().find(|line| line["machine"] == name).unwrap()
    }

    pub fn causes(&self, name: &str) -> Vec<Value> {
        self.standing(name)["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["cause"].clone())
            .collect()
    }

    /// The machine, the tool and the status of each call.
    pub fn calls(&self, flags: &[&str]) -> Vec<String> {
        let exported = self.run(&[&["export", "--format", "jsonl", FLEET], flags].concat()).lines();
        pick(&exported, "tool_call", &["machine", "tool", "status"])
    }

    pub fn request(&self, head: &str, body: &[u8]) -> (u16, String) {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        let (line, headers) = head.split_once('\n').unwrap_or((head, ""));
        let length = if headers.contains("Content-Length") {
            String::new()
        } else {
            format!("Content-Length: {}\r\n", body.len())
        };
        let headers: String = headers.lines().map(|header| format!("{header}\r\n")).collect();
        let head = format!("{line} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{length}{headers}\r\n");
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut response = Vec::new();
        // A refusal may be followed by a reset.
        let _ = stream.read_to_end(&mut response);
        let response = String::from_utf8_lossy(&response);
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }
}

impl Drop for Centre {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Machine {
    home: Home,
    name: String,
    url: String,
    more: String,
}

impl Deref for Machine {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Machine {
    pub fn point_at(&mut self, url: &str) {
        self.url = url.into();
        self.write_settings(true);
    }

    fn write_settings(&self, ships: bool) {
        let Self { name, url, more, .. } = self;
        let shipping = format!("collector = '{url}'\ncollector-token = '~/token'\nmachine = '{name}'\n");
        let is_kept = |line: &&str| ships || !line.starts_with("keep-");
        let more: String = more.split_inclusive('\n').filter(is_kept).collect();
        // A shipper that reads the settings meanwhile must not find them empty.
        self.write(
            "settings.new",
            format!("ledger = '~/{LEDGER}'\n{}{more}", if ships { &shipping } else { "" }),
        );
        fs::create_dir_all(self.path(settings::file()).parent().unwrap()).unwrap();
        fs::rename(self.path("settings.new"), self.path(settings::file())).unwrap();
    }

    /// Works with no shipper starting, so that the test decides what is shipped when.
    pub fn offline<T>(&self, work: impl FnOnce() -> T) -> T {
        self.write_settings(false);
        let outcome = work();
        self.write_settings(true);
        outcome
    }

    /// Records a session with one call, and ships nothing.
    pub fn work(&self, word: &str) {
        self.offline(|| self.record(&[], call(1, "echo", json!({"word": word}))));
    }

    #[track_caller]
    pub fn ship(&self) -> Ran {
        self.run(&["ship"]).exits(0)
    }

    pub fn hook(&self, event: &str, call: &str) {
        let event = json!({"session_id": "s", "hook_event_name": event, "tool_name": "Bash", "tool_use_id": call, "tool_input": {}});
        run(&mut self.command(&["hook", "claude-code"]), event.to_string().as_bytes()).exits(0);
    }

    /// Has each background shipper end, and waits for that.
    pub fn stop_shippers(&self) {
        let is_lock = |path: &std::path::PathBuf| path.to_string_lossy().ends_with(".shipper.lock");
        for path in fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().path()).filter(is_lock) {
            let lock = File::open(&path).unwrap();
            fs::remove_file(path).unwrap();
            until("the shipper's end", || lock.try_lock().ok());
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.stop_shippers();
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    for path in files_below(from) {
        let copy = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(path, copy).unwrap();
    }
}

/// The setting that seals to a new key, which is in the file `key` at the centre.
pub fn sealing(centre: &Centre) -> String {
    format!("seal = '{}'\n", centre.run(&["keygen", "--seal", "--out", "key"]).out.trim())
}

/// A time that is later than all that has happened, and earlier than all that follows.
pub fn a_second_between() -> String {
    let now = || chrono::Utc::now().timestamp();
    let start = now();
    until("two seconds' ends", || (now() > start + 1).then_some(()));
    chrono::DateTime::from_timestamp(start + 1, 0).unwrap().format("%Y-%m-%dT%H:%M:%SZ").to_string()
}
