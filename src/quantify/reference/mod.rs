//! A reference's rows as the methods need them: weighted, as a matrix, by segment and time, or drawn at random.

pub mod labelled;
pub mod sampling;
pub mod strata;
pub mod weights;
