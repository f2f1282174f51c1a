//! From the numbers of one event to posteriors, or to the reason why they are not.

use super::event::decision;
use super::posteriors::Posteriors;
use super::rejection::{Reason, Rejection};
use super::settings::{Monitor, Scale};

/// In place of a class's position, a name that is no class.
pub const NO_CLASS: u16 = u16::MAX;
/// Marks a class that the event gave no score.
pub const ABSENT: f64 = f64::NEG_INFINITY;
/// How far outside 0 to 1 a probability may lie. A model's own arithmetic errs by less, even in half precision.
const OVERSHOOT: f64 = 0.02;

/// What a monitor expects of scores.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub scale: Scale,
    /// Whether the scores compete and sum to 1.
    pub exclusive: bool,
    pub top_k: Option<usize>,
    /// Whether only the decision counts.
    pub verdicts: bool,
}

impl Expected {
    /// A probability for every class.
    pub const PLAIN: Self = Self { scale: Scale::Probabilities, exclusive: true, top_k: None, verdicts: false };

    pub fn of(monitor: &Monitor) -> Self {
        let verdicts = monitor.reads_verdicts();
        let exclusive = !monitor.is_multilabel();
        // A verdict needs only the best score.
        let top_k = if verdicts && exclusive { Some(1) } else { monitor.top_k() };
        Self { scale: monitor.layout.scale, exclusive, top_k, verdicts }
    }

    /// Turns the numbers into posteriors in place.
    #[inline]
    pub fn normalise(self, scores: &mut [f64]) -> Result<(), Rejection> {
        let mut sum = 0.0;
        let mut in_range = true;
        for score in &*scores {
            sum += score;
            in_range &= (0.0..=1.0).contains(score);
        }
        let is_plain = in_range && self.scale == Scale::Probabilities && self.top_k.is_none() && !self.verdicts;
        if is_plain && (!self.exclusive || (sum - 1.0).abs() < 1e-12) {
            return Ok(());
        }
        if is_plain && (sum - 1.0).abs() <= usual_tolerance(scores.len()) {
            scores.iter_mut().for_each(|score| *score = (*score * (1.0 / sum)).min(1.0));
            return Ok(());
        }
        self.convert(scores)
    }

