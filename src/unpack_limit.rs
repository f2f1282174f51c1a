//! Limits what one Kafka fetch may unpack to. This is part of the binary, not of the library.
//!
//! librdkafka unpacks every batch of a fetch before it hands over any, and has no setting that bounds the sum.
//! zstd packs up to 32,768 bytes into one and gzip 1,032, so 256 KiB can become gigabytes. A fetch small enough
//! to be safe would be too slow. Instead the linker (`--wrap`, in `build.rs`) sends librdkafka's calls for these
//! two codecs here. LZ4 packs at most 255 bytes into one, and Snappy 22, so they are left alone.
//!
//! The signatures are those of librdkafka 2.16's `rdkafka_fetcher.h`, `rdkafka_zstd.h` and `rdgz.h`. They are not
//! its public interface: compare them when rdkafka-sys is updated. `tests/system/test_large_records.py` fails if
//! the limit is no longer in force.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::io::Read;
use std::{ptr, slice};

use rdkafka::bindings::rd_kafka_mem_malloc;
use rdkafka::types::RDKafkaRespErr;
use zstd::zstd_safe::{DCtx, ResetDirective};

/// Once a fetch has unpacked this much, its other batches are left for the next fetch.
const FETCH_BYTES: usize = 32 << 20;
/// A batch that unpacks to more cannot be read. It is four times the largest record.
const BATCH_BYTES: usize = 4 * priorwatch::binary::RECORD_BYTES;

// librdkafka has a thread for each broker, with one fetch under way at a time.
thread_local! {
    static UNPACKED: Cell<usize> = const { Cell::new(0) };
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

unsafe extern "C" {
    fn __real_rd_kafka_broker_fetch_toppars(broker: *mut c_void, now: i64) -> c_int;
}

/// Sends a broker its next fetch.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_broker_fetch_toppars(broker: *mut c_void, now: i64) -> c_int {
    UNPACKED.set(0);
    // SAFETY: the arguments are librdkafka's own.
    unsafe { __real_rd_kafka_broker_fetch_toppars(broker, now) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_zstd_decompress(
    _broker: *mut c_void,
    packed: *const u8,
    packed_length: usize,
    unpacked: *mut *mut c_void,
    unpacked_length: *mut usize,
) -> RDKafkaRespErr {
    if UNPACKED.get() >= FETCH_BYTES {
        // On this code librdkafka fetches again at once, from the batch that it stopped at.
        return RDKafkaRespErr::RD_KAFKA_RESP_ERR__QUEUE_FULL;
    }
    // SAFETY: librdkafka passes a batch that lives for the call.
    let packed = unsafe { slice::from_raw_parts(packed, packed_length) };
    let bytes = ZSTD.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).ok()?;
        unpack(zstd::Decoder::with_context(packed, context))
    });
    let Some(bytes) = bytes else { return RDKafkaRespErr::RD_KAFKA_RESP_ERR__BAD_COMPRESSION };
    // SAFETY: librdkafka passes places for both results.
    unsafe {
        *unpacked = hand_over(&bytes);
        *unpacked_length = bytes.len();
    }
    RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// It has only one way to fail. The reader tells a full fetch from a bad batch by fetching that batch alone.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_gz_decompress(
    packed: *const u8,
    packed_length: c_int,
    unpacked_length: *mut u64,
) -> *mut c_void {
    if UNPACKED.get() >= FETCH_BYTES {
        return ptr::null_mut();
    }
    // SAFETY: librdkafka passes a batch that lives for the call.
    let packed = unsafe { slice::from_raw_parts(packed, packed_length as usize) };
    let Some(bytes) = unpack(flate2::bufread::GzDecoder::new(packed)) else { return ptr::null_mut() };
    // SAFETY: librdkafka passes a place for the length.
    unsafe { *unpacked_length = bytes.len() as u64 };
    hand_over(&bytes)
}

/// `None` if the batch is corrupt or too large.
fn unpack(decoder: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder.take(BATCH_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
    if bytes.len() > BATCH_BYTES {
        return None;
    }
    UNPACKED.set(UNPACKED.get() + bytes.len());
    Some(bytes)
}

/// A copy that librdkafka may free.
fn hand_over(bytes: &[u8]) -> *mut c_void {
    // SAFETY: the allocation needs no client, aborts rather than fails, and has room for the bytes.
    unsafe {
        let copy = rd_kafka_mem_malloc(ptr::null_mut(), bytes.len().max(1));
        ptr::copy_nonoverlapping(bytes.as_ptr(), copy.cast(), bytes.len());
        copy
    }
}
