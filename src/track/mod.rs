//! The trend of a series, its baseline, and the shifts away from it.
//!
//! Each pane is read once, as a binomial sample for each class: a share and an effective number of
//! events. "Standard units" divide a change in a share by √(p(1−p)). A reading's variance is then one
//! over its size, and the `auto` `min_effect` is 0.05.

mod alert;
mod baseline;
mod excess_variance;
mod prior;
mod reading;
pub mod rules;
mod scores;
mod tracker;
mod trend;
mod units;
mod watch;

pub use self::watch::{Status, Watch};
