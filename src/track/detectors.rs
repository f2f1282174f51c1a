//! Takes a pane through a series' baseline and tests, and decides which shifts begin and end with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, iproduct};

use super::alert::Alert;
use super::alerts::Alerts;
use super::baseline::Baseline;
use super::comparison::Comparison;
use super::prior::{PriorDetector, Suspicion};
use super::rules::{PaneContext, Rules};
use super::scores::{ScoresDetector, ScoresVerdict};
use crate::model::record::{Direction, Movement, Shift, ShiftState};
use crate::model::time::Millis;
use crate::quantify::correction::auto::log_odds_variance;
use crate::quantify::correction::histograms::ClassHistograms;
use crate::quantify::estimate::evidence::{Evidence, VersionEvidence};
use crate::quantify::estimate::reading::ReadPane;
use crate::stored::mirror;

/// A baseline or a level learns from a pane only while the evidence of a shift is under this part of an alarm's.
const CALM: f64 = 1.0 / 3.0;
/// An alert's first panes may be an ordinary swing, so they teach the baseline's swings. Leaving out every large one
/// would make more of them fire. Fitted on the tuning streams of docs/accuracy.md.
const SWING_PANES: f64 = 4.0;
/// While the scores look changed, a prior shift waits unless it is this many times the part of the events that they
/// have displaced: twice as for an open alert, since the recent events still hold some from before the change.
const BEYOND_SUSPECT_SCORES: f64 = 4.0;
/// The fall of a majority class waits while another's rise has this part of its evidence, since that is the news.
const TELLING_RISE: f64 = 0.25;

#[derive(Clone, Debug, Default)]
pub struct Detectors {
    /// Made at the first pane, and again when the settings change.
    baseline: Option<Baseline>,
    /// Its shares at the last pane.
    pub baseline_shares: Vec<f64>,
    prior: PriorDetector,
    /// For each problem.
    scores: Vec<ScoresDetector>,
    /// The reference whose bins those use. `None` for whichever comes next.
    scores_reference: Option<Arc<str>>,
    pub alerts: Alerts,
    /// The part of the events that each reference was reading when the baseline last allowed for a change.
    references: BTreeMap<Arc<str>, f64>,
}

mirror!(struct Detectors as Detectors { baseline, baseline_shares, prior, scores, scores_reference, alerts, references });

impl Detectors {
    pub fn is_learning(&self) -> bool {
        self.baseline.as_ref().is_none_or(|baseline| baseline.learning)
    }

    /// Each reference misreads a stream in its own way, and that is no shift. `trend` is from before the pane.
    pub fn allow_for_references(&mut self, pane: &ReadPane, trend: &[f64]) {
        let evidence = pane.evidence;
        let mut now = BTreeMap::new();
        for version in &evidence.versions {
            *now.entry(version.model.identity.clone()).or_default() += version.events / evidence.events;
        }
        let gains =
            now.iter().map(|(name, part): (_, &f64)| (part - self.references.get(name).unwrap_or(&0.0)).max(0.0));
        let turnover: f64 = gains.sum();
        // The parts of the versions swing by chance too.
        if turnover < (0.05 + 2.0 / evidence.events.sqrt()).min(0.99) {
            return;
        }
        let before = std::mem::replace(&mut self.references, now);
        let Some(baseline) = self.baseline.as_mut().filter(|_| !before.is_empty()) else { return };

        if before.iter().any(|(reference, &part)| part > 0.5 && !evidence.is_in_force(reference)) {
            let known = |(trend, usual): (&f64, &f64)| if self.alerts.is_empty() { 0.0 } else { trend - usual };
            baseline.carry_over(trend.iter().zip(&self.baseline_shares).map(known).collect());
            self.prior = PriorDetector::default();
        } else {
            let drift = pane.drifts.iter().map(|each| each.drift.shown).fold(0.0, f64::max);
            let noise = evidence.of_reference(ClassHistograms::noise);
            let errors = noise.iter().zip(trend).map(|(noise, p)| noise + log_odds_variance(drift) * p * (1.0 - p));
            baseline.loosen(&errors.map(|error| 2.0 * turnover * error).collect_vec());
        }
    }

