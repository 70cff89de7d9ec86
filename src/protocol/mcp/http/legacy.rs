//! The sessions of HTTP+SSE, the transport of 2024-11-05.
//!
//! A client opens a stream with a GET, and the server's `endpoint` event names a URL for it. The client posts each
//! message there and gets only a 202. All answers come on the stream, and the session ends with it.

use std::collections::HashMap;

use crate::protocol::ExchangeId;
use crate::protocol::mcp::requests::Requests;
use crate::protocol::mcp::route::McpSessionId;

#[derive(Default)]
pub struct LegacySessions(HashMap<McpSessionId, Session>);

#[derive(Default)]
struct Session {
    /// More than one only if a server gives every client the same URL.
    streams: usize,
    /// Posts that have closed, and whose requests may still wait for answers.
    posts: Vec<ExchangeId>,
}

impl LegacySessions {
    pub fn add_stream(&mut self, session: McpSessionId) {
        self.0.entry(session).or_default().streams += 1;
    }

    pub fn is_open(&self, session: McpSessionId) -> bool {
        self.0.contains_key(&session)
    }

    /// Has a closed post wait for its answers. False if its session has ended.
    pub fn await_answers(
        &mut self,
        session: McpSessionId,
        post: ExchangeId,
        requests: &mut Requests,
    ) -> bool {
        let Some(Session { posts, .. }) = self.0.get_mut(&session) else { return false };
        // Sweeping only when the list is full keeps the cost for each post constant.
        if posts.len() == posts.capacity() {
            posts.retain(|&post| !requests.forget_if_answered(post));
            posts.reserve(posts.len());
        }
        posts.push(post);
        true
    }

    /// Returns the posts that can get no answer now.
    pub fn remove_stream(&mut self, id: McpSessionId) -> Vec<ExchangeId> {
        let Some(session) = self.0.get_mut(&id) else { return Vec::new() };
        session.streams -= 1;
        if session.streams > 0 {
            return Vec::new();
        }
        self.0.remove(&id).map(|session| session.posts).unwrap_or_default()
    }
}
