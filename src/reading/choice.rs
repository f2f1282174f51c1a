//! Tries the candidates, and takes the reading that fits.

use std::sync::Arc;

use itertools::Itertools;

use super::candidates::{Candidate, Fields, Standing, is_named_as_prediction};
use super::describe::scores_place;
use super::doubts::INFORMED;
use super::examiner::{Doubt, Examiner, Yardstick};
use super::labels::{are_the_decisions, area_under_curve};
use super::records::{Extent, Records};
use super::trial::{Trial, holds_verdicts};
use crate::model::classes::Classes;
use crate::model::event::decision;
use crate::model::mistake::Mistake;
use crate::model::path::Path;
use crate::model::rejection::Reason;
use crate::model::settings::{Monitor, ScoreFields};

/// How some records are to be read.
pub struct Question<'a> {
    pub records: &'a dyn Records,
    /// What it sets is kept, and what it leaves open is worked out.
    pub monitor: &'a Monitor,
    pub classes: &'a Arc<Classes>,
    pub yardstick: Option<&'a Yardstick>,
    /// Whether each record has its true label.
    pub labelled: bool,
    /// Whether a field may be taken for the scores although neither its name nor its keys suggest it.
    pub takes_any_field: bool,
}

/// The answer. If no reading works, it is the one whose rejections say most.
#[derive(Clone, Debug)]
pub struct Reading {
    /// Its monitor reads the records.
    pub trial: Trial,
    /// A doubt that the settings overrule.
    pub warning: Option<Doubt>,
}

#[derive(Clone, Debug)]
pub enum Refusal {
    /// The likeliest reading cannot be right, or several could.
    Doubt(Doubt),
    Unreadable(Mistake),
}

impl From<Mistake> for Refusal {
    fn from(mistake: Mistake) -> Self {
        Self::Unreadable(mistake)
    }
}

impl Refusal {
    pub fn about(self, records: &dyn Records) -> Mistake {
        match self {
            Self::Doubt(doubt) => Mistake(doubt.why).at(records.name()),
            Self::Unreadable(mistake) => mistake,
        }
    }
}

/// A candidate that has been tried.
struct Tried {
    trial: Trial,
    standing: Standing,
    doubt: Option<Doubt>,
}

impl Tried {
    fn answer(&self) -> &ScoreFields {
        &self.trial.monitor.layout.answer
    }

    fn is_sound(&self) -> bool {
        self.trial.works() && self.doubt.as_ref().is_none_or(|doubt| doubt.is_overruled)
    }

    fn is_verdict(&self) -> bool {
        self.answer().is_verdict() || (self.trial.works() && holds_verdicts(&self.trial.rows))
    }

    /// Whether it has scores that a setting would make readable. Falling back on verdicts would hide that.
    fn needs_a_setting(&self) -> bool {
        let stats = &self.trial.stats;
        let nearly = stats.refused_for(&[Reason::Logits, Reason::Percentages, Reason::BadSum, Reason::WrongCount]);
        let is_likely = self.standing <= Standing::Hinted(0);
        let rules_out_verdicts = self.doubt.as_ref().is_some_and(|doubt| doubt.rules_out_verdicts);
        rules_out_verdicts
            || is_likely && (nearly > stats.accepted || self.doubt.as_ref().is_some_and(|doubt| doubt.cure.is_some()))
    }

    /// Whether this reads a list or a map, and the other something inside it.
    fn encloses(&self, other: &Self) -> bool {
        match (&self.answer().scores, &other.answer().scores) {
            (Some(Path::Payload(outer)), Some(Path::Payload(inner))) => {
                inner.len() > outer.len() && inner.starts_with(outer)
            }
            _ => false,
        }
    }
}

