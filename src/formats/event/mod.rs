//! From the fields of a record to events.
//!
//! The [`reader`] follows a [`plan`] of paths through a record. It keeps the time and the segments in
//! [`parts`], the true label in [`truth`], and whatever is at the scores' path in a [`tree`]. When the
//! record ends, [`shapes`] finds the events in that tree, and [`crate::model::scores`] turns each into posteriors.

mod draft;
mod embedded;
mod keys;
mod label;
mod pairs;
mod parts;
mod plan;
mod python;
mod reader;
mod shapes;
mod tensor;
mod tree;
mod truth;

pub use self::draft::Forms;
pub use self::embedded::unpack;
pub use self::label::{class_in_field, class_of, label_list, verdict_of};
pub use self::plan::{LABEL_FIELDS, Purpose, TIME_FIELDS};
pub use self::reader::{Decoded, EventReader};
