//! The methods of the literature, each a function of arrays that knows nothing of settings.

pub mod adjust;
pub mod gls;
pub mod ordinal;
pub mod sld;
