//! Makes frames of an HTTP body: one of a plain body, and one of each event in a stream.

use std::borrow::Cow;

use super::decode::{Coding, Decoder, Undecodable};
use super::traffic::ContentType;
use crate::protocol::sse::{Sse, SseEvent};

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
}

impl BodyReader {
    pub fn new(content_type: ContentType, coding: Coding, max_frame: usize) -> Self {
        let form = match content_type {
            ContentType::EventStream => Form::Events(Sse::new(max_frame)),
            ContentType::Other => Form::Plain(Vec::new()),
        };
        Self { decoder: Decoder::new(coding, max_frame), form, max_frame, unframed: 0 }
    }

    /// Decodes a request's body, which is all there at once.
    pub fn read_whole(body: &[u8], coding: Coding, max_frame: usize) -> Result<Cow<'_, [u8]>, Undecodable> {
        if body.len() > max_frame {
            return Err(Undecodable::TooLarge);
        }
        if coding == Coding::Identity {
            return Ok(body.into());
        }
        let mut reader = Self::new(ContentType::Other, coding, max_frame);
        reader.feed(body, &mut |_| {})?;
        Ok(reader.into_text().unwrap_or_default().into())
    }

    /// Takes the next bytes. After an error, the rest of the body cannot be read.
    pub fn feed(&mut self, bytes: &[u8], on_event: &mut impl FnMut(SseEvent)) -> Result<(), Undecodable> {
        let decoded = self.decoder.feed(bytes, &mut |text| {
            self.unframed += text.len();
            self.form.feed(text, self.max_frame, &mut |event| {
                self.unframed = 0;
                on_event(event);
            });
            self.unframed
        });
        match &self.form {
            Form::Plain(text) if text.len() > self.max_frame => Err(Undecodable::TooLarge),
            _ => decoded,
        }
    }

    /// The bytes that it holds of a frame that has not ended.
    pub fn held(&self) -> usize {
        match &self.form {
            Form::Plain(text) => text.len(),
            Form::Events(sse) => sse.held(),
        }
    }

    /// The body's text, unless it was a stream of events.
    pub fn into_text(self) -> Option<Vec<u8>> {
        if let Form::Plain(text) = self.form { Some(text) } else { None }
    }
}

impl Form {
    fn feed(&mut self, bytes: &[u8], max_frame: usize, on_event: &mut impl FnMut(SseEvent)) {
        match self {
            Self::Events(sse) => sse.feed(bytes, on_event),
            Self::Plain(text) => {
                // One byte past the limit is enough to show that it was passed.
                let room = max_frame.saturating_add(1).saturating_sub(text.len());
                text.extend_from_slice(&bytes[..bytes.len().min(room)]);
            }
        }
    }
}
