//! The `tools_list` row: one for each page, with a digest for each tool so that a change can be named.

use std::borrow::Cow;

use super::message::Reply;
use super::request::Request;
use crate::format::{Event, Fields, Key, Status};
use crate::json::{Canon, Kind, Value, string};
use crate::protocol::Output;

pub fn record(request: &Request, reply: Reply, first_page: bool, canon: &mut Canon, out: &mut Output) {
    let row = out.rows.push(Event::ToolsList, out.at.unix_ms, request.row_id);
    page(reply, first_page, canon, row);
    row.copy(&request.fields, &[Key::Request]);
}

fn page(reply: Reply, first_page: bool, canon: &mut Canon, row: &mut Fields) {
    let Reply::Result(result) = reply else {
        row.text(Key::Status, Status::Error.word()).digest(Key::ResultDigest, &canon.digest(reply.payload()));
        return;
    };
    row.text(Key::Status, Status::Ok.word());
    let Some(tools) = result.get("tools").and_then(|tools| tools.of_kind(Kind::Array)) else { return };
    let (mut names, mut digests, mut repaired) = (Vec::new(), serde_json::Map::new(), false);
    for tool in tools.elements() {
        let Some(name) = tool.get("name").and_then(Value::bytes) else { continue };
        let name = string::visible(&name);
        repaired |= matches!(name, Cow::Owned(_));
        digests.insert(name.to_string(), canon.digest(tool).to_string().into());
        names.push(name.into_owned());
    }
    names.sort_unstable();
    let count = names.len();
    row.json(Key::Tools, &names.into(), repaired).number(Key::ToolCount, count);
    row.digest(Key::ToolsDigest, &canon.digest(tools)).json(Key::ToolDigests, &digests.into(), repaired);
    // An empty string is a real cursor.
    row.flag(Key::FirstPage, first_page)
        .flag(Key::LastPage, result.get("nextCursor").and_then(Value::non_null).is_none());
}
