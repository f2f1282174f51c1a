//! Arrow's IPC formats, read a message at a time. Each message states what it unpacks to, and is
//! refused before it is unpacked if that is too much.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{FileDecoder, StreamDecoder, read_footer_length};
use arrow::ipc::{Block, root_as_footer, root_as_message};
use bytesize::ByteSize;

pub const FILE_MAGIC: &[u8] = b"ARROW1";
/// What each message begins with.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// Whether the bytes begin as Arrow's stream or file format does.
#[inline]
pub fn is_ipc(bytes: &[u8]) -> bool {
    bytes.starts_with(&CONTINUATION) || bytes.starts_with(FILE_MAGIC)
}

/// The batches of a Kafka record in either format, which may unpack to `limit` bytes in all.
pub fn record(payload: &[u8], limit: u64) -> anyhow::Result<Vec<RecordBatch>> {
    // The file format is the stream format after a padded magic word, with a footer after it.
    let start = payload.windows(4).take(65).position(|word| word == CONTINUATION).unwrap_or(0);
    let mut bytes = &payload[start..];
    let mut decoder = StreamDecoder::new();
    let mut batches = Vec::new();
    let mut unpacked = 0;
    while let Some(message) = Message::read(&mut bytes, limit)? {
        unpacked += message.unpacked;
        check_size(unpacked, limit)?;
        batches.extend(message.decode(&mut decoder)?);
    }
    Ok(batches)
}

/// The batches of the stream format, each of which may unpack to `limit` bytes.
pub fn stream(mut bytes: impl Read, limit: u64) -> impl Iterator<Item = anyhow::Result<RecordBatch>> {
    let mut decoder = StreamDecoder::new();
    let mut next = move || {
        while let Some(message) = Message::read(&mut bytes, limit)? {
            if let Some(batch) = message.decode(&mut decoder)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    };
    std::iter::from_fn(move || next().transpose()).fuse()
}

/// The batches of the file format, each of which may unpack to `limit` bytes.
pub fn file(
    mut file: impl Read + Seek,
    limit: u64,
) -> anyhow::Result<impl Iterator<Item = anyhow::Result<RecordBatch>>> {
    let mut tail = [0; 10];
    file.seek(SeekFrom::End(-10))?;
    file.read_exact(&mut tail)?;
    let length = read_footer_length(tail)?;
    file.seek(SeekFrom::End(-10 - length as i64))?;
    let mut footer = Vec::new();
    append(&mut file, length as u64, &mut footer)?;
    let footer = root_as_footer(&footer).map_err(|error| anyhow!("its footer is damaged: {error}"))?;

    let schema = try_fb_to_schema(footer.schema().context("it has no schema")?)?;
    let mut decoder = FileDecoder::new(Arc::new(schema), footer.version());
    let mut read = move |block: &Block| {
        file.seek(SeekFrom::Start(block.offset() as u64))?;
        Message::read(&mut file, limit)?.context("it is cut short")
    };
    let mut unpacked = 0;
    for block in footer.dictionaries().iter().flatten() {
        let message = read(block)?;
        unpacked += message.unpacked;
        check_size(unpacked, limit)?;
        decoder.read_dictionary(&message.block, &message.bytes)?;
    }
    let blocks: Vec<Block> = footer.recordBatches().iter().flatten().copied().collect();
    Ok(blocks.into_iter().map(move |block| {
        let message = read(&block)?;
        decoder.read_record_batch(&message.block, &message.bytes)?.context("a block holds no batch")
    }))
}

/// A schema, a dictionary or a batch.
struct Message {
    /// Its length, metadata and body.
    bytes: Buffer,
    /// Where those are in the bytes.
    block: Block,
    unpacked: u64,
}

impl Message {
    /// `None` at the end of the stream.
    fn read(source: &mut impl Read, limit: u64) -> anyhow::Result<Option<Self>> {
        let mut bytes = Vec::new();
        if source.by_ref().take(4).read_to_end(&mut bytes)? == 0 {
            return Ok(None);
        }
        // Before Arrow 0.15, a message began with its length.
        if bytes == CONTINUATION {
            append(source, 4, &mut bytes)?;
        }
        let length = u32::from_le_bytes(*bytes.last_chunk().context("it is cut short")?).into();
        if length == 0 {
            return Ok(None);
        }
        check_size(length, limit)?;
        let metadata_start = bytes.len();
        append(source, length, &mut bytes)?;
        let metadata = bytes[metadata_start..].to_vec();
        let metadata = root_as_message(&metadata).map_err(|error| anyhow!("it is damaged: {error}"))?;

        let body_start = bytes.len();
        let mut unpacked = metadata.bodyLength() as u64;
        check_size(unpacked, limit)?;
        append(source, unpacked, &mut bytes)?;

        let batch = metadata.header_as_record_batch().or_else(|| metadata.header_as_dictionary_batch()?.data());
        let is_compressed = batch.is_some_and(|batch| batch.compression().is_some());
        for buffer in batch.and_then(|batch| batch.buffers()).iter().flatten() {
            let rest = bytes[body_start..].get(buffer.offset() as usize..);
            let buffer = rest.and_then(|rest| rest.get(..buffer.length() as usize)).context("it is damaged")?;
            // A compressed buffer begins with its unpacked length, or with −1 if it was left as it is.
            if is_compressed && let Some(stated) = buffer.first_chunk() {
                unpacked += i64::from_le_bytes(*stated).max(0) as u64;
                check_size(unpacked, limit)?;
            }
        }
        let block = Block::new(0, body_start.try_into()?, metadata.bodyLength());
        Ok(Some(Self { bytes: bytes.into(), block, unpacked }))
    }

    fn decode(mut self, decoder: &mut StreamDecoder) -> anyhow::Result<Option<RecordBatch>> {
        Ok(decoder.decode(&mut self.bytes)?)
    }
}

fn check_size(bytes: u64, limit: u64) -> anyhow::Result<()> {
    ensure!(bytes <= limit, "it unpacks to over the limit of {}; write smaller batches", ByteSize(limit));
    Ok(())
}

/// Appends the next `length` bytes. Memory is taken as they come, since the length may be false.
fn append(source: &mut impl Read, length: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    if (source.take(length).read_to_end(bytes)? as u64) < length {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short"));
    }
    Ok(())
}
