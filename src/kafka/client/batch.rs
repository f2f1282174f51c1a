//! Batch consumption, which halves the cost of a record. rdkafka does not wrap it, so this module
//! has unsafe code.
//!
//! Partitions are forwarded to a private queue. Rebalances and errors of the client stay on the
//! consumer's own queue, which must still be polled.

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{Offset, TopicPartitionList};

use super::connection::TIMEOUT;
use crate::formats::envelope::Envelope;
use crate::model::time::Millis;

/// What a partition delivers.
pub enum Delivery<'a> {
    Record(Record<'a>),
    /// All that is committed has been read, up to `next`, which may be past transaction markers.
    End {
        partition: i32,
        next: i64,
    },
    /// The partition delivers this again and again, until it is moved past the batch.
    Unreadable(UnreadableBatch),
}

impl Delivery<'_> {
    pub fn partition(&self) -> i32 {
        match self {
            Self::Record(record) => record.partition,
            Self::End { partition, .. } => *partition,
            Self::Unreadable(batch) => batch.partition,
        }
    }
}

/// A batch of records that is corrupt, in an unknown format, or too large to unpack.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the batch at offset {offset} of partition {partition} cannot be read: {cause}")]
pub struct UnreadableBatch {
    pub partition: i32,
    /// Of its first record.
    pub offset: i64,
    pub cause: RDKafkaErrorCode,
}

/// A consumer whose records come in batches.
pub struct BatchConsumer<C: ConsumerContext> {
    consumer: BaseConsumer<C>,
    queue: *mut c::rd_kafka_queue_t,
    messages: Vec<*mut c::rd_kafka_message_t>,
}

// SAFETY: librdkafka's queues and messages may be used from any thread.
unsafe impl<C: ConsumerContext> Send for BatchConsumer<C> {}

impl<C: ConsumerContext> BatchConsumer<C> {
    pub fn new(consumer: BaseConsumer<C>) -> Self {
        // SAFETY: the client is alive, and `drop` destroys the queue before it.
        let queue = unsafe { c::rd_kafka_queue_new(consumer.client().native_ptr()) };
        Self { consumer, queue, messages: Vec::new() }
    }

    pub fn consumer(&self) -> &BaseConsumer<C> {
        &self.consumer
    }

    /// Starts reading these partitions of a topic, each at its offset. None of them may be assigned already:
    /// stopping a partition undoes its forwarding.
    pub fn assign(&self, topic: &str, starts: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<()> {
        let name = CString::new(topic)?;
        let client = self.consumer.client().native_ptr();
        let mut list = TopicPartitionList::new();
        for (partition, offset) in starts {
            list.add_partition_offset(topic, partition, offset)?;
            // SAFETY: the client, the name and our queue are alive. The partition's handle is checked,
            // and only our reference to it is released; the forwarding stays.
            unsafe {
                let queue = c::rd_kafka_queue_get_partition(client, name.as_ptr(), partition);
                if queue.is_null() {
                    return Err(KafkaError::MessageConsumption(RDKafkaErrorCode::UnknownPartition));
                }
                c::rd_kafka_queue_forward(queue, self.queue);
                c::rd_kafka_queue_destroy(queue);
            }
        }
        self.consumer.assign(&list)
    }

    /// Moves a partition that has delivered something to another offset. What was fetched of it is dropped.
    pub fn seek(&self, topic: &str, partition: i32, offset: i64) -> KafkaResult<()> {
        self.consumer.seek(topic, partition, Offset::Offset(offset), TIMEOUT)
    }

    /// Waits until there are `most` deliveries or the time is up, and hands each over. Returns how many.
    pub fn drain<E: From<KafkaError>>(
        &mut self,
        most: usize,
        wait: Duration,
        mut each: impl FnMut(Delivery) -> Result<(), E>,
    ) -> Result<usize, E> {
        self.release();
        self.messages.reserve(most);
        // SAFETY: the vector has room for `most` pointers, and librdkafka says how many it wrote.
        unsafe {
            let count =
                c::rd_kafka_consume_batch_queue(self.queue, wait.as_millis() as i32, self.messages.as_mut_ptr(), most);
            self.messages.set_len(count.max(0) as usize);
        }
        for &message in &self.messages {
            // SAFETY: a message lives until `release`, which needs `self` unborrowed.
            let &c::rd_kafka_message_t { err, partition, offset, .. } = unsafe { &*message };
            if err == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
                each(Delivery::Record(Record { partition, offset, message, batch: PhantomData }))?;
            } else if let Some(notice) = notice(err.into(), partition, offset)? {
                each(notice)?;
            }
        }
        let count = self.messages.len();
        self.release();
        Ok(count)
    }

