//! Asks for a topic's end offsets twice a second, away from the stage, which must not wait for a broker.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::cluster::{Cluster, Edge};
use super::now;
use super::session::Stop;
use crate::engine::ingest::Ends;

pub struct EndWatch {
    latest: Arc<Mutex<Ends>>,
    stop: Arc<Stop>,
}

impl EndWatch {
    /// Fails unless the first query succeeds.
    pub fn start(cluster: Arc<Cluster>, topic: &str) -> anyhow::Result<Self> {
        let topic = topic.to_owned();
        let ask = move || {
            let asked = now();
            anyhow::Ok(Ends { asked, offsets: cluster.try_offsets(&topic, cluster.require(&topic)?, Edge::End)? })
        };
        let watch = Self { latest: Arc::new(Mutex::new(ask()?)), stop: Arc::default() };
        let (latest, stop) = (watch.latest.clone(), watch.stop.clone());
        std::thread::spawn(move || {
            while stop.sleep(Duration::from_millis(500)) {
                // An old answer stays old, so no partition becomes idle while the broker is away.
                ask().into_iter().for_each(|ends| *latest.lock() = ends);
            }
        });
        Ok(watch)
    }

    pub fn latest(&self) -> Ends {
        self.latest.lock().clone()
    }
}

impl Drop for EndWatch {
    fn drop(&mut self) {
        self.stop.signal();
    }
}
