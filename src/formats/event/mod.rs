//! From the fields of a record to events: paths, score shapes and batches.

mod embedded;
mod label;
mod plan;
mod reader;
mod scores;
mod shapes;

pub use self::label::{class_of, label_list};
pub use self::plan::{Purpose, ScoreSource, TIME_FIELDS};
pub use self::reader::{Decoded, EventReader};
pub use self::scores::Expected;
