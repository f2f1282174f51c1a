//! Finds the settings under which a topic's records decode, by trying its paths on the real decoder.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::bail;
use itertools::Itertools;
use serde_json::json;

use super::census::Census;
use crate::formats::event::{EventReader, Purpose, TIME_FIELDS};
use crate::formats::sink::Scalar;
use crate::formats::survey::{Finding, Survey};
use crate::formats::wire::{Envelope, Wire};
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::event::Reason;
use crate::model::mistake::listed;
use crate::model::path::{Path, Step};
use crate::model::settings::{Monitor, Scale};
use crate::model::time::{Millis, TimeFormat, TimeReader};
use crate::summary::Shape;

/// The header by which CloudEvents, and so KServe's logger, tell kinds of record apart.
const KIND: &str = "ce_type";
/// Parts of the names that scores usually have.
const HINTS: [&str; 8] = ["score", "prob", "pred", "conf", "output", "logit", "posterior", "result"];

/// A record, kept for another try.
pub struct Kept {
    payload: Option<Vec<u8>>,
    kind: Option<Vec<u8>>,
}

impl Kept {
    pub fn of(record: &impl Envelope) -> Self {
        Self { payload: record.payload().map(Vec::from), kind: record.header(KIND.as_bytes()).map(Vec::from) }
    }
}

impl Envelope for Kept {
    fn payload(&self) -> Option<&[u8]> {
        self.payload.as_deref()
    }

    fn key(&self) -> Option<&[u8]> {
        None
    }

    fn header(&self, _: &[u8]) -> Option<&[u8]> {
        None
    }

    fn timestamp(&self) -> Option<Millis> {
        None
    }
}

pub struct Guess {
    /// Lines of TOML.
    pub settings: String,
    /// Whether the scores come without the names of their classes.
    pub by_position: bool,
}

/// One way to read the records, and how it went.
struct Attempt {
    monitor: Monitor,
    census: Census,
}

impl Attempt {
    /// Whether this reads scores from a likely place, and the other from somewhere inside it.
    fn encloses(&self, other: &Self) -> bool {
        let (own, its) = (&self.monitor.layout, &other.monitor.layout);
        let inside = match (&own.scores, &its.scores) {
            (Some(Path::Payload(outer)), Some(Path::Payload(inner))) => {
                inner.len() > outer.len() && inner.starts_with(outer)
            }
            (outer, inner) => outer.is_none() && inner.is_some(),
        };
        inside && is_hinted(own.scores.as_ref())
    }
}

pub fn guess(monitor: &Monitor, classes: &Arc<Classes>, wire: &mut Wire, records: &[Kept]) -> anyhow::Result<Guess> {
    let mut settings = String::new();
    let response = records.iter().filter_map(|record| record.kind.as_deref()).find(|kind| kind.ends_with(b"response"));
    response.iter().try_for_each(|kind| {
        writeln!(settings, "where = {{ \"header:{KIND}\" = {} }}", json!(String::from_utf8_lossy(kind)))
    })?;
    let records: Vec<&Kept> = records
        .iter()
        .filter(|record| record.payload.is_some() && (response.is_none() || record.kind.as_deref() == response))
        .collect();
    let mut survey = Survey::default();
    for record in &records {
        wire.walk(*record, &mut survey, |_| true, |_, _| ())?;
    }

    let mut attempt = |monitor: Monitor, classes: &Arc<Classes>| {
        let mut reader = EventReader::new(&monitor, classes.clone(), Purpose { timed: false, labelled: false });
        let mut census = Census::new(Shape::new(monitor.estimation.task, classes.count()));
        records
            .iter()
            .try_for_each(|record| wire.decode(*record, &mut reader, |decoded| census.count(&decoded, &"a record")))?;
        anyhow::Ok(Attempt { monitor, census })
    };
    let works = |attempt: &Attempt| attempt.census.accepted > 3 * attempt.census.refused();
    let mut attempts = Vec::new();
    'scales: for (scale, top_k) in variations(monitor, classes, &survey) {
        for path in candidates(monitor, &survey) {
            let mut trial = monitor.clone();
            (trial.layout.scores, trial.layout.scale, trial.layout.top_k) = (path, scale, top_k);
            // Any list of numbers would pass for logits, so other scales need a name that suggests scores.
            if scale == Scale::Probabilities || is_hinted(trial.layout.scores.as_ref()) {
                attempts.push(attempt(trial, classes)?);
            }
        }
        if attempts.iter().any(|attempt| works(attempt) && is_hinted(attempt.monitor.layout.scores.as_ref())) {
            break 'scales;
        }
    }

    let merit = |attempt: &&Attempt| (is_hinted(attempt.monitor.layout.scores.as_ref()), attempt.census.accepted);
    // The parts of a place that works may work too, as each score of a pair of classes does.
    let sound: Vec<_> = attempts.iter().filter(|attempt| works(attempt)).collect();
    let outermost = sound.iter().copied().filter(|inner| !sound.iter().any(|outer| outer.encloses(inner)));
    let Some(best) = outermost.rev().max_by_key(merit) else {
        let telling = attempts.iter().filter(|attempt| !attempt.census.rejected.contains_key(&Reason::MissingScores));
        let why = telling
            .rev()
            .max_by_key(merit)
            .or(attempts.first())
            .and_then(|attempt| attempt.census.reasons().into_iter().next());
        bail!(mistake!(
            "no field holds scores for the classes {} ({}). Name it with --scores, or the classes with --classes",
            listed(classes.names()),
            why.unwrap_or_default()
        ));
    };
    let layout = &best.monitor.layout;
    if !is_hinted(layout.scores.as_ref()) {
        let rivals: Vec<String> = attempts
            .iter()
            .filter(|attempt| works(attempt))
            .filter_map(|attempt| attempt.monitor.layout.scores.as_ref())
            .map(Path::to_string)
            .unique()
            .collect();
        if rivals.iter().any(|rival| !rival.starts_with(&rivals[0]) && rivals[0] != "$") {
            bail!(mistake!("several fields could be the scores ({}); name one with --scores", listed(&rivals)));
        }
    }
    if layout.scores != monitor.layout.scores {
        layout.scores.iter().try_for_each(|path| writeln!(settings, "scores = {}", json!(path.to_string())))?;
    }
    if layout.scale != monitor.layout.scale {
        writeln!(settings, "scale = \"{}\"", layout.scale)?;
    }
    layout.top_k.iter().try_for_each(|kept| writeln!(settings, "top_k = {kept}"))?;
    describe_rest(&survey, layout.scores.as_ref(), &mut settings)?;

    // Scores that are read by name are lost when the classes get other names.
    let renamed = Classes::new((0..classes.count()).map(|class| format!("class #{class}")).collect(), None)?;
    Ok(Guess { by_position: works(&attempt(best.monitor.clone(), &Arc::new(renamed))?), settings })
}

