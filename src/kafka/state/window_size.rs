//! Whether a monitor's window records fit a Kafka message.

use bytesize::ByteSize;

use crate::kafka::client::connection::Connection;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::settings::{Method, Monitor, Task};

/// The fields with a number for each class, besides each method's estimates: `prevalence`, `lower`, `upper`,
/// `trend`, `weights`, `precision` and `recall`.
const FIELDS_BY_CLASS: usize = 7;
/// `cc`, `pcc`, `acc`, `pacc`, `sld` and `auto`.
const UNORDERED_METHODS: usize = 6;
/// A colon, a share with eight decimals, and a comma.
const SHARE_BYTES: usize = 12;
/// A gap's three numbers and five keys. Its two segment values repeat from class to class, and so compress away.
const GAP_BYTES: usize = 80;
/// The key, and the fields that do not grow with the classes.
const FIXED_BYTES: usize = 4_096;

/// Fails if a window record of the whole stream would be larger than a message may be.
pub fn require_fit(connection: &Connection, monitor: &Monitor, classes: &Classes) -> Result<(), Mistake> {
    let quoted = |name: &String| serde_json::Value::from(name.as_str()).to_string().len();
    let names: usize = classes.names().iter().map(quoted).sum();
    let methods = if monitor.estimation.task == Task::Ordinal { Method::ALL.len() } else { UNORDERED_METHODS };
    let shares = (FIELDS_BY_CLASS + methods) * (names + classes.count() * SHARE_BYTES);
    let gaps = monitor.layout.segments.len() * (names + classes.count() * GAP_BYTES);
    let bytes = FIXED_BYTES + shares + gaps;
    let limit = connection.message_bytes();
    if bytes <= limit {
        return Ok(());
    }
    Err(mistake!(
        "a window record of these {} classes would take about {}, and a Kafka message holds {}. Use fewer classes, \
         shorter class names or fewer `segments`; or set `message.max.bytes` under [kafka.properties] to {bytes} or \
         more, and `max.message.bytes` of the topic {} likewise if it exists",
        classes.count(),
        ByteSize::b(bytes as u64).display().si(),
        ByteSize::b(limit as u64).display().si(),
        connection.names.trend(),
    ))
}
