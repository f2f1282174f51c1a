//! Lets the estimate stage read its own instance's last summaries at a stop, so that none is left unread.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};

#[derive(Debug, Default)]
pub struct Handover {
    /// The ingest stages that may still write.
    writers: AtomicUsize,
    /// The offset after their last record in the panes topic.
    written: AtomicI64,
}

impl Handover {
    pub(in crate::kafka) fn writer(&self) -> HandoverGuard<'_> {
        self.writers.fetch_add(1, Ordering::SeqCst);
        HandoverGuard(self)
    }

    /// Whether ingest has ended, and wrote nothing from `position` on.
    pub(in crate::kafka) fn is_complete(&self, position: i64) -> bool {
        self.writers.load(Ordering::SeqCst) == 0 && position >= self.written.load(Ordering::SeqCst)
    }
}

/// An ingest stage holds one for as long as it may write.
pub struct HandoverGuard<'a>(&'a Handover);

impl HandoverGuard<'_> {
    pub fn wrote(&self, next: i64) {
        self.0.written.fetch_max(next, Ordering::SeqCst);
    }
}

impl Drop for HandoverGuard<'_> {
    fn drop(&mut self) {
        self.0.writers.fetch_sub(1, Ordering::SeqCst);
    }
}
