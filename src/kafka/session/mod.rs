//! What the running stages of a monitor share, and how they recover.

mod context;
pub(super) mod handover;
pub(super) mod positions;
mod retry;
pub mod settings_hash;
pub mod vitals;

pub use self::context::Context;
pub use self::handover::Handover;
pub use self::retry::retry_from_commit;
