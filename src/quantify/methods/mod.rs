//! The methods of the literature, each a function of arrays that knows nothing of settings.

pub mod acc;
pub mod adjust;
pub mod gls;
pub mod interval;
pub mod ordinal;
pub mod quality;
pub mod sld;
