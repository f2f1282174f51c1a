//! Kafka as the distributed engine: groups share the work, transactions make it exactly-once, and
//! topics hold the state.
//!
//! | Folder | Holds |
//! | --- | --- |
//! | `client` | librdkafka's clients: their settings, questions to the cluster, reading, groups and transactions |
//! | `state` | A monitor's own topics and what is stored in them |
//! | `session` | What a running monitor's stages share, and the one recovery path |
//! | `ingest`, `estimate` | The loop of each stage |
//!
//! A folder imports only from those above it.

mod client;
pub mod estimate;
pub mod ingest;
pub mod session;
mod state;
pub mod stop;
mod throttle;
mod wall_clock;

#[cfg(feature = "bench")]
pub use self::client::batch;
pub use self::client::{cluster, connection, names, peek, reader};
#[cfg(test)]
pub use self::state::snapshot;
pub use self::state::{control, reset, topics, window_size};
pub use self::wall_clock::now;
