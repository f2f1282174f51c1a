//! The events of one record, each as the numbers that it gave for some classes.

use std::ops::Range;

use crate::model::classes::Classes;
use crate::model::mistake::{listed, quoted};
use crate::model::rejection::{Reason, Rejection};
use crate::model::scores::{ABSENT, Expected, NO_CLASS};

/// How an event gave its scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A list in class order.
    Listed,
    /// One number, for the positive class.
    Lone,
    /// Each with the name of its class.
    Named,
    /// The same, where a class that is left out has 0.
    Sparse,
    /// Logarithms of the probabilities of a language model's tokens, some of which are no class.
    Tokens,
    /// The classes that were decided for. In a single-label task, none means "unsure".
    Verdict,
}

#[derive(Clone, Debug)]
pub struct Draft {
    /// Which `[*]` item it came from.
    pub item: u32,
    found: Result<(Form, Range<usize>), Box<Rejection>>,
}

/// How many accepted events came in the forms that can be misread. It shows whether a reading makes sense.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forms {
    pub lone: u64,
    pub named: u64,
    pub verdicts: u64,
    /// Of the verdicts, those that are no class.
    pub unsure: u64,
    /// Of the named, those that leave out some classes.
    pub partial: u64,
    /// Of the partial, those where a class that was left out must have had the highest score.
    pub outranked: u64,
    /// The first class that a partial event named, and whether another named any other first.
    first_name: Option<u16>,
    pub names_vary: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Drafts {
    pub events: Vec<Draft>,
    /// The item that further events come from.
    pub item: u32,
    entries: Vec<(u16, f64)>,
    pub forms: Forms,
}

impl Drafts {
    pub fn clear(&mut self) {
        self.events.clear();
        self.entries.clear();
        self.item = 0;
    }

    /// Adds an event, from each class and its number.
    #[inline]
    pub fn push(&mut self, form: Form, entries: impl IntoIterator<Item = (u16, f64)>) {
        let start = self.entries.len();
        self.entries.extend(entries);
        self.events.push(Draft { item: self.item, found: Ok((form, start..self.entries.len())) });
    }

    /// Adds an event whose numbers have no names.
    #[inline]
    pub fn push_unnamed(&mut self, numbers: impl IntoIterator<Item = f64>) {
        self.push(Form::Listed, numbers.into_iter().map(|number| (NO_CLASS, number)));
        if let Some(Draft { found: Ok((form, entries)), .. }) = self.events.last_mut()
            && entries.len() == 1
        {
            *form = Form::Lone;
        }
    }

    #[cold]
    pub fn reject(&mut self, reason: Reason, detail: impl ToString) {
        self.events.push(Draft { item: self.item, found: Err(reason.because(detail).into()) });
    }

    /// Writes the posteriors of one event.
    #[inline]
    pub fn lay_out(
        &mut self,
        event: usize,
        classes: &Classes,
        expected: Expected,
        scores: &mut [f64],
    ) -> Result<(), Rejection> {
        let (form, entries) = self.events[event].found.clone().map_err(|rejection| *rejection)?;
        let entries = &self.entries[entries];
        match form {
            Form::Listed if entries.len() == scores.len() => {
                scores.iter_mut().zip(entries).for_each(|(score, entry)| *score = entry.1);
                expected.normalise(scores)
            }
            Form::Lone if scores.len() == 2 && expected.exclusive => {
                scores.fill(ABSENT);
                scores[classes.positive()] = entries[0].1;
                expected.normalise(scores).inspect(|()| self.forms.lone += 1)
            }
            Form::Listed | Form::Lone => Err(wrong_count(entries.len(), classes, expected)),
            Form::Named | Form::Sparse => {
                scores.fill(ABSENT);
                place(entries, classes, scores)?;
                if form == Form::Sparse {
                    scores.iter_mut().filter(|score| **score == ABSENT).for_each(|score| *score = 0.0);
                }
                let is_partial = form == Form::Named && entries.len() < scores.len();
                let is_outranked = is_partial && expected.leaves_out_the_best(scores);
                expected.normalise(scores)?;
                self.forms.named += 1;
                self.forms.partial += u64::from(is_partial);
                self.forms.outranked += u64::from(is_outranked);
                if let Some(&(class, _)) = entries.first().filter(|_| is_partial) {
                    self.forms.names_vary |= *self.forms.first_name.get_or_insert(class) != class;
                }
                Ok(())
            }
            Form::Tokens => expected.weigh_tokens(entries, scores).inspect(|()| self.forms.named += 1),
            Form::Verdict => {
                let is_unsure = entries.is_empty() && expected.exclusive;
                scores.fill(if is_unsure { 1.0 / scores.len() as f64 } else { 0.0 });
                entries.iter().for_each(|&(class, _)| scores[usize::from(class)] = 1.0);
                self.forms.verdicts += 1;
                self.forms.unsure += u64::from(is_unsure);
                Ok(())
            }
        }
    }
}

#[inline]
fn place(entries: &[(u16, f64)], classes: &Classes, scores: &mut [f64]) -> Result<(), Rejection> {
    for &(class, score) in entries {
        if std::mem::replace(&mut scores[usize::from(class)], score) != ABSENT {
            let name = quoted(&classes.names()[usize::from(class)]);
            return Err(Reason::WrongCount.because(format!("the class {name} has two scores")));
        }
    }
    Ok(())
}

#[cold]
fn wrong_count(count: usize, classes: &Classes, expected: Expected) -> Rejection {
    let cure = match count {
        1 if expected.exclusive => "; if it is the predicted class's score, set `decision` to the path of that class",
        _ if count < classes.count() => "; if a list names their classes, set `score_names` to its path",
        _ => "",
    };
    let known = listed(classes.names());
    Reason::WrongCount.because(format!("{count} scores for {} classes ({known}){cure}", classes.count()))
}
