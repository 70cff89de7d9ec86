//! A collector on loopback: how soon it has a call, what it costs a hook, how fast it takes a backlog, and a thousand machines.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::{Client, count_calls, peak_memory, request};
use crate::contender::this_program;
use crate::hooks::deliver_event;
use crate::table::{Table, compared, plain, quantile};
use crate::{BIN, Bench, own_ledger, tools};

const MACHINES: usize = 1000;
const SECONDS: usize = 30;
const BACKLOG: usize = 500_000;

struct Collector {
    process: Child,
    url: String,
    folder: PathBuf,
}

impl Collector {
    fn start(bench: &Bench, name: &str) -> Self {
        let (folder, mut command) = (bench.path(name), bench.command(BIN));
        command.arg("collect").arg(&folder).args(["--listen", "127.0.0.1:0"]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url, folder }
    }

    fn token(&self) -> PathBuf {
        self.folder.join("private/enrol.token")
    }

    fn log_of(&self, machine: &str) -> PathBuf {
        self.folder.join("machines").join(machine).join("seam.log.jsonl")
    }

    /// Linux counts a process's time in hundredths of a second.
    fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id())).unwrap_or_default();
        let ticks = |field| stat.split(' ').nth(field).map_or(f64::NAN, |ticks| ticks.parse().unwrap());
        (ticks(13) + ticks(14)) / 100.0
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// A home folder whose settings name a collector.
struct Machine<'a> {
    bench: &'a Bench,
    home: PathBuf,
}

impl<'a> Machine<'a> {
    /// Without a URL, it has no collector.
    fn new(bench: &'a Bench, name: &str, url: Option<&str>, token: &Path) -> Self {
        let home = bench.path(&format!("machine {name}"));
        let settings = home.join(".config/arcaeon-adapter/settings.toml");
        std::fs::create_dir_all(settings.with_file_name("")).unwrap();
        let shipping =
            |url| format!("collector = '{url}'\ncollector-token = {token:?}\nmachine = '{name}'\n");
        std::fs::write(settings, url.map(shipping).unwrap_or_default()).unwrap();
        Self { bench, home }
    }

    fn command(&self) -> Command {
        let mut command = self.bench.command(BIN);
        command.env("HOME", &self.home);
        command
    }

    fn fire(&self, name: &str, call: &str) -> f64 {
        let event =
            json!({"session_id": "s", "hook_event_name": name, "tool_use_id": call, "tool_name": "Bash"});
        deliver_event(self.command().args(["hook", "claude-code"]), &event)
    }

    /// A shipper ends once its lock's file is gone.
    fn stop_shipper(&self) {
        let path = own_ledger(&self.home).with_extension("jsonl.shipper.lock");
        if let Ok(lock) = std::fs::File::open(&path) {
            std::fs::remove_file(path).and_then(|()| lock.lock()).unwrap();
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.stop_shipper();
    }
}

pub fn run(bench: &Bench) {
    if bench.wants("collector") {
        let collector = Collector::start(bench, "collector");
        time_to_arrive(bench, &collector);
        hook_events(bench, &collector);
        backlog(bench, &collector);
        drop(collector);
        many_machines(bench);
    }
}

fn time_to_arrive(bench: &Bench, collector: &Collector) {
    let machine = Machine::new(bench, "prompt", Some(&collector.url), &collector.token());
    let begun = collector.log_of("prompt").with_extension("jsonl.begun.state");
    let (mut random, mut calls) = (fastrand::Rng::with_seed(1), 0);
    let mut one_call = |starts_shipper: bool| {
        if starts_shipper {
            machine.stop_shipper();
        }
        sleep(Duration::from_millis(random.u64(..60)));
        calls += 1;
        let (id, start) = (format!("call-{calls:06}"), Instant::now());
        machine.fire("PreToolUse", &id);
        while !std::fs::read_to_string(&begun).is_ok_and(|text| text.contains(&id)) {
            sleep(Duration::from_micros(500));
        }
        let elapsed = start.elapsed().as_secs_f64() * 1e3;
        machine.fire("PostToolUse", &id);
        elapsed
    };
    let names = vec!["shipper runs", "none yet"];
    let title = "From the start of a call's hook until the collector's disk has that call, for 200 calls";
    Table { title, columns: &["median, ms", "p99, ms"].map(plain), baseline: names[0], names, rounds: 1 }
        .measure(|index| {
            let mut times = Vec::from_iter((0..200).map(|_| one_call(index == 1)));
            [0.5, 0.99].map(|fraction| quantile(&mut times, fraction)).into()
        });
}

fn hook_events(bench: &Bench, collector: &Collector) {
    let url = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap());
    let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
    let (silent, down) = (listen(), url(&listen()));
    let urls = [None, Some(collector.url.clone()), Some(down), Some(url(&silent))];
    let names = vec!["none", "up", "down", "hangs"];
    let new =
        |(name, url): (&&str, &Option<String>)| Machine::new(bench, name, url.as_deref(), &collector.token());
    let machines = Vec::from_iter(names.iter().zip(&urls).map(new));
    let (title, rounds) = ("One hook event, by the state of the collector", 35 * bench.options.rounds);
    Table { title, columns: &["before, us", "after, us"].map(compared), baseline: names[0], names, rounds }
        .measure(|index| ["PreToolUse", "PostToolUse"].map(|name| machines[index].fire(name, "a")).into());
}

