//! Starts a monitor again, with nothing of its past but a higher generation.

use super::control::{Checkpoint, SETUP, Setup};
use super::snapshot::LatestValues;
use super::topics;
use crate::engine::batch::Feed;
use crate::formats::envelope::Envelope;
use crate::kafka::client::cluster::Cluster;
use crate::kafka::client::names::ESTIMATE;
use crate::kafka::client::reader::Reader;
use crate::kafka::client::transaction::{Outgoing, Transactor};
use crate::model::classes::Classes;
use crate::model::settings::{Monitor, Start};
use crate::stored;

/// Fails if any instance is in one of the monitor's groups.
pub fn require_stopped(cluster: &Cluster, monitor: &str) -> anyhow::Result<()> {
    for stage in Feed::ALL.iter().map(|feed| feed.word()).chain([ESTIMATE]) {
        let members = cluster.members(&cluster.connection.names.own(monitor, stage))?;
        anyhow::ensure!(
            members == 0,
            "the monitor {monitor} is running on {members} instance(s); stop them first. One that crashed counts for 15 s more"
        );
    }
    Ok(())
}

/// Drops the monitor's state and records a new setup, in one transaction. Returns the new generation.
pub fn reset(cluster: &Cluster, monitor: &Monitor, classes: &Classes, start: Start) -> anyhow::Result<u32> {
    let names = &cluster.connection.names;
    let name = &monitor.name;
    require_stopped(cluster, name)?;
    topics::ensure(cluster, name)?;
    let transactor = Transactor::new(&cluster.connection, &names.own(name, ESTIMATE), "")?;

    let control = names.control(name);
    let state = names.state(name);
    let generation = next_generation(cluster, &control)?;
    let mut loaded = LatestValues::default();
    Reader::whole(cluster, &state)?.catch_up(cluster, |record| {
        loaded.take(record.key().unwrap_or_default(), record.payload().map(|_| &[][..]));
        Ok(())
    })?;

    let setup = Setup::new(cluster, monitor, classes, start, generation)?;
    let checkpoint = Checkpoint { setup_id: setup.id, position: setup.first_pane_offset, ..Checkpoint::default() };
    let mut records: Vec<_> =
        loaded.into_keys().map(|key| Outgoing { key: Some(key), ..Outgoing::own(&state, None, None) }).collect();
    records.extend([setup.record(&control), checkpoint.record(&control)]);
    transactor.commit(records, None)?;
    Ok(generation)
}

/// A reset is the cure for records that cannot be read, so such a record only shows that there was a generation.
fn next_generation(cluster: &Cluster, control: &str) -> anyhow::Result<u32> {
    let mut next = 0;
    Reader::whole(cluster, control)?.catch_up(cluster, |record| {
        next = next.max(1);
        if record.key() == Some(SETUP.as_bytes())
            && let Ok(setup) = stored::decode::<stored::Setup>(record.payload().unwrap_or_default())
        {
            next = next.max(setup.generation + 1);
        }
        Ok(())
    })?;
    Ok(next)
}