/// The scales and cuts to try, the plainest first.
fn variations(monitor: &Monitor, classes: &Classes, survey: &Survey) -> Vec<(Scale, Option<usize>)> {
    let lengths = survey
        .findings()
        .iter()
        .map(|finding| finding.items)
        .chain([1])
        .filter(|&items| (1..classes.count()).contains(&items));
    let cuts =
        lengths.sorted().dedup().collect::<Vec<_>>().into_iter().rev().map(|kept| (Scale::Probabilities, Some(kept)));
    let scales = [monitor.layout.scale, Scale::Percentages].map(|scale| (scale, None));
    scales.into_iter().chain(cuts).chain([(Scale::Logits, None)]).unique().collect()
}

/// The paths to try: the default, then every path, the shortest first, and `[*]` for each `[0]`.
fn candidates(monitor: &Monitor, survey: &Survey) -> Vec<Option<Path>> {
    if monitor.layout.scores.is_some() {
        return vec![monitor.layout.scores.clone()];
    }
    let findings = survey.findings().iter().filter(|finding| !matches!(finding.steps.last(), Some(Step::Item(1..))));
    let paths = findings.sorted_by_key(|finding| finding.steps.len()).take(200).flat_map(|finding| {
        let each = finding
            .steps
            .iter()
            .position(|step| *step == Step::Item(0))
            .map(|at| [&finding.steps[..at], &[Step::Each], &finding.steps[at + 1..]].concat());
        [Some(finding.steps.clone()), each].into_iter().flatten()
    });
    // An item of a list of scores is no score of its own.
    let whole = paths.filter(|steps| {
        !matches!(steps.last(), Some(Step::Item(_) | Step::Each))
            || survey.find(&Path::Payload(steps.clone())).is_some_and(|at| at.numbers == 0)
    });
    [None].into_iter().chain(whole.map(|steps| Some(Path::Payload(steps)))).collect()
}

fn is_hinted(path: Option<&Path>) -> bool {
    path.map(|path| path.to_string().to_lowercase())
        .is_none_or(|path| HINTS.iter().any(|hint| path.contains(hint)) && !path.contains("input"))
}

/// The event's time, and columns that could be segments.
fn describe_rest(survey: &Survey, scores: Option<&Path>, settings: &mut String) -> std::fmt::Result {
    let reader = TimeReader::new(TimeFormat::Auto, jiff::tz::TimeZone::UTC);
    let is_time = |finding: &&Finding| {
        !finding.values.is_empty() && finding.values.iter().all(|value| reader.text(value.as_bytes()).is_ok())
    };
    let is_named_so = |finding: &&Finding| {
        let name = finding.name().to_lowercase();
        name == "ts"
            || name.ends_with("_ts")
            || name.ends_with("_at")
            || ["time", "date", "created"].iter().any(|part| name.contains(part))
    };
    let is_usual = |finding: &Finding| TIME_FIELDS.iter().any(|&name| finding.path() == Path::field(name));
    let times = survey.findings().iter().filter(is_time).filter(|finding| is_named_so(finding) || finding.numbers == 0);
    match times.min_by_key(|finding| (!is_usual(finding), !is_named_so(finding), finding.steps.len())) {
        Some(time) => writeln!(settings, "time = {}", json!(time.path().to_string()))?,
        None => writeln!(settings, "time = \"kafka:timestamp\"")?,
    }

    let apart = |finding: &Finding| {
        !finding.steps.iter().any(|step| matches!(step, Step::Item(_))) && Some(&finding.path()) != scores
    };
    let is_short = |value: &String| value.len() < 40 && Scalar::Text(value.as_bytes()).number().is_none();
    let few_words = |finding: &&Finding| {
        (2..=20).contains(&finding.values.len())
            && finding.others > 3 * finding.values.len()
            && finding.values.iter().all(is_short)
    };
    let columns: Vec<String> = survey
        .findings()
        .iter()
        .filter(few_words)
        .filter(|finding| apart(finding) && !is_time(finding))
        .map(|finding| finding.path().to_string())
        .collect();
    if columns.is_empty() { Ok(()) } else { writeln!(settings, "# segments = {}", json!(columns)) }
}
