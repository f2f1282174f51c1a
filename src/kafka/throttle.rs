//! A limit on how often one line is logged.

use std::sync::atomic::{AtomicI64, Ordering};

use super::wall_clock::now;
use crate::model::time::{Millis, SECOND};

const INTERVAL: Millis = 10 * SECOND;

/// Lets a log line through once in ten seconds.
#[derive(Debug, Default)]
pub struct Throttle {
    admitted_at: AtomicI64,
}

impl Throttle {
    pub const fn new() -> Self {
        Self { admitted_at: AtomicI64::new(0) }
    }

    pub fn admits(&self) -> bool {
        let now = now();
        // The wall clock may have been set back.
        let renew = |last: Millis| ((now - last).abs() >= INTERVAL).then_some(now);
        self.admitted_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, renew).is_ok()
    }
}
