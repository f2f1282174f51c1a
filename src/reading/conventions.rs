//! Doubts about which class a number, a truth value or an unknown name stands for.

use itertools::Itertools;

use super::describe::scores_place;
use super::examiner::{Cure, Doubt, Examiner};
use super::trial::{Trial, is_unsure};
use crate::formats::event::verdict_of;
use crate::formats::sink::Scalar;
use crate::model::event::decision;
use crate::model::mistake::{listed, quoted};

/// Names of the class that a classifier is not looking for, and so seldom scores or flags.
const UNREMARKABLE: [&str; 16] = [
    "ham",
    "legit",
    "legitimate",
    "genuine",
    "safe",
    "benign",
    "normal",
    "clean",
    "ok",
    "healthy",
    "other",
    "none",
    "background",
    "harmless",
    "innocent",
    "retained",
];
const NEGATIONS: [&str; 3] = ["not", "non", "no"];

impl Examiner<'_> {
    /// Whether a lone score or a `true` is taken for a class such as `ham` only because that class comes last.
    pub(super) fn of_positive(&self, trial: &Trial) -> Option<Doubt> {
        let answer = &trial.monitor.layout.answer;
        let [first, last] = self.classes.names() else { return None };
        let is_open = trial.monitor.knowledge.positive.is_none() && self.classes.positive() == 1 && !self.labelled;
        let is_shown_by_reference = self.yardstick.is_some_and(|yardstick| yardstick.is_by_positive);
        let rests_on_it = trial.is_lone() || trial.decides_by_truth_value(self.fields.survey, self.classes);
        let place = answer.decision.as_ref().map_or(scores_place(answer), |path| format!("`{path}`"));
        let is_named = place.to_lowercase().contains(&last.to_lowercase());
        if !is_open || !rests_on_it || is_shown_by_reference || is_named || !is_unremarkable(last, first) {
            return None;
        }
        let why = format!(
            "{place} speaks of one class, which would be {last} only because that comes last; set `positive` to the \
             class that it is for, such as `positive = {first:?}`"
        );
        Some(Doubt { cure: Some(Cure::Positive(first.clone())), ..Doubt::new(why) })
    }

    /// Whether the decisions that name no class are more likely a class under another name than abstentions. They are
    /// if the reference has hardly any, and they come with scores or some class is never decided for.
    pub(super) fn of_unknown_names(&self, trial: &Trial) -> Option<Doubt> {
        /// Fewer may be stray records.
        const FEW: u64 = 10;
        let answer = &trial.monitor.layout.answer;
        let path = answer.decision.as_ref()?;
        let rows = &self.yardstick?.rows;
        let in_events = trial.forms.unsure as f64 / trial.stats.accepted as f64;
        let in_reference =
            (0..rows.rows()).filter(|&row| is_unsure(rows.scores(row))).count() as f64 / rows.rows() as f64;
        let is_new = trial.forms.unsure >= FEW && in_events > 0.01 && in_events > 10.0 * in_reference;
        let decided = trial.scores().filter(|scores| !is_unsure(scores)).map(decision).unique().count();
        if !is_new || (answer.is_verdict() && decided == self.classes.count()) {
            return None;
        }
        let mut values = self.fields.survey.find(path).into_iter().flat_map(|found| &found.values);
        let unknown = values.find(|value| verdict_of(Scalar::Text(value.as_bytes()), self.classes).is_none())?;
        Some(Doubt::new(format!(
            "{} of {} decisions in `{path}`, such as {}, are none of the classes ({}), and the reference has hardly any \
             such; use the same names in both, or correct `decision`",
            trial.forms.unsure,
            trial.stats.accepted,
            quoted(unknown),
            listed(self.classes.names())
        )))
    }

    /// Whether decisions are numbered from 1, as R numbers a factor's levels.
    pub(super) fn of_numbering(&self, trial: &Trial) -> Option<Doubt> {
        let count = self.classes.count();
        let path = trial.monitor.layout.answer.decision.as_ref()?;
        let values = &self.fields.survey.find(path)?.values;
        let numbers: Vec<usize> = values.iter().map(|value| value.parse().ok()).collect::<Option<_>>()?;
        let is_from_one = numbers.contains(&count) && numbers.iter().all(|number| (1..=count).contains(number));
        let are_names = self.classes.names().iter().any(|name| name.parse::<f64>().is_ok());
        (is_from_one && !are_names).then(|| {
            Doubt::new(format!(
                "the classes in `{path}` are numbered from 1, and positions count from 0; send their names, or name \
                 the `classes` by those numbers"
            ))
        })
    }
}

fn is_unremarkable(name: &str, other: &str) -> bool {
    let name = name.to_lowercase();
    let negates_other = |negation: &&str| {
        let rest = name.strip_prefix(negation).map(|rest| rest.trim_start_matches(['_', '-', ' ']));
        rest == Some(&other.to_lowercase())
    };
    UNREMARKABLE.contains(&name.as_str()) || NEGATIONS.iter().any(negates_other)
}
