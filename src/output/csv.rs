//! `export --format csv`: one record for each call or other request, with its final outcome.

use std::borrow::Cow;

use super::exported::Exported;
use super::terminal::safe;
use super::{time, wording};
use crate::format::{Compared, Event, Key, Seam, Status};
use crate::query::who;

const COLUMNS: &str = "started,evt,seam,server,tool,method,status,ms,note,session,seq,rpc_id,args_digest,result_digest,chain,verified,\
    principal,ledger,conversation,turn_id,agent_id,agent_type,model,permission_mode";
const PAYLOAD_COLUMNS: &str = ",arguments,result,payloads";
/// These come last, so that each other column has the same number in every release.
const LAST_COLUMNS: &str = ",directory,repository,branch,compared,files_changed,commits_made";

/// Text that a spreadsheet will not take for a formula, and a terminal not for a command.
fn inert(text: &str) -> Cow<'_, str> {
    let text = safe(text);
    if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}").into()
    } else {
        text
    }
}

pub fn header(has_payloads: bool) -> String {
    let (payloads, changes) = if has_payloads { (PAYLOAD_COLUMNS, ",changes") } else { ("", "") };
    format!("{COLUMNS}{payloads}{LAST_COLUMNS}{changes},machine\n")
}

pub fn records<'a>(actions: impl Iterator<Item = Exported<'a>>) -> Vec<u8> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    let mut record = ::csv::ByteRecord::new();
    for exported in actions {
        record.clear();
        add_cells(&exported, |cell| record.push_field(inert(cell.unwrap_or_default()).as_bytes()));
        writer
            .write_byte_record(&record)
            .expect("all records have the same cells, and memory takes any bytes");
    }
    writer.into_inner().unwrap_or_default()
}

fn add_cells(exported: &Exported, mut add: impl FnMut(Option<&str>)) {
    let Exported { action, payloads, is_verified, .. } = exported;
    let (name, mut digits) = (wording::name(action), itoa::Buffer::new());
    add(Some(&time::utc_millis(action.began)));
    add(action.evt.map(Event::word));
    add(action.seam.map(Seam::word));
    add(Some(&action.server()));
    add(action.is_tool().then_some(&name));
    add(Some(if action.is_tool() { "tools/call" } else { &name }));
    add(action.status.map(Status::word));
    add(action.ms.map(|ms| digits.format(ms)));
    add(Some(&wording::notes(action, "; ")));
    add(action.field(Key::Session).as_deref());
    add(action.seq().map(|seq| digits.format(seq)));
    add(action.field(Key::RpcId).as_deref());
    add(action.args_digest().as_deref());
    add(action.result_digest().as_deref());
    add(action.chain().as_deref());
    add(Some(if *is_verified { "true" } else { "false" }));
    add(action.principal.as_deref());
    add(Some(&action.lead().ledger.to_string_lossy()));
    add(action.conversation.as_deref().map(who::short));
    for key in [Key::TurnId, Key::AgentId, Key::AgentType] {
        add(action.callers(key).as_deref());
    }
    add(action.model().as_deref());
    add(action.callers(Key::PermissionMode).as_deref());
    if let Some(kept) = payloads {
        [kept.arguments.as_deref(), kept.result.as_deref(), Some(kept.state)].into_iter().for_each(&mut add);
    }
    exported.place().into_iter().for_each(&mut add);
    let (compared, files, commits) = exported.changes();
    add(compared.map(Compared::word));
    add(files.map(|count| digits.format(count)));
    add(commits.map(|count| digits.format(count)));
    payloads.iter().for_each(|kept| add(kept.changes.as_deref()));
    add(action.machine.as_deref());
}
