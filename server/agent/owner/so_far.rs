//! What a run has sent and not yet recorded, for a client that comes late.

use macro_rules_attribute::apply;

use crate::agent::{Event, live::LiveItem};

/// `text` and `thinking` events add to it, and a `live` event replaces its list.
#[apply(wire)]
#[derive(Default)]
pub struct SoFar {
    pub text: String,
    pub thinking: String,
    pub live: Vec<LiveItem>,
}

impl SoFar {
    pub(super) fn follow(&mut self, event: &Event) {
        match event {
            Event::Text { delta } => self.text.push_str(delta),
            Event::Thinking { delta } => self.thinking.push_str(delta),
            Event::Live { items } => self.live.clone_from(items),
            Event::Settled | Event::Retry { .. } | Event::End { .. } => {
                self.text.clear();
                self.thinking.clear();
            }
            _ => {}
        }
    }
}