    /// Admits scores that have been normalised.
    #[inline]
    pub fn posteriors(self, scores: &[f64]) -> Result<Posteriors<'_>, Rejection> {
        if self.exclusive { Posteriors::of_classes(scores) } else { Posteriors::of_labels(scores) }
    }

    /// The probability that one number stands for, where it does not depend on the others.
    pub fn probability(self, number: f64) -> f64 {
        match self.scale {
            Scale::Probabilities => number,
            Scale::Percentages => number / 100.0,
            Scale::Logits => 1.0 / (1.0 + (-number).exp()),
            Scale::LogProbabilities => number.exp(),
        }
    }

    /// Whether what the given scores leave over is too much for the absent classes to stay behind the best of them.
    pub fn leaves_out_the_best(self, scores: &[f64]) -> bool {
        let probabilities = || given(scores).map(|number| self.probability(number));
        let absent = scores.len() - given(scores).count();
        let each_absent = (1.0 - probabilities().sum::<f64>()) / absent as f64;
        each_absent > probabilities().fold(0.0, f64::max) + OVERSHOOT
    }

    /// Posteriors from the log-probabilities of tokens, given that the answer is one of the classes.
    ///
    /// A class has the sum of its tokens. One without any gets its part of what all tokens leave over,
    /// but no more than the least token that was listed, which it would have displaced.
    pub fn weigh_tokens(self, tokens: &[(u16, f64)], scores: &mut [f64]) -> Result<(), Rejection> {
        if tokens.iter().any(|token| token.1.is_nan()) {
            return Err(not_a_number());
        }
        if let Some((_, number)) = tokens.iter().find(|token| token.1 > OVERSHOOT) {
            return Err(Reason::Logits.because(format!("a log-probability is above 0 ({number})")));
        }
        scores.fill(ABSENT);
        let mut left_over = 1.0;
        let mut least: f64 = 1.0;
        for &(class, logarithm) in tokens {
            let probability = logarithm.exp().max(f64::MIN_POSITIVE);
            left_over -= probability;
            least = least.min(probability);
            if class != NO_CLASS {
                let score = &mut scores[usize::from(class)];
                *score = score.max(0.0) + probability;
            }
        }
        let absent = scores.len() - given(scores).count();
        let each_absent = (left_over / absent as f64).clamp(0.0, least);
        scores.iter_mut().filter(|score| **score == ABSENT).for_each(|score| *score = each_absent);
        if self.exclusive {
            rescale(scores);
        }
        Self { scale: Scale::Probabilities, ..self }.normalise(scores)
    }

    fn convert(self, scores: &mut [f64]) -> Result<(), Rejection> {
        if scores.iter().any(|&score| score.is_nan() || score == f64::INFINITY) {
            return Err(not_a_number());
        }
        let count = self.require_enough(scores)?;
        let is_whole = self.exclusive && count == scores.len();
        if is_whole && matches!(self.scale, Scale::Logits | Scale::LogProbabilities) {
            softmax(scores);
        } else {
            given_mut(scores).for_each(|score| *score = self.probability(*score));
        }
        self.require_probabilities(scores, is_whole)?;
        given_mut(scores).for_each(|score| *score = score.clamp(0.0, 1.0));

        if self.verdicts {
            self.reduce_to_verdict(scores);
        } else if self.exclusive {
            if let Some(keep) = self.top_k.filter(|&keep| keep < count) {
                keep_the_best(scores, keep);
            }
            spread_the_rest(scores);
        }
        Ok(())
    }

    /// The number of classes with a score, unless that is too few.
    fn require_enough(self, scores: &[f64]) -> Result<usize, Rejection> {
        let classes = scores.len();
        let count = given(scores).count();
        let is_lone = self.exclusive && classes == 2 && count == 1;
        // Logits mean nothing without the others.
        let may_be_cut = self.exclusive && self.scale != Scale::Logits;
        let enough = self.top_k.filter(|_| may_be_cut).map_or(classes, |kept| kept.min(classes));
        if count >= enough || is_lone {
            return Ok(count);
        }
        let mut detail = format!("only {count} of the {classes} classes have a score");
        if may_be_cut {
            detail += &format!("; if the model sends only its best, set `top_k = {count}`");
        }
        Err(Reason::WrongCount.because(detail))
    }

    /// Refuses numbers that are not probabilities, naming what they look like.
    fn require_probabilities(self, scores: &[f64], is_whole: bool) -> Result<(), Rejection> {
        let low = given(scores).fold(f64::MAX, f64::min);
        let high = given(scores).fold(f64::MIN, f64::max);
        let sum: f64 = given(scores).sum();
        let sums_to = |total: f64| (sum / total - 1.0).abs() <= tolerance(scores, total);
        let is_negative = low < -OVERSHOOT;
        let in_range = !is_negative && high <= 1.0 + OVERSHOOT;
        let is_sound = match (is_whole, self.exclusive && scores.len() > 2) {
            (true, _) => !is_negative && sums_to(1.0),
            // The best of three or more scores is never 0.
            (false, true) => in_range && high > 0.0 && (sum <= 1.0 || sums_to(1.0)),
            (false, false) => in_range,
        };
        if is_sound {
            return Ok(());
        }

        let is_undeclared = self.scale == Scale::Probabilities;
        let like_percentages = if is_whole { sums_to(100.0) } else { !in_range && high <= 100.0 };
        if is_negative && (!is_undeclared || (is_whole && sums_to(1.0) && low > -1.0)) {
            return Err(Reason::NegativeScore.because(format!("a score is negative ({low})")));
        }
        if is_undeclared && !is_negative && like_percentages {
            let or_logits = if is_whole { "" } else { " or logits" };
            return Err(Reason::Percentages.because(format!(
                "the scores look like percentages{or_logits} ({high}); if so, set `scale` to \"percentages\"{or_logits}"
            )));
        }
        if is_undeclared && !in_range {
            let (what, shown) = if is_negative { ("negative", low) } else { ("above 1", high) };
            let mut detail = format!("a score is {what} ({shown}); if these are logits, set `scale = \"logits\"`");
            if high <= 0.0 {
                detail += ", and if they are log-probabilities, \"logprobs\"";
            }
            return Err(Reason::Logits.because(detail));
        }
        let cure = if self.exclusive { "; if labels are independent, set `task = \"multilabel\"`" } else { "" };
        Err(Reason::BadSum.because(format!("the scores come to {sum:.4} as probabilities, not to 1{cure}")))
    }

    fn reduce_to_verdict(self, scores: &mut [f64]) {
        if !self.exclusive {
            return scores.iter_mut().for_each(|score| *score = f64::from(*score > 0.5));
        }
        spread_the_rest(scores);
        let decided = decision(scores);
        scores.fill(0.0);
        scores[decided] = 1.0;
    }
}

