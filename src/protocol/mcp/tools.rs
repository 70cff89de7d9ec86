//! The `tools_list` row: one for each page, with a digest for each tool so that a change can be named.
//!
//! A tool's definition is the server's own text and no user's payload, so it is digested here, plainly.

use std::borrow::Cow;

use super::message::Reply;
use super::request::Request;
use crate::format::{Event, Fields, Key, RowBuilder, Status};
use crate::json::{Canon, Kind, Value, string};
use crate::protocol::output::{Output, Payload};

pub fn record(request: &Request, reply: Reply, first_page: bool, out: &mut Output) {
    let mut row = RowBuilder::new();
    match reply {
        Reply::Result(result) => {
            add_page(result, first_page, row.summary.text(Key::Status, Status::Ok.word()))
        }
        Reply::Error(error) => {
            row.summary.text(Key::Status, Status::Error.word());
            out.payload(Payload::SetupResult, error, &mut row);
        }
    }
    request.add_request_number(&mut row.details);
    out.finish_row(Event::ToolsList, request.row_id(), &row);
}

fn add_page(result: Value, first_page: bool, fields: &mut Fields) {
    let Some(tools) = result.get("tools").and_then(|tools| tools.of_kind(Kind::Array)) else { return };
    let mut canon = Canon::default();
    let mut names = Vec::new();
    let mut digests = serde_json::Map::new();
    let mut repaired = false;
    for tool in tools.elements() {
        let Some(name) = tool.get("name").and_then(Value::bytes) else { continue };
        let name = string::visible(&name);
        repaired |= matches!(name, Cow::Owned(_));
        digests.insert(name.to_string(), canon.digest(tool).to_string().into());
        names.push(name.into_owned());
    }
    names.sort_unstable();
    let count = names.len();
    let cursor = result.get("nextCursor").and_then(Value::non_null);
    fields.json(Key::Tools, &names.into(), repaired).number(Key::ToolCount, count);
    fields.digest(Key::ToolsDigest, &canon.digest(tools)).json(Key::ToolDigests, &digests.into(), repaired);
    fields.flag(Key::FirstPage, first_page).flag(Key::LastPage, cursor.is_none());
    // By the specification this is a real cursor, but many servers and clients take it for none.
    fields.flag_if(Key::EmptyCursor, cursor.is_some_and(|cursor| cursor.is("")));
}
