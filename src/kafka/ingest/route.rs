//! What one ingest stage reads, and where it writes.

use crate::engine::batch::Feed;
use crate::kafka::session::Context;

pub struct Route<'a> {
    pub context: &'a Context,
    pub feed: Feed,
    pub topic: &'a str,
    pub group: String,
    pub panes: String,
    pub rejected: String,
}

impl<'a> Route<'a> {
    pub fn new(context: &'a Context, feed: Feed, topic: &'a str) -> Self {
        let names = context.names();
        Self {
            context,
            feed,
            topic,
            group: names.own(context.monitor(), feed.word()),
            panes: names.panes(context.monitor()),
            rejected: names.rejected(),
        }
    }

    /// The stage's name.
    pub fn stage(&self) -> &'static str {
        self.feed.word()
    }
}
