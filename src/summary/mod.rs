//! Mergeable summaries of events: exact counts and sums, and weighted rows for the likelihood.
//!
//! A summary knows nothing of the reference, so a new reference never invalidates stored state.

mod audit;
mod counts;
mod histogram;
mod observation;
mod pane;
mod raking;
mod sample;
mod shape;
mod shrink;
mod total;

pub use self::audit::AuditRow;
pub use self::counts::Counts;
pub use self::histogram::rank;
pub use self::observation::Observation;
pub use self::pane::Summary;
pub use self::shape::Shape;
pub use self::total::Total;

/// A well-mixed hash of the place where an event was read: SplitMix64's finaliser.
#[inline]
pub fn origin(partition: i32, offset: i64, row: usize) -> u32 {
    let place = (offset as u64) ^ ((partition as u64) << 48) ^ (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (place ^ (place >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
}
