//! Turns what the reader has kept of a record into its events, or into the reasons why there are none.

use super::{Decoded, EventReader};
use crate::formats::event::draft::Form;
use crate::formats::event::parts::Parts;
use crate::formats::event::plan::{EventPart, Kept, PathNode, Role, TIME_FIELDS};
use crate::formats::event::shapes::Shapes;
use crate::model::event::Event;
use crate::model::limits;
use crate::model::mistake::listed;
use crate::model::rejection::{Reason, Rejection};
use crate::model::settings::Scale;

impl EventReader {
    /// Hands over each event of the record that was just walked.
    #[inline]
    pub fn finish(&mut self, mut each: impl FnMut(Decoded)) {
        if !self.has_item_parts && !self.part_reader.keeps(&self.parts) {
            return each(Decoded::Filtered);
        }
        let is_plain = self.tree.is_empty() && !self.has_item_parts && !self.purpose.labelled;
        if is_plain && self.lay_out_plainly() {
            let outcome = self.rules.expected.normalise(&mut self.scores);
            return each(self.decoded(outcome, &self.parts));
        }
        self.finish_in_general(&mut each);
    }

    /// Copies the scores if they are one list of every class, or one field for each. Most records are.
    #[inline]
    fn lay_out_plainly(&mut self) -> bool {
        if self.listed.len() == self.scores.len() && self.rules.names_setting.is_none() && !self.rules.is_decision {
            self.scores.iter_mut().zip(&self.listed).for_each(|(score, listed)| *score = *listed);
            return true;
        }
        let is_in_order =
            |(position, &(item, class, _)): (usize, &(u32, u16, f64))| item == 0 && usize::from(class) == position;
        let is_whole = self.listed.is_empty()
            && self.class_scores.len() == self.scores.len()
            && self.class_scores.iter().enumerate().all(is_in_order);
        if is_whole {
            self.scores.iter_mut().zip(&self.class_scores).for_each(|(score, field)| *score = field.2);
            self.drafts.forms.named += 1;
        }
        is_whole
    }

    fn finish_in_general(&mut self, each: &mut dyn FnMut(Decoded)) {
        if let Err(rejection) = self.draft_events() {
            let is_wanted = self.item_parts.iter().chain([&self.parts]).any(|parts| self.part_reader.keeps(parts));
            return each(if is_wanted { Decoded::Rejected(rejection) } else { Decoded::Filtered });
        }
        let by_item = self.scores_have_items();
        for event in 0..self.drafts.events.len() {
            let item = if by_item { self.drafts.events[event].item as usize } else { event };
            let outcome = self.drafts.lay_out(event, &self.classes, self.rules.expected, &mut self.scores);
            let parts = self.item_parts.get(item).unwrap_or(&self.parts);
            each(if self.part_reader.keeps(parts) { self.decoded(outcome, parts) } else { Decoded::Filtered });
        }
    }

    /// Finds the record's events, unless something is wrong with all of it.
    fn draft_events(&mut self) -> Result<(), Rejection> {
        self.move_list_to_tree();
        self.drafts.clear();
        self.item_parts.iter_mut().for_each(|item| item.inherit(&self.parts));
        if self.tree.is_full() {
            return Err(Reason::TooLarge.because("the record has more scores than the limit"));
        }
        let labels_are_truth = self.purpose.labelled && self.truth.is_in_labels();
        Shapes { classes: &self.classes, rules: self.rules, labels_are_truth, drafts: &mut self.drafts }
            .read(&self.tree);
        if self.drafts.events.is_empty() {
            let is_logarithm = self.rules.expected.scale == Scale::LogProbabilities;
            for fields in self.class_scores.chunk_by(|a, b| a.0 == b.0) {
                self.drafts.item = fields[0].0;
                let entries = fields.iter().map(|&(_, class, score)| (class, score));
                self.drafts.push(if is_logarithm { Form::Tokens } else { Form::Named }, entries);
            }
        }

        let events = self.drafts.events.len();
        if events == 0 {
            return Err(self.missing_scores());
        }
        if events > limits::RECORD_EVENTS || self.item_parts.len() > limits::RECORD_EVENTS {
            return Err(Reason::TooLarge.because("the record's batch has more events than the limit of 100,000"));
        }
        if events == 1 && !self.scores_have_items() && self.only_filters_have_items() {
            // An event is kept if any item of its list matches.
            self.parts.matched = self.item_parts.drain(..).fold(self.parts.matched, |all, item| all | item.matched);
        }
        let items = self.item_parts.len();
        if items > 0 && items != events && !self.scores_have_items() {
            let detail = format!("a path with [*] finds {items} item(s), and the record has {events} event(s)");
            return Err(Reason::WrongCount.because(detail));
        }
        if self.purpose.labelled {
            self.truth.finish(&self.classes)?;
            if events > 1 {
                return Err(Reason::BadLabel.because("a labelled record holds one event, not a batch"));
            }
        }
        Ok(())
    }

    fn only_filters_have_items(&self) -> bool {
        let mut roles = self.plan.nodes.iter().filter(|node| node.per_item).flat_map(|node| &node.roles);
        self.has_item_parts
            && !roles.any(|role| matches!(role, Role::EventPart(part) if !matches!(part, EventPart::Filter(_))))
    }

    /// Whether the scores' own path has `[*]`.
    fn scores_have_items(&self) -> bool {
        let holds_scores = |node: &PathNode| node.kept == Some(Kept::Scores) || node.roles.contains(&Role::ClassScore);
        self.has_item_parts && self.plan.nodes.iter().any(|node| node.per_item && holds_scores(node))
    }

    #[inline]
    fn decoded<'a>(&'a self, outcome: Result<(), Rejection>, parts: &'a Parts) -> Decoded<'a> {
        let time = match (&parts.time, self.purpose.timed) {
            (Some((_, Ok(time))), _) => Some(*time),
            (_, false) => None,
            (_, true) => return Decoded::Rejected(self.bad_time(parts)),
        };
        let scores = match outcome.and_then(|()| self.rules.expected.posteriors(&self.scores)) {
            Ok(posteriors) => posteriors,
            Err(rejection) => return Decoded::Rejected(rejection),
        };
        let truth = self.purpose.labelled.then(|| self.truth.truth());
        Decoded::Event(Event { time, scores, segments: &parts.segments, version: &parts.version, truth })
    }

    #[cold]
    fn bad_time(&self, parts: &Parts) -> Rejection {
        Reason::BadTime.because(match (&parts.time, &self.layout.time) {
            (Some((_, Err(mistake))), _) => mistake.to_string(),
            (_, Some(path)) => format!("there is no time at `{path}`"),
            (_, None) => format!("there is no time in {}; set `time` to its path", listed(&TIME_FIELDS)),
        })
    }

    #[cold]
    fn missing_scores(&self) -> Rejection {
        let answer = &self.layout.answer;
        Reason::MissingScores.because(match (&answer.scores, &answer.columns, &answer.decision) {
            (Some(path), ..) => format!("there are no scores at `{path}`"),
            (_, Some(pattern), _) => format!("no field fits `{pattern}` for any of the classes"),
            (.., Some(path)) => format!("there is no decision at `{path}`"),
            _ => "there is no `scores` field, and no `p_<class>` fields; set `scores`, `score_columns` or `decision`, \
                  as `priorwatch init` would"
                .into(),
        })
    }
}
