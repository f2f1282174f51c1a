//! The settings under which a topic's records are read right: proposed for `init`, and tested for `check`.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::candidates::Fields;
use super::choice::{Question, Reading, Refusal};
use super::describe::answer_settings;
use super::examiner::{Examiner, Yardstick};
use super::records::{Extent, KIND_HEADER, Records, TopicSample};
use super::trial::Trial;
use crate::formats::envelope::Envelope;
use crate::formats::event::TIME_FIELDS;
use crate::formats::sink::Scalar;
use crate::formats::survey::{Finding, Survey};
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::path::{Path, Step};
use crate::model::rejection::Reason;
use crate::model::settings::{Layout, Monitor, Scale, ScoreFields};
use crate::model::time::TimeReader;

pub struct Proposal {
    pub reading: Reading,
    /// What to add to the monitor. Null removes a setting.
    pub settings: Map<String, Value>,
    /// Fields that could be segments.
    pub segments: Vec<String>,
}

/// Finds the settings that the monitor lacks to read the sample.
pub fn propose(
    sample: &TopicSample,
    monitor: &Monitor,
    classes: &Arc<Classes>,
    yardstick: Option<&Yardstick>,
) -> Result<Proposal, Refusal> {
    let mut reading = on_any_scale(sample, monitor, classes, yardstick)?;
    let layout = &mut reading.trial.monitor.layout;
    let mut settings = answer_settings(layout, &monitor.layout);
    if layout.time.is_none() {
        let time = time_field(sample.survey(), monitor, layout).unwrap_or(Path::Timestamp);
        settings.insert("time".into(), json!(time.to_string()));
        layout.time = Some(time);
    }
    let segments = segment_fields(sample.survey(), layout);
    Ok(Proposal { reading, settings, segments })
}

impl TopicSample {
    /// If the topic has a model's requests beside its responses, drops them and returns the `where` that does so.
    pub fn keep_responses(&mut self) -> Option<Value> {
        let kinds = self.records.iter().filter_map(|record| record.header(KIND_HEADER.as_bytes()));
        let response = kinds.into_iter().find(|kind| kind.ends_with(b"response"))?.to_vec();
        self.records.retain(|record| record.header(KIND_HEADER.as_bytes()) == Some(&response));
        Some(json!({format!("header:{KIND_HEADER}"): String::from_utf8_lossy(&response)}))
    }
}

fn on_any_scale(
    sample: &TopicSample,
    monitor: &Monitor,
    classes: &Arc<Classes>,
    yardstick: Option<&Yardstick>,
) -> Result<Reading, Refusal> {
    let ask = |scale: Scale, takes_any_field: bool| {
        let mut monitor = monitor.clone();
        monitor.layout.scale = scale;
        Question { records: sample, monitor: &monitor, classes, yardstick, labelled: false, takes_any_field }.answer()
    };
    let is_settled = |outcome: &Result<Reading, Refusal>| match outcome {
        Ok(reading) => reading.trial.works(),
        Err(Refusal::Doubt(doubt)) => doubt.cure.is_some(),
        Err(Refusal::Unreadable(_)) => true,
    };
    let declared = ask(monitor.layout.scale, false);
    if is_settled(&declared) {
        return declared;
    }
    // Any list of numbers would pass for logits, so other scales need a name that suggests scores.
    let has_scores = |reading: &Reading| !reading.trial.monitor.layout.answer.is_verdict();
    for scale in [Scale::Probabilities, Scale::Percentages, Scale::LogProbabilities, Scale::Logits] {
        let outcome = ask(scale, false);
        let is_logits_too =
            scale == Scale::LogProbabilities && outcome.as_ref().is_ok_and(|reading| reading.trial.is_listed());
        let is_clean =
            |reading: &Reading| reading.trial.stats.refused_for(&[Reason::Logits, Reason::NegativeScore]) == 0;
        if is_settled(&outcome)
            && !is_logits_too
            && outcome.as_ref().is_ok_and(|reading| has_scores(reading) && is_clean(reading))
        {
            return outcome;
        }
        if let Err(Refusal::Doubt(doubt)) = &outcome
            && doubt.cure.is_some()
        {
            return outcome;
        }
    }
    let failed = declared?;
    let any = ask(monitor.layout.scale, true)?;
    if any.trial.works() {
        return Ok(any);
    }
    let why = failed.trial.stats.reasons().into_iter().next().unwrap_or("`where` leaves out every record".into());
    Err(Refusal::Unreadable(mistake!(
        "no field holds scores for the classes {} ({why}). Name it with --scores, --score-columns or --decision, or the \
         classes with --classes",
        listed(classes.names())
    )))
}

