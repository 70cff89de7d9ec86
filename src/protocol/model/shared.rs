//! What all the exchanges of a gateway share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::results::Results;
use super::retries::Retries;
use super::stored::StoredResponses;
use crate::format::OpenRows;
use crate::json::Scanner;
use crate::protocol::limits;

#[derive(Default)]
pub struct GatewayState {
    pub open_rows: OpenRows,
    pub max_frame: usize,
    pub results: Results,
    pub retries: Retries,
    pub stored: StoredResponses,
    pub scanner: Scanner,
    /// How many exchanges have had a row. Another thread may read the count.
    pub exchanges: Arc<AtomicU64>,
    pub proposals: u64,
}

impl GatewayState {
    pub fn new(max_frame: usize) -> Self {
        Self { max_frame, scanner: Scanner::with_limit(limits::FRAME_VALUES), ..Self::default() }
    }
}