    fn release(&mut self) {
        for message in self.messages.drain(..) {
            // SAFETY: each message came from librdkafka, is destroyed once, and no `Record` borrows it.
            unsafe { c::rd_kafka_message_destroy(message) };
        }
    }
}

/// What a message with an error code says.
#[cold]
fn notice(code: RDKafkaErrorCode, partition: i32, offset: i64) -> KafkaResult<Option<Delivery<'static>>> {
    use RDKafkaErrorCode::{
        BadCompression, BadMessage, InvalidMessage, MessageSizeTooLarge, NotImplemented, PartitionEOF, QueueFull,
    };
    match code {
        PartitionEOF => Ok(Some(Delivery::End { partition, next: offset })),
        BadCompression | BadMessage | InvalidMessage | MessageSizeTooLarge | NotImplemented => {
            Ok(Some(Delivery::Unreadable(UnreadableBatch { partition, offset, cause: code })))
        }
        // The fetch has unpacked as much as it may, and the next one goes on from here.
        QueueFull => Ok(None),
        _ => Err(KafkaError::MessageConsumption(code)),
    }
}

impl<C: ConsumerContext> Drop for BatchConsumer<C> {
    fn drop(&mut self) {
        self.release();
        // SAFETY: the queue is ours, and the client is dropped after this.
        unsafe { c::rd_kafka_queue_destroy(self.queue) };
    }
}

/// A record, borrowed from its batch.
pub struct Record<'a> {
    pub partition: i32,
    pub offset: i64,
    message: *mut c::rd_kafka_message_t,
    batch: PhantomData<&'a c::rd_kafka_message_t>,
}

/// # Safety
/// `start` is null, or points to `length` bytes that live for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

impl Envelope for Record<'_> {
    #[inline]
    fn payload(&self) -> Option<&[u8]> {
        // SAFETY: the message outlives the record, and owns its payload.
        unsafe { bytes((*self.message).payload, (*self.message).len) }
    }

    fn key(&self) -> Option<&[u8]> {
        // SAFETY: the message outlives the record, and owns its key.
        unsafe { bytes((*self.message).key, (*self.message).key_len) }
    }

    fn header(&self, name: &[u8]) -> Option<&[u8]> {
        let mut headers = ptr::null_mut();
        let mut its_name = ptr::null();
        let mut value = ptr::null();
        let mut length = 0;
        let mut found = None;
        let fine = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
        // SAFETY: the message outlives the record and owns its headers. The outputs are read only after success.
        unsafe {
            let mut index = 0;
            let any = c::rd_kafka_message_headers(self.message, &mut headers) == fine;
            while any && c::rd_kafka_header_get_all(headers, index, &mut its_name, &mut value, &mut length) == fine {
                if std::ffi::CStr::from_ptr(its_name).to_bytes() == name {
                    found = bytes(value, length);
                }
                index += 1;
            }
        }
        found
    }

    fn timestamp(&self) -> Option<Millis> {
        // SAFETY: the message outlives the record, and the timestamp's type may be left unasked.
        Some(unsafe { c::rd_kafka_message_timestamp(self.message, ptr::null_mut()) }).filter(|&time| time > 0)
    }
}
