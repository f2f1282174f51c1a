//! Asks for a topic's id and end offsets twice a second, away from the stage, which must not wait for a broker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::ensure;
use parking_lot::Mutex;

use crate::engine::batch::may_be_same_topic;
use crate::engine::ingest::Ends;
use crate::kafka::client::cluster::{Cluster, Edge};
use crate::kafka::stop::Stop;
use crate::kafka::wall_clock::now;

const INTERVAL: Duration = Duration::from_millis(500);

pub struct TopicWatch(Arc<Watched>);

struct Watched {
    cluster: Arc<Cluster>,
    topic: String,
    id: Option<u128>,
    ends: Mutex<Ends>,
    /// Whether the topic has been deleted, or its name is now another's.
    is_gone: AtomicBool,
    stop: Stop,
}

impl TopicWatch {
    /// Fails unless the first query succeeds.
    pub fn start(cluster: Arc<Cluster>, topic: &str) -> anyhow::Result<Self> {
        let watched = Arc::new(Watched {
            id: cluster.topic_id(topic)?,
            cluster,
            topic: topic.into(),
            ends: Mutex::default(),
            is_gone: AtomicBool::new(false),
            stop: Stop::default(),
        });
        watched.refresh()?;
        let watch = Self(watched.clone());
        std::thread::spawn(move || {
            while watched.stop.sleep(INTERVAL) {
                // An old answer stays old, so no partition becomes idle while the broker is away.
                if let Err(error) = watched.refresh() {
                    tracing::debug!(topic = watched.topic, %error, "cannot ask for the end offsets");
                }
            }
        });
        Ok(watch)
    }

    /// The id of the topic that had the name when the watch began.
    pub fn topic_id(&self) -> Option<u128> {
        self.0.id
    }

    /// The latest ends of that topic.
    pub fn ends(&self) -> Ends {
        self.0.ends.lock().clone()
    }

    /// Fails if that topic has been seen to be gone.
    pub fn require_present(&self) -> anyhow::Result<()> {
        self.0.require_present()
    }

    /// Asks Kafka now. Success shows that all that was read under the name so far was of that topic.
    pub fn confirm(&self) -> anyhow::Result<()> {
        self.0.confirm()
    }
}

impl Drop for TopicWatch {
    fn drop(&mut self) {
        self.0.stop.signal();
    }
}

impl Watched {
    fn refresh(&self) -> anyhow::Result<()> {
        let asked = now();
        let Some(partitions) = self.cluster.partitions(&self.topic)? else {
            self.is_gone.store(true, Ordering::Relaxed);
            return self.require_present();
        };
        let offsets = self.cluster.try_offsets(&self.topic, partitions, Edge::End);
        self.confirm()?;
        *self.ends.lock() = Ends { asked, offsets: offsets? };
        Ok(())
    }

    fn confirm(&self) -> anyhow::Result<()> {
        if !may_be_same_topic(self.id, self.cluster.topic_id(&self.topic)?) {
            self.is_gone.store(true, Ordering::Relaxed);
        }
        self.require_present()
    }

    fn require_present(&self) -> anyhow::Result<()> {
        ensure!(!self.is_gone.load(Ordering::Relaxed), "the topic {} was deleted while it was read", self.topic);
        Ok(())
    }
}
