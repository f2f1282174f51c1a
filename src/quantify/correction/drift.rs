//! Drift: a stream's misfit beyond chance, in one window or pooled over the stream's past.
//!
//! The events' part of chance averages out over time. The reference's part is the same in every window.

use std::sync::Arc;

use crate::stored::mirror;

/// No stream is quite like its reference. Differences too small to show are taken to add this part to the reference's
/// own variance. Fitted, so that intervals hold on the pools of docs/accuracy.md, which differ by about that much.
pub const UNSEEN: f64 = 0.4;

/// A misfit shows drift beyond this many standard errors of the reference, or of many pooled windows.
pub const ERRORS: f64 = 3.0;
/// One window's chi-square is skewed, and there are many windows. This leaves under 1 in 3,000 at 8 degrees of freedom.
const ERRORS_OF_ONE_WINDOW: f64 = 5.0;

/// The distance of some events from the nearest mix of the reference's classes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Misfit {
    /// The distance, less `chance`. It may be negative.
    pub excess: f64,
    /// Its mean under prior shift.
    pub chance: f64,
    /// The two parts of its standard error.
    pub error_of_events: f64,
    pub error_of_reference: f64,
}

impl Misfit {
    /// The drift that one window proves by itself.
    pub fn drift(&self) -> Drift {
        let margin = (ERRORS_OF_ONE_WINDOW * self.error_of_events).hypot(ERRORS * self.error_of_reference);
        let shown = (self.excess - margin).max(0.0);
        Drift { shown, likely: shown }
    }

    /// Whether the distance is clearly half as much again as chance gives.
    pub fn is_poor(&self) -> bool {
        self.excess - ERRORS * self.error_of_events.hypot(self.error_of_reference) > self.chance / 2.0
    }
}

/// How much a stream drifts, as a distance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drift {
    /// What is beyond doubt. It moves the estimate, so that under pure prior shift nothing does.
    pub shown: f64,
    /// The best guess, which only widens the interval.
    pub likely: f64,
}

mirror!(struct Drift as Drift { shown, likely });

/// The drift of one model version's events, as it was known after a pane.
#[derive(Clone, Debug)]
pub struct VersionDrift {
    pub version: Arc<str>,
    /// The identity of the reference that read them.
    pub reference: Arc<str>,
    pub drift: Drift,
}

mirror!(struct VersionDrift as VersionDrift { version, reference, drift });

impl Drift {
    /// That from a reference, if it is among these.
    pub fn among(drifts: &[VersionDrift], reference: &str) -> Option<Self> {
        drifts.iter().find(|each| *each.reference == *reference).map(|each| each.drift)
    }

    pub fn max(self, other: Self) -> Self {
        Self { shown: self.shown.max(other.shown), likely: self.likely.max(other.likely) }
    }

    pub fn min(self, other: Self) -> Self {
        Self { shown: self.shown.min(other.shown), likely: self.likely.min(other.likely) }
    }
}
