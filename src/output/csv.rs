//! `export --format csv`: one record for each call or other request, with its final outcome.

use std::borrow::Cow;
use std::io::{self, Write};

use super::exported::Exported;
use super::terminal::safe;
use super::{time, wording};
use crate::format::{Event, Seam, Status};
use crate::query::{RowTrust, who};

const COLUMNS: &str = "started,evt,seam,server,tool,method,status,ms,note,session,seq,rpc_id,args_digest,result_digest,chain,verified,\
    principal,ledger,conversation,turn_id,agent_id,agent_type,model,permission_mode";
const PAYLOAD_COLUMNS: [&str; 3] = ["arguments", "result", "payloads"];

pub struct Csv<W: Write> {
    writer: ::csv::Writer<W>,
    /// Kept for its memory.
    record: ::csv::ByteRecord,
}

/// Text that a spreadsheet will not take for a formula, and a terminal not for a command.
fn inert(text: &str) -> Cow<'_, str> {
    let text = safe(text);
    if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}").into()
    } else {
        text
    }
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known as one.
fn as_io(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> Csv<W> {
    pub fn new(out: W, has_payloads: bool) -> io::Result<Self> {
        let mut writer = ::csv::WriterBuilder::new().buffer_capacity(64 << 10).from_writer(out);
        let payload_columns = PAYLOAD_COLUMNS.into_iter().filter(|_| has_payloads);
        writer.write_record(COLUMNS.split(',').chain(payload_columns)).map_err(as_io)?;
        Ok(Self { writer, record: ::csv::ByteRecord::new() })
    }

    pub fn push(&mut self, Exported { entry, payloads }: &Exported) -> io::Result<()> {
        let number = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
        let started = time::utc_millis(entry.time);
        let name = wording::name(entry);
        let (tool, method) = if entry.is_tool() { (name, "tools/call") } else { ("", name) };
        let ids = &entry.ids;
        let [rpc_id, args, result, chain] = [&ids.rpc_id, &ids.args_digest, &ids.result_digest, &ids.chain]
            .map(|id| id.as_deref().unwrap_or(""));
        let record = [
            started.as_str(),
            entry.evt.map_or("", Event::word),
            entry.seam.map_or("", Seam::word),
            &entry.server,
            tool,
            method,
            entry.status.map_or("", Status::word),
            &number(entry.ms),
            &wording::notes(entry, "; "),
            &entry.session,
            &number(ids.seq),
            rpc_id,
            args,
            result,
            chain,
            if entry.trust == RowTrust::Sound { "true" } else { "false" },
        ];
        let ledger = entry.ledger.to_string_lossy();
        let who = &entry.who;
        let origin = [
            who.principal.as_deref(),
            Some(&ledger),
            who.conversation.as_deref().map(who::short),
            who.turn_id.as_deref(),
            who.agent_id.as_deref(),
            who.agent_type.as_deref(),
            who.model.as_deref(),
            who.permission_mode.as_deref(),
        ];
        let payloads = payloads
            .iter()
            .flat_map(|kept| [kept.arguments.as_deref(), kept.result.as_deref(), Some(kept.state)]);
        let cells =
            record.into_iter().chain(origin.into_iter().chain(payloads).map(Option::unwrap_or_default));
        self.record.clear();
        cells.for_each(|cell| self.record.push_field(inert(cell).as_bytes()));
        self.writer.write_byte_record(&self.record).map_err(as_io)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
