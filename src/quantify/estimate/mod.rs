//! What the engine asks of the models: a window's estimate, adjusted scores, a pane's evidence for the trackers,
//! and the gaps between segments.

mod adjusted;
mod context;
pub mod evidence;
pub mod gap;
mod pooled;
pub mod reading;
pub mod tally;
mod version;

pub use self::context::{EstimateContext, WindowPart};