    /// Returns the shifts that began or ended with a pane. `trend` includes it.
    pub fn read(&mut self, rules: &Rules, context: &PaneContext, pane: &ReadPane, trend: &[f64]) -> Vec<Shift> {
        let mut shifts = Vec::new();
        let reference_shares = pane.evidence.of_reference(|reference| reference.shares.clone());
        let fixed = rules.fixed(&reference_shares);
        if self.baseline.take_if(|baseline| !baseline.suits(rules, &fixed)).is_some() {
            shifts = self.alerts.end(|_| true, ShiftState::Resolved, context.span.end);
            self.prior = PriorDetector::default();
        }
        let mut baseline = self.baseline.take().unwrap_or_else(|| Baseline::new(rules, fixed, &reference_shares));

        let scores = self.test_scores(rules, context, pane.evidence, baseline.learning);
        let is_comparable = baseline.anchor(context.slot, pane);
        if is_comparable {
            let comparison = Comparison {
                rules,
                context,
                events: pane.evidence.events,
                readings: &pane.readings,
                trend,
                expected: baseline.expect(rules, context.slot, pane),
                threshold: rules.threshold(context.alarm_divisor, rules.tested.len()),
            };
            shifts.extend(self.compare(&comparison, &scores, &mut baseline));
        }
        shifts.extend(self.open_changed_scores(rules, context, &scores));
        self.baseline_shares = baseline.shares(rules, context.slot, pane);
        self.baseline = Some(baseline);
        shifts
    }

    fn compare(&mut self, pane: &Comparison, scores: &[ScoresVerdict], baseline: &mut Baseline) -> Vec<Shift> {
        let was_firing = !self.alerts.is_empty();
        let mut shifts = self.alerts.resolve(pane, scores);
        if was_firing && self.alerts.is_empty() {
            baseline.note_alerts_ended();
        }
        if let Some(lasting) = self.alerts.lasting(pane, baseline) {
            shifts.extend(self.end_lasting(&lasting, pane, baseline));
            return shifts;
        }

        let suspicions = self.test_shares(pane, scores, baseline);
        let stirring = suspicions.iter().filter(|suspicion| suspicion.strength >= CALM);
        let stirring = stirring.map(|suspicion| suspicion.movement.class).collect_vec();
        for alert in self.alerts.iter_mut() {
            for class in (0..pane.readings.len()).filter(|class| !stirring.contains(class)) {
                alert.settle(pane, class);
            }
        }
        shifts.extend(self.open_prior_shifts(pane, scores, suspicions));

        let scores_change = scores.iter().any(|verdict| verdict.changed_since.is_some());
        let is_quiet = self.alerts.is_empty() && !scores_change;
        let may_be_shifted = !is_quiet || (baseline.learning && !stirring.is_empty());
        if self.alerts.iter().all(|alert| alert.age(pane) < SWING_PANES * pane.rules.pane) {
            baseline.learn_swings(pane.rules, pane.context, pane.readings, &pane.expected, may_be_shifted);
        }
        if is_quiet {
            baseline.learn(pane.rules, pane.context, pane.readings, &pane.expected, stirring.is_empty());
        }
        shifts
    }

    fn end_lasting(&mut self, lasting: &Alert, pane: &Comparison, baseline: &mut Baseline) -> Vec<Shift> {
        self.prior = PriorDetector::default();
        baseline.note_alerts_ended();
        if lasting.has_faded(pane) {
            return self.alerts.end(|alert| alert.shift == lasting.shift, ShiftState::Resolved, pane.context.span.end);
        }
        if lasting.shift.movement.is_none() {
            self.scores[lasting.problem].start_afresh(pane.context.span.end);
        }
        self.alerts.adopt(lasting, pane, baseline)
    }

    /// Each problem's verdict.
    fn test_scores(
        &mut self,
        rules: &Rules,
        context: &PaneContext,
        evidence: &Evidence,
        learning: bool,
    ) -> Vec<ScoresVerdict> {
        let version = self.watched_version(evidence, context.span.start);
        let threshold = |tests: usize| rules.threshold(context.alarm_divisor, tests * version.binned.len());
        let each = self.scores.iter_mut().zip(&version.binned).enumerate();
        let verdicts = each.map(|(problem, (detector, binned))| match self.alerts.has_changed_scores(problem) {
            true => detector.follow(binned, threshold(1) / 2.0),
            false => detector.update(rules, context, binned, threshold(ScoresDetector::SCALES), learning),
        });
        verdicts.collect()
    }

