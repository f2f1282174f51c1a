//! Runs the estimate stage on the one instance that owns the panes topic: restores its state, then
//! commits records, changed state and its position together.

mod owner;
mod restore;

use std::time::Duration;

use rdkafka::Offset;

use self::owner::Owner;
use crate::kafka::client::deadline::TimedClose;
use crate::kafka::client::member::{Member, Rebalance};
use crate::kafka::client::names::ESTIMATE;
use crate::kafka::session::{Context, retry_from_commit};

/// How long the group is served while another instance estimates.
const STANDBY_WAIT: Duration = Duration::from_millis(100);

/// Takes part in estimating a monitor until the stop comes.
pub fn run(context: &Context) -> anyhow::Result<()> {
    let attempt = || {
        let outcome = session(context);
        context.vitals.lock().board = None;
        outcome
    };
    retry_from_commit(ESTIMATE, &context.vitals, &context.stop, attempt).map(drop)
}

fn session(context: &Context) -> anyhow::Result<()> {
    let group = context.names().own(context.monitor(), ESTIMATE);
    let panes = context.names().panes(context.monitor());
    let mut member = TimedClose::new(Member::join(&context.cluster.connection, &group, &panes)?);
    let mut owner: Option<Owner> = None;
    while !context.stop.is_signalled() {
        context.beat(ESTIMATE);
        if let Some(rebalance) = member.poll(if owner.is_some() { Duration::ZERO } else { STANDBY_WAIT })? {
            owner = None;
            context.vitals.lock().board = None;
            if let Rebalance::Assigned(assignment) = rebalance {
                if assignment.partitions.contains(&0) {
                    owner = Some(Owner::take_over(context, &group, assignment)?);
                } else {
                    context.vitals.lock().unpublished_since = None;
                }
                member.inbox.assign(&panes, owner.as_ref().map(|owner| (0, Offset::Offset(owner.position()))))?;
                context.vitals.lock().stage(ESTIMATE).ready = true;
            }
        }
        if let Some(owner) = &mut owner {
            owner.work(&mut member)?;
        }
    }
    match &mut owner {
        Some(owner) => owner.finish(&mut member),
        None => Ok(()),
    }
}
