pub mod formats;
pub mod model;
pub mod summary;
pub mod window;
