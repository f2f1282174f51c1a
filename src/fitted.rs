//! Quantification of scores that are already in memory.

use crate::formats::event::Expected;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::record::Estimate;
use crate::model::reference::Reference;
use crate::model::settings::Monitor;
use crate::quantify::estimate::EstimateContext;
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
        let checked = labelled.into_iter().enumerate().map(|(row, (scores, label))| match label < classes.count() {
            true => Ok((posteriors(row, scores.as_ref(), classes.count())?, label)),
            false => Err(mistake!("row {row}: there is no class at position {label}")),
        });
        let rows = checked.collect::<Result<Vec<_>, _>>()?;
        let reference = Reference::of(classes.count(), rows.iter().map(|(scores, label)| (&scores[..], *label)));
        Ok(Self { models: Models::fit(Some(reference), &Monitor::default(), &classes)?, classes: classes.count() })
    }

    /// The true share of each class among rows of posteriors, with its interval and every method's answer.
    pub fn quantify(&self, rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<Estimate, Mistake> {
        let shape = Shape::Classes(self.classes);
        let mut summary = Summary::new(shape);
        for (row, scores) in rows.into_iter().enumerate() {
            summary.add(shape, &posteriors(row, scores.as_ref(), self.classes)?, origin(0, row as i64, 0));
        }
        if summary.events() == 0 {
            return Err(mistake!("there are no rows to quantify"));
        }
        Ok(self.models.estimate(&[("", &Total::of(shape, &summary))], &EstimateContext::WHOLE_STREAM))
    }
}

fn posteriors(row: usize, scores: &[f64], classes: usize) -> Result<smallvec::SmallVec<[f64; 16]>, Mistake> {
    if scores.len() != classes {
        return Err(mistake!("row {row}: {} scores for {classes} classes", scores.len()));
    }
    let mut scores = smallvec::SmallVec::from_slice(scores);
    Expected::PLAIN.normalise(&mut scores).map(|()| scores).map_err(|why| mistake!("row {row}: {why}"))
}
