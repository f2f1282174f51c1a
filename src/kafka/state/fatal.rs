//! The error of stored state that cannot be used.

use crate::stored::Unreadable;

/// Starting again would meet it again, so it stops the monitor.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(String);

impl Fatal {
    pub fn new(what: String) -> Self {
        let cure = "To start the monitor again without it, stop every instance and run `priorwatch reset`";
        Self(format!("{what}. {cure}"))
    }

    pub fn unreadable(topic: &str, offset: i64, why: Unreadable) -> Self {
        Self::new(format!("the record at offset {offset} of {topic} cannot be read: {why}"))
    }
}
