//! Asks for a topic's id (KIP-516), with librdkafka's `DescribeTopics`, which rdkafka does not wrap.

use std::ffi::CString;
use std::ptr;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;

/// The topic's id, which is 0 on a cluster that has no ids.
pub fn topic_id(client: &Client<impl ClientContext>, topic: &str, wait: Duration) -> Result<u128, RDKafkaErrorCode> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let client = client.native_ptr();
    let millis = wait.as_millis() as i32;
    // SAFETY: the client and the name are alive. The request copies the topics and the options, and holds its own
    // reference to the queue. Each object is destroyed once, and the event only after it has been read.
    unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let options = c::rd_kafka_AdminOptions_new(client, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        c::rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
        let queue = c::rd_kafka_queue_new(client);
        c::rd_kafka_DescribeTopics(client, topics, options, queue);
        c::rd_kafka_AdminOptions_destroy(options);
        c::rd_kafka_TopicCollection_destroy(topics);

        // The request ends itself at its time-out, with an event that says so.
        let event = c::rd_kafka_queue_poll(queue, 2 * millis);
        let mut outcome = Err(RDKafkaErrorCode::OperationTimedOut);
        if !event.is_null() {
            outcome = read_id(event);
            c::rd_kafka_event_destroy(event);
        }
        c::rd_kafka_queue_destroy(queue);
        outcome
    }
}

/// # Safety
/// `event` is a live answer to `DescribeTopics`.
unsafe fn read_id(event: *mut c::rd_kafka_event_t) -> Result<u128, RDKafkaErrorCode> {
    // SAFETY: the event owns all that is reached from it, and each pointer is checked before it is followed.
    unsafe {
        succeeded(c::rd_kafka_event_error(event))?;
        let result = c::rd_kafka_event_DescribeTopics_result(event);
        if result.is_null() {
            return Err(RDKafkaErrorCode::BadMessage);
        }
        let mut count = 0;
        let descriptions = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Err(RDKafkaErrorCode::UnknownTopicOrPartition);
        }
        let error = c::rd_kafka_TopicDescription_error(*descriptions);
        if !error.is_null() {
            succeeded(c::rd_kafka_error_code(error))?;
        }
        let id = c::rd_kafka_TopicDescription_topic_id(*descriptions);
        let high = c::rd_kafka_Uuid_most_significant_bits(id) as u64;
        let low = c::rd_kafka_Uuid_least_significant_bits(id) as u64;
        Ok(u128::from(high) << 64 | u128::from(low))
    }
}

fn succeeded(code: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    match code {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        error => Err(error.into()),
    }
}
