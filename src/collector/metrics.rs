//! The collector's health, and its metrics in Prometheus's text format. Anyone may ask for them, so they name no machine.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::roster::Roster;

#[derive(Default)]
pub struct Metrics {
    pub requests: AtomicU64,
    pub refused: AtomicU64,
    pub storage_errors: AtomicU64,
    pub rows: AtomicU64,
    pub bytes: AtomicU64,
    pub connections: AtomicU64,
    pub witness_errors: AtomicU64,
}

/// Counts a connection as open, until it is dropped.
pub struct OpenConnection<'a>(&'a AtomicU64);

impl Drop for OpenConnection<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Metrics {
    pub fn count_connection(&self) -> OpenConnection<'_> {
        self.connections.fetch_add(1, Relaxed);
        OpenConnection(&self.connections)
    }

    pub fn text(&self, roster: &Roster) -> String {
        let findings = roster.machines().map(|machine| machine.open_findings().len() as u64).sum();
        let all = [
            ("requests_total", self.requests.load(Relaxed), "Requests to enrol or to ship"),
            ("refused_requests_total", self.refused.load(Relaxed), "Requests that were refused"),
            ("storage_errors_total", self.storage_errors.load(Relaxed), "Failures to write to the disk"),
            (
                "witness_errors_total",
                self.witness_errors.load(Relaxed),
                "Checkpoints that a witness did not cosign",
            ),
            ("rows_total", self.rows.load(Relaxed), "Rows that were stored"),
            ("received_bytes_total", self.bytes.load(Relaxed), "Bytes of messages that were admitted"),
            ("connections", self.connections.load(Relaxed), "Open connections"),
            ("machines", roster.machines().count() as u64, "Machines that have ever enrolled"),
            ("findings", findings, "Findings that nobody has accepted"),
        ];
        let mut text = String::new();
        for (name, value, help) in all {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let name = format!("arcaeon_collector_{name}");
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}");
        }
        text
    }
}
