//! What a user should know of the references.

use super::watched::References;
use crate::model::mistake::listed;
use crate::model::record::Flag;
use crate::model::settings::Monitor;
use crate::quantify::models::Model;
use crate::quantify::reference::weights::FEW;

impl References {
    /// What a flag says of the reference or of the reading, and what to do about it.
    pub fn advice(flag: Flag) -> &'static str {
        match flag {
            Flag::BiasedReference => {
                "biased_reference: the reference has far more high scores than any mix of its classes could give these \
                 events. If it was drawn by score, such as from flagged items, every estimate is biased: give each row \
                 the inverse of its chance of being drawn, and name that column with `weight`. Otherwise it may be of \
                 another model"
            }
            Flag::Misread => {
                "misread: some windows have scores that no mix of the reference's classes would give; see that the \
                 fields were taken for what they are"
            }
            _ => {
                "poor_fit: no mix of the reference's classes explains these scores; it may be of another model or time"
            }
        }
    }

    /// A sentence each.
    pub fn warnings(&self, monitor: &Monitor) -> Vec<String> {
        let names = self.classes.names();
        let mut warnings = Vec::new();
        for (version, model) in self.models.versions() {
            let thin = thin_classes(model, names, monitor.is_multilabel());
            if !thin.is_empty() {
                let of_version = if version.is_empty() { String::new() } else { format!(" of version {version:?}") };
                warnings.push(format!(
                    "few_labels: the reference{of_version} has under {FEW} rows of {}; label more of them to narrow the \
                     intervals",
                    listed(&thin)
                ));
            }
            let indistinguishable = indistinguishable(model, names, monitor.is_multilabel());
            if !indistinguishable.is_empty() {
                let indistinguishable = listed(&indistinguishable);
                warnings.push(format!(
                    "ill_conditioned: the classifier cannot tell {indistinguishable}, so those intervals are wide"
                ));
            }
        }
        if monitor.knowledge.reference.is_none() && !monitor.knowledge.hard_labels() {
            let why = "with no reference the scores are taken on trust, and the intervals leave out their error";
            warnings.push(format!("uncalibrated: {why}"));
        }
        warnings
    }
}

fn thin_classes(model: &Model, names: &[String], multilabel: bool) -> Vec<String> {
    let counts: Vec<f64> = match multilabel {
        true => model.quantifiers.iter().map(|each| each.counts()[0].min(each.counts()[1])).collect(),
        false => model.quantifiers[0].counts().to_vec(),
    };
    let thin = names.iter().zip(counts).filter(|(_, count)| *count < FEW);
    thin.map(|(name, count)| format!("{name} ({count:.0})")).collect()
}

fn indistinguishable(model: &Model, names: &[String], multilabel: bool) -> Vec<String> {
    let mut indistinguishable = Vec::new();
    for (label, quantifier) in model.quantifiers.iter().enumerate() {
        for &(one, other) in quantifier.indistinguishable() {
            indistinguishable.push(match multilabel {
                true => format!("{} from its absence", names[label]),
                false => format!("{} from {}", names[one], names[other]),
            });
        }
    }
    indistinguishable
}
