//! The tree as flat rows, ready to draw. The terminal, Neovim and the export all draw these.

use std::ops::Range;

use foldhash::HashSet;
use macro_rules_attribute::apply;

use super::{
    EntryId, Flavor, Ix, Kind, Node, Session,
    context::ContextStatus,
    hidden::Hidden,
    shape::Shape,
    time,
    turns::{TurnSummary, Turns, set_days_apart},
};
use crate::text::one_line;

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Filter {
    #[default]
    Default,
    NoTools,
    UserOnly,
    LabeledOnly,
    All,
}

#[derive(Default)]
pub struct View<'a> {
    pub filter: Filter,
    /// From [`Session::matching`].
    pub matches: Option<&'a [bool]>,
    /// It is shown whatever the filter.
    pub also: Option<Ix>,
    /// The branches that are left out.
    pub without: Option<&'a Hidden>,
}

impl View<'_> {
    pub fn shows(&self, session: &Session, ix: Ix) -> bool {
        let node = &session[ix];
        let passes = match self.filter {
            Filter::Default => node.is_said(),
            Filter::NoTools => node.is_said() && node.kind != Kind::ToolResult,
            Filter::UserOnly => node.kind == Kind::User,
            Filter::LabeledOnly => session.labels.contains_key(&ix),
            Filter::All => true,
        };
        let is_found = self.matches.is_none_or(|matches| matches.get(ix.at()) == Some(&true));
        (passes || self.also == Some(ix)) && is_found && !self.leaves_out(ix)
    }

    pub fn leaves_out(&self, ix: Ix) -> bool {
        self.without.is_some_and(|hidden| hidden.contains(ix))
    }

    /// It picks out a few entries, which no folded turn may hide.
    pub fn is_narrow(&self) -> bool {
        self.matches.is_some() || self.filter == Filter::LabeledOnly
    }
}

impl Node {
    /// Whether the default filter shows it.
    fn is_said(&self) -> bool {
        self.is_for_reading() && self.flavor != Flavor::OnlyCalls
    }
}

/// What any tree shows of an entry.
#[apply(wire)]
pub struct TreeEntry {
    pub id: EntryId,
    /// What the row stands for, to give as an `entryId`. With `turns`, that of a prompt names its whole turn.
    pub target: EntryId,
    pub kind: Kind,
    /// Who or what speaks, in a word. Empty for a tool result, whose text names the call.
    pub role: String,
    /// One line, free of control characters.
    pub text: String,
    pub status: Option<Status>,
    /// On the path to the position.
    pub active: bool,
    /// The position, or its nearest ancestor that is shown.
    pub current: bool,
    /// With `current`: this is not the position, which is hidden below it.
    pub position_below: Option<bool>,
    /// The files are here, or at a hidden entry below, and not at the position.
    pub files: Option<bool>,
    /// It is on a branch that the user has hidden.
    pub hidden: Option<bool>,
    pub label: Option<String>,
    pub label_time: Option<String>,
    /// `labelTime`, short and in local time.
    pub label_time_text: Option<String>,
    pub time: String,
    pub model: Option<String>,
    pub cost: Option<f64>,
    pub context: Option<ContextStatus>,
    /// With `turns`, for a prompt, a summary or a compaction. `status` and `cost` are then the turn's.
    pub turn: Option<TurnSummary>,
    /// With `turns`, for a step: the row that it folds into.
    pub turn_id: Option<EntryId>,
}

#[apply(wire_enum)]
pub enum Status {
    Failed,
    Aborted,
}

#[apply(wire)]
pub struct Row {
    #[serde(flatten)]
    pub entry: TreeEntry,
    /// The nearest ancestor that is shown.
    pub parent_id: Option<EntryId>,
    pub depth: u32,
    /// The connectors that go before the marker.
    pub prefix: String,
    /// `◆` the position, `◇` above a position that is hidden, `●` the active path, `○` elsewhere.
    pub marker: String,
    /// How many rows this one hides, when it is folded.
    pub folded: Option<u32>,
    pub segment: Segment,
}

