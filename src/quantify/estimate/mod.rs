//! What the engine asks of the models: a window's estimate, adjusted scores, a pane's evidence for the trackers,
//! and the gaps between segments.

mod adjusted;
pub mod evidence;
pub mod gap;
mod pooled;
mod version;

pub use self::pooled::EstimateContext;
