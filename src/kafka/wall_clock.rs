//! The one place where the wall clock is read.

use crate::model::time::Millis;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
