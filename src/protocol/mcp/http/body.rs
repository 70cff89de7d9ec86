//! Makes frames of an HTTP body: one of a plain body, and one of each event in a stream.

use super::decode::{Coding, Decoder, Undecodable};
use super::traffic::ContentType;
use crate::protocol::sse::{Sse, SseEvent};

pub struct BodyReader {
    decoder: Decoder,
    form: Form,
    max_frame: usize,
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
        Self { decoder: Decoder::new(coding, max_frame), form, max_frame }
    }

    /// Decodes a request's body, which is all there at once.
    pub fn read_whole(body: &[u8], coding: Coding, max_frame: usize) -> Result<Vec<u8>, Undecodable> {
        if body.len() > max_frame {
            return Err(Undecodable::TooLarge);
        }
        let mut reader = Self::new(ContentType::Other, coding, max_frame);
        reader.feed(body, &mut |_| {})?;
        Ok(reader.finish(&mut |_| {})?.unwrap_or_default())
    }

    /// Takes the next bytes. After an error, the rest of the body cannot be read.
    pub fn feed(&mut self, bytes: &[u8], on_event: &mut impl FnMut(SseEvent)) -> Result<(), Undecodable> {
        let decoded = self.decoder.feed(bytes, &mut |text| self.form.feed(text, self.max_frame, on_event));
        self.check_size().and(decoded)
    }

    /// Takes the end of the body. Returns its text, unless it was a stream of events.
    pub fn finish(mut self, on_event: &mut impl FnMut(SseEvent)) -> Result<Option<Vec<u8>>, Undecodable> {
        let decoded = self.decoder.finish(&mut |text| self.form.feed(text, self.max_frame, on_event));
        self.check_size().and(decoded)?;
        Ok(if let Form::Plain(text) = self.form { Some(text) } else { None })
    }

    fn check_size(&self) -> Result<(), Undecodable> {
        match &self.form {
            Form::Plain(text) if text.len() > self.max_frame => Err(Undecodable::TooLarge),
            _ => Ok(()),
        }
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