/// How the monitor reads the sample, by its settings alone as the daemon does, and what is wrong with that.
pub fn verify(
    sample: &TopicSample,
    monitor: &Monitor,
    classes: &Arc<Classes>,
    yardstick: Option<&Yardstick>,
    labelled: bool,
) -> Result<(Trial, Option<Mistake>), Mistake> {
    let fields = Fields::new(sample.survey(), classes, &monitor.layout, labelled);
    let stated = &monitor.layout.answer;
    let examiner =
        Examiner { stated, records: sample, fields: &fields, classes, yardstick, labelled, extent: Extent::All };
    let own = examiner.run(monitor.clone())?;
    let ask = |monitor: &Monitor| {
        Question { records: sample, monitor, classes, yardstick, labelled, takes_any_field: false }.answer()
    };
    let instead = |better: &Reading| {
        let settings = answer_settings(&better.trial.monitor.layout, &monitor.layout);
        let words = settings.iter().map(|(key, value)| match value {
            Value::Null => format!("no `{key}`"),
            value => format!("`{key} = {value}`"),
        });
        mistake!(
            "{}: its records fit another reading than the settings give; it takes {}",
            sample.name(),
            words.format(" and ")
        )
    };
    // Verdicts are compared as the daemon would read them.
    let differs = |better: &Reading| {
        Ok::<_, Mistake>(better.trial.works() && !examiner.run(better.trial.monitor.clone())?.agrees_with(&own))
    };

    let completed = match ask(monitor) {
        Ok(reading) => reading,
        Err(refusal) => return Ok((own, Some(refusal.about(sample)))),
    };
    let prefers_verdicts =
        completed.trial.monitor.layout.answer.is_verdict() && monitor.reads_verdicts() && own.works();
    if differs(&completed)? && !prefers_verdicts {
        return Ok((own, Some(instead(&completed))));
    }
    if let Some(doubt) = completed.warning {
        return Ok((own, Some(Refusal::Doubt(doubt).about(sample))));
    }

    let mut open = monitor.clone();
    open.layout.answer = ScoreFields::default();
    let fits_far_better = |better: &Reading| {
        let misfits = examiner.misfit(&own).zip(examiner.misfit(&better.trial));
        !own.works() || misfits.is_some_and(|(own, its)| own.is_far_worse_than(its))
    };
    let problem = match ask(&open) {
        Ok(better) if !better.trial.monitor.layout.answer.is_verdict() || !own.works() => {
            (differs(&better)? && fits_far_better(&better)).then(|| instead(&better))
        }
        _ => None,
    };
    Ok((own, problem))
}

/// The field that most looks like the event's time.
fn time_field(survey: &Survey, monitor: &Monitor, layout: &Layout) -> Option<Path> {
    let reader = TimeReader::new(layout.time_format.clone(), monitor.timing.zone.clone());
    let holds_times = |finding: &&Finding| {
        !finding.values.is_empty() && finding.values.iter().all(|value| reader.text(value.as_bytes()).is_ok())
    };
    let is_named_so = |finding: &Finding| {
        let name = finding.name().to_lowercase();
        let has_word = ["time", "date", "created"].iter().any(|word| name.contains(word));
        has_word || name == "ts" || name.ends_with("_ts") || name.ends_with("_at")
    };
    let is_usual = |finding: &Finding| TIME_FIELDS.iter().any(|&name| finding.path() == Path::field(name));
    let times = survey.findings().iter().filter(holds_times).filter(|time| is_named_so(time) || time.numbers == 0);
    let best = times.min_by_key(|time| (!is_usual(time), !is_named_so(time), time.steps.len()))?;

    // A time in the first item of the scores' batch is in every item.
    let mut steps = best.steps.clone();
    if let (Some(Path::Payload(scores)), Some(item)) =
        (&layout.answer.scores, steps.iter().position(|step| *step == Step::Item(0)))
        && scores.starts_with(&steps[..item])
        && scores.get(item).is_none_or(|step| *step == Step::Each)
    {
        steps[item] = Step::Each;
    }
    Some(Path::Payload(steps))
}

/// The fields that hold a few words over and over.
fn segment_fields(survey: &Survey, layout: &Layout) -> Vec<String> {
    let is_word = |value: &String| value.len() < 40 && Scalar::Text(value.as_bytes()).number().is_none();
    let taken = [&layout.answer.scores, &layout.answer.decision, &layout.time];
    let could_be = |finding: &&Finding| {
        (2..=20).contains(&finding.values.len())
            && finding.others > 3 * finding.values.len()
            && finding.values.iter().all(is_word)
            && !finding.steps.iter().any(|step| matches!(step, Step::Item(_)))
            && !taken.contains(&&Some(finding.path()))
    };
    survey.findings().iter().filter(could_be).map(|finding| finding.path().to_string()).collect()
}
