//! The tree for a widget that nests and cannot page: the active branch flat, other branches inside their first
//! entry, and the old part of a long branch in groups.

use macro_rules_attribute::apply;

use super::{
    EntryId, Ix, Kind, Session,
    rows::{TreeEntry, View},
    shape::Shape,
    time,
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

pub struct Outline<'a>(Shape<'a>);

#[derive(Clone, Copy)]
struct Member {
    ix: Ix,
    branch: bool,
}

impl<'a> Outline<'a> {
    pub fn new(session: &'a Session, view: &View) -> Self {
        Self(Shape::new(session, view))
    }

    /// The items under `key`, or at the top.
    pub fn children(&self, key: Option<&str>) -> Vec<OutlineItem> {
        let group = key.and_then(|key| key.strip_prefix("group:")?.split_once(':'));
        let owner = group.map_or(key, |(_, owner)| Some(owner).filter(|id| !id.is_empty()));
        let head = owner.and_then(|id| self.0.session.lookup(&EntryId::from(id)));
        if owner.is_some() && head.is_none() {
            return Vec::new();
        }
        let members = self.members(head);
        let (old, recent) = members.split_at(grouped(members.len()));
        let entries = |members: &[Member]| members.iter().map(|member| self.entry(*member)).collect::<Vec<_>>();
        match group {
            Some((number, _)) => {
                number.parse().ok().and_then(|n| old.chunks(GROUP).nth(n)).map(entries).unwrap_or_default()
            }
            None => {
                old.chunks(GROUP).enumerate().map(|(n, it)| self.group(head, n, it)).chain(entries(recent)).collect()
            }
        }
    }

    /// The keys from the top down to `ix`, or to its nearest ancestor that is shown.
    pub fn path(&self, ix: Option<Ix>) -> Vec<String> {
        let mut keys = Vec::new();
        let mut next = ix.and_then(|ix| self.0.nearest(ix));
        while let Some(ix) = next {
            let mut ancestors = std::iter::successors(self.0.parent(ix), |&ix| self.0.parent(ix));
            next = ancestors.find(|&ancestor| self.next(self.0.parent(ancestor)) != Some(ancestor));
            let members = self.members(next);
            keys.push(self.0.session[ix].id.to_string());
            let at = members.iter().position(|member| member.ix == ix).filter(|&at| at < grouped(members.len()));
            keys.extend(at.map(|at| self.group_key(next, at / GROUP)));
        }
        keys.reverse();
        keys
    }

    fn next(&self, ix: Option<Ix>) -> Option<Ix> {
        self.0.children(ix).find(|child| self.0.active[child.at()]).or(self.0.trunk(ix))
    }

    fn members(&self, head: Option<Ix>) -> Vec<Member> {
        let (mut members, mut at) = (Vec::new(), head);
        while let Some(next) = self.next(at) {
            members.extend(self.0.children(at).filter(|&ix| ix != next).map(|ix| Member { ix, branch: true }));
            members.push(Member { ix: next, branch: false });
            at = Some(next);
        }
        members
    }

    fn entry(&self, Member { ix, branch }: Member) -> OutlineItem {
        let current = self.0.session.position.and_then(|position| self.0.nearest(position)) == Some(ix);
        let entry = self.0.tree_entry(ix, current);
        let size = if branch { self.0.descendants(ix) } else { 0 };
        OutlineItem { key: entry.id.to_string(), entry: Some(entry), title: None, detail: None, branch, size }
    }

    fn group(&self, head: Option<Ix>, number: usize, members: &[Member]) -> OutlineItem {
        let session = self.0.session;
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
        format!("group:{number}:{}", self.0.session.id(head).map(|id| id.to_string()).unwrap_or_default())
    }
}

/// How many of a list's items go into groups: whole groups only, and never the last half group.
fn grouped(count: usize) -> usize {
    count.saturating_sub(GROUP / 2) / GROUP * GROUP
}
