//! Arithmetic that knows nothing of classes or streams.

pub mod kernels;
pub mod linear;
pub mod simplex;

/// A solver has no answer. Its caller must say so, and never put a plausible number in the answer's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsolved {
    #[error("a number is not finite")]
    NotFinite,
    #[error("a matrix cannot be factorised")]
    NoFactor,
    #[error("no shares were found that sum to 1")]
    NoShares,
}

/// Fails unless every value is finite.
pub fn finite<'a>(values: impl IntoIterator<Item = &'a f64>) -> Result<(), Unsolved> {
    let all_finite = values.into_iter().fold(true, |so_far, value| so_far & value.is_finite());
    if all_finite { Ok(()) } else { Err(Unsolved::NotFinite) }
}

/// The standard normal deviate that a two-sided interval of this confidence reaches.
pub fn deviate(confidence: f64) -> f64 {
    use statrs::distribution::{ContinuousCDF, Normal};
    Normal::standard().inverse_cdf(0.5 + confidence / 2.0)
}

/// Wilson's (1927) bound on a rate that was seen in so many trials: the lower one for a negative `deviate`.
pub fn wilson_bound(rate: f64, trials: f64, deviate: f64) -> f64 {
    let square = deviate * deviate;
    let variance = (trials * rate * (1.0 - rate)).max(0.0) + square / 4.0;
    (trials * rate + square / 2.0 + deviate * variance.sqrt()) / (trials + square)
}
