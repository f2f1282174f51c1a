//! Where an instance takes up the partitions that it has been given.

use std::collections::BTreeMap;

use anyhow::Context as _;

use super::route::Route;
use crate::engine::batch::may_be_same_topic;
use crate::engine::ingest::Bookmark;
use crate::kafka::client::cluster::Edge;
use crate::kafka::client::member::Member;
use crate::kafka::session::positions::{self, Summarised};
use crate::kafka::session::vitals::Tally;
use crate::kafka::state::control::Control;

#[derive(Default)]
pub struct Resumption {
    pub bookmarks: Vec<Bookmark>,
    /// The partitions that have lost records, each with the offset at which it goes on.
    pub losses: Vec<(i32, i64)>,
    pub tally: Tally,
}

/// The bookmark of each partition: from the group's offsets, or where those are gone, from the summaries that were
/// written. A topic that was made again is read from its start. What was lost is reported and passed over.
pub fn resume(
    route: &Route,
    member: &Member,
    control: &mut Control,
    topic_id: Option<u128>,
    owned: &[i32],
) -> anyhow::Result<Resumption> {
    let Route { context, topic, .. } = *route;
    let monitor = context.monitor();
    let mut committed = positions::committed(member.inbox.consumer(), topic, owned, context.setup.id)?;
    committed.retain(|bookmark| may_be_same_topic(bookmark.topic_id, topic_id));

    let mut summarised = None;
    if committed.len() < owned.len() {
        control.catch_up(&context.cluster)?;
        let checkpoint = control.recorded.checkpoint(&context.setup);
        summarised = Some(Summarised::read(context, &checkpoint, route.feed, topic_id)?);
    }
    // These are asked for last, so that every position that is known lies before the ends.
    let starts = context.cluster.offsets(topic, Edge::Start)?;
    let ends = context.cluster.offsets(topic, Edge::End)?;

    let mut resumption = Resumption::default();
    let is_recreated = summarised.as_ref().is_some_and(|summarised| is_recreated(summarised, topic_id, &ends));
    let mut offsets = summarised.map(|summarised| summarised.offsets).unwrap_or_default();
    if is_recreated {
        tracing::error!(
            monitor,
            topic,
            "the topic was made again, and is read from its start; what was unread is lost"
        );
        resumption.tally.topics_recreated = 1;
        offsets = BTreeMap::from_iter(owned.iter().map(|&partition| (partition, 0)));
    }

    for &partition in owned {
        let range = starts.get(partition as usize).zip(ends.get(partition as usize));
        let (&start, &end) = range.with_context(|| format!("{topic} has no partition {partition} yet"))?;
        let mut bookmark = match committed.iter().find(|bookmark| bookmark.partition == partition) {
            Some(bookmark) => bookmark.clone(),
            None => {
                Bookmark { partition, next: offsets.get(&partition).copied().unwrap_or(start), ..Bookmark::default() }
            }
        };
        bookmark.topic_id = topic_id;

        let next = bookmark.next;
        if next < start {
            let records = (start - next) as u64;
            tracing::error!(
                monitor,
                topic,
                partition,
                offset = next,
                records,
                "records were deleted before they were read"
            );
            resumption.tally.skipped += records;
        } else if next > end {
            tracing::error!(
                monitor,
                topic,
                partition,
                next,
                end,
                "the partition has lost records that were read; going on from its end"
            );
            bookmark.next = end.max(start);
        }
        if next < start || is_recreated {
            resumption.losses.push((partition, start));
        }
        resumption.bookmarks.push(bookmark);
    }
    Ok(resumption)
}

/// Where an id is lacking, as in state of format 1, the sign is a position that the topic does not reach.
fn is_recreated(summarised: &Summarised, topic_id: Option<u128>, ends: &[i64]) -> bool {
    if summarised.last_topic_id.is_some() && topic_id.is_some() {
        return summarised.last_topic_id != topic_id;
    }
    let mut offsets = summarised.offsets.iter();
    offsets.any(|(&partition, next)| ends.get(partition as usize).is_none_or(|end| next > end))
}
