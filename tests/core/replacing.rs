//! References and labels that come while a monitor runs.

use std::sync::Arc;

use rand::RngExt;

use super::simulation::{Logged, Simulation};
use super::support::{classes, monitor, posteriors, scores};
use crate::engine::batch::{Batch, Cell};
use crate::engine::plan::MonitorPlan;
use crate::model::event::Truth;
use crate::model::record::{ShiftState, WindowRecord};
use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::model::time::{MINUTE, Millis};
use crate::quantify::models::Models;
use crate::quantify::reference::sampling::{Random, seeded};
use crate::summary::{Summary, origin};

/// 2027-01-02T10:00:00Z.
const T: Millis = 1_798_884_000_000;
const SETTINGS: &str = "windows = ['1m', '20m/1m']";
const EVENTS: Millis = 1_000;

/// The scores of a model that multiplies the second class's odds by `tilt`.
fn tilted(label: usize, tilt: f64, random: &mut Random) -> Vec<f64> {
    let scores = scores(2, label, random);
    let second = tilt * scores[1] / (scores[0] + tilt * scores[1]);
    vec![1.0 - second, second]
}

fn models(tilt: f64) -> Arc<Models> {
    let random = &mut seeded(tilt as u64);
    let rows: Vec<_> = (0..10_000).map(|row| (tilted(row % 2, tilt, random), row % 2)).collect();
    let reference = Reference::of(2, rows.iter().map(|(scores, label)| (posteriors(scores), *label)));
    Models::fit(Some(reference), &monitor(SETTINGS), &classes(2)).unwrap().into()
}

struct Stream {
    run: Simulation,
    random: Random,
}

impl Stream {
    fn new(models: Arc<Models>) -> Self {
        let plan = MonitorPlan::new(&monitor(SETTINGS), classes(2)).unwrap();
        Self { run: Simulation::of(plan, models, 1, T), random: seeded(0) }
    }

    fn send(&mut self, minutes: usize, rate: f64, tilt: f64) {
        for _ in 0..minutes {
            for event in 0..EVENTS {
                let label = self.random.random_bool(rate).into();
                let time = self.run.wall + MINUTE * event / EVENTS;
                self.run.append(0, [Logged { scores: tilted(label, tilt, &mut self.random), ..Logged::at(time) }]);
            }
            self.run.wall += MINUTE;
            self.run.read(0, usize::MAX);
            self.run.commit(0);
        }
    }

    /// Replaces the reference once the old model's last full pane has been read.
    fn replace(&mut self, models: Arc<Models>, restarts: bool) {
        let stragglers: Vec<_> = (0..5).map(|step| Logged::at(self.run.wall + 3_000 * step)).collect();
        self.run.wall += MINUTE / 4;
        self.run.append(0, stragglers);
        self.run.read(0, usize::MAX);
        self.run.commit(0);
        self.run.wall -= MINUTE / 4;
        self.run.models = models.clone();
        match restarts {
            true => self.run.crash(),
            false => self.run.estimate.use_models(models),
        }
    }

    fn windows(&self, name: &str) -> Vec<&WindowRecord> {
        self.run.latest_records().into_values().filter(|record| &*record.window == name).collect()
    }

    fn states(&self) -> Vec<ShiftState> {
        self.run.shifts.iter().map(|record| record.shift.state).collect()
    }
}

#[test]
fn the_old_models_events_are_not_read_by_the_new_reference() {
    for restarts in [false, true] {
        let mut stream = Stream::new(models(1.0));
        stream.send(60, 0.2, 1.0);
        stream.replace(models(8.0), restarts);
        stream.send(30, 0.2, 8.0);
        for record in &stream.windows("20m/1m")[20..] {
            assert!((record.estimate.prevalence[1] - 0.2).abs() < 0.02, "{record:?}");
        }
        assert_eq!(stream.states(), []);
    }
}

#[test]
fn a_better_reference_is_no_shift_and_the_baseline_carries_on() {
    let from_prior = Models::fit(None, &monitor("training_prior = [0.5, 0.5]"), &classes(2)).unwrap();
    for first in [from_prior.into(), models(1.0)] {
        let mut stream = Stream::new(first);
        stream.send(60, 0.2, 4.0);
        assert!(stream.windows("1m")[50].estimate.prevalence[1] > 0.3);
        stream.replace(models(4.0), true);
        stream.send(30, 0.2, 4.0);
        let status = stream.run.estimate.board(stream.run.wall).series.remove(0).status;
        assert!(!status.learning && (status.baseline[1] - 0.2).abs() < 0.02, "{status:?}");
        assert_eq!(stream.states(), []);

        stream.send(10, 0.3, 4.0);
        assert_eq!(stream.states(), [ShiftState::Firing]);
    }
}

#[test]
fn a_firing_shift_outlasts_a_new_reference_and_resolves_when_it_ends() {
    let mut stream = Stream::new(models(1.0));
    stream.send(60, 0.2, 1.0);
    stream.send(10, 0.5, 1.0);
    stream.replace(models(8.0), false);
    stream.send(10, 0.5, 8.0);
    assert_eq!(stream.states(), [ShiftState::Firing]);
    stream.send(10, 0.2, 8.0);
    assert_eq!(stream.states(), [ShiftState::Firing, ShiftState::Resolved]);
}

#[test]
fn the_audit_error_has_the_sign_of_the_trends_error_and_an_interval_that_holds_it() {
    for truth in [0.1, 0.2, 0.3] {
        let mut stream = Stream::new(models(1.0));
        stream.send(20, 0.2, 1.0);
        let mut summary = Summary::new(stream.run.plan.shape);
        for row in 0..2_000 {
            // The scores are those of a share of 20 %, and the labels are not.
            let scores = tilted(usize::from(row % 5 == 0), 1.0, &mut stream.random);
            let labels = [u16::from(stream.random.random_bool(truth))];
            summary.audit(posteriors(&scores), Truth { labels: &labels, weight: None }, origin(1, row, 0));
        }
        let cell = Cell { pane: T + 10 * MINUTE, series: Series::All, version: "".into(), summary };
        stream.run.estimate.absorb(Batch { cells: vec![cell], ..Default::default() });
        stream.send(2, 0.2, 1.0);
        let error = stream.run.estimate.board(stream.run.wall).audit_error;
        let margin = 3.0 * error.standard_errors[1];
        assert!(margin < 0.045 && (error.values[1] - (0.2 - truth)).abs() < margin, "{error:?} at {truth}");
    }
}
