//! Finds out whether a server takes the bridge: with a handshake and a list of its tools, and no call.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::task::LocalSet;
use tokio::time::timeout;

use super::failure::Failure;
use super::state::{Bridge, Session};
use crate::diagnostics::Diagnostics;
use crate::format::Reason;
use crate::net::fetch::Blocking;
use crate::protocol::limits;
use crate::protocol::mcp::bridge::probes;
use crate::remote::RemoteServer;
use crate::remote::login::Logins;

const FAREWELL: Duration = Duration::from_secs(2);

pub fn probe(server: &RemoteServer, logins: Option<Logins>) -> Result<(), Failure> {
    let unusable = |error: std::io::Error| Failure::new(Reason::UpstreamUnreachable, error.to_string());
    let runtime = Blocking::new().map_err(unusable)?;
    let bridge = Bridge::new(server.clone(), logins, None, limits::DEFAULT_MAX_FRAME, Diagnostics::default())
        .map_err(unusable)?;
    runtime.run(LocalSet::new().run_until(async {
        let reached = bridge.with_timeout(reach(&bridge)).await;
        let _ = timeout(FAREWELL, bridge.leave()).await;
        bridge.signed_in.finish().await.map_err(|loss| Failure::new(Reason::NotForwarded, loss))?;
        reached
    }))
}

async fn reach(bridge: &Rc<Bridge>) -> Result<(), Failure> {
    let session = bridge.live_session().await?;
    let (server, list_tools) = match expect_result(bridge, &session, probes::initialize()).await {
        Ok(server) => {
            bridge.ask(bridge.read_line(probes::initialized()), &session).await?;
            (server, probes::list_tools())
        }
        Err(failure) if failure.wanted.is_some() || failure.reason == Reason::UpstreamUnreachable => {
            return Err(failure);
        }
        // The server may be of a revision that has no handshake.
        Err(first) => match expect_result(bridge, &session, probes::stateless("server/discover")).await {
            Ok(server) => (server, probes::stateless("tools/list")),
            Err(second) => return Err(if second.wanted.is_some() { second } else { first }),
        },
    };
    match expect_result(bridge, &session, list_tools).await {
        // A server need not have tools.
        Err(failure) if failure.reason == Reason::Rejected && server["capabilities"]["tools"].is_null() => {
            Ok(())
        }
        listed => listed.map(|_| ()),
    }
}

async fn expect_result(bridge: &Rc<Bridge>, session: &Rc<Session>, request: Bytes) -> Result<Value, Failure> {
    let request = bridge.read_line(request);
    let method = request.method.clone().unwrap_or_default();
    let answer = bridge.ask(request, session).await?;
    let answer: Value =
        answer.and_then(|answer| serde_json::from_slice(&answer.line).ok()).unwrap_or_default();
    // An error's text is left out, since it may repeat a key.
    if answer["error"].is_null() {
        return Ok(answer["result"].clone());
    }
    let code = answer["error"]["code"].as_i64().unwrap_or_default();
    Err(bridge.link.blame(Reason::Rejected, format!("refuses this program's {method}, with error {code}")))
}
