//! Quantification of scores that are already in memory.

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::posteriors::{PosteriorRows, Posteriors};
use crate::model::record::Estimate;
use crate::model::reference::Reference;
use crate::model::scores::Expected;
use crate::model::settings::Monitor;
use crate::quantify::estimate::{EstimateContext, WindowPart};
use crate::quantify::models::Models;
use crate::summary::{Shape, Summary, Total, origin};

/// A quantifier fitted on one classifier's labelled scores, with the default settings.
#[derive(Debug)]
pub struct Fitted {
    models: Models,
    classes: usize,
}

impl Fitted {
    /// Fits on rows of posteriors, in the order of `classes`, each with the position of its true class.
    pub fn new(
        classes: &[&str],
        labelled: impl IntoIterator<Item = (impl AsRef<[f64]>, usize)>,
    ) -> Result<Self, Mistake> {
        let classes = Classes::new(classes.iter().map(|&name| name.into()).collect(), None)?;
        let mut rows = PosteriorRows::new(classes.count());
        let mut labels = Vec::new();
        let mut buffer = vec![0.0; classes.count()];
        for (row, (scores, label)) in labelled.into_iter().enumerate() {
            if label >= classes.count() {
                return Err(mistake!("row {row}: there is no class at position {label}"));
            }
            rows.push(posteriors(row, scores.as_ref(), &mut buffer)?);
            labels.push(label);
        }
        let labelled = labels.into_iter().enumerate().map(|(row, label)| (rows.row(row), label));
        let reference = Reference::of(classes.count(), labelled);
        let models = Models::fit(Some(reference), &Monitor::default(), &classes)?;
        Ok(Self { models, classes: classes.count() })
    }

    /// The true share of each class among rows of posteriors, with its interval and every method's answer.
    pub fn quantify(&self, rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<Estimate, Mistake> {
        let shape = Shape::Classes(self.classes);
        let mut summary = Summary::new(shape);
        let mut buffer = vec![0.0; self.classes];
        for (row, scores) in rows.into_iter().enumerate() {
            summary.add(shape, posteriors(row, scores.as_ref(), &mut buffer)?, origin(0, row as i64, 0));
        }
        if summary.events() == 0 {
            return Err(mistake!("there are no rows to quantify"));
        }
        Ok(self.models.estimate(&[WindowPart::alone("", &Total::of(shape, &summary))], &EstimateContext::WHOLE_STREAM))
    }
}

/// Normalises a row in `buffer`, which has a place for each class.
fn posteriors<'a>(row: usize, scores: &[f64], buffer: &'a mut [f64]) -> Result<Posteriors<'a>, Mistake> {
    if scores.len() != buffer.len() {
        return Err(mistake!("row {row}: {} scores for {} classes", scores.len(), buffer.len()));
    }
    buffer.copy_from_slice(scores);
    let outcome = Expected::PLAIN.normalise(buffer).and_then(|()| Posteriors::of_classes(buffer));
    outcome.map_err(|why| mistake!("row {row}: {why}"))
}