    /// The version whose scores are watched: the same one as long as it has a fair part of the events.
    fn watched_version<'a>(&mut self, evidence: &'a Evidence, now: Millis) -> &'a VersionEvidence<'a> {
        let is_watched = |version: &&VersionEvidence| {
            let bins = version.binned.iter().map(|binned| binned.counts.len());
            self.scores_reference.as_ref().is_none_or(|reference| *reference == version.model.identity)
                && bins.eq(self.scores.iter().map(ScoresDetector::bins))
                && version.events >= evidence.main().events / 4.0
        };
        let version = evidence.versions.iter().find(is_watched).unwrap_or_else(|| {
            let main = evidence.main();
            self.scores = main.binned.iter().map(|binned| ScoresDetector::new(binned.counts.len(), now)).collect();
            main
        });
        self.scores_reference = Some(version.model.identity.clone());
        version
    }

    /// Labels share a model, so one alert speaks for all. And one label's prior shift changes the scores of the others.
    fn open_changed_scores(&mut self, rules: &Rules, context: &PaneContext, scores: &[ScoresVerdict]) -> Vec<Shift> {
        let mut shifts = Vec::new();
        for (problem, verdict) in scores.iter().enumerate() {
            let Some(began) = verdict.changed_since else { continue };
            let is_told = self.alerts.iter().any(|alert| alert.is_announced || alert.shift.movement.is_some());
            let shift = firing(began, None, context);
            shifts.extend(self.alerts.open(Alert::new(
                shift,
                rules.exclusive || !is_told,
                problem,
                0.0,
                rules.classes,
            )));
            for (&class, &direction) in iproduct!(&rules.tested, Direction::ALL) {
                if rules.problem_of(class) == problem {
                    self.prior.reset(class, direction);
                }
            }
        }
        shifts
    }

    /// The evidence of a prior shift in each class and direction that has any, the strongest first.
    fn test_shares(&mut self, pane: &Comparison, scores: &[ScoresVerdict], baseline: &Baseline) -> Vec<Suspicion> {
        if pane.context.history || !baseline.can_tell(pane.context.slot) {
            return Vec::new();
        }
        let mut suspicions = Vec::new();
        for (&class, &direction) in iproduct!(&pane.rules.tested, Direction::ALL) {
            let displaced = scores[pane.rules.problem_of(class)].displaced;
            let mut allowance = self.alerts.allowance(pane, class, direction, displaced);
            if allowance.level == 0.0 {
                allowance.slack += baseline.slack_while_learning(pane.expected[class].share, direction);
            }
            suspicions.extend(self.prior.update(pane, class, direction, allowance, &baseline.excess_variances[class]));
        }
        suspicions.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        suspicions
    }

    fn open_prior_shifts(
        &mut self,
        pane: &Comparison,
        scores: &[ScoresVerdict],
        suspicions: Vec<Suspicion>,
    ) -> Vec<Shift> {
        let Comparison { rules, context, .. } = pane;
        let mut shifts = Vec::new();
        // Once a class is announced, those that only give way to it need new evidence.
        let mut explained = None;
        for suspicion in suspicions.iter().filter(|suspicion| suspicion.is_proven) {
            let Movement { class, direction, from, to } = suspicion.movement;
            let scores = &scores[rules.problem_of(class)];
            let may_be_scores = scores.is_suspect && (to - from).abs() < BEYOND_SUSPECT_SCORES * scores.displaced;
            if may_be_scores || explained == Some(direction) || gives_way(suspicion, &suspicions, rules) {
                continue;
            }

            let is_reversed = |alert: &Alert| {
                alert.shift.movement.is_some_and(|old| old.class == class && old.direction != direction)
            };
            shifts.extend(self.alerts.end(is_reversed, ShiftState::Resolved, context.span.end));
            let is_announced = rules.announces(class, direction);
            let shift = firing(suspicion.began, Some(suspicion.movement), context);
            shifts.extend(self.alerts.open(Alert::new(shift, is_announced, 0, suspicion.origin, rules.classes)));

            self.prior.reset(class, direction);
            if is_announced {
                explained = Some(direction.opposite());
                for &other in &rules.tested {
                    self.prior.reset(other, direction.opposite());
                }
            }
        }
        shifts
    }
}

/// Whether this is the fall of a majority class, beside a rise that will be announced.
fn gives_way(fall: &Suspicion, suspicions: &[Suspicion], rules: &Rules) -> bool {
    let is_telling = |rise: &Suspicion| {
        let Movement { class, direction, .. } = rise.movement;
        direction == Direction::Up && rules.announces(class, direction) && rise.strength > TELLING_RISE * fall.strength
    };
    fall.movement.direction == Direction::Down && fall.movement.from > 0.5 && suspicions.iter().any(is_telling)
}

fn firing(began: Millis, movement: Option<Movement>, context: &PaneContext) -> Shift {
    Shift { state: ShiftState::Firing, movement, began, detected: context.span.end, ended: None, fired_as: None }
}
