//! When a recorder was running, so that a day without calls can be told from a day without a record.

use crate::format::time::UnixMs;

/// A first and a last moment.
pub type Span = (UnixMs, UnixMs);

/// The union of the spans of some sessions.
#[derive(Clone, Debug, Default)]
pub struct Uptime {
    spans: Vec<Span>,
    /// The number of spans after the last merging.
    merged: usize,
}

impl Uptime {
    pub fn add(&mut self, span: Span) {
        self.spans.push(span);
        if self.spans.len() > 2 * self.merged + 64 {
            self.spans = self.spans(0);
            self.merged = self.spans.len();
        }
    }

    /// In order. Spans that overlap, or are at most `slack` apart, are one.
    pub fn spans(&self, slack: UnixMs) -> Vec<Span> {
        let mut spans = self.spans.clone();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(slack);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        spans
    }
}

impl FromIterator<Span> for Uptime {
    fn from_iter<T: IntoIterator<Item = Span>>(spans: T) -> Self {
        Self { spans: spans.into_iter().collect(), merged: 0 }
    }
}
