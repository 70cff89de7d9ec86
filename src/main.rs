//! Records an AI agent's tool calls in a hash-chained ledger. `docs/architecture.md` is the map.

mod cli;
mod clients;
mod evidence;
mod fault;
mod json;
mod ledger;
mod net;
mod observe;
mod report;
mod seam;
mod selftest;
mod terminal;

fn main() {
    std::process::exit(cli::run(std::env::args_os().collect()));
}
