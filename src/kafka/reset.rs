//! Starts a monitor again, with nothing of its past but a higher generation.

use super::cluster::Cluster;
use super::control::{Checkpoint, SETUP, Setup};
use super::estimate::STAGE;
use super::reader::Reader;
use super::snapshot::Loaded;
use super::topics;
use super::transaction::{Outgoing, Transactor};
use crate::engine::batch::Feed;
use crate::formats::wire::Envelope;
use crate::model::classes::Classes;
use crate::model::settings::{Monitor, Start};
use crate::stored;

/// Fails if any instance is in one of the monitor's groups.
pub fn require_stopped(cluster: &Cluster, monitor: &str) -> anyhow::Result<()> {
    for stage in Feed::ALL.iter().map(|feed| feed.word()).chain([STAGE]) {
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
    let (names, name) = (&cluster.connection.names, &monitor.name);
    require_stopped(cluster, name)?;
    topics::ensure(cluster, name)?;
    let transactor = Transactor::new(&cluster.connection, &names.own(name, STAGE), "")?;

    // A reset is the cure for records that cannot be read, so it passes over them.
    let (control, state, mut generation) = (names.control(name), names.state(name), 0);
    Reader::whole(cluster, &control)?.catch_up(cluster, |record| {
        let setup = record.payload().and_then(|value| stored::decode::<stored::Setup>(value).ok());
        generation = generation
            .max(setup.filter(|_| record.key() == Some(SETUP.as_bytes())).map_or(1, |setup| setup.generation + 1));
        Ok(())
    })?;
    let mut loaded = Loaded::default();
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