/// A run of rows with no fork in it.
#[apply(wire)]
pub struct Segment {
    /// Its first row, which is the one to fold.
    pub id: EntryId,
    pub start: usize,
    /// The index after its last row.
    pub end: usize,
}

/// The order of all rows. Only the rows that are asked for are made.
pub struct Layout<'a> {
    shape: Shape<'a>,
    /// With the heads of those that are unfolded.
    turns: Option<(Turns<'a>, HashSet<Ix>)>,
    folded: HashSet<Ix>,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    ix: Ix,
    depth: u8,
    leaves_trunk: bool,
    starts_segment: bool,
}

impl<'a> Layout<'a> {
    pub fn new(session: &'a Session, view: &View, folded: &[EntryId]) -> Self {
        Self::of(Shape::new(session, view), folded)
    }

    /// `unfolded` has any entry of each turn whose steps are wanted.
    pub fn by_turns(session: &'a Session, view: &View, folded: &[EntryId], unfolded: impl Iterator<Item = Ix>) -> Self {
        let turns = Turns::new(session, view);
        let open: HashSet<Ix> = match view.is_narrow() {
            true => session.all().filter(|&ix| session[ix].kind.is_head()).collect(),
            false => unfolded.filter_map(|ix| turns.head(ix)).collect(),
        };
        let is_open_step = |ix| turns.head(ix).is_some_and(|head| open.contains(&head)) && view.shows(session, ix);
        let shape = Shape::of(session, |ix| turns.is_at_top(view, ix) || is_open_step(ix), false);
        Self { turns: Some((turns, open)), ..Self::of(shape, folded) }
    }

