//! The makers of models whose own APIs `run` can be told to record.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Vendor {
    Anthropic,
    Openai,
    Google,
}