#[cold]
fn not_a_number() -> Rejection {
    Reason::NotANumber.because("a score is empty, NaN, infinite or not a number")
}

/// How far from 1 rounding to two decimals takes a sum: half a unit for each class, as far as errors do not cancel.
#[inline]
fn usual_tolerance(classes: usize) -> f64 {
    (0.005 * classes as f64).clamp(0.0201, 0.1)
}

/// How far from `total` the sum of these scores may be, as a part of it.
///
/// Scores that were cut to few decimals each lose up to a unit of the last one. The sum of a confident event
/// survives that and the sum of a doubtful one does not, so a fixed tolerance would drop the doubtful.
fn tolerance(scores: &[f64], total: f64) -> f64 {
    /// Beyond this, the numbers say too little.
    const WIDEST: f64 = 0.5;
    let is_multiple = |score: f64, unit: f64| (score / unit - (score / unit).round()).abs() < 1e-4;
    let unit = [0.1, 0.01, 0.001].into_iter().find(|unit| given(scores).all(|score| is_multiple(score, unit * total)));
    let lost = unit.map_or(0.0, |unit| unit * (scores.len() - 1) as f64 + 1e-6);
    usual_tolerance(scores.len()).max(lost.min(WIDEST))
}

fn given(scores: &[f64]) -> impl Iterator<Item = f64> {
    scores.iter().copied().filter(|&score| score != ABSENT)
}

fn given_mut(scores: &mut [f64]) -> impl Iterator<Item = &mut f64> {
    scores.iter_mut().filter(|score| **score != ABSENT)
}

fn rescale(scores: &mut [f64]) {
    let sum: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
}

fn softmax(logits: &mut [f64]) {
    let top = given(logits).fold(f64::MIN, f64::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - top).exp());
    rescale(logits);
}

/// The best scores stay as they are, as they would if the sender had made the cut.
fn keep_the_best(scores: &mut [f64], keep: usize) {
    let mut ranked: Vec<usize> = (0..scores.len()).collect();
    ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    ranked[keep..].iter().for_each(|&class| scores[class] = ABSENT);
}

/// Shares what the given scores leave over evenly among the absent classes, and brings the sum to 1.
fn spread_the_rest(scores: &mut [f64]) {
    let absent = scores.len() - given(scores).count();
    if absent > 0 {
        // No absent class outranks a given one, however the given scores were rounded.
        let lowest = if scores.len() == 2 { 1.0 } else { given(scores).fold(1.0, f64::min) * (1.0 - 1e-6) };
        let each = ((1.0 - given(scores).sum::<f64>()) / absent as f64).clamp(0.0, lowest);
        scores.iter_mut().filter(|score| **score == ABSENT).for_each(|score| *score = each);
    }
    rescale(scores);
}
