//! All that the server shows.

use std::sync::{Arc, Once};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::history::History;
use crate::kafka::cluster::Cluster;
use crate::kafka::session::vitals::Vitals;
use crate::kafka::stop::Stop;

pub struct Site {
    pub vitals: Vec<Arc<Vitals>>,
    /// By monitor.
    pub histories: IndexMap<String, Mutex<History>>,
    pub cluster: Arc<Cluster>,
    pub stop: Arc<Stop>,
    /// Starts the thread that fills the histories.
    pub following: Once,
}
