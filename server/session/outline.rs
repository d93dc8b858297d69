//! The tree for a widget that nests and cannot page: the active branch flat, other branches inside their first
//! entry, and the old part of a long branch in groups. By turns, a turn's steps are inside it too.

use macro_rules_attribute::apply;

use super::{
    EntryId, Ix, Kind, Session,
    rows::{TreeEntry, View},
    shape::Shape,
    time,
    turns::{Turns, set_days_apart},
};

const GROUP: usize = 200;

#[apply(wire)]
pub struct OutlineItem {
    /// Stable while the session grows. An entry's key is its id.
    pub key: String,
    /// Absent for a group.
    pub entry: Option<TreeEntry>,
    /// What a group covers.
    pub title: Option<String>,
    pub detail: Option<String>,
    /// It starts a branch off the list that it is in.
    pub branch: bool,
    /// How many entries are inside it.
    pub size: u32,
}

const UNFOLDED_STEPS: u32 = 6;

pub struct Outline<'a> {
    top: Shape<'a>,
    /// With the tree of each one's steps.
    turns: Option<(Turns<'a>, Shape<'a>)>,
    /// Its turns are shown unfolded.
    is_narrow: bool,
}

#[derive(Clone, Copy)]
struct Member {
    ix: Ix,
    branch: bool,
}

impl<'a> Outline<'a> {
    pub fn new(session: &'a Session, view: &View) -> Self {
        Self { top: Shape::new(session, view), turns: None, is_narrow: view.is_narrow() }
    }

    pub fn by_turns(session: &'a Session, view: &View) -> Self {
        let turns = Turns::new(session, view);
        let top = Shape::of(session, |ix| turns.is_at_top(view, ix), false);
        let steps = Shape::of(session, |ix| turns.is_at_top(view, ix) || view.shows(session, ix), true);
        Self { top, turns: Some((turns, steps)), is_narrow: view.is_narrow() }
    }

    /// The items under `key`, or at the top.
    pub fn children(&self, key: Option<&str>) -> Vec<OutlineItem> {
        let group = key.and_then(|key| key.strip_prefix("group:")?.split_once(':'));
        let owner = group.map_or(key, |(_, owner)| Some(owner).filter(|id| !id.is_empty()));
        let head = owner.and_then(|id| self.top.session.lookup(&EntryId::from(id)));
        if owner.is_some() && head.is_none() {
            return Vec::new();
        }
        let members = self.members(head);
        let (old, recent) = members.split_at(grouped(members.len()));
        let entries = |members: &[Member]| members.iter().map(|member| self.entry(*member)).collect::<Vec<_>>();
        let mut items: Vec<OutlineItem> = match group {
            Some((number, _)) => {
                number.parse().ok().and_then(|n| old.chunks(GROUP).nth(n)).map(entries).unwrap_or_default()
            }
            None => {
                old.chunks(GROUP).enumerate().map(|(n, it)| self.group(head, n, it)).chain(entries(recent)).collect()
            }
        };
        let above = head.map(|head| self.top.session[head].time);
        set_days_apart(items.iter_mut().filter_map(|item| item.entry.as_mut()), above);
        items
    }

    /// The keys from the top down to `ix`, or to its nearest ancestor that is shown.
    pub fn path(&self, ix: Option<Ix>) -> Vec<String> {
        let mut keys = Vec::new();
        let mut next = self.items_for(ix)[1];
        while let Some(ix) = next {
            let shape = self.shape_of(ix);
            let mut ancestors = std::iter::successors(shape.parent(ix), |&ix| shape.parent(ix));
            next = ancestors.find(|&it| self.is_step(it) != self.is_step(ix) || shape.starts_branch(it));
            let members = self.members(next);
            keys.push(shape.session[ix].id.to_string());
            let at = members.iter().position(|member| member.ix == ix).filter(|&at| at < grouped(members.len()));
            keys.extend(at.map(|at| self.group_key(next, at / GROUP)));
        }
        keys.reverse();
        keys
    }

