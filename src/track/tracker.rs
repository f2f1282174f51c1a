//! One single-label problem of one series: its trend, its baseline, and the life of its alerts.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::alert::Alert;
use super::baseline::{Baseline, Expectation};
use super::prior::{PriorDetector, Sighting};
use super::reading::{Reader, Reading, Slopes};
use super::rules::{Moment, Rules};
use super::scores::ScoresDetector;
use super::trend::Trend;
use super::units::lifted;
use crate::model::record::{Movement, Shift, ShiftKind, ShiftState};
use crate::quantify::estimate::evidence::{BinnedScores, Evidence};
use crate::stored::mirror;

/// How much of its way to a pane's bias the mean bias goes.
const BIAS_GAIN: f64 = 0.125;

#[derive(Clone, Debug)]
pub struct Tracker {
    reader: Reader,
    trend: Trend,
    /// Made at the first pane, and again when the settings change.
    baseline: Option<Baseline>,
    prior: PriorDetector,
    /// With the hash of the reference whose bins it uses.
    scores: Option<(Arc<str>, ScoresDetector)>,
    /// At most one of each kind.
    alerts: BTreeMap<ShiftKind, Alert>,
    /// The share of events that each reference was reading when the baseline last allowed for a change.
    references: BTreeMap<Arc<str>, f64>,
    /// The recent mean of the readings' biases, which the trend shows.
    bias: Vec<f64>,
    slot: usize,
}

mirror!(struct Tracker as Tracker { reader, trend, baseline, prior, scores, alerts, references, bias, slot });

/// One pane, with all that has been worked out of it.
struct ObservedPane<'a> {
    rules: &'a Rules,
    moment: &'a Moment,
    slopes: Slopes<'a>,
    readings: Vec<Reading>,
    expected: Vec<Expectation>,
    binned: &'a BinnedScores,
    /// The CUSUMs' threshold.
    threshold: f64,
}

fn largest(evidence: &Evidence) -> &BinnedScores {
    evidence.by_reference.iter().max_by(|a, b| a.events.total_cmp(&b.events)).expect("evidence has a reference")
}

fn shown(shares: &[f64], biases: &[f64]) -> Vec<f64> {
    lifted(shares.iter().zip(biases).map(|(share, bias)| (share + bias, 0.0)))
}

impl Tracker {
    pub fn new(evidence: &Evidence) -> Self {
        let shares = &largest(evidence).reference_stats.shares;
        Self {
            reader: Reader::new(shares.len()),
            trend: Trend::new(shares.iter().copied()),
            baseline: None,
            prior: PriorDetector::default(),
            scores: None,
            alerts: BTreeMap::new(),
            references: BTreeMap::new(),
            bias: vec![0.0; shares.len()],
            slot: 0,
        }
    }

    /// Reads a pane that ended `gap` panes after the last. `label` is the problem's in a multi-label task.
    pub fn read(
        &mut self,
        rules: &Rules,
        label: Option<usize>,
        moment: &Moment,
        gap: f64,
        evidence: &Evidence,
    ) -> Vec<Shift> {
        let readings = self.reader.read(&Slopes::new(evidence, &self.trend.level));
        self.trend.update(&readings, evidence.events, gap);
        for (bias, seen) in self.bias.iter_mut().zip(evidence.bias.iter().flatten()) {
            *bias += BIAS_GAIN * (seen - *bias);
        }

        let binned = self.choose_binned_scores(evidence, moment);
        let mut shifts = Vec::new();
        let fixed = rules.fixed(label, &binned.reference_stats);
        if self.baseline.take_if(|baseline| !baseline.suits(rules, &fixed)).is_some() {
            shifts.extend(
                [ShiftKind::Prior, ShiftKind::Scores]
                    .into_iter()
                    .filter_map(|kind| self.end(kind, ShiftState::Resolved, moment)),
            );
        }
        let mut baseline = self
            .baseline
            .take()
            .unwrap_or_else(|| Baseline::new(rules, fixed, &binned.reference_stats.shares.to_vec()));
        let rows = binned.reference_stats.counts.sum();
        let reference_noise: Vec<f64> =
            self.reader.efficiency.iter().map(|efficiency| (1.0 / efficiency - 1.0) / rows).collect();
        // Each reference misreads the stream in its own way, so a roll-out moves the level by their difference.
        let turnover = self.turnover(evidence);
        baseline.loosen(reference_noise.iter().map(|noise| 2.0 * noise * turnover));

        let classes = readings.len();
        let pane = ObservedPane {
            slopes: Slopes::new(evidence, &self.trend.level),
            expected: baseline.expect(rules, moment.slot, &reference_noise),
            threshold: rules.threshold(moment.alarm_divisor, if classes == 2 { 1 } else { classes }),
            rules,
            moment,
            readings,
            binned,
        };
        match self.follow_alerts(&pane, &mut baseline) {
            Some(ended) => shifts.push(ended),
            None => shifts.extend(self.detect(&pane, &mut baseline, label, evidence.events)),
        }
        self.baseline = Some(baseline);
        self.slot = moment.slot;
        shifts
    }

