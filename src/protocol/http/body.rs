//! Makes frames of an HTTP body: one of a plain body, and one of each event in a stream as soon as that event has ended.

use std::borrow::Cow;

use super::decode::{Coding, Decoder};
use super::traffic::ContentType;
use crate::json::{BOM, Nesting};
use crate::protocol::Unreadable;
use crate::protocol::sse::{Sse, SseData, SseEvent};

pub struct BodyReader {
    decoder: Decoder,
    form: Form,
    max_frame: usize,
    /// The decoded bytes since the last whole event.
    unframed: usize,
}

enum Form {
    /// The decoded bytes so far.
    Plain(Vec<u8>),
    Events(Sse),
    /// One JSON object, or an array of them that is sent bit by bit. It holds the start of an object that has not closed.
    Objects(Vec<u8>, Nesting),
    /// Events or objects, as the body's first byte will tell.
    NotYetKnown,
}

impl BodyReader {
    pub fn new(content_type: ContentType, coding: Coding, max_frame: usize) -> Self {
        let form = match content_type {
            ContentType::EventStream => Form::Events(Sse::new(max_frame)),
            ContentType::Other => Form::Plain(Vec::new()),
        };
        Self { decoder: Decoder::new(coding, max_frame), form, max_frame, unframed: 0 }
    }

    /// For a model's response, in which each JSON object counts as an event too. Not every provider names a content type.
    pub fn of_events_or_objects(coding: Coding, max_frame: usize) -> Self {
        Self { form: Form::NotYetKnown, ..Self::new(ContentType::Other, coding, max_frame) }
    }

    /// Decodes a request's body, which is all there at once.
    pub fn read_whole(body: &[u8], coding: Coding, max_frame: usize) -> Result<Cow<'_, [u8]>, Unreadable> {
        if body.len() > max_frame {
            return Err(Unreadable::TooLarge);
        }
        if coding == Coding::Identity {
            return Ok(body.into());
        }
        let mut reader = Self::new(ContentType::Other, coding, max_frame);
        reader.feed(body, &mut |_| {})?;
        Ok(reader.into_text().unwrap_or_default().into())
    }

    /// Takes the next bytes. After an error, the rest of the body cannot be read.
    pub fn feed(&mut self, bytes: &[u8], on_event: &mut impl FnMut(SseEvent)) -> Result<(), Unreadable> {
        let decoded = self.decoder.feed(bytes, &mut |text| {
            self.unframed += text.len();
            self.form.feed(text, self.max_frame, &mut |event| {
                self.unframed = 0;
                on_event(event);
            });
            self.unframed
        });
        match &self.form {
            Form::Plain(text) if text.len() > self.max_frame => Err(Unreadable::TooLarge),
            _ => decoded,
        }
    }

    /// Ends a model's response. Its clients take a last event without its blank line, so that event counts too.
    pub fn finish(self, on_event: &mut impl FnMut(SseEvent)) -> Result<(), Unreadable> {
        match self.form {
            Form::Events(mut sse) => sse.feed(b"\n\n", on_event),
            Form::Objects(unclosed, _) if !unclosed.is_empty() => return Err(Unreadable::Unparsed),
            Form::Objects(..) | Form::Plain(_) | Form::NotYetKnown => {}
        }
        Ok(())
    }

    /// The bytes that it holds of a frame that has not ended.
    pub fn held(&self) -> usize {
        match &self.form {
            Form::Plain(text) | Form::Objects(text, _) => text.len(),
            Form::NotYetKnown => 0,
            Form::Events(sse) => sse.held(),
        }
    }

    /// The body's text, unless it was a stream of events.
    pub fn into_text(self) -> Option<Vec<u8>> {
        if let Form::Plain(text) = self.form { Some(text) } else { None }
    }
}

impl Form {
    fn feed(&mut self, mut bytes: &[u8], max_frame: usize, on_event: &mut impl FnMut(SseEvent)) {
        match self {
            Self::Events(sse) => sse.feed(bytes, on_event),
            Self::Plain(text) => extend_to_limit(text, bytes, max_frame),
            Self::NotYetKnown => {
                let is_content = |byte: &u8| !byte.is_ascii_whitespace() && !BOM.contains(byte);
                let Some(start) = bytes.iter().position(is_content) else { return };
                *self = match bytes[start] {
                    b'{' | b'[' => Self::Objects(Vec::new(), Nesting::default()),
                    _ => Self::Events(Sse::new(max_frame)),
                };
                self.feed(&bytes[start..], max_frame, on_event);
            }
            Self::Objects(object, nesting) => loop {
                if object.is_empty() {
                    // This skips an array's own brackets and commas.
                    let Some(start) = memchr::memchr(b'{', bytes) else { return };
                    bytes = &bytes[start..];
                }
                let end = nesting.find_end(bytes);
                extend_to_limit(object, &bytes[..end.unwrap_or(bytes.len())], max_frame);
                let Some(end) = end else { return };
                let whole = std::mem::take(object);
                let data = if whole.len() > max_frame { SseData::Oversize } else { SseData::Text(&whole) };
                on_event(SseEvent { id: None, kind: b"message", data, retry: None });
                bytes = &bytes[end..];
            },
        }
    }
}

/// Keeps at most one byte past the limit, which is enough to show that the limit was passed.
fn extend_to_limit(text: &mut Vec<u8>, bytes: &[u8], limit: usize) {
    let room = limit.saturating_add(1).saturating_sub(text.len());
    text.extend_from_slice(&bytes[..bytes.len().min(room)]);
}
