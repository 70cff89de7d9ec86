//! Who is talking, and in which revision: the `mcp_initialize` row.
//!
//! Up to 2025-11-25 a handshake says it once. From 2026-07-28 every request says it, and the row is written
//! with the first answer to each new identity, since only an answer names the server.

use super::answer::Answer;
use super::message::Ask;
use super::request::{Request, Role};
use crate::format::{Event, Key, Status};
use crate::json::{Canon, Digest, Value};
use crate::protocol::Output;
use crate::protocol::recent::Recent;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
const UNSUPPORTED_VERSION: i64 = -32022;

/// The digests of a client's revision and of its `clientInfo`.
type Identity = (Digest, Option<Digest>);

/// A claim of identity that a request carries at the end of its fields.
pub struct Introduction {
    pub start: usize,
    identity: Option<Identity>,
}

pub struct Identities {
    recorded: Recent<Identity, ()>,
    /// The wire text of the claim last found to be recorded, which nearly every request repeats.
    last: [Vec<u8>; 2],
}

impl Default for Identities {
    fn default() -> Self {
        Self { recorded: Recent::new(1024), last: Default::default() }
    }
}

impl Identities {
    /// Attaches to a client's request the identity that it claims, unless that is recorded already.
    #[inline]
    pub fn note(&mut self, request: &mut Request, ask: Ask, meta: Option<Value>, canon: &mut Canon) {
        let start = request.fields.size();
        if request.role == Role::Initialize {
            request.fields.embed(Key::ClientInfo, ask.param("clientInfo"), canon);
            request.introduction = Some(Box::new(Introduction { start, identity: None }));
            return;
        }
        let Some(version) = meta.and_then(|meta| meta.get(VERSION)) else { return };
        let info = meta.and_then(|meta| meta.get(CLIENT_INFO));
        let claim = [version.raw(), info.map_or(&[][..], Value::raw)];
        let is_discover = request.role == Role::Discover;
        if self.last == claim && !is_discover {
            return;
        }
        let identity = (canon.digest(version), info.map(|info| canon.digest(info)));
        if self.recorded.get(&identity).is_some() && !is_discover {
            self.last = claim.map(Vec::from);
            return;
        }
        request.fields.embed(Key::ClientInfo, info, canon).string(Key::ProtocolVersion, Some(version));
        request.introduction = Some(Box::new(Introduction { start, identity: Some(identity) }));
    }

    /// Writes the `mcp_initialize` row that the end of `request` calls for, if any.
    /// Returns whether that is the request's own row, so that it needs no other.
    #[inline]
    pub fn record(
        &mut self,
        request: &Request,
        answer: Option<Answer>,
        canon: &mut Canon,
        out: &mut Output,
    ) -> bool {
        let result = answer.filter(|answer| answer.status != Status::Error).and_then(|answer| answer.payload);
        let own = match request.role {
            Role::Initialize => answer.is_some(),
            Role::Discover => result.is_some(),
            _ => false,
        };
        let identity = request.introduction.as_ref().and_then(|introduction| introduction.identity);
        if !own {
            // A failed `server/discover` is routine, and a refused revision was never in force.
            let code = answer.and_then(|answer| answer.payload?.get("code")?.integer());
            let refused = request.role == Role::Discover || code == Some(UNSUPPORTED_VERSION);
            if refused || identity.is_none_or(|identity| self.recorded.get(&identity).is_some()) {
                return false;
            }
        }
        identity.map(|identity| self.recorded.insert(identity, ()));

        let status = if own && result.is_none() { Status::Error } else { Status::Ok };
        let row = out
            .rows
            .push(Event::McpInitialize, out.at.unix_ms, request.row_id.filter(|_| own))
            .text(Key::Status, status.word());
        row.copy(&request.fields, &[Key::ClientInfo]);
        let member = |name| result?.get(name);
        if request.role == Role::Initialize {
            row.embed(Key::ServerInfo, member("serverInfo"), canon)
                .string(Key::ProtocolVersion, member("protocolVersion"));
        } else {
            row.embed(Key::ServerInfo, member("_meta").and_then(|meta| meta.get(SERVER_INFO)), canon);
            row.copy(&request.fields, &[Key::ProtocolVersion]);
        }
        if let Some(payload) = answer.and_then(|answer| answer.payload).filter(|_| own) {
            row.digest(Key::ResultDigest, &canon.digest(payload));
            row.embed(Key::SupportedVersions, member("supportedVersions"), canon)
                .copy(&request.fields, &[Key::Request]);
        }
        own
    }
}
