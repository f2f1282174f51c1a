//! From the numbers of one event to posteriors, or to the reason why they are not.

use crate::model::event::{Reason, Rejection, decision};
use crate::model::settings::Scale;

/// Marks a class that the event gave no score.
pub const ABSENT: f64 = f64::NEG_INFINITY;

/// What a monitor expects of scores.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub scale: Scale,
    /// Whether the scores compete and sum to 1.
    pub exclusive: bool,
    pub top_k: Option<usize>,
    /// Whether only the decision counts.
    pub hard: bool,
}

impl Expected {
    /// Turns the numbers into posteriors in place.
    #[inline]
    pub fn normalise(self, scores: &mut [f64]) -> Result<(), Rejection> {
        let (sum, within) = scores
            .iter()
            .fold((0.0, true), |(sum, within), &score| (sum + score, within & (0.0..=1.0).contains(&score)));
        let plain = self.scale == Scale::Probabilities && self.top_k.is_none() && !self.hard;
        if plain && within && (!self.exclusive || (sum - 1.0).abs() < 1e-12) {
            return Ok(());
        }
        if plain && within && (sum - 1.0).abs() <= tolerance(scores.len()) {
            scores.iter_mut().for_each(|score| *score *= 1.0 / sum);
            return Ok(());
        }
        self.convert(scores)
    }

    fn convert(self, scores: &mut [f64]) -> Result<(), Rejection> {
        if scores.iter().any(|&score| score.is_nan() || score == f64::INFINITY) {
            return Err(Reason::NotANumber.because("a score is empty, NaN, infinite or not a number"));
        }
        let (classes, count) = (scores.len(), given(scores).count());
        let lone = self.exclusive && (classes, count) == (2, 1);
        let enough = self.top_k.filter(|_| self.scale != Scale::Logits).unwrap_or(classes);
        if count < enough && !lone {
            let cure = if self.exclusive && self.scale != Scale::Logits {
                format!("; if the model sends only its best, set `top_k = {count}`")
            } else {
                String::new()
            };
            return Err(Reason::WrongCount.because(format!("only {count} of the {classes} classes have a score{cure}")));
        }

        let whole = self.exclusive && count == classes;
        let top = given(scores).fold(f64::MIN, f64::max);
        let each = scores.iter_mut().filter(|score| **score != ABSENT);
        match self.scale {
            Scale::Probabilities => {}
            Scale::Percentages => each.for_each(|score| *score /= 100.0),
            Scale::Logits if whole => {
                each.for_each(|score| *score = (*score - top).exp());
                rescale(scores);
            }
            Scale::Logits => each.for_each(|score| *score = 1.0 / (1.0 + (-*score).exp())),
        }
        self.check(scores, whole)?;
        scores.iter_mut().for_each(|score| *score = score.min(1.0));

        if self.exclusive {
            // The best scores stay as they are, as they would if the sender had made the cut.
            if let Some(keep) = self.top_k.filter(|&keep| keep < count) {
                let mut ranked: Vec<usize> = (0..classes).collect();
                ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
                ranked[keep..].iter().for_each(|&class| scores[class] = ABSENT);
            }
            spread_the_rest(scores);
        }
        if self.hard {
            let decided = decision(scores);
            scores.iter_mut().enumerate().for_each(|(class, score)| *score = f64::from(class == decided));
        }
        Ok(())
    }

    /// Refuses numbers that are not probabilities, naming what they look like.
    fn check(self, scores: &[f64], whole: bool) -> Result<(), Rejection> {
        let (low, high, sum) =
            given(scores).fold((f64::MAX, f64::MIN, 0.0), |(low, high, sum), x| (x.min(low), x.max(high), sum + x));
        let slack = tolerance(scores.len());
        let sums_to = |total: f64| (sum / total - 1.0).abs() <= slack;
        let in_range = low >= 0.0 && high <= 1.0 + 1e-6;
        if (whole && low >= 0.0 && sums_to(1.0)) || (!whole && in_range && (!self.exclusive || sum <= 1.0 + slack)) {
            return Ok(());
        }
        let undeclared = self.scale == Scale::Probabilities;
        Err(if low < 0.0 && (!undeclared || (whole && sums_to(1.0) && low > -1.0)) {
            Reason::NegativeScore.because(format!("a score is negative ({low})"))
        } else if undeclared
            && low >= 0.0
            && if whole { sums_to(100.0) } else { (1.0..=100.0).contains(&high) && !in_range }
        {
            let or_logits = if whole { "" } else { " or logits" };
            Reason::Percentages.because(format!(
                "the scores look like percentages{or_logits} ({high}); if so, set `scale` to \"percentages\"{or_logits}"
            ))
        } else if undeclared && !in_range {
            let (what, shown) = if low < 0.0 { ("negative", low) } else { ("above 1", high) };
            Reason::Logits
                .because(format!("a score is {what} ({shown}); if these are logits, set `scale = \"logits\"`"))
        } else {
            let cure = if self.exclusive { "; if labels are independent, set `task = \"multilabel\"`" } else { "" };
            Reason::BadSum.because(format!("the scores come to {sum:.4} as probabilities, not to 1{cure}"))
        })
    }
}

/// How far from 1 rounding to two or three decimals can take a sum.
fn tolerance(classes: usize) -> f64 {
    (0.005 * classes as f64).clamp(0.0201, 0.1)
}

fn given(scores: &[f64]) -> impl Iterator<Item = f64> {
    scores.iter().copied().filter(|&score| score != ABSENT)
}

fn rescale(scores: &mut [f64]) {
    let sum: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
}

/// Shares what the given scores leave over evenly among the absent classes, and brings the sum to 1.
fn spread_the_rest(scores: &mut [f64]) {
    let (count, sum) = (given(scores).count(), given(scores).sum::<f64>());
    if count < scores.len() {
        // No absent class outranks a given one, however the given scores were rounded.
        let lowest = if scores.len() == 2 { 1.0 } else { given(scores).fold(1.0, f64::min) * (1.0 - 1e-6) };
        let each = ((1.0 - sum) / (scores.len() - count) as f64).clamp(0.0, lowest);
        scores.iter_mut().filter(|score| **score == ABSENT).for_each(|score| *score = each);
    }
    rescale(scores);
}
