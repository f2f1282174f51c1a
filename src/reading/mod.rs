//! Finds how some records were meant to be read, where the settings leave that open, and refuses a reading
//! that cannot be right.
//!
//! [`candidates`] lists the fields that could hold the classifier's answer. Each gets a [`trial`] on the real
//! decoder, over a sample of [`records`]. [`doubts`] rules out the impossible ones, with the help of [`witness`],
//! [`conventions`] and [`long_form`], and [`choice`] takes the best of the rest.
//! The daemon does none of this: it reads by its settings alone, which `init` writes and `check` tests.

mod candidates;
mod choice;
mod conventions;
mod describe;
mod doubts;
mod examiner;
mod file;
mod labels;
mod long_form;
mod records;
mod selection;
mod stats;
mod topic;
mod trial;
mod witness;

pub use self::candidates::{class_patterns, is_hinted};
pub use self::choice::{Question, Reading, Refusal};
pub use self::describe::describe;
pub use self::examiner::{Cure, Doubt, Yardstick};
pub use self::file::{FileRole, adapt, require, settle_dates};
pub use self::records::{Records, TopicSample};
pub use self::stats::DecodeStats;
pub use self::topic::{propose, verify};
pub use self::trial::{cut, holds_verdicts};
