//! Instants, and the ways in which events spell them.

use std::str::FromStr;

use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::mistake::{Mistake, quoted};
use crate::mistake;

/// An instant since 1970-01-01 UTC, or a duration, in milliseconds.
pub type Millis = i64;

pub const SECOND: Millis = 1_000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// Event times lie between 1900 and 2200.
pub const POSSIBLE: std::ops::Range<Millis> = -2_208_988_800_000..7_258_118_400_000;

/// The instant as jiff knows it, clamped to jiff's range.
pub fn timestamp(instant: Millis) -> Timestamp {
    Timestamp::from_millisecond(instant).unwrap_or(if instant < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// How an event's time is written.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TimeFormat {
    /// RFC 3339 and its near relatives, or an epoch whose size tells its unit.
    #[default]
    Auto,
    /// The same, and dates such as 02/01/2027 for the second of January.
    DayFirst,
    /// The same, and dates such as 01/02/2027 for the second of January.
    MonthFirst,
    /// An epoch with this many nanoseconds to the unit.
    Epoch(i64),
    /// A spreadsheet's serial date: local days since 1899-12-30.
    Spreadsheet,
    /// A `strptime` pattern.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        Ok(match text {
            "auto" => Self::Auto,
            "day-first" => Self::DayFirst,
            "month-first" => Self::MonthFirst,
            "spreadsheet" => Self::Spreadsheet,
            "s" => Self::Epoch(1_000_000_000),
            "ms" => Self::Epoch(1_000_000),
            "us" | "µs" => Self::Epoch(1_000),
            "ns" => Self::Epoch(1),
            pattern if pattern.contains('%') => Self::Pattern(pattern.into()),
            _ => {
                return Err(mistake!(
                    "{text:?} is not auto, day-first, month-first, s, ms, us, ns, spreadsheet or a pattern such as \"%d/%m/%Y %H:%M\""
                ));
            }
        })
    }
}

