//! Panes: the stretches of time from which every window of a monitor is put together.

use std::fmt;
use std::ops::Range;

use super::calendar::Calendar;
use crate::mistake;
use crate::model::length::{Length, WindowSpec, spell};
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::time::{DAY, Millis, POSSIBLE, SECOND};
use crate::stored::mirror;

/// Where panes are cut. With neither kind of cut, all time is one pane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    /// At every multiple of this from the calendar's origin.
    step: Option<Millis>,
    /// At every local midnight.
    midnights: bool,
}

mirror!(struct Grid as Grid { step, midnights });

impl Grid {
    /// The coarsest grid that has a cut at both ends of every window.
    pub fn of(windows: &[WindowSpec]) -> Result<Self, Mistake> {
        let grid = windows.iter().fold(Self::default(), Self::refined);
        if grid.width() < SECOND {
            return Err(mistake!("these windows need panes of {grid}, under the limit of 1s; use whole seconds"));
        }
        match windows.iter().find(|window| window.size().nominal() / grid.width() > limits::PANES_IN_WINDOW) {
            None => Ok(grid),
            Some(window) => Err(mistake!(
                "a window of {} would hold more than {} panes of {grid}; lengthen the shortest window or slide",
                window.name(),
                limits::PANES_IN_WINDOW
            )),
        }
    }

    fn refined(mut self, window: &WindowSpec) -> Self {
        for length in [window.size(), window.slide()] {
            match length {
                Length::Fixed(length) => self.step = Some(num_integer::gcd(self.step.unwrap_or(0), length)),
                _ => self.midnights = true,
            }
        }
        self
    }

    /// Whether the window can be put together from this grid's panes.
    pub fn fits(self, window: &WindowSpec, calendar: &Calendar) -> bool {
        let needed = self.refined(window);
        let on_step = |day| self.step.is_some_and(|step| (calendar.midnight(day) - calendar.origin()) % step == 0);
        let days_ahead = POSSIBLE.end / DAY - 366..POSSIBLE.end / DAY;
        needed.step == self.step && (needed.midnights == self.midnights || days_ahead.into_iter().all(on_step))
    }

    /// The usual length of a pane.
    pub fn width(self) -> Millis {
        let unbroken = if self.midnights { DAY } else { POSSIBLE.end - POSSIBLE.start };
        self.step.map_or(unbroken, |step| step.min(unbroken))
    }

    /// The pane that holds an instant.
    pub fn pane(self, instant: Millis, calendar: &Calendar) -> Range<Millis> {
        let mut pane = self.step.map_or(POSSIBLE, |step| {
            let start = instant - (instant - calendar.origin()).rem_euclid(step);
            start..start + step
        });
        if self.midnights {
            let day = calendar.day(instant);
            pane = pane.start.max(calendar.midnight(day))..pane.end.min(calendar.midnight(day + 1));
        }
        pane
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(self.width()))
    }
}
