//! Arithmetic that knows nothing of classes or streams.

pub mod kernels;
pub mod linear;
pub mod simplex;

/// The standard normal deviate that a two-sided interval of this confidence reaches.
pub fn deviate(confidence: f64) -> f64 {
    use statrs::distribution::{ContinuousCDF, Normal};
    Normal::standard().inverse_cdf(0.5 + confidence / 2.0)
}
