//! Keeps a client of HTTP+SSE on the proxy.
//!
//! The first event of its stream names the URL to post to. If that is absolute, it would lead the client past the
//! proxy, or be refused as foreign. So it is made relative: the one change that is ever made to a body.

use std::sync::Arc;

use bytes::Bytes;

use super::upstream::Upstream;

/// No `endpoint` event comes later in a stream than this.
const SEARCHED: usize = 8 << 10;

pub struct EndpointRewriter {
    upstream: Arc<Upstream>,
    /// The start of a line whose end has not come.
    held: Vec<u8>,
    searched: usize,
    /// The stream's own path, against which a relative URL counts.
    path: String,
    /// The event has named a type other than `endpoint`. It may also name its type only after its data.
    is_other_event: bool,
    pub is_done: bool,
}

impl EndpointRewriter {
    pub fn new(upstream: Arc<Upstream>, path: String) -> Self {
        Self { upstream, held: Vec::new(), searched: 0, path, is_other_event: false, is_done: false }
    }

    /// Takes the next bytes, and returns those that may be passed on. It is done after the first line of data.
    pub fn feed(&mut self, bytes: &[u8]) -> Bytes {
        self.held.extend_from_slice(bytes);
        self.searched += bytes.len();
        let mut passed = Vec::new();
        while let Some(end) = memchr::memchr2(b'\r', b'\n', &self.held).filter(|_| !self.is_done) {
            let line: Vec<u8> = self.held.drain(..end).collect();
            passed.extend(self.rewrite(&line).map_or(line, String::into_bytes));
            passed.push(self.held.remove(0));
        }
        self.is_done |= self.searched > SEARCHED;
        if self.is_done {
            passed.append(&mut self.held);
        }
        passed.into()
    }

    /// What is still held when the stream ends.
    pub fn finish(self) -> Bytes {
        self.held.into()
    }

    fn rewrite(&mut self, line: &[u8]) -> Option<String> {
        let (field, value) = std::str::from_utf8(line).ok()?.split_once(':')?;
        let value = value.trim();
        self.is_done = field == "data";
        if field == "event" {
            self.is_other_event = value != "endpoint";
        }
        let is_url =
            self.is_done && !self.is_other_event && !value.is_empty() && !value.starts_with(['{', '[']);
        Some(format!("data: {}", is_url.then(|| self.upstream.keep_on_proxy(value, &self.path))??))
    }
}
