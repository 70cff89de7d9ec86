//! Tests of the built binary, through its command line and its files alone.

mod agreement;
#[cfg(unix)]
mod changes;
#[cfg(feature = "network")]
mod collector;
mod complete;
mod config_changes;
mod configs;
#[cfg(feature = "network")]
mod connect;
mod conversations;
#[cfg(feature = "network")]
mod cosigned;
mod erase;
mod everyday;
mod evidence;
mod export;
#[cfg(feature = "network")]
mod export_follow;
mod frames;
#[cfg(feature = "network")]
mod gateway;
mod harms;
#[cfg(feature = "network")]
mod harms_to_packs;
mod hooks;
#[cfg(feature = "network")]
mod http;
#[cfg(feature = "network")]
mod http_transport;
mod join;
mod keygen;
#[cfg(unix)]
mod kills;
mod ledger_file;
mod limits;
mod log;
#[cfg(feature = "network")]
mod login;
mod lost_log;
mod manual;
mod mcp;
mod missed;
#[cfg(feature = "network")]
mod mock;
mod outcomes;
#[cfg(unix)]
mod ownership;
mod pack;
mod payloads;
mod periods;
#[cfg(unix)]
mod process;
mod prune;
mod reconcile;
mod recorder;
mod recovery;
mod report;
mod rotate;
#[cfg(all(unix, feature = "network"))]
mod run;
#[cfg(unix)]
mod screens;
mod seal;
mod segments;
mod settings;
mod show;
mod status;
mod stored;
mod support;
#[cfg(unix)]
mod terminal;
mod verdict;
mod verify;
#[cfg(windows)]
mod windows;
#[cfg(feature = "network")]
mod witnesses;
#[cfg(feature = "network")]
mod wrap_remote;
