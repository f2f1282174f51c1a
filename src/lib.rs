//! True class prevalence from a classifier's scores.
//!
//! Counting a classifier's decisions gives the wrong class shares as soon as the true shares move.
//! priorwatch corrects the count, from labelled scores of the same classifier. None of this needs Kafka:
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // This classifier finds 60 % of the spam, and takes 10 % of the ham for spam.
//! let rows = |scores: [f64; 2], label: usize, count| std::iter::repeat_n((scores, label), count);
//! let (ham, spam) = ([0.8, 0.2], [0.3, 0.7]);
//! let labelled = rows(ham, 0, 900).chain(rows(spam, 0, 100)).chain(rows(ham, 1, 400)).chain(rows(spam, 1, 600));
//! let quantifier = priorwatch::Fitted::new(&["ham", "spam"], labelled)?;
//!
//! // It decides "spam" for half of these, which takes 80 % of true spam.
//! let estimate = quantifier.quantify([ham, spam].repeat(5_000))?;
//! assert!((estimate.prevalence[1] - 0.8).abs() < 0.01);
//! assert!(estimate.lower[1] < 0.8 && 0.8 < estimate.upper[1]);
//! # Ok(())
//! # }
//! ```
//!
//! With `default-features = false`, the crate is this library alone. The feature `daemon` adds the command.

// Without the daemon, the parts of these modules that only it calls are left over.
#![cfg_attr(not(feature = "daemon"), allow(dead_code, unused_imports))]

// Each module imports only from those above it.
mod model;
mod numeric;

mod stored;

mod summary;

mod quantify;

mod fitted;

#[cfg(feature = "daemon")]
mod window;

#[cfg(feature = "daemon")]
mod track;

#[cfg(feature = "daemon")]
mod engine;

#[cfg(feature = "daemon")]
mod formats;

#[cfg(feature = "daemon")]
mod reading;

#[cfg(feature = "daemon")]
mod references;

#[cfg(feature = "daemon")]
mod kafka;

#[cfg(feature = "daemon")]
mod serve;

#[cfg(feature = "daemon")]
mod config;

#[cfg(feature = "daemon")]
mod daemon;

#[cfg(feature = "daemon")]
mod commands;

#[cfg(feature = "daemon")]
mod cli;

#[cfg(all(test, feature = "daemon"))]
#[path = "../tests/core/mod.rs"]
mod tests;

pub use self::fitted::Fitted;
pub use self::model::mistake::Mistake;
pub use self::model::record::{Bounded, Estimate, Flag, Quality};
pub use self::model::settings::Method;

/// What the binary needs. It is no interface for other programs.
#[cfg(feature = "daemon")]
#[doc(hidden)]
pub mod binary {
    pub use crate::cli::main;
    pub use crate::model::limits::RECORD_BYTES;
}

/// What `benches` time.
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench {
    pub use crate::formats::envelope::Envelope;
    pub use crate::kafka::batch::{BatchConsumer, Delivery};
    pub use crate::kafka::cluster::Cluster;
    pub use crate::kafka::connection::Connection;
    pub use crate::model::posteriors::Posteriors;
    pub use crate::quantify::methods::sld::Likelihood;
    pub use crate::summary::{Shape, Summary, Total, origin};
}
