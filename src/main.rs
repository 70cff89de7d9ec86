//! Records an AI agent's tool calls in a hash-chained ledger. `docs/architecture.md` is the map.

mod cli;
mod fault;
mod json;
mod ledger;
mod observe;
mod seam;
mod selftest;
mod terminal;

fn main() {
    std::process::exit(cli::run(std::env::args_os().collect()));
}
