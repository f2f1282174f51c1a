//! Files of events and of labelled scores: CSV, JSON, Parquet, Arrow and workbooks.

mod ahead;
mod array;
mod chunk;
mod columnar;
mod delimited;
mod events;
mod lines;
mod parquet;
mod part;
mod partition;
mod row;
mod source;
mod workbook;

pub use self::events::{EventFile, SCORE_FIELDS, VAGUE_SCORE_FIELDS};
#[cfg(test)]
pub use self::source::Source;
pub use super::wire::text::read_text;
