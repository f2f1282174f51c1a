//! The windows of one specification, numbered in time order.

use std::ops::Range;
use std::sync::Arc;

use super::calendar::{Calendar, add_months, month_of};
use crate::model::length::{Length, WindowSpec};
use crate::model::time::{Millis, POSSIBLE};

/// 1970-01-01 was a Thursday, and weeks begin on Monday.
const FIRST_MONDAY: i64 = -3;

/// Window 0 starts at the calendar's origin. Starts rise with the number, and ends never fall.
#[derive(Clone, Debug)]
pub struct Schedule {
    name: Arc<str>,
    size: Length,
    slide: Length,
    origin: Millis,
    calendar: Calendar,
}

impl Schedule {
    pub fn new(spec: &WindowSpec, calendar: Calendar) -> Self {
        Self { name: spec.name().clone(), size: spec.size(), slide: spec.slide(), origin: calendar.origin(), calendar }
    }

    /// One window, `all`, that holds every possible instant.
    pub fn whole(calendar: Calendar) -> Self {
        let length = Length::Fixed(POSSIBLE.end - POSSIBLE.start);
        Self { name: "all".into(), size: length, slide: length, origin: POSSIBLE.start, calendar }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The usual time from one window to the next.
    pub fn slide(&self) -> Millis {
        self.slide.nominal()
    }

    /// The start and end of a window.
    pub fn span(&self, window: i64) -> Range<Millis> {
        let first_day = match self.slide {
            Length::Fixed(slide) => {
                let start = self.origin + window * slide;
                return start..start + self.size.nominal();
            }
            Length::Days(days) => window * days,
            Length::Weeks(weeks) => FIRST_MONDAY + window * 7 * weeks,
            Length::Months(months) => add_months(0, window * months),
        };
        let day_after = match self.size {
            Length::Months(months) => add_months(first_day, months),
            size => first_day + size.nominal() / crate::model::time::DAY,
        };
        self.calendar.midnight(first_day)..self.calendar.midnight(day_after)
    }

    /// The windows that hold an instant.
    pub fn covering(&self, instant: Millis) -> Range<i64> {
        self.first_open(instant)..self.last_begun(instant) + 1
    }

    /// The windows that hold any part of a stretch.
    pub fn overlapping(&self, span: &Range<Millis>) -> Range<i64> {
        self.first_open(span.start)..self.first_from(span.end)
    }

    /// The first window that starts at or after an instant.
    pub fn first_from(&self, instant: Millis) -> i64 {
        self.last_begun(instant - 1) + 1
    }

    /// The first window that ends after an instant. All before it have ended.
    pub fn first_open(&self, instant: Millis) -> i64 {
        let mut window = self.last_begun(instant - self.size.nominal()) + 1;
        while self.span(window - 1).end > instant {
            window -= 1;
        }
        while self.span(window).end <= instant {
            window += 1;
        }
        window
    }

    fn last_begun(&self, instant: Millis) -> i64 {
        match self.slide {
            Length::Fixed(slide) => (instant - self.origin).div_euclid(slide),
            Length::Days(days) => self.calendar.day(instant).div_euclid(days),
            Length::Weeks(weeks) => (self.calendar.day(instant) - FIRST_MONDAY).div_euclid(7 * weeks),
            Length::Months(months) => month_of(self.calendar.day(instant)).div_euclid(months),
        }
    }
}
