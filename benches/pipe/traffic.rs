//! Latency, start-up and throughput over stdio. The clock stops when the recorder has exited, and its rows
//! are counted, so nothing wins by queueing or dropping.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::client::{Client, count_calls, request};
use crate::contender::{self, Contender, FLOOR};
use crate::table::{Column, Table, compared, plain, quantile};
use crate::{Bench, own_ledger, peers, tools};

struct Race<'a> {
    bench: &'a Bench,
    contenders: Vec<Contender>,
    /// A ledger to append to, in place of a new one for each run.
    ledger: Option<PathBuf>,
    result: &'a str,
    rounds: usize,
}

/// What a workload gives: figures known before the exit, or an amount whose rate is wanted.
enum Done {
    Figures(Vec<f64>),
    Amount(f64, Instant),
}

impl Race<'_> {
    fn run(
        &self,
        title: &str,
        figures: Vec<Column>,
        work: impl Fn(&mut Client, &Contender, Instant) -> Done,
    ) {
        let columns: Vec<_> = figures.into_iter().chain([plain("peak MiB"), plain("% recorded")]).collect();
        let names = self.contenders.iter().map(|contender| contender.name.as_str()).collect();
        Table { title, columns: &columns, names, baseline: FLOOR, rounds: self.rounds }.measure(|index| {
            let (contender, folder) =
                (&self.contenders[index], tempfile::tempdir_in(self.bench.path("")).unwrap());
            let ledger = self.ledger.clone().unwrap_or_else(|| own_ledger(folder.path()));
            std::fs::create_dir_all(ledger.parent().unwrap()).unwrap();
            let offset = ledger.metadata().map_or(0, |metadata| metadata.len());
            let mut command = contender.command(self.bench, &ledger, self.result);
            if self.ledger.is_none() {
                command.env("HOME", folder.path());
            }
            let spawned = Instant::now();
            let mut client = Client::start(command);
            let (done, calls) = (work(&mut client, contender, spawned), client.calls);
            let peak = client.finish();
            let mut figures = match done {
                Done::Figures(figures) => figures,
                Done::Amount(amount, start) => vec![amount / start.elapsed().as_secs_f64()],
            };
            figures.extend([peak, recorded(contender, &ledger, offset, calls)]);
            figures
        });
    }
}

fn recorded(contender: &Contender, ledger: &Path, offset: u64, calls: usize) -> f64 {
    let rows = count_calls(ledger, offset);
    assert!(rows == calls || !contender.is_ours(), "{} recorded {rows} of {calls} calls", contender.name);
    if contender.records() { 100.0 * rows as f64 / calls as f64 } else { f64::NAN }
}

fn round_trips(client: &mut Client, count: usize, pause: Option<Duration>) -> Done {
    let mut call = |_| {
        pause.inspect(|&pause| std::thread::sleep(pause));
        client.call().as_secs_f64() * 1e6
    };
    let mut micros: Vec<_> = (0..count + count / 10).map(&mut call).skip(count / 10).collect();
    Done::Figures(vec![quantile(&mut micros, 0.5), quantile(&mut micros, 0.99)])
}

pub fn run(bench: &Bench) {
    let (scale, rounds) = (bench.options.scale, bench.options.rounds);
    let mut race = Race { bench, contenders: contender::all(bench), ledger: None, result: "small", rounds };
    let latency = || vec![compared("median us"), compared("p99 us")];
    if bench.wants("small") {
        race.run("Small call, back to back", latency(), |client, who, _| {
            round_trips(client, 20_000 * scale / who.fewer, None)
        });
    }
    if bench.wants("pause") {
        race.run("Small call after a 1 ms pause", latency(), |client, _, _| {
            round_trips(client, 500, Some(Duration::from_millis(1)))
        });
    }
    if bench.wants("pipelined") {
        let requests: Vec<_> = (2..200_000 * scale + 2).map(request).collect();
        race.run(
            &format!("{} pipelined calls", requests.len()),
            vec![compared("1000 calls/s")],
            |client, who, _| {
                let count = requests.len() / who.fewer;
                let (text, _, start) = (requests[..count].concat(), client.call(), Instant::now());
                client.pipeline(&text, count);
                Done::Amount(count as f64 / 1e3, start)
            },
        );
    }
    for (kind, title, count) in
        [("source", "4 MB results of source text", 60), ("objects", "1 MB results of small objects", 120)]
    {
        if bench.wants(kind) {
            let size = peers::result(kind).len();
            race.result = kind;
            race.run(&format!("{title}, {size} bytes each"), vec![compared("MB/s")], |client, who, _| {
                let (count, _, start) = (count * scale / who.fewer.min(6), client.call(), Instant::now());
                (0..count).for_each(|_| _ = client.call());
                Done::Amount((count * size) as f64 / 1e6, start)
            });
        }
    }
    if bench.wants("start") {
        (race.result, race.rounds) = ("small", 7 * rounds);
        let first_answer = |client: &mut Client, _: &Contender, spawned: Instant| {
            client.call();
            Done::Figures(vec![spawned.elapsed().as_secs_f64() * 1e6])
        };
        race.ledger = Some(own_ledger(bench.scratch.path()));
        race.run("Start to first answer", vec![compared("us")], first_answer);
        race.ledger = Some(tools::gigabyte_ledger(bench));
        race.run("Start to first answer, on a 1 GB ledger", vec![compared("us")], first_answer);
    }
}