impl Question<'_> {
    pub fn answer(&self) -> Result<Reading, Refusal> {
        let fields = Fields::new(self.records.survey(), self.classes, &self.monitor.layout, self.labelled);
        let Self { records, classes, yardstick, labelled, .. } = *self;
        let stated = &self.monitor.layout.answer;
        let examiner = |extent| Examiner { stated, records, fields: &fields, classes, yardstick, labelled, extent };
        if let Some(reading) = self.plainly_named(&examiner(Extent::First))? {
            return Ok(reading);
        }
        if !fields.has_usual_scores()
            && let Some(doubt) = examiner(Extent::First).of_long_form()?
        {
            return Err(Refusal::Doubt(doubt));
        }
        let tried = self.try_all(&examiner(Extent::First))?;
        let outcome = self.choose(&tried, &examiner(Extent::First));
        if tried.iter().any(|each| each.trial.has_more) && may_be_unlike_the_rest(&tried, &outcome) {
            return self.choose(&self.try_all(&examiner(Extent::All))?, &examiner(Extent::All));
        }
        outcome
    }

    /// The quick answer for unlabelled records that name every class of their scores where the settings say.
    fn plainly_named(&self, examiner: &Examiner) -> Result<Option<Reading>, Mistake> {
        let layout = &self.monitor.layout;
        if self.labelled || !layout.answer.is_unset() || layout.scale != Default::default() || self.wants_verdicts() {
            return Ok(None);
        }
        let trial = examiner.run(self.monitor.clone())?;
        let is_named = trial.forms.named == trial.stats.accepted && trial.forms.partial == 0;
        let is_plain = trial.stats.refused() == 0 && trial.works() && is_named && !holds_verdicts(&trial.rows);
        let has_only_columns = self.records.survey().find(&Path::field("scores")).is_none()
            && self.records.survey().findings()[0].items == 0;
        Ok((is_plain && has_only_columns).then_some(Reading { trial, warning: None }))
    }

    /// Whether all that is known of the classifier is how its verdicts err.
    fn wants_verdicts(&self) -> bool {
        self.monitor.knowledge.hard_labels() || self.yardstick.is_some_and(|yardstick| holds_verdicts(&yardstick.rows))
    }

    /// The monitor with this answer, reading scores as they are so that they can be judged.
    fn with(&self, answer: ScoreFields) -> Monitor {
        let mut monitor = self.monitor.clone();
        monitor.layout.answer = answer;
        monitor.layout.only_verdicts = false;
        monitor.knowledge.confusion = None;
        monitor.knowledge.sensitivity = None;
        monitor
    }

    fn candidates(&self, fields: &Fields) -> Vec<Candidate> {
        let settled = &self.monitor.layout.answer;
        let verdict = |path: Path| ScoreFields { decision: Some(path), ..ScoreFields::default() };
        let mut decisions = fields.decisions(self.monitor.is_multilabel());
        if !settled.is_unset() {
            let is_open = settled.names.is_none() && settled.decision.is_none();
            let as_verdict = settled.scores.clone().filter(|_| is_open).map(verdict);
            let answers = [settled.clone()].into_iter().chain(as_verdict);
            return answers.map(|answer| Candidate { answer, standing: Standing::Settled }).collect();
        }
        // In events, `label` is as often the truth as a verdict.
        let may_be_truth = |path: &Path| path.to_string().eq_ignore_ascii_case("label") && !self.wants_verdicts();
        decisions.retain(|(path, _)| !may_be_truth(path));
        let mut candidates = fields.scores();
        candidates.extend(decisions.into_iter().map(|(path, standing)| Candidate { answer: verdict(path), standing }));
        for candidate in &mut candidates {
            let in_reference = self.yardstick.map(|yardstick| &yardstick.answer);
            let is_same = |answer: &ScoreFields| {
                *answer == candidate.answer || (answer.scores.is_some() && answer.scores == candidate.answer.scores)
            };
            if in_reference.is_some_and(is_same) {
                candidate.standing = candidate.standing.min(Standing::AsInReference);
            }
        }
        candidates.sort_by_key(|candidate| candidate.standing);
        candidates
    }

    /// Every candidate and its variants, the likeliest first.
    fn try_all(&self, examiner: &Examiner) -> Result<Vec<Tried>, Mistake> {
        let mut tried: Vec<Tried> = Vec::new();
        for Candidate { answer, standing } in self.candidates(examiner.fields) {
            let is_last_resort = standing == Standing::Unhinted && !answer.is_verdict();
            if is_last_resort
                && (!self.takes_any_field || tried.iter().any(|each| each.is_sound() && !each.is_verdict()))
            {
                continue;
            }
            for trial in self.variants(examiner.run(self.with(answer))?, examiner)? {
                tried.push(Tried { doubt: examiner.doubt(&trial)?, trial, standing });
            }
        }
        Ok(tried)
    }

    /// A trial, and the same with the names that stand beside its scores or with fewer scores, the likeliest first.
    fn variants(&self, bare: Trial, examiner: &Examiner) -> Result<Vec<Trial>, Mistake> {
        let answer = bare.monitor.layout.answer.clone();
        let is_short = bare.stats.refused_for(&[Reason::WrongCount]) > bare.stats.accepted / 100;
        let mut before = Vec::new();
        let mut after = Vec::new();
        if answer.columns.is_none() && answer.names.is_none() && answer.decision.is_none() {
            let scores = Some(answer.scores.clone().unwrap_or(Path::field("scores")));
            if bare.is_listed() || is_short {
                for names in examiner.fields.lists_of_names().into_iter().filter(|names| Some(names) != scores.as_ref())
                {
                    let answer = ScoreFields { scores: scores.clone(), names: Some(names), ..answer.clone() };
                    let named = self.with_fewer_scores(examiner.run(self.with(answer))?, examiner)?;
                    before.extend(named.works().then_some(named));
                }
            }
            if (bare.is_lone() || is_short) && !self.monitor.is_multilabel() {
                for (path, _) in
                    examiner.fields.decisions(false).into_iter().filter(|(path, _)| Some(path) != scores.as_ref())
                {
                    let answer = ScoreFields { scores: scores.clone(), decision: Some(path), ..answer.clone() };
                    let paired = examiner.run(self.with(answer))?;
                    if paired.works() && !paired.agrees_with(&bare) && !holds_verdicts(&paired.rows) {
                        if is_short || self.is_confidence(&bare, &paired) { &mut before } else { &mut after }
                            .push(paired);
                    }
                }
            }
        }
        let bare = self.with_fewer_scores(bare, examiner)?;
        Ok(before.into_iter().chain([bare]).chain(after).collect())
    }

    /// Whether a lone score is high even where the class beside it is not the positive one.
    fn is_confidence(&self, lone: &Trial, paired: &Trial) -> bool {
        let is_high = |scores: &[f64]| scores[self.classes.positive()] >= 0.5;
        let differing = lone.scores().zip(paired.scores()).filter(|(own, its)| own != its).collect_vec();
        let high = differing.iter().filter(|(own, _)| is_high(own)).count();
        lone.scores().all(is_high) || (differing.len() >= 5 && 10 * high >= 9 * differing.len())
    }

    /// The trial with the `top_k` that nearly all its events meet, if they name their classes and lack some.
    fn with_fewer_scores(&self, trial: Trial, examiner: &Examiner) -> Result<Trial, Mistake> {
        let is_short = |trial: &Trial| trial.stats.refused_for(&[Reason::WrongCount]) > trial.stats.accepted / 100;
        if !is_short(&trial) || trial.monitor.top_k().is_some() || trial.monitor.is_multilabel() {
            return Ok(trial);
        }
        let cut_to = |kept: usize| {
            let mut monitor = trial.monitor.clone();
            monitor.layout.top_k = Some(kept);
            examiner.run(monitor)
        };
        let mut best = cut_to(1)?;
        // Fields that always lack the same class are a mistake, and not the model's best.
        if is_short(&best) || !best.works() || !best.forms.names_vary {
            return Ok(trial);
        }
        let mut most = self.classes.count();
        while let Some(kept) = best.monitor.layout.top_k.filter(|&kept| kept + 1 < most) {
            let middle = cut_to((kept + most) / 2)?;
            if is_short(&middle) {
                most = (kept + most) / 2;
            } else {
                best = middle;
            }
        }
        Ok(best)
    }

    fn choose(&self, tried: &[Tried], examiner: &Examiner) -> Result<Reading, Refusal> {
        let outcome = self.likeliest(tried, examiner);
        match self.doubt_of_roles(tried, &outcome, examiner.fields) {
            Some(doubt) => Err(Refusal::Doubt(doubt)),
            None => outcome,
        }
    }

    /// Beside scores, `label` is as often the classifier's decision as the truth. With the truth in a second field,
    /// the two agree just as well when they are swapped, so only a name or a setting can tell them apart.
    fn doubt_of_roles(&self, tried: &[Tried], outcome: &Result<Reading, Refusal>, fields: &Fields) -> Option<Doubt> {
        let layout = &self.monitor.layout;
        if !self.labelled || layout.label.is_some() || layout.answer.decision.is_some() || self.monitor.is_multilabel()
        {
            return None;
        }
        let with_scores = tried.iter().filter(|each| each.trial.works() && !each.is_verdict()).collect_vec();
        let other = match outcome {
            Ok(reading) => reading.trial.monitor.layout.answer.decision.clone(),
            Err(Refusal::Doubt(Doubt { cure: None, .. })) if with_scores.iter().any(|each| each.trial.is_lone()) => {
                fields.other_truth()
            }
            Err(_) => None,
        }?;
        let mut deciding = with_scores.iter().filter(|each| are_the_decisions(&each.trial.rows, false));
        if let Some(doubt) = deciding.find_map(|each| each.doubt.clone()) {
            return Some(doubt);
        }
        let why = format!(
            "`label` may be the classifier's decision, and `{other}` the true class, or the other way round; set `label` \
             to the path of the true class"
        );
        let is_open = !with_scores.is_empty() && !is_named_as_prediction(&other);
        is_open.then_some(Doubt::new(why))
    }

    fn likeliest(&self, tried: &[Tried], examiner: &Examiner) -> Result<Reading, Refusal> {
        let sound = tried.iter().filter(|each| each.is_sound());
        let (verdicts, scores): (Vec<_>, Vec<_>) = sound.partition(|each| each.is_verdict());
        let is_blocked = |each: &&Tried| {
            each.needs_a_setting() && !verdicts.iter().any(|verdict| verdict.answer().decision == each.answer().scores)
        };
        let blocker = tried.iter().find(is_blocked);
        let is_outranked =
            |each: &Tried| blocker.is_some_and(|blocker| blocker.doubt.is_some() && blocker.standing < each.standing);
        let contenders = match (&scores[..], &verdicts[..]) {
            (_, [_, ..]) if self.wants_verdicts() => &verdicts[..],
            ([best, ..], _) if !is_outranked(best) => &scores[..],
            ([], _) if blocker.is_none() => &verdicts[..],
            _ => &[],
        };
        if !contenders.is_empty() {
            return self.reading(self.best_of(contenders, examiner)?, examiner);
        }
        let is_telling =
            |each: &&Tried| each.trial.stats.refused() > each.trial.stats.refused_for(&[Reason::MissingScores]);
        let has_events = |each: &&Tried| each.trial.stats.accepted > 0 && !each.answer().is_verdict();
        let likeliest = (blocker.or(tried.iter().find(has_events)))
            .or(tried.iter().find(|each| each.doubt.is_some()))
            .or(tried.iter().find(is_telling));
        match likeliest {
            Some(Tried { doubt: Some(doubt), .. }) if !doubt.is_overruled => Err(Refusal::Doubt(doubt.clone())),
            Some(likeliest) => self.reading(likeliest, examiner),
            None => Ok(Reading { trial: examiner.run(self.monitor.clone())?, warning: None }),
        }
    }

    /// The likeliest by its name, unless another fits far better. It is a doubt if two stand equal and differ.
    fn best_of<'t>(&self, contenders: &[&'t Tried], examiner: &Examiner) -> Result<&'t Tried, Refusal> {
        let is_inside_another = |inner: &&Tried| contenders.iter().any(|outer| outer.encloses(inner));
        let outermost = contenders.iter().copied().filter(|each| !is_inside_another(each)).collect_vec();
        // `[*]` reads every item where `[0]` reads one, unless the others are something else.
        let refused = |each: &Tried| 20 * each.trial.stats.refused() / each.trial.stats.accepted;
        let fewest =
            |standing| outermost.iter().filter(|each| each.standing == standing).map(|each| refused(each)).min();
        let clean = outermost.iter().copied().filter(|each| Some(refused(each)) == fewest(each.standing)).collect_vec();

        let fitting = self.those_that_fit(clean, examiner);
        let best = fitting[0];
        let place = |each: &Tried| scores_place(each.answer()).replace("[*]", "[0]");
        let differs = |other: &&&Tried| {
            other.standing == best.standing && place(other) != place(best) && !other.trial.agrees_with(&best.trial)
        };
        match fitting.iter().find(differs).filter(|_| best.standing > Standing::AsInReference) {
            None => Ok(best),
            Some(other) => {
                let setting = if best.answer().is_verdict() { "`decision`" } else { "`scores` or `score_columns`" };
                let why = format!(
                    "both {} and {} could be the classifier's answer, and they differ; name one with {setting}",
                    scores_place(best.answer()),
                    scores_place(other.answer())
                );
                Err(Refusal::Doubt(Doubt::new(why)))
            }
        }
    }

    /// Those that no other fits far better than: by their own labels if they have any, or else by the reference.
    fn those_that_fit<'t>(&self, mut contenders: Vec<&'t Tried>, examiner: &Examiner) -> Vec<&'t Tried> {
        if contenders.len() > 1 && self.labelled {
            let areas = contenders.iter().map(|each| area_under_curve(&each.trial.rows)).collect_vec();
            let is_any_informed = areas.iter().any(|&area| area > INFORMED);
            let mut areas = areas.into_iter();
            contenders.retain(|_| areas.next().is_some_and(|area| area > (INFORMED + 0.5) / 2.0 || !is_any_informed));
        } else if contenders.len() > 1 {
            let misfits = contenders.iter().filter_map(|each| examiner.misfit(&each.trial)).collect_vec();
            let mut own = misfits.iter();
            contenders
                .retain(|_| own.next().is_none_or(|own| !misfits.iter().any(|&other| own.is_far_worse_than(other))));
        }
        contenders
    }

    fn reading(&self, chosen: &Tried, examiner: &Examiner) -> Result<Reading, Refusal> {
        let mut trial = chosen.trial.clone();
        trial.is_by_position = examiner.is_by_position(&chosen.trial)?;
        trial.monitor.knowledge = self.monitor.knowledge.clone();
        trial.monitor.layout.only_verdicts = self.monitor.layout.only_verdicts;
        Ok(Reading { trial, warning: chosen.doubt.clone() })
    }
}

/// Whether the first records of a file are too little to go by. It may be sorted by class or by score.
fn may_be_unlike_the_rest(tried: &[Tried], outcome: &Result<Reading, Refusal>) -> bool {
    let Ok(Reading { trial: chosen, warning: None, .. }) = outcome else { return true };
    let is_sorted = |trial: &Trial| {
        let firsts = trial.scores().map(|scores| scores[0]);
        firsts.clone().is_sorted() || firsts.is_sorted_by(|a, b| a >= b)
    };
    let mut working = tried.iter().filter(|each| each.trial.works() && !each.answer().is_verdict());
    let has_doubted_contender = working.clone().any(|each| each.doubt.is_some());
    let is_one_class = chosen.scores().map(decision).all_equal();
    chosen.stats.accepted == 0
        || (has_doubted_contender && (is_one_class || working.any(|each| is_sorted(&each.trial))))
}
