//! Hidden branches. A branch is hidden by its last entry, so one that is continued is back in sight by itself.

use std::collections::BTreeSet;

use super::{Ix, Session};

#[derive(Default)]
pub struct Hidden {
    /// Empty if nothing is hidden.
    entries: Vec<bool>,
    pub branches: usize,
}

impl Hidden {
    pub fn contains(&self, ix: Ix) -> bool {
        self.entries.get(ix.at()) == Some(&true)
    }
}

impl Session {
    /// For each entry, whether anything is said below it.
    fn goes_on(&self) -> Vec<bool> {
        let mut goes_on = vec![false; self.nodes.len()];
        for ix in self.all().rev() {
            if let Some(parent) = self[ix].parent {
                goes_on[parent.at()] |= goes_on[ix.at()] || self[ix].kind.is_conversation();
            }
        }
        goes_on
    }

    /// The last entries of the branches that lead through `top`.
    pub fn ends_below(&self, top: Ix) -> Vec<Ix> {
        let (goes_on, mut below) = (self.goes_on(), vec![false; self.nodes.len()]);
        let mut ends = Vec::new();
        for ix in self.all().skip(top.at()) {
            below[ix.at()] = ix == top || self[ix].parent.is_some_and(|parent| below[parent.at()]);
            if below[ix.at()] && !goes_on[ix.at()] && self[ix].kind.is_conversation() {
                ends.push(ix);
            }
        }
        ends
    }

    /// The entries that lead only to `ends`. The active branch is never among them.
    pub fn hidden(&self, ends: &BTreeSet<String>) -> Hidden {
        if ends.is_empty() {
            return Hidden::default();
        }
        let (goes_on, mut in_sight) = (self.goes_on(), vec![false; self.nodes.len()]);
        self.ancestry(self.position).for_each(|ix| in_sight[ix.at()] = true);
        let mut branches = 0;
        for ix in self.all().rev() {
            if self[ix].kind.is_conversation() && !goes_on[ix.at()] {
                in_sight[ix.at()] |= !ends.contains(&*self[ix].id.0);
                branches += usize::from(!in_sight[ix.at()]);
            }
            if let Some(parent) = self[ix].parent {
                in_sight[parent.at()] |= in_sight[ix.at()];
            }
        }
        let mut entries = Vec::<bool>::with_capacity(self.nodes.len());
        for ix in self.all() {
            // Bookkeeping after the last word goes with what it hangs under.
            let is_trailing = !goes_on[ix.at()] && !self[ix].kind.is_conversation();
            let under_hidden = self[ix].parent.is_some_and(|parent| entries[parent.at()]);
            entries.push(if is_trailing { under_hidden } else { !in_sight[ix.at()] });
        }
        Hidden { entries, branches }
    }
}
