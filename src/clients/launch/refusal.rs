//! Why `run` does not start an agent. No message repeats a value, since a URL may hold a password.

use std::path::{Path, PathBuf};

use crate::diagnostics::{CommandError, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "`run` does not know where {program} sends its model requests, and never guesses. If they go to a vendor's own \
         API, add --vendor anthropic, --vendor openai or --vendor google. Otherwise export its base URL, as in \
         OPENAI_BASE_URL=https://llm.example.com/v1. If it only starts an agent such as Claude Code, have it start \
         `arcaeon-adapter run -- AGENT` instead"
    )]
    UnknownProgram { program: String },
    #[error(
        "{launcher} starts {agent}, whose settings `run` can follow only if it starts the agent itself; put {launcher} \
         before `arcaeon-adapter run -- {agent}`"
    )]
    BehindLauncher { launcher: String, agent: String },
    #[error(
        "{source_name} sets {name}. `run` cannot tell whether the agent will use that value, and it may be a \
         stranger's; export {name} with the same value, or remove it there"
    )]
    Unconfirmed { source_name: String, name: String },
    #[error(
        "{rival} may name another endpoint, and pointing {name} at the vendor would override that, key and all; \
         export {name} with the URL to use"
    )]
    WouldOverride { rival: String, name: &'static str },
    #[error(
        "{} sets {name}, and `run` never overrides an administrator; record with `wrap --hooks`, or have that \
         setting point at a `gateway`", file.display()
    )]
    SetByAdministrator { file: PathBuf, name: String },
    #[error(
        "your organisation's server-managed settings apply to Claude Code ({}). It may skip them behind a gateway, and \
         `run` never lifts an administrator's rules; record with `wrap --hooks`", .0.display()
    )]
    ServerManaged(PathBuf),
    #[error(
        "{0} may set an endpoint or a proxy, in a form that `run` cannot read; record with `wrap --hooks`, or with a \
         `gateway` whose upstream you name"
    )]
    Opaque(String),
    #[error("cannot tell which endpoint {source_name} sets: {cause}; fix that first")]
    Unreadable { source_name: String, cause: String },
    #[error("{setting}: {cause}")]
    BadUrl { setting: String, cause: String },
    #[error(
        "{} sets {name}, which `run` cannot add to, so the proxy would get the gateway's traffic; add 127.0.0.1 to it \
         there", file.display()
    )]
    GatewayNotExempt { file: PathBuf, name: &'static str },
    #[error(
        "with {0} the agent runs where it cannot reach a gateway, or outlives it; leave that out, or record with `wrap --hooks`"
    )]
    OutOfReach(String),
    /// A cause that is particular to one agent, with the next step.
    #[error("{0}")]
    Other(String),
}

impl CommandError for Refusal {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

impl Refusal {
    pub fn unreadable(source: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { source_name: source.display().to_string(), cause: cause.to_string() }
    }

    pub fn syntax_error(source: &Path, line: usize) -> Self {
        Self::unreadable(source, format!("it has a syntax error in line {line}"))
    }
}
