//! The readers at ten times the usual number of files, and of servers and sessions. Linear growth is a ratio of 10.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use sha2::{Digest, Sha256};

use crate::table::{Table, compared};
use crate::{BIN, Bench};

/// A folder of ledgers. Each session has a server of its own and one call, and all happen at once.
fn fleet(bench: &Bench, files: usize, sessions: usize) -> PathBuf {
    let folder = bench.path(&format!("fleet-{files}-{sessions}"));
    std::fs::create_dir(&folder).unwrap();
    for file in 0..files {
        let mut chain = "genesis".to_owned();
        let mut text = String::new();
        for name in (0..sessions).map(|session| format!("{file}-{session}")) {
            for (seq, evt) in (1..).zip(["session_begin", "tool_call", "session_end"]) {
                // In sorted order, as the chain needs them.
                let members = format!(
                    r#""evt": "{evt}", "seq": {seq}, "server": "{name}", "session": "{name}", "ts": "2026-03-01T00:00:0{seq}Z""#
                );
                chain = hex::encode(&Sha256::digest(format!("{chain}{{{members}}}"))[..16]);
                text += &format!("{{{members}, \"chain\": \"{chain}\"}}\n");
            }
        }
        std::fs::write(folder.join(format!("{file}.jsonl")), text).unwrap();
    }
    folder
}

pub fn run(bench: &Bench) {
    if !bench.wants("scale") {
        return;
    }
    let page = bench.path("page.html").display().to_string();
    let readers = [
        &["verify", "--complete"][..],
        &["report", "--html", &page],
        &["log"],
        &["export", "--format", "csv"],
    ];
    let columns = ["verify ms", "report --html ms", "log ms", "export ms"].map(compared);
    let cases = [
        ("Files", ["400", "4,000"], [(400, 1), (4000, 1)]),
        ("Servers and sessions", ["2,000", "20,000"], [(1, 2000), (1, 20_000)]),
    ];
    for (title, names, sizes) in cases {
        let folders = sizes.map(|(files, sessions)| fleet(bench, files, sessions));
        let table = Table {
            title,
            columns: &columns,
            names: names.into(),
            baseline: names[0],
            rounds: bench.options.rounds,
        };
        table.measure(|index| {
            let time = |reader: &[&str]| {
                let mut command = bench.command(BIN);
                command.args(reader).arg(&folders[index]).stdout(Stdio::null()).stderr(Stdio::null());
                let start = Instant::now();
                assert!(command.status().unwrap().success());
                start.elapsed().as_secs_f64() * 1e3
            };
            readers.map(time).into()
        });
    }
}
