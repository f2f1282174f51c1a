//! Files of text, as editors save them.

use std::io::Read;
use std::path::Path;

use crate::mistake;
use crate::model::mistake::Mistake;

/// The bytes as UTF-8, from whichever Unicode encoding a byte order mark announces.
pub fn utf8(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The text of a small file.
pub fn read_text(path: &Path) -> Result<String, Mistake> {
    std::fs::File::open(path).and_then(|file| std::io::read_to_string(utf8(file))).map_err(|error| mistake!("{error}"))
}