/// Dates that can be read in one way only. Each may be followed by one of [`CLOCKS`].
const DATES: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
];
const DAY_FIRST: [&str; 5] = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y", "%d.%m.%y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"];
const CLOCKS: [&str; 7] =
    [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f %z", " %H:%M:%S%.f %:z", ""];

/// The serial date of 1970-01-01, and those of the years 1970 to 2099.
const SERIAL_EPOCH: f64 = 25_569.0;
const SERIAL_DATES: std::ops::Range<i64> = 25_569..73_051;

/// Reads event times. A time without an offset is local to the monitor's time zone.
#[derive(Clone, Debug)]
pub struct TimeReader {
    format: TimeFormat,
    zone: TimeZone,
}

impl TimeReader {
    pub fn new(format: TimeFormat, zone: TimeZone) -> Self {
        Self { format, zone }
    }

    /// The instant of a whole-numbered epoch.
    #[inline]
    pub fn integer(&self, epoch: i64) -> Result<Millis, Mistake> {
        if matches!(self.format, TimeFormat::Spreadsheet) {
            return self.serial_date(epoch as f64);
        }
        let instant = match self.nanos_to_unit(epoch)? {
            1_000_000 => epoch,
            1_000_000_000 => epoch.saturating_mul(SECOND),
            nanos => epoch.div_euclid(1_000_000 / nanos),
        };
        possible(instant)
    }

    /// The instant of an epoch with a fraction.
    pub fn number(&self, epoch: f64) -> Result<Millis, Mistake> {
        if !epoch.is_finite() {
            return Err(mistake!("{epoch} is not a time"));
        }
        if matches!(self.format, TimeFormat::Spreadsheet) {
            return self.serial_date(epoch);
        }
        // Decimal fractions are inexact in binary, so round to the microsecond before cutting.
        let micros = (epoch * (self.nanos_to_unit(epoch as i64)? as f64 / 1e3)).round();
        possible((micros as i64).div_euclid(1_000))
    }

    /// The instant that a text spells.
    pub fn text(&self, text: &[u8]) -> Result<Millis, Mistake> {
        let text = text.trim_ascii();
        if let TimeFormat::Pattern(pattern) = &self.format {
            let found = self.by_pattern(pattern, text);
            return possible(
                found.ok_or_else(|| mistake!("{} does not fit the `time_format` {pattern:?}", quoted(text)))?,
            );
        }
        if text.get(4) != Some(&b'-')
            && let Ok(epoch) = fast_float2::parse::<f64, _>(text)
        {
            if has_lost_digits(text) {
                return Err(mistake!(
                    "the epoch {} has lost its last digits; export the column as whole numbers or as dates",
                    quoted(text)
                ));
            }
            // A float holds every whole number up to 2⁵³, which nanoseconds pass.
            let exact = (epoch.abs() < 9e15 && epoch as i64 as f64 == epoch).then_some(epoch as i64);
            let whole = exact.or_else(|| str::from_utf8(text).ok()?.parse().ok());
            return whole.map_or_else(|| self.number(epoch), |epoch| self.integer(epoch));
        }
        let ordered: &[&str] = match self.format {
            TimeFormat::DayFirst => &DAY_FIRST,
            TimeFormat::MonthFirst => &MONTH_FIRST,
            _ => &[],
        };
        let found = self.iso(text).or_else(|| self.spelled(text, ordered)).or_else(|| self.spelled(text, &DATES));
        possible(found.ok_or_else(|| match self.is_ambiguous(text) {
            true => mistake!(
                "{} may have the day or the month first; set `time_format` to day-first or month-first",
                quoted(text)
            ),
            false => mistake!("{} is not RFC 3339 or an epoch; set `time_format` to its pattern", quoted(text)),
        })?)
    }

    /// Whether a text is a date only once the order of day and month is known.
    pub fn is_ambiguous(&self, text: &[u8]) -> bool {
        [&DAY_FIRST[..], &MONTH_FIRST].iter().any(|dates| self.spelled(text.trim_ascii(), dates).is_some())
            && self.spelled(text.trim_ascii(), &DATES).is_none()
    }

    /// The instant at which the monitor's time zone shows this date and time.
    pub fn local(&self, time: civil::DateTime) -> Option<Millis> {
        self.zone.to_timestamp(time).ok().map(floor_millis)
    }

    /// The instant of a date and time that were counted as if they were in UTC.
    pub fn unzoned(&self, shown: Millis) -> Result<Millis, Mistake> {
        let shown = TimeZone::UTC.to_datetime(timestamp(shown));
        possible(self.local(shown).unwrap_or(Millis::MAX))
    }

    /// Serial dates are saved with few decimals, so they are rounded to the second.
    fn serial_date(&self, days: f64) -> Result<Millis, Mistake> {
        let seconds = ((days - SERIAL_EPOCH) * 86_400.0).round();
        self.unzoned((seconds as Millis).saturating_mul(SECOND))
    }

    #[inline]
    fn nanos_to_unit(&self, epoch: i64) -> Result<i64, Mistake> {
        Ok(match (&self.format, epoch) {
            (TimeFormat::Epoch(nanos), _) => *nanos,
            (_, ..100_000_000) => return Err(too_small(epoch)),
            (_, ..100_000_000_000) => 1_000_000_000,
            (_, ..100_000_000_000_000) => 1_000_000,
            (_, ..100_000_000_000_000_000) => 1_000,
            _ => 1,
        })
    }

    fn iso(&self, text: &[u8]) -> Option<Millis> {
        let pieces = Pieces::parse(text).ok()?;
        let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match pieces.to_numeric_offset() {
            Some(offset) => offset.to_timestamp(time).ok().map(floor_millis),
            None => self.local(time),
        }
    }

    fn spelled(&self, text: &[u8], dates: &[&str]) -> Option<Millis> {
        let utc = Self::new(TimeFormat::Auto, TimeZone::UTC);
        let bare = text.strip_suffix(b" UTC").or_else(|| text.strip_suffix(b" GMT"));
        let (reader, text) = bare.map_or((self, text), |bare| (&utc, bare));
        let mut fitting = dates.iter().filter(|date| BrokenDownTime::parse_prefix(date, text).is_ok());
        let read =
            |date, clock| reader.by_pattern(&format!("{date}{clock}"), text).filter(|time| POSSIBLE.contains(time));
        fitting.find_map(|date| CLOCKS.iter().find_map(|clock| read(date, clock)))
    }

    fn by_pattern(&self, pattern: &str, text: &[u8]) -> Option<Millis> {
        let parts = BrokenDownTime::parse(pattern, text).ok()?;
        match parts.offset() {
            Some(_) => parts.to_timestamp().ok().map(floor_millis),
            None => self.local(parts.to_datetime().ok()?),
        }
    }
}

#[cold]
fn too_small(number: i64) -> Mistake {
    if SERIAL_DATES.contains(&number) {
        mistake!("{number} looks like a spreadsheet's serial date; if it is one, set `time_format` to spreadsheet")
    } else {
        mistake!("{number} is too small for an epoch; if it is one, set `time_format` to s or ms")
    }
}

/// Whether a number is written as a spreadsheet shortens it, like `1.79888E+12`. An epoch's seconds take ten digits.
fn has_lost_digits(number: &[u8]) -> bool {
    memchr::memchr(b'E', number).is_some_and(|exponent| exponent <= 10)
}

fn floor_millis(instant: Timestamp) -> Millis {
    instant.as_second() * SECOND + i64::from(instant.subsec_nanosecond().div_euclid(1_000_000))
}

/// The instant itself, if an event can have happened then.
#[inline]
pub fn possible(instant: Millis) -> Result<Millis, Mistake> {
    if POSSIBLE.contains(&instant) { Ok(instant) } else { Err(mistake!("the time is not between 1900 and 2200")) }
}
