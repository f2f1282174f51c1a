//! Whether labelled rows show by themselves that they were drawn by their scores.

use crate::model::reference::Reference;

/// The width, in the logit, of the bands that are compared on the two sides of a threshold.
const BAND: f64 = 0.25;
/// A classifier's own density of scores seldom changes by this factor from one such band to the next.
const STEP: f64 = 3.0;
/// In standard errors.
const CLEAR: f64 = 3.0;

/// The weight of the rows in a band, which is a Poisson sum whose variance is the sum of the squared weights.
#[derive(Clone, Copy, Default)]
struct Band {
    weight: f64,
    variance: f64,
}

impl Band {
    fn is_a_step_above(self, other: Self) -> bool {
        self.weight - STEP * other.weight > CLEAR * (self.variance + STEP * STEP * other.variance).sqrt()
    }
}

/// Whether the rows get abruptly denser or thinner at a round score, as at the threshold of a review queue.
/// Right weights level such a step.
pub fn has_step_at_a_threshold(rows: &Reference) -> bool {
    let heaviest = (0..rows.rows()).map(|row| rows.weight(row)).fold(f64::MIN_POSITIVE, f64::max);
    let has_step = |class: usize, threshold: f64| {
        let mut below = Band::default();
        let mut above = Band::default();
        for row in 0..rows.rows() {
            let distance = logit(rows.scores(row)[class]) - logit(threshold);
            if distance.abs() < BAND {
                let band = if distance < 0.0 { &mut below } else { &mut above };
                let weight = rows.weight(row) / heaviest;
                band.weight += weight;
                band.variance += weight * weight;
            }
        }
        above.is_a_step_above(below) || below.is_a_step_above(above)
    };
    (0..rows.classes()).any(|class| (1..20).any(|twentieths| has_step(class, f64::from(twentieths) / 20.0)))
}

fn logit(score: f64) -> f64 {
    (score / (1.0 - score)).ln()
}
