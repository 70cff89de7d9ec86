//! MCP over stdio, on a virtual clock.

mod framing;
mod pairing;
mod rounds;
mod tasks;

use serde_json::{Value, json};

use super::stdio::{Chunk, McpStdio};
use crate::protocol::Side;
use crate::protocol::simulation::Simulation;

type Session = Simulation<McpStdio>;

const MAX_FRAME: usize = 1000;

fn session() -> Session {
    Simulation::new(McpStdio::new(MAX_FRAME, false, None))
}

impl Session {
    fn bytes(&mut self, from: Side, text: &str) {
        self.input(Chunk::new(from, text.as_bytes()));
    }

    fn send(&mut self, from: Side, message: Value) {
        self.bytes(from, &format!("{message}\n"));
    }

    fn request(&mut self, id: impl Into<Value>, method: &str, params: Value) {
        self.send(Side::Client, json!({"id": id.into(), "method": method, "params": params}));
    }

    fn call(&mut self, id: impl Into<Value>, tool: &str) {
        self.request(id, "tools/call", json!({"name": tool}));
    }

    fn answer(&mut self, id: impl Into<Value>, result: Value) {
        self.send(Side::Server, json!({"id": id.into(), "result": result}));
    }

    fn cancel(&mut self, from: Side, id: u64) {
        self.send(from, json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }
}
