//! What a case is made of.

use crate::fault::Fault;

/// A defect that a case must notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutation {
    /// In the real code.
    Injected(Fault),
    EditedArgsDigest,
    CutTail,
    Rechain,
    AlteredSideFile,
    SideFilePutBack,
    DeletedSegment,
    TrimmedPackStart,
    TrimmedPackEnd,
    DeletedFolder,
    BackupPutBack,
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
