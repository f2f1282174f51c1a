//! What kind of scores a summary holds.

use crate::model::settings::Task;

/// How many scores an event has, and whether they compete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Classes(usize),
    Labels(usize),
}

impl Shape {
    pub fn new(task: Task, width: usize) -> Self {
        if task == Task::Multilabel { Self::Labels(width) } else { Self::Classes(width) }
    }

    /// Scores in an event.
    pub fn width(self) -> usize {
        let (Self::Classes(width) | Self::Labels(width)) = self;
        width
    }

    /// The two-class problems whose rows are binned. With none, rows are sampled.
    pub fn histograms(self) -> usize {
        match self {
            Self::Classes(2) => 1,
            Self::Classes(_) => 0,
            Self::Labels(labels) => labels,
        }
    }
}
