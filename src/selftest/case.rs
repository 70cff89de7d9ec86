//! What a case is made of.

use clap::ValueEnum;

use crate::fault::Fault;

/// A defect that a case must notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Mutation {
    /// In the real code.
    #[value(skip)]
    Injected(Fault),
    EditArgsDigest,
    CutTail,
    Rechain,
    AlterSideFile,
    PutSideFileBack,
    DeleteSegment,
    TrimStart,
    TrimEnd,
    DeleteFolder,
    PutBackupBack,
}

impl Mutation {
    pub fn name(self) -> String {
        let value = fault(Some(self)).map_or(self.to_possible_value(), |fault| fault.to_possible_value());
        value.unwrap_or_default().get_name().into()
    }
}

/// The fault to give the recorder, if the mutation is one of those.
pub fn fault(mutation: Option<Mutation>) -> Option<Fault> {
    if let Some(Mutation::Injected(fault)) = mutation { Some(fault) } else { None }
}

/// What one run of a case saw.
pub struct Seen {
    /// What the judgement rests on, without ids and times, to tell whether a mutation changed anything.
    pub evidence: Vec<u8>,
    /// Why the guarantee holds, or why it does not.
    pub judgement: Result<String, String>,
}
