//! The trend of a series, its baseline, and the shifts away from it.
//!
//! Each pane is read once, as a binomial sample for each class or label: a share and an effective number of events
//! (`quantify::estimate::reading`). The model is
//!
//! ```text
//! reading = baseline + shift + the stream's ordinary swings + sampling noise
//! ```
//!
//! "Standard units" divide a change in a share by √(p(1−p)). A reading's sampling variance is then one over its size,
//! and the `auto` `min_effect` is 0.05.
//!
//! | File | Job |
//! | --- | --- |
//! | `series` | All that is kept of one series; start here |
//! | `rules` | The settings, and the threshold of every alarm |
//! | `trend` | Smooths the readings |
//! | `baseline`, `excess_variance` | Learn the usual shares, and their ordinary swings |
//! | `comparison` | A pane beside its baseline |
//! | `prior`; `scores`, `remix` | The two tests |
//! | `alert`, `alerts` | One open shift; all of them, and what they already explain |
//! | `detectors` | Takes a pane through all of those, and decides what fires |

mod alert;
mod alerts;
mod baseline;
mod comparison;
mod detectors;
mod excess_variance;
mod prior;
mod remix;
pub mod rules;
mod scores;
mod series;
mod trend;
mod units;

pub use self::series::{SeriesTracker, Status};