    /// The part of the pane that the scores are watched on: the same reference as long as it reads enough.
    fn choose_binned_scores<'a>(&mut self, evidence: &'a Evidence, moment: &Moment) -> &'a BinnedScores {
        let most = largest(evidence);
        let watched = |binned: &&BinnedScores| {
            let same = |(reference, detector): &(Arc<str>, ScoresDetector)| {
                *reference == binned.reference && detector.bins() == binned.histogram.len()
            };
            self.scores.as_ref().is_some_and(same) && binned.events >= most.events / 4.0
        };
        evidence.by_reference.iter().find(watched).unwrap_or_else(|| {
            self.scores = Some((most.reference.clone(), ScoresDetector::new(most.histogram.len(), moment.span.start)));
            most
        })
    }

    /// The part of the events that has passed to other references, once that is beyond chance.
    fn turnover(&mut self, evidence: &Evidence) -> f64 {
        let events: f64 = evidence.by_reference.iter().map(|binned| binned.events).sum();
        let mut now = BTreeMap::new();
        for binned in &evidence.by_reference {
            *now.entry(binned.reference.clone()).or_default() += binned.events / events;
        }
        let gained = now
            .iter()
            .map(|(reference, share): (_, &f64)| (share - self.references.get(reference).unwrap_or(&0.0)).max(0.0));
        let turnover: f64 = gained.sum();
        if turnover < (0.05 + 2.0 / events.sqrt()).min(0.99) {
            return 0.0;
        }
        if std::mem::replace(&mut self.references, now).is_empty() { 0.0 } else { turnover }
    }

    /// Returns the alert that ends with this pane, if one does.
    fn follow_alerts(&mut self, pane: &ObservedPane, baseline: &mut Baseline) -> Option<Shift> {
        let ObservedPane { rules, moment, readings, expected, .. } = pane;
        let scores_changed = self.alerts.contains_key(&ShiftKind::Scores);
        let (kind, state) = self.alerts.iter_mut().find_map(|(&kind, alert)| {
            let age = (moment.span.end - alert.shift.detected) as f64;
            alert.follow(readings, expected, age / rules.pane);
            let returned = match (kind, &mut self.scores) {
                (ShiftKind::Scores, Some((_, detector))) => {
                    detector.has_returned(pane.binned, rules.threshold(moment.alarm_divisor, 1) / 2.0)
                }
                _ => !scores_changed && alert.has_returned(&pane.slopes, readings, expected, pane.threshold / 2.0),
            };
            let lasting =
                age >= rules.adopt_after && !alert.is_returning() && baseline.is_outlasted(age / rules.pane, expected);
            let adopted = !returned && !alert.has_faded(expected);
            (returned || lasting).then_some((kind, if adopted { ShiftState::Adopted } else { ShiftState::Resolved }))
        })?;
        if state == ShiftState::Adopted {
            let (factors, sizes) = self.alerts[&kind].level();
            baseline.adopt(&factors, &sizes, &self.bias);
            self.alerts.values_mut().for_each(Alert::rebase);
            self.scores.take_if(|_| kind == ShiftKind::Scores);
        }
        self.end(kind, state, moment)
    }

    fn end(&mut self, kind: ShiftKind, state: ShiftState, moment: &Moment) -> Option<Shift> {
        self.prior = PriorDetector::default();
        self.alerts.remove(&kind).map(|alert| Shift { state, ended: Some(moment.span.end), ..alert.shift })
    }

    /// Returns the alert that fires with this pane, if one does.
    fn detect(
        &mut self,
        pane: &ObservedPane,
        baseline: &mut Baseline,
        label: Option<usize>,
        events: f64,
    ) -> Option<Shift> {
        let ObservedPane { rules, moment, readings, expected, .. } = pane;
        let classes = readings.len();
        let learning = moment.history || baseline.learning;
        let firing = |began, movement| Shift {
            state: ShiftState::Firing,
            movement,
            began,
            detected: moment.span.end,
            ended: None,
            fired_as: None,
        };
        let (_, scores) = self.scores.as_mut().filter(|_| !self.alerts.contains_key(&ShiftKind::Scores))?;
        let changed_since = scores.update(rules, moment, pane.binned, learning);
        let mut alert = changed_since.map(|began| Alert::new(firing(began, None), None, classes));
        let mut strength = 0.0;

        if alert.is_none() && self.alerts.is_empty() && !learning {
            let watched = (0..classes).filter(|&class| classes > 2 || class == rules.positive);
            let suspicions = watched.filter_map(|class| {
                let sighting = Sighting {
                    class,
                    reading: readings[class],
                    expected: expected[class],
                    excess_variance: &baseline.excess_variances[class],
                };
                self.prior.update(&sighting, &pane.slopes, (moment.span.start, events), pane.threshold)
            });
            let strongest = suspicions.max_by(|a, b| a.strength.total_cmp(&b.strength));
            strength = strongest.map_or(0.0, |suspicion| suspicion.strength);
            // While the scores look changed, it waits to see which kind of shift this is.
            alert = strongest.filter(|_| strength > 1.0 && !scores.suspect).map(|suspicion| {
                let class = suspicion.movement.class;
                let movement = Movement { class: label.unwrap_or(class), ..suspicion.movement };
                Alert::new(firing(suspicion.began, Some(movement)), Some(class), classes)
            });
        }
        if alert.is_none() && self.alerts.is_empty() {
            baseline.learn(rules, moment, readings, expected, strength < 1.0 / 3.0);
        }
        let shift = alert.as_ref()?.shift.clone();
        self.alerts.extend(alert.map(|alert| (shift.kind(), alert)));
        Some(shift)
    }

    pub fn trend(&self) -> Vec<f64> {
        shown(&self.trend.level, &self.bias)
    }

    pub fn baseline(&self) -> Vec<f64> {
        self.baseline
            .as_ref()
            .map_or_else(|| self.trend(), |baseline| shown(&baseline.shares(self.slot), baseline.biases(self.slot)))
    }

    pub fn is_learning(&self) -> bool {
        self.baseline.as_ref().is_none_or(|baseline| baseline.learning)
    }

    pub fn firing(&self) -> impl Iterator<Item = &Shift> {
        self.alerts.values().map(|alert| &alert.shift)
    }

    pub fn firing_mut(&mut self) -> impl Iterator<Item = &mut Shift> {
        self.alerts.values_mut().map(|alert| &mut alert.shift)
    }
}
