//! The topics that a monitor writes, and what it keeps in them.

pub mod control;
pub mod fatal;
pub mod reset;
pub mod snapshot;
pub mod topics;
pub mod window_size;
