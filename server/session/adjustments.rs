//! Adjustments: changes of the model, of the thinking level and of the context. One holds until the user goes back
//! past the turn in which it was made.

use foldhash::HashSet;

use super::{Ix, Kind, Session, new_entry::NewEntry};
use crate::error::Result;

impl Kind {
    pub fn is_adjustment(self) -> bool {
        matches!(self, Self::ModelChange | Self::ThinkingChange | Self::ContextEdit)
    }
}

impl Session {
    /// The last adjustment that follows `leaf` with nothing said in between, or else `leaf`.
    pub fn with_adjustments(&self, leaf: Option<Ix>) -> Option<Ix> {
        if leaf == self.position {
            return leaf;
        }
        let (mut reached, mut last) = (HashSet::from_iter([leaf]), leaf);
        for ix in self.all().skip(leaf.map_or(0, |leaf| leaf.at() + 1)) {
            // An attempt's model is its own.
            if !self[ix].kind.is_conversation() && !self[ix].is_of_attempt() && reached.contains(&self[ix].parent) {
                reached.insert(Some(ix));
                last = if self[ix].kind.is_adjustment() { Some(ix) } else { last };
            }
        }
        last
    }

    /// For a move to a step of a turn: copies of the adjustments that were made later in that turn.
    pub fn adjustments_left_below(&self, step: Ix) -> Result<Vec<NewEntry>> {
        if !self[step].kind.is_answer() {
            return Ok(Vec::new());
        }
        let end = self.with_adjustments(self.turn(step).last().copied());
        let destination = self.destination(step);
        // One that is older than the destination was copied there, or overruled, at an earlier visit.
        let applies = |&ix: &Ix| {
            self[ix].kind.is_adjustment() && Some(ix) > destination && self[ix].link.is_none_or(|target| target <= step)
        };
        let left = self.only_on(end, Some(step)).into_iter().filter(applies);
        left.map(|ix| Ok(NewEntry::copy_of_adjustment(self[ix].kind, self.entry(ix)?))).collect()
    }
}
