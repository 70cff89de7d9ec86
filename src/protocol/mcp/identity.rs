//! Who is talking, and in which revision: the `mcp_initialize` row.
//!
//! Up to 2025-11-25 a handshake says it once. From 2026-07-28 every request says it. The row is then written
//! when the first request of each new identity ends, since only an answer names the server.

use super::message::Invocation;
use super::request::{Introduction, Request, RequestKind};
use super::revision::{Announced, Revision};
use crate::format::{Event, Fields, Key, RowBuilder, Status};
use crate::json::{Canon, Value};
use crate::protocol::Recent;
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::tool_call::Ending;

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// The JSON-RPC error code with which a server refuses a client's revision.
const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Default)]
pub struct Identities {
    pub announced: Announced,
    /// The revision of requests that name none themselves: that of the last handshake, or what the transport says.
    pub in_force: Option<Revision>,
    /// The identities that have their row.
    recorded: Recent<Fingerprint, (), 1024>,
    canon: Canon,
}

impl Identities {
    /// What a client's request says of its sender, unless that has a row already. `meta` is its `_meta`.
    pub fn introduction(
        &mut self,
        kind: RequestKind,
        invocation: Invocation,
        meta: Option<Value>,
        out: &mut Output,
    ) -> Option<Box<Introduction>> {
        let mut fields = Fields::default();
        if kind == RequestKind::Initialize {
            fields.embed(Key::ClientInfo, invocation.param("clientInfo"), &mut self.canon);
            return Some(Box::new(Introduction { fields, identity: None }));
        }
        let version = meta?.get(VERSION)?;
        let info = meta?.get(CLIENT_INFO);
        let identity = Fingerprint::of_all([Some(version), info].map(|part| Some(out.fingerprint(part?))));
        // `server/discover` gets a row each time, like a handshake.
        if kind != RequestKind::Discover && self.recorded.get(&identity).is_some() {
            return None;
        }
        fields.embed(Key::ClientInfo, info, &mut self.canon);
        fields.string(Key::ProtocolVersion, Some(version));
        Some(Box::new(Introduction { fields, identity: Some(identity) }))
    }

    pub fn revision_of(&self, meta: Option<Value>) -> Option<Revision> {
        meta.and_then(|meta| meta.get(VERSION)).map_or(self.in_force, Revision::of)
    }

    /// Writes the `mcp_initialize` row that the end of `request` calls for, if any. Returns true if that row
    /// takes the place of the request's own.
    pub fn record(&mut self, request: &Request, ending: Ending, out: &mut Output) -> bool {
        let (status, payload) = match ending {
            Ending::Answered(status, payload) => (Some(status), payload),
            _ => (None, None),
        };
        let result = payload.filter(|_| status != Some(Status::Error));
        let is_handshake = match request.kind {
            RequestKind::Initialize => status.is_some(),
            RequestKind::Discover => result.is_some(),
            _ => false,
        };
        if !is_handshake && !self.is_new_identity(request, payload) {
            return false;
        }
        if let Some(identity) = request.introduction.as_ref().and_then(|introduction| introduction.identity) {
            self.recorded.insert(identity, ());
        }

        let mut row = RowBuilder::new();
        let status = if is_handshake && result.is_none() { Status::Error } else { Status::Ok };
        self.add_parties(request, result, row.summary.text(Key::Status, status.word()));
        if let Some(revision) = row.summary.all().word(Key::ProtocolVersion).and_then(Revision::parse) {
            self.announced.add(revision);
            if request.kind == RequestKind::Initialize {
                self.in_force = Some(revision);
            }
        }
        if let Some(payload) = payload.filter(|_| is_handshake) {
            out.payload(Payload::SetupResult, payload, &mut row);
            let versions = result.and_then(|result| result.get("supportedVersions"));
            request.add_request_number(row.details.embed(Key::SupportedVersions, versions, &mut self.canon));
        }
        out.finish_row(Event::McpInitialize, request.row_id().filter(|_| is_handshake), &row);
        is_handshake
    }

    /// Whether an ordinary request came from an identity that has no row yet, and that was really in force.
    fn is_new_identity(&self, request: &Request, answer: Option<Value>) -> bool {
        let Some(identity) = request.introduction.as_ref().and_then(|introduction| introduction.identity)
        else {
            return false;
        };
        // A client probes with `server/discover` and falls back if it fails, so that revision was not used.
        let was_refused = request.kind == RequestKind::Discover
            || answer.and_then(|error| error.get("code")?.integer()) == Some(UNSUPPORTED_VERSION);
        !was_refused && self.recorded.get(&identity).is_none()
    }

    /// Adds `client_info`, `server_info` and `protocol_version`.
    fn add_parties(&mut self, request: &Request, result: Option<Value>, fields: &mut Fields) {
        let none = Fields::default();
        let claimed = request.introduction.as_ref().map_or(&none, |introduction| &introduction.fields);
        let member = |name| result?.get(name);
        fields.copy(claimed, Key::ClientInfo);
        if request.kind == RequestKind::Initialize {
            fields.embed(Key::ServerInfo, member("serverInfo"), &mut self.canon);
            fields.string(Key::ProtocolVersion, member("protocolVersion"));
        } else {
            let server_info = member("_meta").and_then(|meta| meta.get(SERVER_INFO));
            fields.embed(Key::ServerInfo, server_info, &mut self.canon);
            fields.copy(claimed, Key::ProtocolVersion);
        }
    }
}
