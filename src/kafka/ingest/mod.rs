//! Runs the ingest stage: reads a share of the input, and commits its summaries with its offsets.

mod outbox;
mod pace;
mod rejects;
mod resume;
mod route;
mod share;
mod stall;
mod watch;

use std::time::{Duration, Instant};

use self::outbox::Outbox;
use self::pace::Unread;
use self::route::Route;
use self::share::Share;
use self::watch::TopicWatch;
use crate::engine::batch::Feed;
use crate::kafka::client::cluster::Edge;
use crate::kafka::client::deadline::TimedClose;
use crate::kafka::client::member::{Member, Rebalance};
use crate::kafka::session::{Context, retry_from_commit};
use crate::kafka::state::control::Control;

/// How long the group is served while there is nothing to read.
const WAIT: Duration = Duration::from_millis(50);
/// How often an instance without partitions says what its settings are.
const ANNOUNCE: Duration = Duration::from_secs(5);

/// Ingests one of a monitor's topics until the stop comes.
pub fn run(context: &Context, feed: Feed, topic: &str) -> anyhow::Result<()> {
    let route = Route::new(context, feed, topic);
    // The group fences an instance, so its transactional id only has to be its own.
    let id = format!("{}.{}", route.group, uuid::Uuid::new_v4().simple());
    let mut unread = Unread::default();
    retry_from_commit(route.stage(), &context.vitals, &context.stop, || session(&route, &id, &mut unread)).map(drop)
}

fn session(route: &Route, transactional_id: &str, unread: &mut Unread) -> anyhow::Result<()> {
    let context = route.context;
    let mut control = Control::open(&context.cluster, context.monitor())?;
    await_estimate_after_gap(route, &mut control)?;
    let watch = TopicWatch::start(context.cluster.clone(), route.topic)?;
    let mut member = TimedClose::new(Member::join(&context.cluster.connection, &route.group, route.topic)?);
    let mut outbox = Outbox::new(route, transactional_id, unread)?;
    let mut checkpoint = control.recorded.checkpoint(&context.setup);
    let mut share: Option<Share> = None;
    let mut announced_at = Instant::now();

    while !context.stop.is_signalled() {
        context.beat(route.stage());
        watch.require_present()?;
        let waiting = outbox.unread.is_too_much(checkpoint.position);
        let rebalance = member.poll(if share.is_none() || waiting { WAIT } else { Duration::ZERO })?;
        let rebalanced = rebalance.is_some();
        if let Some(rebalance) = rebalance {
            share = match rebalance {
                Rebalance::Assigned(assignment) => Share::take_up(route, &member, &mut control, &watch, assignment)?,
                Rebalance::Revoked => None,
            };
            context.vitals.lock().stage(route.stage()).note_assignment(share.as_ref().map_or(0, Share::partitions));
        }
        if control.poll()? || rebalanced {
            context.require_setup(control.recorded.setup.as_ref())?;
            checkpoint = control.recorded.checkpoint(&context.setup);
            if let Some(share) = &mut share {
                share.follow(&checkpoint.progress);
            }
        }

        match &mut share {
            Some(share) if waiting => share.show_lag(),
            Some(share) => share.work(&mut member, &mut outbox)?,
            None if route.feed == Feed::Events && announced_at.elapsed() >= ANNOUNCE => {
                outbox.announce_settings()?;
                announced_at = Instant::now();
            }
            None => {}
        }
    }
    match &mut share {
        Some(share) => share.commit(&mut outbox),
        None => Ok(()),
    }
}

/// Waits while the checkpoint lies in a part of the panes topic that has been deleted. The estimate stage judges
/// what was lost by how far ingest had got, so ingest must not move until it has.
fn await_estimate_after_gap(route: &Route, control: &mut Control) -> anyhow::Result<()> {
    let context = route.context;
    let start = context.cluster.offsets(&route.panes, Edge::Start)?[0];
    while control.recorded.checkpoint(&context.setup).position < start {
        anyhow::ensure!(context.stop.sleep(WAIT), "stopped while waiting for the estimate stage");
        context.beat(route.stage());
        control.poll()?;
        context.require_setup(control.recorded.setup.as_ref())?;
    }
    Ok(())
}
