//! Local dates as day numbers, and the instants at which they begin.

use jiff::Span;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;

use crate::model::time::{DAY, Millis, SECOND, timestamp};

const EPOCH: Date = date(1970, 1, 1);

/// The calendar of one time zone. Days and months are counted from 1970-01-01.
#[derive(Clone, Debug)]
pub struct Calendar {
    zone: TimeZone,
    origin: Millis,
}

impl Calendar {
    /// Windows of a fixed length are aligned to `origin`, or without one to local midnight on 1970-01-01.
    pub fn new(zone: TimeZone, origin: Option<Millis>) -> Self {
        let mut calendar = Self { zone, origin: 0 };
        calendar.origin = origin.unwrap_or_else(|| calendar.midnight(0));
        calendar
    }

    /// The instant to which windows of a fixed length are aligned.
    pub fn origin(&self) -> Millis {
        self.origin
    }

    /// What the local clock shows, as milliseconds since it showed 1970-01-01.
    pub fn local(&self, instant: Millis) -> Millis {
        instant + 1_000 * i64::from(self.zone.to_offset(timestamp(instant)).seconds())
    }

    /// The day that holds the instant.
    pub fn day(&self, instant: Millis) -> i64 {
        let day = self.local(instant).div_euclid(DAY);
        // Where clocks go back across midnight, the next day has begun although the date says otherwise.
        day + i64::from(self.midnight(day + 1) <= instant)
    }

    /// The first instant of a day.
    pub fn midnight(&self, day: i64) -> Millis {
        self.zone.to_timestamp(date_of(day).into()).map_or(day * DAY, |instant| instant.as_millisecond())
    }
}

/// Midnight on 1970-01-01 by the zone's present standard time, so that fixed windows begin on its hours and days.
///
/// The present needs no clock: the time zone database carries a zone's latest rules on for ever, so any far year
/// shows them. A zone whose standard time is still that of 1970 has that day's true midnight, even in summer time.
pub fn standard_origin(zone: &TimeZone) -> Millis {
    const FAR_YEAR: i16 = 2199;
    let present = standard_offset(zone, FAR_YEAR);
    if present == standard_offset(zone, EPOCH.year()) { Calendar::new(zone.clone(), None).origin() } else { -present }
}

/// The offset in winter, which is the lesser of January's and July's.
fn standard_offset(zone: &TimeZone, year: i16) -> Millis {
    let offset = |month| {
        let instant = date(year, month, 1).duration_since(EPOCH).as_secs() * SECOND;
        SECOND * i64::from(zone.to_offset(timestamp(instant)).seconds())
    };
    offset(1).min(offset(7))
}

fn date_of(day: i64) -> Date {
    EPOCH.saturating_add(Span::new().days(day.clamp(-1_000_000, 1_000_000)))
}

/// The month that holds a day.
pub fn month_of(day: i64) -> i64 {
    let date = date_of(day);
    12 * (i64::from(date.year()) - 1970) + i64::from(date.month()) - 1
}

/// The same day of the month, `months` later, or that month's last day.
pub fn add_months(day: i64, months: i64) -> i64 {
    date_of(day).saturating_add(Span::new().months(months)).duration_since(EPOCH).as_hours() / 24
}
