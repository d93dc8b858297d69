//! The tree of the entries that a filter shows: who hangs under whom, and which child carries the trunk on.
//!
//! At a fork one child continues without indenting. It is the one whose subtree needs the most nesting (its Strahler
//! number), and among equals the newest. So depth grows with the logarithm of the number of branches, retries read
//! in the order in which they happened, and nothing depends on the position.

use super::{Ix, Kind, Session, context::Context, rows::View};

pub struct Shape<'a> {
    pub session: &'a Session,
    pub context: Context<'a>,
    /// For each entry, itself if it is shown, or else its nearest ancestor that is.
    nearest: Vec<Option<Ix>>,
    /// One more than the entries: the last is above the roots.
    joints: Vec<Joint>,
    pub active: Vec<bool>,
    /// Each turn is a tree of its own.
    is_cut_at_heads: bool,
}

#[derive(Clone, Copy, Default)]
struct Joint {
    first_child: Option<Ix>,
    next_sibling: Option<Ix>,
    trunk: Option<Ix>,
    nesting: u8,
    tied: bool,
    descendants: u32,
}

impl<'a> Shape<'a> {
    pub fn new(session: &'a Session, view: &View) -> Self {
        Self::of(session, |ix| view.shows(session, ix), false)
    }

    pub fn of(session: &'a Session, shows: impl Fn(Ix) -> bool, is_cut_at_heads: bool) -> Self {
        let count = session.nodes.len();
        let mut nearest: Vec<Option<Ix>> = Vec::with_capacity(count);
        for ix in session.all() {
            nearest.push(if shows(ix) { Some(ix) } else { session[ix].parent.and_then(|parent| nearest[parent.at()]) });
        }
        let mut active = vec![false; count];
        session.ancestry(session.position).for_each(|ix| active[ix.at()] = true);
        let joints = vec![Joint::default(); count + 1];
        let mut shape =
            Self { session, context: session.context(session.position), nearest, joints, active, is_cut_at_heads };
        for ix in session.all().rev() {
            if shape.nearest(ix) == Some(ix) {
                shape.attach(ix);
            }
        }
        shape
    }

    /// Children come after their parent, so going backwards finds every subtree complete.
    fn attach(&mut self, ix: Ix) {
        let own = self.joints[ix.at()];
        // A marker counts for nothing, or a move would reorder the rows of the `all` filter.
        let nesting = (own.nesting + u8::from(own.tied)).max(u8::from(self.session[ix].kind != Kind::Position));
        let slot = self.slot(self.parent(ix));
        let parent = &mut self.joints[slot];
        let next_sibling = parent.first_child.replace(ix);
        parent.descendants += own.descendants + 1;
        if parent.trunk.is_none() || nesting > parent.nesting {
            (parent.trunk, parent.nesting, parent.tied) = (Some(ix), nesting, false);
        } else if nesting == parent.nesting && nesting > 0 {
            parent.tied = true;
        }
        self.joints[ix.at()].next_sibling = next_sibling;
    }

    fn slot(&self, ix: Option<Ix>) -> usize {
        ix.map_or(self.nearest.len(), Ix::at)
    }

    pub fn nearest(&self, ix: Ix) -> Option<Ix> {
        self.nearest[ix.at()]
    }

    pub fn parent(&self, ix: Ix) -> Option<Ix> {
        let node = &self.session[ix];
        self.nearest(node.parent.filter(|_| !(self.is_cut_at_heads && node.kind.is_head()))?)
    }

    /// Oldest first. `None` gives the roots.
    pub fn children(&self, ix: Option<Ix>) -> impl Iterator<Item = Ix> {
        std::iter::successors(self.joints[self.slot(ix)].first_child, |child| self.joints[child.at()].next_sibling)
    }

    pub fn trunk(&self, ix: Option<Ix>) -> Option<Ix> {
        self.joints[self.slot(ix)].trunk
    }

    pub fn descendants(&self, ix: Ix) -> u32 {
        self.joints[ix.at()].descendants
    }
}
