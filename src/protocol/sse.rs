//! Cuts a stream of server-sent events into events, by the WHATWG rules, wherever its chunks are split.

use crate::json::BOM;

pub struct SseEvent<'a> {
    /// The event's own `id` field. Unlike in a browser, it is not carried over from earlier events.
    pub id: Option<&'a [u8]>,
    /// The event's `event` field, or `message` if it has none.
    pub kind: &'a [u8],
    pub data: SseData<'a>,
    /// The event's `retry` field: how many milliseconds to wait before reconnecting.
    pub retry: Option<u64>,
}

pub enum SseData<'a> {
    Text(&'a [u8]),
    Oversize,
    Nothing,
}

/// Room for a field's name beside a value of the largest size.
const NAME_ROOM: usize = 16;

#[derive(Default)]
pub struct Sse {
    max_data: usize,
    line: Vec<u8>,
    data: Vec<u8>,
    id: Option<Vec<u8>>,
    kind: Vec<u8>,
    retry: Option<u64>,
    is_oversize: bool,
    /// The last byte was a CR, so an LF next is part of the same line ending.
    after_cr: bool,
    has_begun: bool,
}

impl Sse {
    pub fn new(max_data: usize) -> Self {
        Self { max_data, ..Self::default() }
    }

    pub fn feed(&mut self, mut bytes: &[u8], take: &mut impl FnMut(SseEvent)) {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', bytes);
            // Of a line that is too long, enough is kept to tell its field and that it is too long.
            let room = self.max_data.saturating_add(NAME_ROOM).saturating_sub(self.line.len());
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len()).min(room)]);
            let Some(end) = end else { return };
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            self.end_line(take);
        }
    }

    /// The bytes that it holds of an event that has not ended.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.len() + self.kind.len() + self.id.as_ref().map_or(0, Vec::len)
    }

    fn end_line(&mut self, take: &mut impl FnMut(SseEvent)) {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let line = self.line.strip_prefix(BOM).filter(|_| is_first).unwrap_or(&self.line);
        let (name, value) =
            memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match name {
            _ if line.is_empty() => self.dispatch(take),
            b"data" if self.is_oversize || self.data.len() + value.len() > self.max_data => {
                self.is_oversize = true;
                self.data = Vec::new();
            }
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"event" => value.clone_into(&mut self.kind),
            b"id" if !value.contains(&0) => self.id = Some(value.into()),
            b"retry" => self.retry = std::str::from_utf8(value).ok().and_then(|digits| digits.parse().ok()),
            _ => {}
        }
        self.line.clear();
        self.line.shrink_to(64 << 10);
    }

    fn dispatch(&mut self, take: &mut impl FnMut(SseEvent)) {
        let id = self.id.take();
        let data = std::mem::take(&mut self.data);
        let kind = std::mem::take(&mut self.kind);
        let data = match data.split_last() {
            _ if std::mem::take(&mut self.is_oversize) => SseData::Oversize,
            Some((_line_feed, text @ [_, ..])) => SseData::Text(text),
            _ => SseData::Nothing,
        };
        let kind: &[u8] = if kind.is_empty() { b"message" } else { &kind };
        take(SseEvent { id: id.as_deref(), kind, data, retry: self.retry.take() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let (mut sse, mut seen) = (Sse::new(20), Vec::new());
        let mut take = |event: SseEvent| {
            let data = match event.data {
                _ if event.kind != b"message" => String::from_utf8_lossy(event.kind),
                SseData::Text(data) => String::from_utf8_lossy(data),
                SseData::Oversize => "(oversize)".into(),
                SseData::Nothing => "-".into(),
            };
            seen.push(format!("{} {data}", String::from_utf8_lossy(event.id.unwrap_or(b"-"))));
        };
        chunks.into_iter().for_each(|chunk| sse.feed(chunk, &mut take));
        seen
    }

    #[test]
    fn a_stream_split_anywhere_gives_the_same_events() {
        let long = "x".repeat(60);
        let stream = format!(
            "\u{feff}id: 1\ndata\n\n:{long}\r\nevent: message\r\ndata:é\r\ndata:  b\r\n\r\nevent: ping\rdata: c\r\r\
             data: {long}\n\nid: a\0\nData: no\ndata: d\n\ndata: unfinished\n"
        );
        let (stream, expected) = (stream.as_bytes(), ["1 -", "- é\n b", "- ping", "- (oversize)", "- d"]);
        assert_eq!(events(stream.chunks(1)), expected);
        for (first, second) in
            (0..stream.len()).flat_map(|second| (0..=second).map(move |first| (first, second)))
        {
            assert_eq!(events([&stream[..first], &stream[first..second], &stream[second..]]), expected);
        }
    }
}
