//! Cuts a response's body into events, each as soon as its last byte has come.
//!
//! The body is server-sent events, one JSON object, or an array of objects that is sent bit by bit. Its first byte tells
//! which, since not every provider names a content type.

use crate::json::BOM;
use crate::json::Nesting;
use crate::protocol::http::{Coding, Decoder, Undecodable};
use crate::protocol::sse::{Sse, SseData};

/// The text of an event, or why it cannot be had.
pub type EventText<'a> = Result<&'a [u8], Undecodable>;

pub struct Events {
    decoder: Decoder,
    form: Form,
    max_frame: usize,
    /// The decoded bytes since the last whole event.
    unframed: usize,
}

enum Form {
    NotYetKnown,
    Stream(Sse),
    /// The start of an object that has not closed.
    Objects(Vec<u8>, Nesting),
}

impl Events {
    pub fn new(coding: Coding, max_frame: usize) -> Self {
        Self { decoder: Decoder::new(coding, max_frame), form: Form::NotYetKnown, max_frame, unframed: 0 }
    }

    /// Takes the next bytes. After an error, the rest of the body cannot be read.
    pub fn feed(&mut self, bytes: &[u8], on_event: &mut dyn FnMut(EventText)) -> Result<(), Undecodable> {
        self.decoder.feed(bytes, &mut |text| {
            self.unframed += text.len();
            self.form.feed(text, self.max_frame, &mut |event| {
                self.unframed = 0;
                on_event(event);
            });
            self.unframed
        })
    }

    /// The body has come to its end. Clients take a last event without its blank line, so that counts too.
    pub fn finish(mut self, on_event: &mut dyn FnMut(EventText)) {
        match &self.form {
            Form::Stream(_) => self.form.feed(b"\n\n", self.max_frame, on_event),
            Form::Objects(text, _) if !text.is_empty() => on_event(Err(Undecodable::Damaged)),
            Form::Objects(..) | Form::NotYetKnown => {}
        }
    }

    /// The bytes that it holds of an event that has not ended.
    pub fn held(&self) -> usize {
        match &self.form {
            Form::NotYetKnown => 0,
            Form::Stream(sse) => sse.held(),
            Form::Objects(text, _) => text.len(),
        }
    }
}

impl Form {
    fn feed(&mut self, mut text: &[u8], max_frame: usize, on_event: &mut dyn FnMut(EventText)) {
        match self {
            Self::NotYetKnown => {
                let is_content = |byte: &u8| !byte.is_ascii_whitespace() && !BOM.contains(byte);
                let Some(start) = text.iter().position(is_content) else { return };
                *self = match text[start] {
                    b'{' | b'[' => Self::Objects(Vec::new(), Nesting::default()),
                    _ => Self::Stream(Sse::new(max_frame)),
                };
                self.feed(&text[start..], max_frame, on_event);
            }
            Self::Stream(sse) => sse.feed(text, &mut |event| match event.data {
                SseData::Text(data) => on_event(Ok(data)),
                SseData::Oversize => on_event(Err(Undecodable::TooLarge)),
                SseData::Nothing => {}
            }),
            Self::Objects(object, nesting) => loop {
                if object.is_empty() {
                    // This skips an array's own brackets and commas.
                    let Some(start) = memchr::memchr(b'{', text) else { return };
                    text = &text[start..];
                }
                let end = nesting.find_end(text);
                // One byte past the limit is enough to show that it was passed.
                let room = max_frame.saturating_add(1).saturating_sub(object.len());
                object.extend_from_slice(&text[..end.unwrap_or(text.len()).min(room)]);
                let Some(end) = end else { return };
                let whole = std::mem::take(object);
                on_event(if whole.len() > max_frame { Err(Undecodable::TooLarge) } else { Ok(&whole) });
                text = &text[end..];
            },
        }
    }
}
