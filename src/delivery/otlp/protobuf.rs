//! OTLP's binary encoding: writes our own OTLP/JSON in it, and reads single fields of a reply.

use serde_json::Value;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

enum Type {
    Message,
    Text,
    /// Bytes, which OTLP/JSON spells in hex.
    Id,
    Integer,
    Time,
}

/// The number and type of a field in `opentelemetry-proto`. `parent` names the field that holds its message.
fn schema(parent: &str, name: &str) -> (u64, Type) {
    match (parent, name) {
        ("", "resourceSpans")
        | ("resourceSpans", "resource")
        | ("resource", "attributes")
        | ("scopeSpans", "scope")
        | ("arrayValue", "values") => (1, Type::Message),
        ("resourceSpans", "scopeSpans") | ("scopeSpans", "spans") | ("attributes", "value") => {
            (2, Type::Message)
        }
        ("scope", "name") | ("attributes", "key") | (_, "stringValue") => (1, Type::Text),
        ("scope", "version") => (2, Type::Text),
        ("spans", "traceId") => (1, Type::Id),
        ("spans", "spanId") => (2, Type::Id),
        ("spans", "parentSpanId") => (4, Type::Id),
        ("spans", "name") => (5, Type::Text),
        ("spans", "kind") => (6, Type::Integer),
        ("spans", "startTimeUnixNano") => (7, Type::Time),
        ("spans", "endTimeUnixNano") => (8, Type::Time),
        ("spans", "attributes") => (9, Type::Message),
        ("spans", "status") => (15, Type::Message),
        (_, "boolValue") => (2, Type::Integer),
        (_, "intValue") | ("status", "code") => (3, Type::Integer),
        (_, "arrayValue") => (5, Type::Message),
        _ => unreachable!("{parent}.{name} is written as JSON, and lacks its number here"),
    }
}

/// Takes an `ExportTraceServiceRequest` of ours.
pub fn encode(request: &Value) -> Vec<u8> {
    message("", request)
}

fn message(parent: &str, members: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, member) in members.as_object().into_iter().flatten() {
        let (number, kind) = schema(parent, name);
        for value in member.as_array().map_or(std::slice::from_ref(member), Vec::as_slice) {
            let text = value.as_str().unwrap_or_default();
            let integer =
                || value.as_u64().or(value.as_bool().map(u64::from)).or(text.parse().ok()).unwrap_or(0);
            match kind {
                Type::Message => put_delimited(&mut bytes, number, &message(name, value)),
                Type::Text => put_delimited(&mut bytes, number, text.as_bytes()),
                Type::Id => put_delimited(&mut bytes, number, &hex::decode(text).unwrap_or_default()),
                Type::Integer => {
                    put_varint(&mut bytes, number << 3 | VARINT);
                    put_varint(&mut bytes, integer());
                }
                Type::Time => {
                    put_varint(&mut bytes, number << 3 | FIXED_64);
                    bytes.extend(integer().to_le_bytes());
                }
            }
        }
    }
    bytes
}

fn put_delimited(bytes: &mut Vec<u8>, number: u64, content: &[u8]) {
    put_varint(bytes, number << 3 | DELIMITED);
    put_varint(bytes, content.len() as u64);
    bytes.extend(content);
}

fn put_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

/// The fields of a message that was received, each with its number and the bytes of its value.
#[derive(Default)]
pub struct Fields<'a>(Vec<(u64, &'a [u8])>);

impl<'a> Fields<'a> {
    /// `None` if the bytes are no protobuf message.
    pub fn read(mut rest: &'a [u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let key = take_varint(&mut rest)?;
            let len = match key & 7 {
                VARINT => varint_len(rest)?,
                FIXED_64 => 8,
                DELIMITED => take_varint(&mut rest)?.try_into().ok()?,
                FIXED_32 => 4,
                _ => return None,
            };
            fields.push((key >> 3, rest.split_off(..len)?));
        }
        Some(Self(fields))
    }

    /// Empty if the field is absent.
    pub fn bytes(&self, number: u64) -> &'a [u8] {
        self.0.iter().rfind(|(found, _)| *found == number).map_or(&[], |(_, bytes)| bytes)
    }

    pub fn integer(&self, number: u64) -> u64 {
        take_varint(&mut self.bytes(number)).unwrap_or(0)
    }
}

fn varint_len(bytes: &[u8]) -> Option<usize> {
    Some(bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1)
}

fn take_varint(rest: &mut &[u8]) -> Option<u64> {
    let bytes = rest.split_off(..varint_len(rest)?)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_cut_or_claims_an_absurd_length_is_no_message() {
        let mut whole = vec![0x08, 0xac, 0x02];
        put_delimited(&mut whole, 2, b"too old");
        let fields = Fields::read(&whole).unwrap();
        assert_eq!((fields.integer(1), fields.bytes(2), fields.bytes(3)), (300, &b"too old"[..], &[][..]));
        assert!((4..whole.len()).all(|len| Fields::read(&whole[..len]).is_none()));
        let mut absurd = vec![0x12];
        put_varint(&mut absurd, u64::MAX);
        assert!([&absurd[..], &[0xff; 11], b"<html>"].iter().all(|bytes| Fields::read(bytes).is_none()));
    }
}