    fn of(shape: Shape<'a>, folded: &[EntryId]) -> Self {
        let folded: HashSet<Ix> = folded.iter().filter_map(|id| shape.session.lookup(id)).collect();
        let (mut slots, mut pending) = (Vec::new(), Vec::new());
        let queue_children = |pending: &mut Vec<Slot>, parent: Option<Ix>, depth: u8| {
            let Some(trunk) = shape.trunk(parent) else { return };
            let at = pending.len();
            let sides = shape.children(parent).filter(|&child| child != trunk);
            pending.extend(sides.map(|ix| Slot { ix, depth: depth + 1, leaves_trunk: true, starts_segment: true }));
            let starts_segment = parent.is_none() || pending.len() > at;
            pending.push(Slot { ix: trunk, depth, leaves_trunk: false, starts_segment });
            pending[at..].reverse();
        };
        queue_children(&mut pending, None, 0);
        while let Some(slot) = pending.pop() {
            slots.push(slot);
            if !folded.contains(&slot.ix) {
                queue_children(&mut pending, Some(slot.ix), slot.depth);
            }
        }
        Self { shape, turns: None, folded, slots }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The row of `ix`, or of its nearest ancestor that has one.
    pub fn index_of(&self, ix: Option<Ix>) -> Option<usize> {
        let mut shown = self.shape.nearest(ix?)?;
        if !self.folded.is_empty() {
            let ancestors = std::iter::successors(Some(shown), |&ix| self.shape.parent(ix));
            shown = ancestors.filter(|ix| self.folded.contains(ix)).last().unwrap_or(shown);
        }
        self.slots.iter().position(|slot| slot.ix == shown)
    }

    pub fn rows(&self, range: Range<usize>) -> Vec<Row> {
        let session = self.shape.session;
        let current = self.index_of(session.position);
        let mut segment = 0..0;
        let row = |at: usize| {
            if !segment.contains(&at) {
                let start = self.slots[..=at].iter().rposition(|slot| slot.starts_segment).unwrap_or(0);
                let length = self.slots[at + 1..].iter().take_while(|slot| !slot.starts_segment).count();
                segment = start..at + 1 + length;
            }
            let Slot { ix, depth, leaves_trunk, .. } = self.slots[at];
            let turn = self.turns.as_ref().map(|(turns, open)| (turns, open.contains(&ix)));
            let entry = self.shape.tree_entry(ix, current == Some(at), turn);
            let rails = "│ ".repeat(usize::from(depth) - usize::from(leaves_trunk));
            let marker = match (entry.current, entry.active) {
                _ if entry.position_below.is_some() => "◇",
                (true, _) => "◆",
                (_, true) => "●",
                _ => "○",
            };
            Row {
                entry,
                parent_id: session.id(self.shape.parent(ix)),
                depth: depth.into(),
                prefix: if leaves_trunk { rails + "├─" } else { rails },
                marker: marker.into(),
                folded: Some(self.shape.descendants(ix)).filter(|&hidden| hidden > 0 && self.folded.contains(&ix)),
                segment: Segment {
                    id: session[self.slots[segment.start].ix].id.clone(),
                    start: segment.start,
                    end: segment.end,
                },
            }
        };
        let mut rows: Vec<Row> = (range.start..range.end.min(self.len())).map(row).collect();
        let above = self.slots.iter().take(range.start).map(|slot| &session[slot.ix]).rfind(|it| it.kind.is_head());
        set_days_apart(rows.iter_mut().map(|row| &mut row.entry), above.map(|node| node.time));
        rows
    }
}

impl Shape<'_> {
    /// In the turn view it is given the turns, and whether the steps of this one follow it.
    pub fn tree_entry(&self, ix: Ix, current: bool, turns: Option<(&Turns, bool)>) -> TreeEntry {
        let (node, label) = (&self.session[ix], self.session.labels.get(&ix));
        let active = self.active[ix.at()];
        let head = turns.and_then(|(turns, _)| turns.head(ix));
        let turns = turns.filter(|_| node.kind.is_head());
        let hides_position = || {
            let mut hidden = self.session.ancestry(self.session.position).take_while(|&below| below != ix);
            let said = hidden.find(|&below| self.session[below].is_said());
            match turns {
                // The row of a turn stands for all of it.
                Some((turns, false)) => !turns.ends_with(ix, said.unwrap_or(ix)),
                _ => said.is_some(),
            }
        };
        let mut entry = TreeEntry {
            id: node.id.clone(),
            target: node.id.clone(),
            kind: node.kind,
            role: role(node.kind).into(),
            text: self.session.preview(ix),
            status: status(node.flavor),
            active,
            current,
            position_below: (current && hides_position()).then_some(true),
            files: None,
            hidden: None,
            label: label.map(|label| one_line(label.text.chars(), 200)),
            label_time: label.map(|label| time::iso(label.time)),
            label_time_text: label.map(|label| time::local(label.time)),
            time: time::iso(node.time),
            model: self.session.model_of(ix).map(|model| one_line(model.to_string().chars(), 200)),
            cost: Some(node.cost).filter(|&cost| cost > 0.0),
            context: if active { self.context.status(ix) } else { None },
            turn: None,
            turn_id: self.session.id(head.filter(|&head| head != ix)),
        };
        if let Some((turns, open)) = turns {
            turns.summarize(ix, open, &mut entry);
        }
        entry
    }
}

pub fn status(flavor: Flavor) -> Option<Status> {
    match flavor {
        Flavor::Failed => Some(Status::Failed),
        Flavor::Aborted => Some(Status::Aborted),
        _ => None,
    }
}

pub fn role(kind: Kind) -> &'static str {
    match kind {
        Kind::User => "you",
        Kind::Assistant => "pi",
        Kind::ToolResult => "",
        Kind::Bash => "shell",
        Kind::CustomMessage => "note",
        Kind::System => "system",
        Kind::Compaction => "compacted",
        Kind::BranchSummary => "summary",
        Kind::ModelChange => "model",
        Kind::ThinkingChange => "thinking",
        Kind::Label => "label",
        Kind::Name => "name",
        Kind::ContextEdit => "context",
        Kind::Custom => "custom",
        Kind::Position => "position",
        Kind::Usage => "usage",
        Kind::Unknown => "unknown",
        Kind::Damaged => "damaged",
    }
}
