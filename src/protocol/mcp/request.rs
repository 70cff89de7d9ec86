//! A request whose end has not been seen yet.

use super::identity::Introduction;
use super::pairing::Pairing;
use crate::format::{Fields, RowId};
use crate::json::Digest;
use crate::protocol::Moment;

/// What a method means for the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Call,
    Initialize,
    Discover,
    ListTools {
        first_page: bool,
    },
    /// `ping`, or a server polling a client's task: paired, so that its answer is taken for no other.
    Silent,
    /// `tasks/get` and `tasks/list`.
    TaskPoll,
    /// `tasks/result`, with the digest of the task's id.
    TaskResult(Option<Digest>),
    TaskCancel,
    Other,
}

impl Role {
    /// Whether a request in this role that ends in any other way than its own still gets a row.
    pub fn is_recorded(self) -> bool {
        !matches!(self, Self::Silent | Self::TaskPoll | Self::TaskResult(_))
    }
}

pub struct Request {
    pub role: Role,
    pub row_id: Option<RowId>,
    pub began: Moment,
    /// What its row can say already.
    pub fields: Fields,
    /// Where in `fields` the outcome belongs.
    pub split: usize,
    pub pairing: Pairing,
    /// Its place in a series of `input_required` rounds, from 1.
    pub round: u64,
    /// Who its sender claims to be, if that is still to be recorded.
    pub introduction: Option<Box<Introduction>>,
}

impl Request {
    pub fn new(role: Role, row_id: Option<RowId>, began: Moment, fields: Fields) -> Self {
        Self { role, row_id, began, fields, split: 0, pairing: Pairing::Exact, round: 1, introduction: None }
    }
}
