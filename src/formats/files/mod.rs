//! Files of events and of labelled scores: CSV, JSON Lines, Parquet and Arrow.

mod ahead;
mod chunk;
mod columnar;
mod delimited;
mod events;
mod lines;
mod reference;
mod row;
mod source;

use std::io::Read;
use std::path::Path;

pub use self::events::EventFile;
pub use self::reference::ReferenceFile;
pub use self::source::{Location, Source};
use crate::mistake;
use crate::model::mistake::Mistake;

/// The bytes as UTF-8, from whichever Unicode encoding a byte order mark announces.
fn utf8(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The text of a small file.
pub fn read_text(path: &Path) -> Result<String, Mistake> {
    std::fs::File::open(path).and_then(|file| std::io::read_to_string(utf8(file))).map_err(|error| mistake!("{error}"))
}
