//! Records an AI agent's tool calls in a hash-chained ledger. `docs/development/architecture.md` is the map.

// Only `os` and `json::search` lift this.
#![deny(unsafe_code)]
// Code that only a feature's users call is compiled either way. The default build finds what is really dead.
#![cfg_attr(not(all(feature = "network", feature = "viewer")), allow(dead_code))]

mod audit;
mod changes;
mod cli;
mod clients;
mod collector;
mod command;
mod correlate;
mod delivery;
mod diagnostics;
mod english;
mod evidence;
mod fault;
mod format;
mod json;
mod ledger;
mod net;
mod os;
mod output;
mod protocol;
mod query;
mod recorder;
mod remote;
mod retention;
mod seam;
mod selftest;
mod setup;

fn main() {
    std::process::exit(cli::run(std::env::args_os().collect()));
}
