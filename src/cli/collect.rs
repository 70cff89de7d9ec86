//! `collect`: keep a copy of each machine's log, out of its agent's reach.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Exit, Failure};
use crate::collector::folder;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter collect /var/lib/arcaeon-collector
  arcaeon-adapter collect fleet --listen 0.0.0.0:7433 --tls-cert cert.pem --tls-key key.pem
  arcaeon-adapter collect fleet --new-token

Run it as a user that no agent runs as. It prints its URL. Its first start makes DIR/collector.vkey, for auditors, \
and DIR/private/enrol.token, for machines.")]
pub struct Args {
    /// The collector's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The address and port to listen on; any but loopback needs TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7433")]
    listen: SocketAddr,
    /// Serve TLS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve plain HTTP beyond loopback, since a proxy in front ends TLS
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
    /// How much each machine may send in a day, such as 500M [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    quota: Option<u64>,
    /// Have the witnesses in this C2SP policy cosign the roster
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
    /// Replace the enrolment token, and exit; machines that have enrolled go on
    #[arg(long, conflicts_with = "new_key")]
    new_token: bool,
    /// Replace the signing key, sign all that the old one signed, and exit; stop the collector first
    #[arg(long)]
    new_key: bool,
}

fn size(text: &str) -> Result<u64, &'static str> {
    crate::recorder::parse_size(&text.to_ascii_lowercase()).ok_or("give a size such as 500M or 10G")
}

pub fn run(args: Args) -> CommandResult {
    if args.new_token {
        let folder = folder::existing(&args.folder)?;
        folder::replace_token(&folder)?;
        return outcome::print_line(Exit::Good, &format!("the new token is in {}", folder.token().display()));
    }
    if args.new_key {
        return outcome::print_line(
            Exit::Good,
            &folder::replace_key(&folder::existing(&args.folder)?)?.to_string(),
        );
    }
    if !args.listen.ip().is_loopback() && args.tls_cert.is_none() && !args.behind_proxy {
        return Err(Failure::usage(format_args!(
            "{} is not loopback, so rows would cross a network in the clear; give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS",
            args.listen
        )));
    }
    serve(args)
}

#[cfg(feature = "network")]
fn serve(args: Args) -> CommandResult {
    use std::io::Write;

    use super::stderr::{DIAGNOSTICS, warn};
    use crate::collector::{DEFAULT_QUOTA, Hub, server};

    crate::os::signal::survive_size_limit();
    let tls = args
        .tls_cert
        .as_ref()
        .zip(args.tls_key.as_ref())
        .map(|(cert, key)| crate::net::server_config(cert, key));
    let tls = tls.transpose().map_err(Failure::usage)?;
    let hub = Hub::open(&args.folder, args.quota.unwrap_or(DEFAULT_QUOTA), DIAGNOSTICS)?;
    let bound =
        std::net::TcpListener::bind(args.listen).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|error| {
        Failure::could_not_look(format_args!(
            "cannot listen on {}: {error}; give --listen another address",
            args.listen
        ))
    })?;
    let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
    let (token, vkey) = (hub.folder().token(), hub.folder().vkey());
    server::run(hub, (listener, tls), args.trust, || {
        // A collector goes on serving when nobody reads its output.
        let _ = writeln!(std::io::stdout(), "{url}");
        warn(format_args!(
            "collecting; machines enrol with {}, and auditors check with {}",
            token.display(),
            vkey.display()
        ));
    })?;
    Ok(Exit::Good)
}

#[cfg(not(feature = "network"))]
fn serve(_: Args) -> CommandResult {
    Err(Failure::usage(crate::net::NoNetwork))
}
