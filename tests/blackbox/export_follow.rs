//! `export -f`, against a receiver that can be made to fail.

use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::mock::{Mock, respond};
use crate::support::*;

pub struct Collector {
    pub mock: Mock,
    status: Arc<AtomicU16>,
    /// The names of the spans that it has accepted.
    spans: Arc<Mutex<Vec<String>>>,
}

impl Collector {
    pub fn start() -> Self {
        let (status, spans) = (Arc::new(AtomicU16::new(200)), Arc::<Mutex<Vec<_>>>::default());
        let shared = (status.clone(), spans.clone());
        let mock = Mock::start(move |request, _, stream| {
            let status = shared.0.load(SeqCst);
            if status == 200 {
                shared.1.lock().unwrap().extend(span_names(&request.text()));
            }
            respond(stream, status, "Content-Type: application/json\r\nRetry-After: 0\r\n", "{}");
        });
        Self { mock, status, spans }
    }

    fn command(&self, home: &Home, flags: &[&str]) -> std::process::Command {
        home.command(
            &[&["export", "-f", "--format", "otlp", "--endpoint", &self.mock.url, LEDGER], flags].concat(),
        )
    }

    pub fn follow(&self, home: &Home) -> Live {
        Live::spawn(&mut self.command(home, &[]))
    }

    /// Waits until the last of these has come, and an export has noted that, and checks that each came once.
    pub fn gets(&self, home: &Home, tools: &[&str]) {
        let wanted: Vec<_> = tools.iter().map(|tool| format!("tools/call {tool}")).collect();
        until("the last span", || self.spans.lock().unwrap().contains(wanted.last()?).then_some(()));
        until("the bookmark", || {
            let mut files = files_below(&home.path(""))
                .into_iter()
                .filter(|path| path.parent().unwrap().ends_with("exports"));
            let bookmark =
                files.find(|path| path.extension().is_some_and(|extension| extension == "json"))?;
            std::fs::read_to_string(bookmark).ok()?.contains(r#""unsent":[]"#).then_some(())
        });
        assert_eq!(std::mem::take(&mut *self.spans.lock().unwrap()), wanted);
    }

    fn fails_with(&self, status: u16, home: &Home, tool: &str, attempts: usize) {
        self.status.store(status, SeqCst);
        let before = self.mock.seen().len();
        record(home, tool);
        until("the attempts", || (self.mock.seen().len() >= before + attempts).then_some(()));
    }
}

fn span_names(request: &str) -> Vec<String> {
    let request: Value = serde_json::from_str(request).unwrap();
    let spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    spans.iter().map(|span| span["name"].as_str().unwrap().to_owned()).collect()
}

fn record(home: &Home, tool: &str) {
    home.record(&[], call(1, tool, json!({})));
}

#[test]
fn a_following_export_outlasts_an_outage_that_a_single_export_gives_up_on() {
    let (home, collector) = (Home::new(), Collector::start());
    let _export = collector.follow(&home);
    record(&home, "a");
    collector.gets(&home, &["a"]);
    collector.fails_with(503, &home, "b", 7);
    collector.fails_with(500, &home, "c", 1);
    collector.status.store(200, SeqCst);
    collector.gets(&home, &["b", "c"]);
}

#[test]
fn a_restart_sends_what_is_missing_and_no_more_across_rotations_whatever_since_says() {
    let (home, collector) = (Home::new(), Collector::start());
    record(&home, "a");
    let export = collector.follow(&home);
    collector.gets(&home, &["a"]);
    run(&mut collector.command(&home, &[]), b"").exits(3).says("another `export -f`");
    collector.fails_with(503, &home, "b", 1);
    export.kill();
    for tool in ["c", "d"] {
        home.run(&["rotate", LEDGER]).exits(0);
        record(&home, tool);
    }
    collector.status.store(401, SeqCst);
    run(&mut collector.command(&home, &[]), b"").exits(1).says("401");
    collector.status.store(200, SeqCst);
    let _export = Live::spawn(&mut collector.command(&home, &["--since", "2999-01-01"]));
    collector.gets(&home, &["b", "c", "d"]);
}

#[test]
fn a_ledger_that_was_replaced_meanwhile_is_sent_whole() {
    let (home, collector) = (Home::new(), Collector::start());
    record(&home, "a");
    let export = collector.follow(&home);
    collector.gets(&home, &["a"]);
    export.kill();
    std::fs::remove_file(home.path(LEDGER)).unwrap();
    ["b", "c"].iter().for_each(|tool| record(&home, tool));
    let _export = collector.follow(&home);
    collector.gets(&home, &["b", "c"]);
}

#[test]
fn without_an_endpoint_it_prints_the_spans_of_a_single_export() {
    let home = Home::new();
    home.transcript("2026-tasks", &[]);
    home.run(&["export", "-f", "--format", "csv", LEDGER]).exits(2).says("otlp");
    let mut once = span_names(&home.run(&["export", "--format", "otlp", LEDGER]).exits(0).out);
    let mut export = Live::spawn(&mut home.command(&["export", "-f", "--format", "otlp", LEDGER]));
    let mut followed = Vec::new();
    while followed.len() < once.len() {
        followed.extend(span_names(&export.line()));
    }
    once.sort();
    followed.sort();
    assert_eq!(followed, once);
}

#[test]
fn a_hooks_row_in_a_short_ledger_waits_for_its_call_in_a_long_one() {
    let home = Home::new();
    let call = |second, seam, tool| {
        let fields = json!({"seam": seam, "tool": tool, "status": "ok", "tool_use_id": "a"});
        row("tool_call", &format!("2026-01-01T00:00:{second}Z"), fields)
    };
    let earlier = vec![row("tools_list", "2026-01-01T00:00:00Z", json!({})); 25_000];
    home.write(
        "long",
        chained(&[earlier, vec![call(10, "mcp-stdio", "echo"), call(30, "mcp-stdio", "last")]].concat()),
    );
    home.write("short", chained(&[call(10, "harness-hook", "mcp__s__echo")]));
    let mut export = Live::spawn(&mut home.command(&["export", "-f", "--format", "otlp", "long", "short"]));
    let mut spans = Vec::new();
    while spans.len() < 2 {
        spans.extend(span_names(&export.line()));
    }
    assert_eq!(spans, ["tools/call echo", "tools/call last"]);
}

#[test]
fn segments_that_are_pruned_during_an_outage_are_declared() {
    let (home, collector) = (Home::new(), Collector::start());
    home.record(&[], "");
    let errors = std::fs::File::create(home.path("errors")).unwrap();
    let mut export = collector.command(&home, &[]).stderr(errors).spawn().unwrap();
    collector.fails_with(503, &home, "a", 1);
    // The export has the first segment open, and can read the rest of it even after the prune.
    record(&home, "rest");
    for tool in ["pruned", "b"] {
        home.run(&["rotate", LEDGER]).exits(0);
        record(&home, tool);
    }
    until("the prune", || {
        home.run(&["prune", LEDGER, "--older-than", "0s", "--yes"]);
        (!home.path("seam.jsonl.segment-000002").exists()).then_some(())
    });
    collector.status.store(200, SeqCst);
    collector.gets(&home, &["a", "rest", "b"]);
    export.kill().and_then(|()| export.wait()).unwrap();
    assert!(home.read("errors").contains("the rows of segment 2 are left out"), "{}", home.read("errors"));
}
