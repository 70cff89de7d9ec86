//! Follows all of a proxy's exchanges, and ends the requests that one leaves without an answer.

use std::collections::BTreeMap;

use super::exchange::{Exchange, Legacy, ProxyState};
use super::traffic::{Phase, Traffic};
use crate::format::{EndReason, OpenRows, Reason};
use crate::protocol::ExchangeId;
use crate::protocol::http::{Closed, OpenExchanges};
use crate::protocol::mcp::route::McpSessionId;
use crate::protocol::tool_call::Ending;
use crate::protocol::{Output, Protocol, Uptime};

pub struct McpHttp {
    shared: ProxyState,
    exchanges: OpenExchanges<Exchange>,
    /// Exchanges that closed with requests open, by the time at which to give up on those.
    suspended: BTreeMap<(Uptime, ExchangeId), Suspended>,
}

struct Suspended {
    mcp_session: Option<McpSessionId>,
    /// What the requests' rows will say if nothing more comes.
    reason: Reason,
}

impl Protocol for McpHttp {
    type Input<'a> = Traffic;

    fn handle_input(&mut self, Traffic { exchange: id, phase }: Traffic, out: &mut Output) {
        match phase {
            Phase::Request(request) => {
                self.exchanges.insert(id, Exchange::begin(id, request, &mut self.shared, out));
            }
            Phase::ResponseHead(head) => {
                self.exchanges.update(id, |exchange| exchange.handle_head(head, &self.shared))
            }
            Phase::ResponseBody(bytes) => self.handle_body(id, &bytes, out),
            Phase::Closed(closed) => self.handle_close(id, closed, out),
        }
    }

    fn next_timeout(&self) -> Option<Uptime> {
        let deadline = self.suspended.keys().next().map(|&(deadline, _)| deadline);
        deadline.into_iter().chain(self.shared.frames.requests.next_timeout()).min()
    }

    fn handle_timeout(&mut self, out: &mut Output) {
        while let Some(first) = self.suspended.first_entry().filter(|first| first.key().0 <= out.now.uptime) {
            let ((_, id), suspended) = first.remove_entry();
            self.shared.frames.requests.close_exchange(id, Ending::Unanswered(suspended.reason), out);
        }
        self.shared.frames.requests.handle_timeout(out);
    }

    fn open_rows(&self) -> &OpenRows {
        &self.shared.frames.requests.open_rows
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        self.give_up(|_| true, out);
        self.shared.frames.requests.finish(reason, out);
    }
}

impl McpHttp {
    pub fn new(max_frame: usize) -> Self {
        Self {
            shared: ProxyState::new(max_frame),
            exchanges: OpenExchanges::new(max_frame),
            suspended: BTreeMap::new(),
        }
    }

    fn handle_body(&mut self, id: ExchangeId, bytes: &[u8], out: &mut Output) {
        self.exchanges.update(id, |exchange| exchange.read_body(bytes, &mut self.shared, out));
        self.exchanges.shrink(|exchange| exchange.drop_body(&mut self.shared, out));
    }

    fn handle_close(&mut self, id: ExchangeId, closed: Closed, out: &mut Output) {
        let Some(mut exchange) = self.exchanges.remove(id) else { return };
        exchange.end_body(closed, &mut self.shared, out);

        let reason = exchange.reason(closed);
        let mcp_session = exchange.request.mcp_session;
        let ProxyState { frames, legacy, .. } = &mut self.shared;
        let requests = &mut frames.requests;
        let was_taken = exchange.status.is_some() || closed == Closed::ClientLeft;
        if let Some(Legacy::Stream(session)) = exchange.legacy {
            for post in legacy.remove_stream(session) {
                requests.close_exchange(post, Ending::Unanswered(reason), out);
            }
        } else if let Some(status @ 300..) = exchange.status {
            requests.close_exchange(id, Ending::Failed(Reason::HttpStatus(status)), out);
        } else if let Some(Legacy::Post(session)) = exchange.legacy.filter(|_| was_taken) {
            if !legacy.await_answers(session, id, requests) {
                requests.close_exchange(id, Ending::Unanswered(Reason::StreamEnded), out);
            }
        } else if exchange.request.is_stateless && closed == Closed::ClientLeft {
            requests.close_exchange(id, Ending::Cancelled(Some(reason)), out);
        } else if let Some(wait) = exchange.wait_after(closed).filter(|_| requests.has_open(id)) {
            self.suspended.insert((out.now.uptime + wait, id), Suspended { mcp_session, reason });
        } else {
            requests.close_exchange(id, Ending::Unanswered(reason), out);
        }
        if exchange.ends_mcp_session() {
            self.give_up(|suspended| suspended.mcp_session == mcp_session, out);
        }
    }

    /// Ends the requests of each suspended exchange that `picks` chooses.
    fn give_up(&mut self, picks: impl Fn(&Suspended) -> bool, out: &mut Output) {
        self.suspended.retain(|&(_, id), suspended| {
            let is_picked = picks(suspended);
            if is_picked {
                self.shared.frames.requests.close_exchange(id, Ending::Unanswered(suspended.reason), out);
            }
            !is_picked
        });
    }
}
