//! Finds the JSON-RPC messages in a frame, as leniently as the most lenient mainstream SDK.

use crate::json::{Kind, Scanner, Value, is_space, strip_bom};
use crate::protocol::Unreadable;

#[derive(Clone, Copy)]
pub enum Message<'a> {
    Invokes(Invocation<'a>),
    Answers { id: Option<Value<'a>>, reply: Reply<'a> },
}

/// A request or, without an id, a notification.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub id: Option<Value<'a>>,
    pub method: Value<'a>,
    pub params: Option<Value<'a>>,
}

#[derive(Clone, Copy)]
pub enum Reply<'a> {
    Result(Value<'a>),
    Error(Value<'a>),
}

impl<'a> Invocation<'a> {
    pub fn param(self, name: &str) -> Option<Value<'a>> {
        self.params?.get(name)?.non_null()
    }
}

impl<'a> Reply<'a> {
    pub fn payload(self) -> Value<'a> {
        let (Self::Result(payload) | Self::Error(payload)) = self;
        payload
    }

    pub fn result(self) -> Option<Value<'a>> {
        if let Self::Result(result) = self { Some(result) } else { None }
    }
}

impl<'a> Message<'a> {
    /// Judges a value by its shape. The `jsonrpc` member is not required.
    pub fn of(value: Value<'a>) -> Option<Self> {
        let [mut id, mut method, mut params, mut result, mut error] = [None; 5];
        for (key, value) in value.members() {
            match key.bytes()?.as_ref() {
                b"id" => id = value.non_null(),
                b"method" => method = value.of_kind(Kind::String),
                b"params" => params = value.non_null(),
                b"result" => result = Some(value),
                b"error" => error = value.non_null(),
                _ => {}
            }
        }
        match method {
            Some(method) => Some(Self::Invokes(Invocation { id, method, params })),
            // A server's log line may have an `error` member too. A JSON-RPC error has a `code` in it.
            None if id.is_none() && error.is_none_or(|error| error.get("code").is_none()) => None,
            None => Some(Self::Answers { id, reply: error.map(Reply::Error).or(result.map(Reply::Result))? }),
        }
    }

    /// The one message that a value is, or those of a batch. `None` if it holds anything else, or nothing.
    pub fn all_in(value: Value<'a>) -> Option<Vec<Self>> {
        let values = value.elements().chain((value.kind() != Kind::Array).then_some(value));
        values.map(Self::of).collect::<Option<Vec<_>>>().filter(|messages| !messages.is_empty())
    }
}

/// Shows each message of a frame to `take`.
///
/// A bare CR is white space to most peers and a line break to Python's, so a frame with one is read both ways.
pub fn split(scanner: &mut Scanner, frame: &[u8], take: &mut impl FnMut(Message)) -> Result<(), Unreadable> {
    let frame = frame.strip_suffix(b"\r").unwrap_or(frame);
    if memchr::memchr(b'\r', frame).is_none() {
        return split_values(scanner, frame, take);
    }
    let mut outcome = Ok(());
    let mut rest = skip_padding(frame);
    while !rest.is_empty() {
        let Ok((len, only_messages)) = take_first(scanner, rest, take) else {
            let pieces = rest.split(|&byte| byte == b'\r');
            return pieces.map(|piece| split_values(scanner, piece, take)).fold(outcome, Result::and);
        };
        if !only_messages {
            outcome = Err(Unreadable::Unparsed);
        }
        // Python would cut this object at each CR, and run any request that stands alone between two. A batch
        // is left out, since its requests have just been taken.
        if rest[0] == b'{' && rest[..len].contains(&b'\r') {
            let mut requests = |message: Message| {
                if matches!(message, Message::Invokes(_)) {
                    take(message);
                }
            };
            for piece in rest[..len].split(|&byte| byte == b'\r') {
                let _ = split_values(scanner, piece, &mut requests);
            }
        }
        rest = skip_padding(&rest[len..]);
    }
    outcome
}

/// Takes the JSON values in `text` one after another, with CR as white space.
fn split_values(
    scanner: &mut Scanner,
    text: &[u8],
    take: &mut impl FnMut(Message),
) -> Result<(), Unreadable> {
    let mut rest = skip_padding(text);
    let mut outcome = Ok(());
    while !rest.is_empty() {
        let (len, only_messages) = take_first(scanner, rest, take)?;
        if !only_messages {
            outcome = Err(Unreadable::Unparsed);
        }
        rest = skip_padding(&rest[len..]);
    }
    outcome
}

/// Takes the messages and batches that an unfinished frame starts with, and returns their length.
pub fn leading(scanner: &mut Scanner, text: &[u8], take: &mut impl FnMut(Message)) -> usize {
    let mut rest = text;
    loop {
        let start = skip_padding(rest);
        let Ok(value) = scanner.scan_first(start) else { break };
        let Some(messages) = Message::all_in(value).filter(|_| !value.raw().contains(&b'\r')) else { break };
        messages.iter().for_each(|&message| take(message));
        rest = &start[value.span().end..];
    }
    text.len() - rest.len()
}

/// Takes the message or batch that `text` starts with. Returns its length, and whether it held only messages.
fn take_first(
    scanner: &mut Scanner,
    text: &[u8],
    take: &mut impl FnMut(Message),
) -> Result<(usize, bool), Unreadable> {
    let value = scanner.scan_first(text)?;
    let len = value.span().end;
    let after = &text[len..];
    let following = skip_padding(after);
    let stands_alone = matches!(following.first(), None | Some(b'{' | b'['))
        || after[..after.len() - following.len()].contains(&b'\r');
    let mut take_one = |value: Value| match Message::of(value) {
        // With junk after it, some servers still run a request, so it is recorded. Some clients drop an answer
        // like that, so it is not recorded as a success.
        Some(message) if stands_alone || matches!(message, Message::Invokes(_)) => {
            take(message);
            true
        }
        _ => false,
    };
    let only_messages = match value.kind() {
        Kind::Array => value.elements().map(&mut take_one).reduce(|a, b| a & b).unwrap_or(false),
        Kind::Object => take_one(value),
        _ => return Err(Unreadable::Unparsed),
    };
    Ok((len, only_messages))
}

fn skip_padding(mut text: &[u8]) -> &[u8] {
    loop {
        match text {
            [first, rest @ ..] if is_space(*first) => text = rest,
            [0xef, ..] if strip_bom(text).len() < text.len() => text = strip_bom(text),
            _ => return text,
        }
    }
}
