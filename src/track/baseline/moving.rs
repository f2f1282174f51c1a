//! Moves a baseline as a whole: to the level of a lasting shift, or to the scale of another reference.

use super::{Baseline, TINY};
use crate::quantify::correction::auto::Ends;
use crate::quantify::estimate::reading::ReadPane;
use crate::stored::mirror;
use crate::track::prior::LEAST_EVENTS;
use crate::track::units::spread;

/// The `plain` ends of a baseline that lacks them are found from so many events.
const PLAIN_EVENTS: f64 = 3_000.0;

/// A baseline on its way to another scale.
#[derive(Clone, Debug)]
pub(super) struct Anchoring {
    /// How far each share truly is from the baseline. `None` for one from format 1, whose `corrected` ends still tell.
    departures: Option<Vec<f64>>,
    events: f64,
    panes: f64,
}

mirror!(struct Anchoring as Anchoring { departures, events, panes });

/// Where one class has been during a lasting shift.
pub struct AdoptedLevel {
    pub before: Ends,
    pub after: Ends,
    /// The effective events behind that.
    pub size: f64,
    /// Whether it is the class that the shift was about.
    pub has_moved: bool,
}

impl AdoptedLevel {
    /// The variance of the shift from slot to slot, in standard units. It was seen in only a few, and is taken to differ
    /// by half its size, until each slot has been learned again.
    fn unevenness(&self) -> f64 {
        let [before, after] = [self.before, self.after].map(|ends| ends.corrected.clamp(TINY, 1.0 - TINY));
        ((after - before) / 2.0 / spread((after + before) / 2.0)).powi(2)
    }
}

impl Baseline {
    /// Moves every slot by the factors that a lasting shift has shown, for the classes that have a level.
    pub fn adopt(&mut self, levels: &[Option<AdoptedLevel>], exclusive: bool) {
        let is_seasonal = self.slots.len() > 1;
        for slot in &mut self.slots {
            let moved = |end: fn(&Ends) -> f64| moved_shares(&slot.means, levels, end, exclusive);
            let ends = moved(|ends| ends.plain).into_iter().zip(moved(|ends| ends.corrected));
            slot.means = ends.map(|(plain, corrected)| Ends { plain, corrected }).collect();
            for (size, level) in slot.sizes.iter_mut().zip(levels) {
                let Some(level) = level else { continue };
                let known = if is_seasonal { 1.0 / (1.0 / level.size + level.unevenness()) } else { level.size };
                *size = size.min(known).max(1e-9);
            }
        }
    }

    /// Adds to the baseline's variance, as when another reference starts to read the same stream.
    pub fn loosen(&mut self, variances: &[f64]) {
        for slot in &mut self.slots {
            for (size, variance) in slot.sizes.iter_mut().zip(variances) {
                *size /= 1.0 + *size * variance;
            }
        }
    }

    /// Begins to move a learned baseline to the scale of another reference, so that the shares keep these departures.
    pub fn carry_over(&mut self, departures: Vec<f64>) {
        if self.fixed.is_none() {
            self.anchoring = Some(Anchoring { departures: Some(departures), events: 0.0, panes: 0.0 });
        }
    }

    /// Goes on with such a move, by the mean offset of the panes since. Returns whether this one can be tested.
    pub fn anchor(&mut self, slot: usize, pane: &ReadPane) -> bool {
        let Some(anchoring) = self.anchoring.as_mut().filter(|_| self.slots[slot].visits > 0.0) else { return true };
        anchoring.events += pane.evidence.events;
        anchoring.panes += 1.0;
        let gain = pane.evidence.events / anchoring.events;
        let efficiency = pane.evidence.of_reference(|reference| reference.efficiency.clone());
        for (class, reading) in pane.readings.iter().enumerate() {
            let seen = reading.ends - self.slots[slot].means[class];
            let departure = anchoring.departures.as_ref().map_or(seen.corrected, |departures| departures[class]);
            // Under prior shift, `plain` moves by the efficiency.
            let offset = seen - Ends { plain: efficiency[class] * departure, corrected: departure };
            for slot in &mut self.slots {
                slot.means[class] = slot.means[class] + offset * gain;
            }
        }

        if anchoring.departures.is_none() {
            if anchoring.panes == 1.0 {
                // Those ends were learned by SLD alone, which errs with the reference in a way of its own.
                self.loosen(&pane.evidence.of_reference(|reference| reference.noise() * 2.0));
            }
            self.anchoring.take_if(|anchoring| anchoring.events >= PLAIN_EVENTS);
            return true;
        }
        if let Some(done) = self.anchoring.take_if(|anchoring| anchoring.events >= LEAST_EVENTS) {
            let sizes = pane.readings.iter().map(|reading| reading.size / gain);
            self.loosen(&sizes.map(f64::recip).collect::<Vec<_>>());
            for slot in &mut self.slots {
                slot.visits = slot.visits.min(done.panes);
            }
        }
        false
    }
}

/// One end of a slot's shares after an adoption. Of exclusive classes, those that only gave way take up the rest.
fn moved_shares(means: &[Ends], levels: &[Option<AdoptedLevel>], end: fn(&Ends) -> f64, exclusive: bool) -> Vec<f64> {
    let odds = |ends: &Ends| {
        let share = end(ends).clamp(TINY, 1.0 - TINY);
        share / (1.0 - share)
    };
    let mut shares = Vec::new();
    for (mean, level) in means.iter().zip(levels) {
        let moved = odds(mean) * level.as_ref().map_or(1.0, |level| odds(&level.after) / odds(&level.before));
        shares.push(moved / (1.0 + moved));
    }
    let gave_way = |class: &usize| exclusive && levels[*class].as_ref().is_some_and(|level| !level.has_moved);
    let yielding: f64 = (0..shares.len()).filter(gave_way).map(|class| shares[class]).sum();
    let room = (1.0 - shares.iter().sum::<f64>() + yielding).max(TINY);
    for class in (0..shares.len()).filter(gave_way) {
        shares[class] *= room / yielding;
    }
    shares
}
