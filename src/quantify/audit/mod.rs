//! Audit labels: true labels of a random sample of the events.

mod auditor;
pub(super) mod sample;

pub use self::auditor::{AuditError, Auditor, PaneLevel};
