//! Decodes a file on every core, a few chunks ahead of a consumer that takes its events in order.

use std::ops::{ControlFlow, Range};

use super::chunk::Chunk;
use super::row::Position;
use super::source::{Location, Source};
use crate::formats::event::{Decoded, EventReader};
use crate::mistake;
use crate::model::event::{Event, Truth};
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::posteriors::PosteriorRows;
use crate::model::rejection::Rejection;
use crate::model::time::Millis;

/// Chunks that are decoded at once, at most.
const LANES: usize = 16;

/// Hands over what became of each event, until `each` says to stop.
pub fn read(
    source: &Source,
    reader: EventReader,
    mut each: impl FnMut(Location, Decoded) -> ControlFlow<()>,
) -> Result<(), Mistake> {
    let lanes = (2 * rayon::current_num_threads()).min(LANES);
    let fresh = || (0..lanes).map(|_| ChunkDecoder::new(reader.clone())).collect::<Vec<_>>();
    let mut decoded = fresh();
    let mut decoding = fresh();
    let mut chunks = source.chunks(reader.clone()).enumerate().fuse();
    let mut next: Vec<_> = chunks.by_ref().take(lanes).collect();
    loop {
        let current = std::mem::take(&mut next);
        let is_last = current.is_empty();
        let flow = rayon::in_place_scope(|scope| {
            scope.spawn(|_| next.extend(chunks.by_ref().take(lanes)));
            for (lane, (number, chunk)) in decoding.iter_mut().zip(current) {
                scope.spawn(move |_| lane.failure = chunk.and_then(|chunk| lane.decode(number, chunk)).err());
            }
            decoded.iter_mut().try_for_each(|lane| lane.hand_over(&mut each))
        });
        match flow {
            ControlFlow::Break(outcome) => return outcome,
            ControlFlow::Continue(()) if is_last => return Ok(()),
            ControlFlow::Continue(()) => std::mem::swap(&mut decoded, &mut decoding),
        }
    }
}

/// Of a segment value or a version beyond the limit, only enough is kept to show that it is.
fn shortened(word: &str) -> &str {
    (limits::NAME_BYTES + 1..word.len()).find_map(|end| word.get(..end)).unwrap_or(word)
}

enum Outcome {
    Event(Option<Millis>),
    Rejected(Box<Rejection>),
    Filtered,
}

/// The events of one chunk, column by column. Its buffers serve chunk after chunk.
struct ChunkDecoder<'a> {
    reader: EventReader,
    file: &'a str,
    chunk: usize,
    outcomes: Vec<(Position, Outcome)>,
    scores: PosteriorRows,
    /// Each event's segments and then its version, if it has any. Those past the last event's are stale.
    words: Vec<String>,
    words_each: usize,
    labels: Vec<u16>,
    truths: Vec<(Range<usize>, Option<f64>)>,
    /// What stopped the reading, after these events.
    failure: Option<Mistake>,
}

impl<'a> ChunkDecoder<'a> {
    fn new(reader: EventReader) -> Self {
        let (classes, words_each) = reader.widths();
        Self {
            words_each,
            reader,
            file: "",
            chunk: 0,
            outcomes: Vec::new(),
            scores: PosteriorRows::new(classes),
            words: Vec::new(),
            labels: Vec::new(),
            truths: Vec::new(),
            failure: None,
        }
    }

    fn decode(&mut self, number: usize, (file, chunk): (&'a str, Chunk)) -> Result<(), Mistake> {
        self.file = file;
        self.chunk = number;
        let Self { reader, outcomes, scores, words, words_each, labels, truths, .. } = self;
        scores.clear();
        labels.clear();
        truths.clear();
        let mut used = 0;
        let mut keep = |decoded: Decoded| match decoded {
            Decoded::Event(event) => {
                scores.push(event.scores);
                if *words_each > 0 {
                    words.resize(words.len().max(used + *words_each), String::new());
                    let own = event.segments.iter().map(String::as_str).chain([event.version]);
                    words[used..].iter_mut().zip(own).for_each(|(kept, word)| shortened(word).clone_into(kept));
                    used += *words_each;
                }
                if let Some(truth) = event.truth {
                    truths.push((labels.len()..labels.len() + truth.labels.len(), truth.weight));
                    labels.extend(truth.labels);
                }
                Outcome::Event(event.time)
            }
            Decoded::Rejected(rejection) => Outcome::Rejected(rejection.into()),
            Decoded::Filtered => Outcome::Filtered,
        };
        let walked = chunk.walk(reader, |reader: &mut EventReader, position, outcome: Result<(), Rejection>| {
            match outcome {
                Ok(()) => reader.finish(|decoded| outcomes.push((position, keep(decoded)))),
                Err(rejection) => outcomes.push((position, Outcome::Rejected(rejection.into()))),
            }
            ControlFlow::Continue(())
        });
        walked.map(drop).map_err(|error| mistake!("{file}: {error}"))
    }

    fn hand_over(
        &mut self,
        each: &mut impl FnMut(Location, Decoded) -> ControlFlow<()>,
    ) -> ControlFlow<Result<(), Mistake>> {
        let width = self.words_each;
        let mut row = 0;
        for (position, outcome) in self.outcomes.drain(..) {
            let decoded = match outcome {
                Outcome::Event(time) => {
                    let words = self.words[row * width..][..width].split_last();
                    let (version, segments) = words.map_or(("", &[][..]), |(version, segments)| (version, segments));
                    let truth = self.truths.get(row);
                    let truth =
                        truth.map(|(labels, weight)| Truth { labels: &self.labels[labels.clone()], weight: *weight });
                    let scores = self.scores.row(row);
                    row += 1;
                    Decoded::Event(Event { time, scores, segments, version, truth })
                }
                Outcome::Rejected(rejection) => Decoded::Rejected(*rejection),
                Outcome::Filtered => Decoded::Filtered,
            };
            each(Location { file: self.file, position, chunk: self.chunk }, decoded).map_break(Ok)?;
        }
        self.failure.take().map_or(ControlFlow::Continue(()), |failure| ControlFlow::Break(Err(failure)))
    }
}
