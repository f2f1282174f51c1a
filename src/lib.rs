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
//! [`Fitted`] and [`Estimate`] are the library's stable interface. The modules are the daemon's parts, in
//! the order in which data flows through them, and change as it does.

pub mod model;
pub mod numeric;
pub mod stored;
pub mod summary;
pub mod window;

pub mod quantify;
pub mod track;

pub mod engine;
pub mod formats;
pub mod kafka;
pub mod serve;

pub mod config;
pub mod reading;
pub mod references;

pub mod cli;
pub mod commands;
pub mod daemon;

mod fitted;

pub use self::fitted::Fitted;
pub use self::model::mistake::Mistake;
pub use self::model::record::Estimate;
