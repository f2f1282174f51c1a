//! The signs that a reading cannot be what the sender meant.

use std::sync::Arc;

use itertools::Itertools;

use super::candidates::could_be_truth;
use super::describe::scores_place;
use super::examiner::{Cure, Doubt, Examiner};
use super::labels::{are_the_decisions, area_under_curve, close_calls, order_by_truth};
use super::records::Extent;
use super::selection::has_step_at_a_threshold;
use super::trial::{Trial, cut, holds_verdicts, observe};
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::path::Path;
use crate::model::reference::Reference;
use crate::model::settings::Scale;
use crate::quantify::checks::misreading::{BetterOrder, Misfit, MisreadingTest, Pattern};

/// Fewer events show nothing.
const ENOUGH: u64 = 20;
/// A pattern that all events share is a doubt if the reference gives it a chance under this.
const UNLIKELY: f64 = 1e-3;
/// Scores with this area under the ROC curve plainly know something of the labels.
pub const INFORMED: f64 = 0.7;

impl Examiner<'_> {
    pub fn doubt(&self, trial: &Trial) -> Result<Option<Doubt>, Mistake> {
        if trial.stats.accepted == 0 {
            return Ok(None);
        }
        if let Some(doubt) =
            self.of_form(trial).or_else(|| self.of_numbering(trial)).or_else(|| self.of_unknown_names(trial))
        {
            return Ok(Some(doubt));
        }
        if let Some(doubt) = self.of_scale(trial)? {
            return Ok(Some(doubt));
        }
        let by_position = self.is_by_position(trial)?;
        if (by_position || trial.forms.partial > 0)
            && let Some(doubt) = self.of_pattern(trial)
        {
            return Ok(Some(doubt));
        }
        if by_position && let Some(doubt) = self.of_order(trial)? {
            return Ok(Some(doubt));
        }
        if let Some(doubt) = self.of_unrelated_decision(trial)?.or_else(|| self.of_positive(trial)) {
            return Ok(Some(doubt));
        }
        if self.labelled { self.of_truth(trial) } else { Ok(None) }
    }

    /// Whether the order of the classes decides what the scores mean. With the classes reversed, scores that are read
    /// by name come out reversed too.
    pub fn is_by_position(&self, trial: &Trial) -> Result<bool, Mistake> {
        if trial.is_lone() || trial.is_listed() {
            return Ok(true);
        }
        let names = self.classes.names().iter().rev().cloned().collect_vec();
        let positive = names[self.classes.positive()].clone();
        let reversed = Arc::new(Classes::new(names, Some(&positive))?);
        let again = Trial::run(self.records, trial.monitor.clone(), &reversed, false, Extent::First)?;
        let pairs = trial.scores().zip(again.scores()).take(50);
        Ok(pairs.filter(|(own, _)| !own.iter().eq(own.iter().rev())).map(|(own, its)| own == its).all_equal_value()
            == Ok(true))
    }

    fn of_form(&self, trial: &Trial) -> Option<Doubt> {
        let Trial { stats, forms, monitor, .. } = trial;
        let place = scores_place(&monitor.layout.answer);
        if let Some(why) = stats.off_scale(trial.is_lone() || monitor.is_multilabel()) {
            return Some(Doubt::new(why));
        }
        if forms.names_vary && forms.outranked >= 3 && 10 * forms.outranked > forms.partial {
            return Some(Doubt::new(format!(
                "the class named beside a score at {place} is often not the likeliest by that score, so the score is not \
                 that class's; set `scores` to the path of the number alone, with no `decision`"
            )));
        }
        if trial.is_lone() && trial.batches >= 3 && 5 * trial.batches_summing_to_one > 4 * trial.batches {
            return Some(Doubt::new(format!(
                "the scores at {place} sum to 1 in each record, so they are one event's and not a batch; end `scores` at \
                 the list, and set `classes` to the names that it has"
            )));
        }
        (2 * forms.unsure > stats.accepted && stats.accepted >= ENOUGH).then(|| {
            let known = self.classes.names().iter().join(", ");
            let why =
                format!("most verdicts at {place} are none of the classes ({known}); correct `classes` or `decision`");
            Doubt::new(why).overruled_if(self.labelled && forms.unsure < stats.accepted)
        })
    }

    /// Probabilities pass for logits, and lone ones for percentages.
    fn of_scale(&self, trial: &Trial) -> Result<Option<Doubt>, Mistake> {
        let scale = trial.monitor.layout.scale;
        if scale == Scale::Probabilities || !trial.is_varied() || trial.stats.accepted < ENOUGH {
            return Ok(None);
        }
        let mut plain = trial.monitor.clone();
        plain.layout.scale = Scale::Probabilities;
        let plain = self.run(plain)?;
        let is_spread = plain.scores().map(|scores| scores[0] > 0.5).unique().count() > 1;
        let are_probabilities = plain.stats.accepted >= trial.stats.accepted && !plain.agrees_with(trial);
        Ok((are_probabilities && (is_spread || scale != Scale::Percentages)).then(|| {
            Doubt::new(format!("every score is a probability, and `scale` says {scale}; remove that setting"))
        }))
    }

    /// The events and the reference's classes, each with only as much of the scores as the other has.
    fn comparable(&self, trial: &Trial) -> Option<(Reference, MisreadingTest)> {
        let yardstick = self.yardstick.filter(|_| !trial.monitor.is_multilabel())?;
        let mut monitor = trial.monitor.clone();
        monitor.layout.only_verdicts |= holds_verdicts(&yardstick.rows);
        let events = cut(&trial.rows, &monitor).unwrap_or_else(|| trial.rows.clone());
        Some((events, MisreadingTest::of(cut(&yardstick.rows, &monitor).as_ref().unwrap_or(&yardstick.rows))))
    }

    pub fn misfit(&self, trial: &Trial) -> Option<Misfit> {
        self.comparable(trial).map(|(events, misreading_test)| misreading_test.misfit(&observe(&events)))
    }

    /// Whether every event is ranked alike, or certain, where the classifier's are not.
    fn of_pattern(&self, trial: &Trial) -> Option<Doubt> {
        let knowledge = &trial.monitor.knowledge;
        let place = scores_place(&trial.monitor.layout.answer);
        if trial.stats.accepted < ENOUGH || trial.forms.verdicts > 0 {
            return None;
        }
        let shared = self
            .comparable(trial)
            .and_then(|(events, misreading_test)| misreading_test.shared_pattern(&observe(&events)));
        let unlikely = shared.filter(|&(_, chance)| chance < UNLIKELY).map(|(pattern, _)| pattern);
        if unlikely == Some(Pattern::Certain) || (!trial.is_varied() && holds_verdicts(&trial.rows)) {
            let why =
                format!("every score at {place} is 0 or 1, as the reference's are not; for verdicts, set `decision`");
            return unlikely.filter(|&pattern| pattern == Pattern::Certain).map(|_| Doubt::new(why));
        }
        if !trial.is_varied() {
            return None;
        }
        if trial.is_lone() {
            let is_high =
                |rows: &Reference| (0..rows.rows()).all(|row| rows.scores(row)[self.classes.positive()] >= 0.5);
            let is_so_in_reference = self.yardstick.is_some_and(|yardstick| self.is_mostly_positive(&yardstick.rows));
            let is_informed = self.labelled && area_under_curve(&trial.rows) > (1.0 + INFORMED) / 2.0;
            let is_doubtful = is_high(&trial.rows) && !is_informed && (unlikely.is_some() || !is_so_in_reference);
            let positive = &self.classes.names()[self.classes.positive()];
            let why = format!(
                "no score at {place} is under 0.5, so it seems to be the confidence of a decision; set `decision` to the \
                 path of the predicted class. If it is the probability of {positive}, set `positive` to that"
            );
            return is_doubtful.then(|| Doubt::new(why).overruled_if(knowledge.positive.is_some()));
        }
        let is_falling = |rows: &Reference| (0..rows.rows()).all(|row| rows.scores(row).is_sorted_by(|a, b| a >= b));
        let needs_no_reference = self.classes.count() > 2 || trial.monitor.is_multilabel() || self.labelled;
        let is_sorted_by_itself = needs_no_reference && shared.is_none() && is_falling(&trial.rows);
        let is_so_in_reference = self.yardstick.is_some_and(|yardstick| is_falling(&yardstick.rows));
        let is_informed = self.labelled && area_under_curve(&trial.rows) > INFORMED;
        let why = format!(
            "the scores at {place} rank the classes alike in every event, as a list sorted by size does; set `score_names` \
             to the list that names their classes. If they are in class order, set `classes` to it"
        );
        (unlikely.is_some() || (is_sorted_by_itself && !is_so_in_reference && !is_informed))
            .then(|| Doubt::new(why).overruled_if(knowledge.classes.is_some() && self.classes.count() == 2))
    }

    /// Whether a stream like the reference would seldom have a score under one half.
    fn is_mostly_positive(&self, rows: &Reference) -> bool {
        let high = (0..rows.rows()).filter(|&row| rows.scores(row)[self.classes.positive()] >= 0.5).count();
        10 * high >= 9 * rows.rows()
    }

    fn of_order(&self, trial: &Trial) -> Result<Option<Doubt>, Mistake> {
        if self.labelled {
            return Ok(order_by_truth(&trial.rows).map(|order| self.reordered(trial, &order, "the true labels")));
        }
        if let Some((path, order)) = self.order_by_witness(trial)? {
            return Ok(Some(self.reordered(trial, &order, &format!("the classes in `{path}`"))));
        }
        let names = self.classes.names();
        let sorted = (0..names.len()).sorted_by_key(|&class| &names[class]).collect();
        let guesses = [sorted, (0..names.len()).rev().collect()];
        let better = self
            .comparable(trial)
            .and_then(|(events, misreading_test)| misreading_test.better_order(&observe(&events), &guesses));
        let knowledge = &trial.monitor.knowledge;
        let is_set = if trial.is_lone() { knowledge.positive.is_some() } else { knowledge.classes.is_some() };
        let Some(BetterOrder { order, misfit, is_clear }) = better else { return Ok(None) };
        // A reference with too many high scores can fit the mirror image of events that are read right.
        if self.yardstick.is_some_and(|yardstick| has_step_at_a_threshold(&yardstick.rows)) {
            let why = format!(
                "the scores at {} fit the reference only in another order, but the reference seems to have been drawn by \
                 score, which can do that; give its rows a `weight`, or else state the order with `{}`",
                scores_place(&trial.monitor.layout.answer),
                if trial.is_lone() { "positive" } else { "classes" }
            );
            return Ok(Some(Doubt::new(why).overruled_if(is_set)));
        }
        let doubt = self.reordered(trial, &order, "the reference");
        if !is_clear {
            // Without a cure, `init` leaves the choice to the user.
            let why =
                format!("{}. The sign is not strong: if they are right as they are, set it to that instead", doubt.why);
            return Ok(Some(Doubt::new(why).overruled_if(is_set)));
        }
        Ok(Some(doubt.overruled_if(is_set && misfit.is_beyond_chance())))
    }

    fn reordered(&self, trial: &Trial, order: &[usize], evidence: &str) -> Doubt {
        let names = self.classes.names();
        let place = scores_place(&trial.monitor.layout.answer);
        if trial.is_lone() {
            let other = &names[1 - self.classes.positive()];
            let why = format!(
                "by {evidence}, the score at {place} is the probability of {other}, not of {}; set `positive = {other:?}`",
                names[self.classes.positive()]
            );
            return Doubt { cure: Some(Cure::Positive(other.clone())), ..Doubt::new(why) };
        }
        let fitting = order.iter().map(|&class| names[class].clone()).collect_vec();
        let why = format!(
            "by {evidence}, the scores at {place} and the classes are mismatched: they are in the order {}, not {}; set \
             `classes` to that",
            fitting.join(","),
            names.join(",")
        );
        Doubt { cure: Some(Cure::Classes(fitting)), ..Doubt::new(why) }
    }

    /// A label that is the classifier's own decision would make it look perfect, and leave the count uncorrected.
    fn of_truth(&self, trial: &Trial) -> Result<Option<Doubt>, Mistake> {
        /// True labels agree with so many close calls about once in a thousand times.
        const CLOSE_CALLS: usize = 10;
        let multilabel = trial.monitor.is_multilabel();
        if trial.stats.accepted < ENOUGH || !are_the_decisions(&trial.rows, multilabel) {
            return Ok(None);
        }
        let label = trial.monitor.layout.label.as_ref();
        let mut rival = None;
        let others = self.fields.survey.findings().iter().filter(|finding| could_be_truth(finding, self.classes));
        for path in others.map(|finding| finding.path()).filter(|_| label.is_none() && !multilabel).take(8) {
            let rows = self.labelled_by(trial, &path)?.rows;
            if !are_the_decisions(&rows, false) && area_under_curve(&rows) > INFORMED {
                rival = rival.or(Some(path));
            }
        }
        if rival.is_none() && close_calls(&trial.rows, multilabel) < CLOSE_CALLS {
            return Ok(None);
        }
        let usual = self.fields.survey.find(&Path::field("label")).map_or(Path::field("label"), |found| found.path());
        let why = format!(
            "`{}` equals the classifier's decision on every row, so it seems not to be the truth; set `label` to the path \
             of the true class{}",
            label.unwrap_or(&usual),
            rival.map_or(String::new(), |path| format!(", such as `{path}`"))
        );
        Ok(Some(Doubt::new(why).overruled_if(label.is_some())))
    }
}
