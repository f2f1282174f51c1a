//! Lengths of time, and the windows that are made of two of them.

use std::str::FromStr;
use std::sync::Arc;

use super::mistake::Mistake;
use super::time::{DAY, HOUR, MINUTE, Millis, SECOND};
use crate::mistake;

/// A length of time. Days, weeks and months follow the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(Millis),
    Days(i64),
    Weeks(i64),
    Months(i64),
}

impl Length {
    /// The usual duration: a day is 24 hours and a month 30 days.
    pub fn nominal(self) -> Millis {
        match self {
            Self::Fixed(millis) => millis,
            Self::Days(days) => days * DAY,
            Self::Weeks(weeks) => weeks * 7 * DAY,
            Self::Months(months) => months * 30 * DAY,
        }
    }
}

impl FromStr for Length {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let text = text.trim();
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let malformed =
            || mistake!("{text:?} is not a duration; write a whole number and a unit: 30s, 5m, 1h, 1d, 1w or 1mo");
        let count = i64::from(digits.parse::<u32>().map_err(|_| malformed())?);
        let length = match unit.trim_start() {
            "ms" => Self::Fixed(count),
            "s" => Self::Fixed(count * SECOND),
            "m" | "min" => Self::Fixed(count * MINUTE),
            "h" => Self::Fixed(count * HOUR),
            "d" => Self::Days(count),
            "w" => Self::Weeks(count),
            "mo" => Self::Months(count.min(1 << 20)),
            "" if count == 0 => Self::Fixed(0),
            _ => return Err(malformed()),
        };
        if length.nominal() > 36_525 * DAY {
            return Err(mistake!("{text:?} is longer than the limit of 100 years"));
        }
        Ok(length)
    }
}

/// A duration in the largest unit that divides it, as a setting would be written.
pub fn spell(duration: Millis) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let (size, unit) = units.into_iter().find(|(size, _)| duration % size == 0).unwrap_or((1, "ms"));
    format!("{}{unit}", duration / size)
}

/// A tumbling window (`5m`) or a sliding one (`1h/5m`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WindowSpec {
    name: Arc<str>,
    size: Length,
    slide: Length,
}

impl WindowSpec {
    /// The window as the user wrote it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Fixed if and only if the slide is.
    pub fn size(&self) -> Length {
        self.size
    }

    pub fn slide(&self) -> Length {
        self.slide
    }
}

impl FromStr for WindowSpec {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let name: String = text.split_whitespace().collect();
        let (size, slide) = name.split_once('/').unwrap_or((&name, &name));
        let (size, slide): (Length, Length) = (size.parse()?, slide.parse()?);
        if slide.nominal() < SECOND {
            return Err(mistake!("{text:?} is too short; a window and its slide are at least 1s"));
        }
        if slide.nominal() > size.nominal() {
            return Err(mistake!(
                "{text:?} slides further than its size and would skip events; write size/slide, as in 1h/5m"
            ));
        }
        let size = match (size, slide) {
            (Length::Months(_), Length::Fixed(_)) => {
                return Err(mistake!("{text:?}: a window of months slides by days, weeks or months, as in 1mo/1d"));
            }
            (_, Length::Fixed(_)) => Length::Fixed(size.nominal()),
            (Length::Fixed(_), _) => {
                return Err(mistake!("{text:?}: give a window that slides by the calendar in days, as in 2d/1d"));
            }
            _ => size,
        };
        Ok(Self { name: name.into(), size, slide })
    }
}