    /// The items that stand for `ix` while its turn is folded, and while it is not.
    pub fn items_for(&self, ix: Option<Ix>) -> [Option<Ix>; 2] {
        let steps = self.turns.as_ref().map_or(&self.top, |(_, steps)| steps);
        [&self.top, steps].map(|shape| shape.nearest(ix?))
    }

    /// Whether its turn has so many steps that they would push the other turns out of sight.
    fn is_long(&self, ix: Ix) -> bool {
        let steps = |(turns, _): &(Turns, _)| turns.head(ix).map_or(0, |head| turns.shown_steps(head));
        !self.is_narrow && self.turns.as_ref().map_or(0, steps) > UNFOLDED_STEPS
    }

    /// The item that shows the position unless the user unfolds more.
    pub fn position(&self) -> Option<Ix> {
        let position = self.top.session.position;
        self.items_for(position)[0].filter(|&head| self.is_long(head)).or(position)
    }

    fn is_step(&self, ix: Ix) -> bool {
        self.turns.is_some() && self.top.nearest(ix) != Some(ix)
    }

    fn shape_of(&self, ix: Ix) -> &Shape<'a> {
        self.turns.as_ref().filter(|_| self.is_step(ix)).map_or(&self.top, |(_, steps)| steps)
    }

    fn members(&self, head: Option<Ix>) -> Vec<Member> {
        let (Some((turns, steps)), Some(ix)) = (&self.turns, head) else { return self.top.members(head) };
        let mut members = if turns.head(ix).is_some() { steps.members(head) } else { Vec::new() };
        if !self.is_step(ix) && self.top.starts_branch(ix) {
            members.extend(self.top.members(head));
        }
        members
    }

    fn entry(&self, Member { ix, branch }: Member) -> OutlineItem {
        let shape = self.shape_of(ix);
        let current = self.items_for(shape.session.position).contains(&Some(ix));
        let entry = shape.tree_entry(
            ix,
            current,
            self.turns.as_ref().map(|(turns, _)| (turns, (current && !self.is_long(ix)) || self.is_narrow)),
        );
        let size = if branch { shape.descendants(ix) } else { 0 } + entry.turn.as_ref().map_or(0, |turn| turn.steps);
        OutlineItem { key: entry.id.to_string(), entry: Some(entry), title: None, detail: None, branch, size }
    }

    fn group(&self, head: Option<Ix>, number: usize, members: &[Member]) -> OutlineItem {
        let session = self.top.session;
        let start = members.first().map(|first| time::local(session[first.ix].time));
        let prompt = members.iter().find(|it| session[it.ix].kind == Kind::User).map(|it| session.preview(it.ix));
        OutlineItem {
            key: self.group_key(head, number),
            entry: None,
            title: Some(format!("{}–{}", number * GROUP + 1, (number + 1) * GROUP)),
            detail: Some(start.into_iter().chain(prompt).collect::<Vec<_>>().join(" · ")),
            branch: false,
            size: members.len() as u32,
        }
    }

    fn group_key(&self, head: Option<Ix>, number: usize) -> String {
        format!("group:{number}:{}", self.top.session.id(head).map(|id| id.to_string()).unwrap_or_default())
    }
}

impl Shape<'_> {
    fn next(&self, ix: Option<Ix>) -> Option<Ix> {
        self.children(ix).find(|child| self.active[child.at()]).or(self.trunk(ix))
    }

    fn starts_branch(&self, ix: Ix) -> bool {
        self.next(self.parent(ix)) != Some(ix)
    }

    fn members(&self, head: Option<Ix>) -> Vec<Member> {
        let (mut members, mut at) = (Vec::new(), head);
        while let Some(next) = self.next(at) {
            members.extend(self.children(at).filter(|&ix| ix != next).map(|ix| Member { ix, branch: true }));
            members.push(Member { ix: next, branch: false });
            at = Some(next);
        }
        members
    }
}

/// How many of a list's items go into groups: whole groups only, and never the last half group.
fn grouped(count: usize) -> usize {
    count.saturating_sub(GROUP / 2) / GROUP * GROUP
}