fn backlog(bench: &Bench, collector: &Collector) {
    let (ledger, mut round) = (tools::ledger(bench, BACKLOG), 0);
    let (title, names) = (&format!("A backlog of {BACKLOG} rows"), vec!["verify", "ship"]);
    Table {
        title,
        columns: &[compared("ms"), plain("rows a second")],
        baseline: names[0],
        names: names.clone(),
        rounds: 3,
    }
    .measure(|index| {
        round += 1;
        let name = format!("backlog-{round}");
        let machine = Machine::new(bench, &name, Some(&collector.url), &collector.token());
        let millis = tools::time(machine.command().arg(names[index]).arg(&ledger))[0];
        assert_eq!(count_calls(&collector.log_of(&name), 0), index * BACKLOG);
        vec![millis, BACKLOG as f64 * 1e3 / millis]
    });
}

/// Speaks the protocol of `docs/formats/collector.md`, since a thousand real shippers would measure this machine instead.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn post(&mut self, route: &str, bearer: &str, body: &str) -> Value {
        let head = format!("POST {route} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {bearer}");
        self.0
            .get_mut()
            .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .unwrap();
        let head =
            Vec::from_iter((&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        assert!(head[0].contains("200"), "{head:?}");
        let mut reply =
            vec![
                0;
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap()
            ];
        self.0.read_exact(&mut reply).unwrap();
        serde_json::from_slice(&reply).unwrap()
    }

    /// Enrols, and ships one of `rows` at the start of each second. Returns how many milliseconds each acknowledgement took.
    fn act_as(collector: &Collector, name: &str, rows: &str, start: Instant) -> Vec<f64> {
        sleep(start.saturating_duration_since(Instant::now()));
        let mut connection =
            Self(BufReader::new(TcpStream::connect(&collector.url["http://".len()..]).unwrap()));
        let enrolment = json!({"machine": name, "credential": hex::encode(Sha256::digest(name))});
        connection.post(
            "/v1/enrol",
            std::fs::read_to_string(collector.token()).unwrap().trim(),
            &enrolment.to_string(),
        );
        let mut held = json!({"version": 0});
        let ship = |(second, row): (usize, &str)| {
            sleep((start + Duration::from_secs(second as u64)).saturating_duration_since(Instant::now()));
            let (version, log, sent) = (&held["version"], &held["logs"][0][0], Instant::now());
            let shipment = json!({"kind": "shipment", "ledger": "/l", "version": version, "log": log, "is_complete": true});
            held = connection.post("/v1/ship", name, &format!("{shipment}\n{row}\n"));
            assert_eq!(held["is_stale"], false);
            sent.elapsed().as_secs_f64() * 1e3
        };
        rows.lines().enumerate().map(ship).collect()
    }
}

fn many_machines(bench: &Bench) {
    let record = |machine| {
        let (ledger, mut command) = (bench.path(&format!("many/{machine}.jsonl")), bench.command(BIN));
        command.arg("--ledger").arg(&ledger).args(["--", &this_program(), "serve", "small"]);
        let mut client = Client::start(command);
        client.pipeline(&String::from_iter((2..SECONDS).map(request)), SECONDS - 2);
        client.finish();
        std::fs::read_to_string(ledger).unwrap()
    };
    let logs = Vec::from_iter((0..MACHINES).map(record));
    let collector = Collector::start(bench, "many machines");
    let title = &format!("{MACHINES} machines that enrol, and ship a row a second for {SECONDS} s");
    let columns = ["% of a core", "peak MiB", "rows a second", "reply's median, ms"].map(plain);
    Table { title, columns: &columns, names: vec!["collector"], baseline: "collector", rounds: 1 }.measure(
        |_| {
            let (start, collector) = (Instant::now(), &collector);
            let mut replies = std::thread::scope(|scope| {
                let machines = Vec::from_iter(logs.iter().enumerate().map(|(number, rows)| {
                    let start = start + Duration::from_secs(1) * number as u32 / MACHINES as u32;
                    scope.spawn(move || Connection::act_as(collector, &format!("m{number}"), rows, start))
                }));
                Vec::from_iter(machines.into_iter().flat_map(|machine| machine.join().unwrap()))
            });
            let seconds = start.elapsed().as_secs_f64();
            let is_whole = |(number, rows): (usize, &String)| {
                std::fs::read_to_string(collector.log_of(&format!("m{number}"))).unwrap() == *rows
            };
            assert!(logs.iter().enumerate().all(is_whole));
            let (load, rate) = (100.0 * collector.cpu_seconds() / seconds, replies.len() as f64 / seconds);
            vec![load, peak_memory(&collector.process), rate, quantile(&mut replies, 0.5)]
        },
    );
}
