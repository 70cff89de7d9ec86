//! Which rows belong to which action.

use super::fact::FactId;

/// How sure it is that two seams' rows are of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Id,
    /// They share no id, only a tool, its arguments and the time.
    Inferred,
    /// The inference fits rows of several callers equally well. The call counts once, and is put down to none of them.
    Ambiguous,
}

/// What a row is to the action that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The row that stands for the action.
    Lead,
    /// The end of the task that the call became, or an end that came after its turn or its session. Its status and
    /// duration replace the call's.
    End,
    /// What came after the client had cancelled the call: a late answer, and if that was a task's handle, the task's
    /// end. It shows that the tool ran, but the call stays cancelled.
    AfterCancel,
    /// A later round of the request.
    Round,
    /// A hook's row of a call that a proxy saw too.
    Hook(Basis),
    /// An end of that hook's row.
    HookEnd,
    Proposal,
    /// What went back to the model.
    Result,
}

#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub lead: FactId,
    pub row: FactId,
    pub part: Part,
}

#[derive(Default)]
pub struct Links {
    /// Sorted by lead. Those of one lead are in the order in which they were added.
    all: Vec<Link>,
    /// For each fact: whether it belongs to another's action, and where its own links begin.
    is_part: Vec<bool>,
    starts: Vec<u32>,
}

impl Links {
    pub fn new(facts: usize) -> Self {
        Self { all: Vec::new(), is_part: vec![false; facts], starts: vec![0; facts + 1] }
    }

    pub fn extend(&mut self, mut links: Vec<Link>) {
        if links.is_empty() {
            return;
        }
        links.iter().for_each(|link| self.is_part[link.row as usize] = true);
        self.all.reserve_exact(links.len());
        self.all.append(&mut links);
        self.all.sort_by_key(|link| link.lead);
        let mut before = 0;
        for (lead, start) in (0..).zip(&mut self.starts) {
            before += self.all[before..].iter().take_while(|link| link.lead < lead).count();
            *start = before as u32;
        }
    }

    pub fn is_lead(&self, row: FactId) -> bool {
        !self.is_part[row as usize]
    }

    pub fn of(&self, lead: FactId) -> &[Link] {
        &self.all[self.starts[lead as usize] as usize..self.starts[lead as usize + 1] as usize]
    }

    /// The row that tells how a call ended: its last end or round, or else its own.
    pub fn last_of(&self, lead: FactId) -> FactId {
        last(self.of(lead)).unwrap_or(lead)
    }
}

/// The last end or round among the links of one action.
pub fn last(links: &[Link]) -> Option<FactId> {
    links.iter().rfind(|link| matches!(link.part, Part::End | Part::Round)).map(|link| link.row)
}

/// The hook's row among the links of a proxy's call.
pub fn hook(links: &[Link]) -> Option<(FactId, Basis)> {
    links
        .iter()
        .find_map(|link| if let Part::Hook(basis) = link.part { Some((link.row, basis)) } else { None })
}
