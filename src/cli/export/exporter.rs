//! Takes rows, and hands each call that the filters accept to a sink once the join has finished with it.

use super::sink::{Sink, Stop};
use crate::cli::selection::Selection;
use crate::output::exported::{Exported, ExportedPayloads};
use crate::query::{Arrival, Entry, RowTrust, Timeline};

pub struct Exporter {
    pub timeline: Timeline,
    pub selection: Selection,
    pub sink: Sink,
    pub has_payloads: bool,
    pub left_out: LeftOut,
}

#[derive(Default)]
pub struct LeftOut {
    /// Rows of a killed recorder, which are not in the ledger yet.
    pub pending: u64,
    pub open: u64,
}

impl Exporter {
    pub fn take(&mut self, arrival: Arrival) -> Result<(), Stop> {
        match arrival {
            Arrival::Entry(entry) if entry.trust == RowTrust::Pending && !entry.is_open() => {
                self.left_out.pending += 1
            }
            Arrival::Entry(entry) => self.timeline.push(entry),
            Arrival::PassedOver(call) => self.timeline.pass_over(call),
        }
        self.export_ready(|_| true)
    }

    /// Exports what the timeline no longer holds back. Each such entry is first shown to `is_due`.
    pub fn export_ready(&mut self, mut is_due: impl FnMut(&Entry) -> bool) -> Result<(), Stop> {
        while let Some(entry) = self.timeline.pop() {
            let is_exported = entry.is_request() || (entry.is_model_call() && self.sink.takes_spans());
            if !is_due(&entry) || !is_exported || !self.selection.accepts(&entry) {
                continue;
            }
            // A span needs an end, so only CSV has the open calls.
            if entry.is_open() && self.sink.takes_spans() {
                self.left_out.open += 1;
                continue;
            }
            let Selection { reader, secrets, .. } = &mut self.selection;
            let payloads = self.has_payloads.then(|| ExportedPayloads::of(&entry, reader, *secrets));
            self.sink.push(&Exported { entry, payloads })?;
        }
        Ok(())
    }
}
