//! The true label and the weight of a labelled record.

use super::label::{class_of, label_list};
use super::plan::LABEL_FIELDS;
use crate::formats::sink::Scalar;
use crate::model::classes::Classes;
use crate::model::event::Truth;
use crate::model::limits;
use crate::model::mistake::{listed, quoted};
use crate::model::path::Path;
use crate::model::rejection::{Reason, Rejection};
use crate::model::settings::Monitor;

/// One value at a label's path.
#[derive(Clone, Debug)]
struct LabelValue {
    /// The class that it names, or else itself.
    class: Result<u16, String>,
    /// What it says if it is one flag of a list such as `[0, 1, 0]`.
    flag: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct TruthReader {
    multilabel: bool,
    multi_hot: bool,
    path: Option<Path>,
    /// For each field that may hold the label, by rank: its values, if the record has it.
    found: [Option<Vec<LabelValue>>; LABEL_FIELDS.len()],
    has_flag_fields: bool,
    labels: Vec<u16>,
    weight: Option<f64>,
    fault: Option<String>,
    /// Records whose label was a list with a flag for each class.
    pub flag_lists: u64,
}

impl TruthReader {
    pub fn new(monitor: &Monitor) -> Self {
        Self {
            multilabel: monitor.is_multilabel(),
            multi_hot: monitor.layout.multi_hot == Some(true),
            path: monitor.layout.label.clone(),
            found: Default::default(),
            has_flag_fields: false,
            labels: Vec::new(),
            weight: None,
            fault: None,
            flag_lists: 0,
        }
    }

    pub fn clear(&mut self) {
        self.found = Default::default();
        self.has_flag_fields = false;
        self.labels.clear();
        self.weight = None;
        self.fault = None;
    }

    /// Takes a value of the label's field. Null adds no label, and shows that the field is there.
    pub fn put_label(&mut self, rank: usize, value: Scalar, classes: &Classes) {
        let values = self.found[rank].get_or_insert_default();
        let mut add = |value: Scalar| {
            if value != Scalar::Null && values.len() <= 2 * limits::CLASSES {
                let class = class_of(value, classes).map(|class| class as u16).ok_or_else(|| quoted(value.spelled()));
                let is_word = value.text().is_some_and(|text| classes.find(text).is_some() && value.number().is_none());
                values.push(LabelValue { class, flag: value.boolean().filter(|_| !is_word) });
            }
        };
        let is_list = |text: &&[u8]| (self.multilabel || text.starts_with(b"[")) && classes.find(text).is_none();
        match value.text().filter(is_list) {
            Some(text) => label_list(text).map(Scalar::Text).for_each(add),
            None => add(value),
        }
    }

    /// Takes a `y_<label>` field.
    pub fn put_applies(&mut self, label: u16, value: Scalar, classes: &Classes) {
        self.has_flag_fields = true;
        match value.boolean() {
            Some(applies) => self.labels.extend(applies.then_some(label)),
            None => {
                let name = &classes.names()[usize::from(label)];
                self.fault = Some(format!("y_{name} is {}, not 0 or 1", quoted(value.spelled())));
            }
        }
    }

    pub fn put_weight(&mut self, value: Scalar) {
        self.weight = value.number().filter(|weight| weight.is_finite() && *weight > 0.0);
        let problem = if value.has_two_readings() {
            "may have a decimal mark or a thousands separator; save it without separators"
        } else if self.weight.is_none() {
            "is not a number above 0"
        } else {
            return;
        };
        self.fault = Some(format!("the weight {} {problem}", quoted(value.spelled())));
    }

    /// Whether the truth is in a field named `labels`.
    pub fn is_in_labels(&self) -> bool {
        match &self.path {
            Some(path) => *path == Path::field(LABEL_FIELDS[1]),
            None => self.found[0].is_none() && !self.has_flag_fields,
        }
    }

    /// Works out the record's labels, which [`Self::truth`] then gives.
    pub fn finish(&mut self, classes: &Classes) -> Result<(), Rejection> {
        if let Some(fault) = self.fault.take() {
            return Err(Reason::BadLabel.because(fault));
        }
        let values = self.found.iter_mut().find_map(Option::take).filter(|_| !self.has_flag_fields);
        let is_found = self.has_flag_fields || values.is_some();
        let values = values.unwrap_or_default();
        if self.are_flags(&values, classes) {
            self.flag_lists += 1;
            self.labels
                .extend((0..).zip(&values).filter(|(_, value)| value.flag == Some(true)).map(|(label, _)| label));
        } else {
            for value in values {
                self.labels.push(value.class.map_err(|name| {
                    let known = listed(classes.names());
                    Reason::BadLabel.because(format!("the label {name} is not among the classes ({known})"))
                })?);
            }
        }
        self.labels.sort_unstable();
        self.labels.dedup();
        if is_found && (self.multilabel || self.labels.len() == 1) {
            return Ok(());
        }
        let path = self.path.as_ref().map_or("label".into(), Path::to_string);
        Err(Reason::BadLabel.because(format!("`{path}` must hold the one true class")))
    }

    /// Whether the values are a flag for each class. Of two labels, `[0, 1]` might be the positions of both.
    fn are_flags(&self, values: &[LabelValue], classes: &Classes) -> bool {
        let could_be = values.len() == classes.count() && values.iter().all(|value| value.flag.is_some());
        let could_be_positions = self.multilabel && matches!(values, [first, second] if first.flag != second.flag);
        could_be && (self.multi_hot || !could_be_positions)
    }

    pub fn truth(&self) -> Truth<'_> {
        Truth { labels: &self.labels, weight: self.weight }
    }
}
