//! A session by turns. Each prompt, summary and compaction heads the steps that follow it, up to the next such head.

use foldhash::{HashMap, HashSet};
use macro_rules_attribute::apply;

use super::{
    EntryId, Ix, Kind, Session,
    rows::{TreeEntry, View, status},
    time,
};
use crate::{error::Result, text::one_line};

/// Before a prompt's id, it names the whole turn.
const WHOLE_TURN: &str = "turn:";

/// More do not fit on a row.
const SHOWN_LABELS: usize = 3;

/// What a row of the turn view says of its whole turn.
#[apply(wire)]
pub struct TurnSummary {
    /// Where to continue after it.
    pub end_id: EntryId,
    /// How many rows it unfolds to.
    pub steps: u32,
    /// In `pi/tree` those rows follow it. In `pi/outline` it is best shown unfolded.
    pub open: bool,
    /// The position is in it.
    pub has_position: bool,
    /// How many branches without a prompt begin among its steps.
    pub branches: u32,
    /// The first few of its steps' labels.
    pub labels: Vec<String>,
    /// How many files it changed, and their lines, as `pi/changes` has them.
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// What it did to git's HEAD, such as `pulled, committed` or `switched to main`.
    pub git: Option<String>,
    /// Why it has no checkpoint, so that its files cannot be restored.
    pub no_checkpoint: Option<String>,
    /// Set with that, unless no turn of the session was ever recorded and a mark would stand on every row.
    pub marked: Option<bool>,
    /// `14:03`, in local time.
    pub clock: String,
    /// `Thu 20 Nov 2025`, unless the turn before it in the list has the same.
    pub day: Option<String>,
}

pub struct Turns<'a> {
    session: &'a Session,
    /// For each entry, itself if it is a head, or else the head that it follows.
    heads: Vec<Option<Ix>>,
    steps: HashMap<Ix, Steps>,
    /// By prompt, the last reply or result.
    ends: HashMap<Ix, Ix>,
}

/// Of one head.
#[derive(Default)]
struct Steps {
    shown: u32,
    branches: u32,
    labelled: Vec<Ix>,
    newest: Option<Ix>,
}

impl Kind {
    /// A session has no file before the first of these.
    pub fn is_worth_a_file(self) -> bool {
        matches!(self, Self::User | Self::Assistant | Self::Bash)
    }

    pub fn is_head(self) -> bool {
        matches!(self, Self::User | Self::Compaction | Self::BranchSummary)
    }

    pub fn is_answer(self) -> bool {
        matches!(self, Self::Assistant | Self::ToolResult)
    }
}

impl Session {
    /// The prompt, if `id` names a whole turn.
    pub fn named_turn(&self, id: &EntryId) -> Option<Ix> {
        self.prompt_of(self.lookup(&id.0.strip_prefix(WHOLE_TURN)?.into())?)
    }

    /// The entry, or all of the turn that `id` names.
    pub fn find_all(&self, id: &EntryId) -> Result<Vec<Ix>> {
        self.named_turn(id).map_or_else(|| Ok(vec![self.find(id)?]), |prompt| Ok(self.turn(prompt)))
    }

    /// The entry, or the last of the turn that `id` names.
    pub fn find_end(&self, id: &EntryId) -> Result<Ix> {
        self.find_all(id)?.pop().map_or_else(|| self.find(id), Ok)
    }

    /// The turn that `entry` is in, from its prompt on. Below `entry` it follows the active branch, or else the
    /// newest.
    pub fn turn(&self, entry: Ix) -> Vec<Ix> {
        let mut inside = HashSet::from_iter([entry]);
        let mut newest = entry;
        for ix in self.all().skip(entry.at() + 1) {
            if self[ix].kind != Kind::User && self[ix].parent.is_some_and(|parent| inside.contains(&parent)) {
                inside.insert(ix);
                newest = if self[ix].kind.is_answer() { ix } else { newest };
            }
        }
        let active = self.ancestry(self.position).find(|ix| inside.contains(ix) && self[*ix].kind.is_conversation());
        self.turn_up_to(active.map_or(newest, |active| self.turn_end(newest, active)))
    }

    /// The active branch counts if it goes on past a fork, and not if the position is merely inside the turn.
    fn turn_end(&self, newest: Ix, active: Ix) -> Ix {
        if self[active].kind.is_answer() && !self.leads_to(active, newest) { active } else { newest }
    }

    pub fn turn_up_to(&self, end: Ix) -> Vec<Ix> {
        self.only_on(Some(end), self.prompt_of(end).and_then(|prompt| self[prompt].parent))
    }

    /// The prompt of the turn that `entry` is in.
    pub fn prompt_of(&self, entry: Ix) -> Option<Ix> {
        self.ancestry(Some(entry)).find(|&ix| self[ix].kind == Kind::User)
    }

    fn leads_to(&self, ancestor: Ix, entry: Ix) -> bool {
        self.ancestry(Some(entry)).find(|&ix| ix <= ancestor) == Some(ancestor)
    }
}

impl<'a> Turns<'a> {
    pub fn new(session: &'a Session, view: &View) -> Self {
        let count = session.nodes.len();
        let (mut heads, mut prompts) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let (mut steps, mut ends) = (HashMap::<Ix, Steps>::default(), HashMap::default());
        // For each entry, the nearest one up that was said, and whether a step goes on from that.
        let (mut said, mut goes_on) = (Vec::with_capacity(count), vec![false; count]);
        for ix in session.all() {
            let node = &session[ix];
            let inherited = |all: &[Option<Ix>]| all[node.parent?.at()];
            let said_before = inherited(&said);
            said.push(if node.kind.is_conversation() { Some(ix) } else { said_before });
            heads.push(if node.kind.is_head() { Some(ix) } else { inherited(&heads) });
            prompts.push(if node.kind == Kind::User { Some(ix) } else { inherited(&prompts) });
            if view.leaves_out(ix) {
                continue;
            }
            if let Some(prompt) = prompts[ix.at()].filter(|_| node.kind.is_answer()) {
                ends.insert(prompt, ix);
            }
            let Some(head) = heads[ix.at()].filter(|&head| head != ix) else { continue };
            let own = steps.entry(head).or_default();
            own.shown += u32::from(view.shows(session, ix));
            own.labelled.extend(session.labels.contains_key(&ix).then_some(ix));
            if let Some(before) = said_before.filter(|_| node.kind.is_conversation()) {
                own.branches += u32::from(std::mem::replace(&mut goes_on[before.at()], true));
                own.newest = Some(ix);
            }
        }
        let mut seen = None;
        for active in session.ancestry(session.position).filter(|&ix| session[ix].kind.is_conversation()) {
            let prompt = prompts[active.at()];
            if std::mem::replace(&mut seen, prompt) != prompt
                && let Some(end) = prompt.and_then(|prompt| ends.get_mut(&prompt))
            {
                *end = session.turn_end(*end, active);
            }
        }
        Self { session, heads, steps, ends }
    }

    pub fn head(&self, ix: Ix) -> Option<Ix> {
        self.heads[ix.at()]
    }

    /// Whether it has a row while all turns are folded. What comes before the first head has no turn to be in.
    pub fn is_at_top(&self, view: &View, ix: Ix) -> bool {
        match self.head(ix) {
            Some(head) if head != ix => false,
            _ => view.shows(self.session, ix) || (view.is_narrow() && self.shown_steps(ix) > 0),
        }
    }

    pub fn shown_steps(&self, head: Ix) -> u32 {
        self.steps.get(&head).map_or(0, |steps| steps.shown)
    }

    /// Whether `entry` is the last that is said, on its way, of what the row of `head` stands for.
    pub fn ends_with(&self, head: Ix, entry: Ix) -> bool {
        let newest = self.steps.get(&head).and_then(|steps| steps.newest).unwrap_or(head);
        self.head(entry) == Some(head) && (entry == newest || !self.session.leads_to(entry, newest))
    }

    /// Makes the row of a head stand for its turn, but for the changes to files, which the index does not have.
    pub fn summarize(&self, head: Ix, open: bool, row: &mut TreeEntry) {
        let (session, steps) = (self.session, self.steps.get(&head));
        let end = self.ends.get(&head).copied().or(steps.and_then(|steps| steps.newest)).unwrap_or(head);
        if session[head].kind == Kind::User {
            row.target = format!("{WHOLE_TURN}{}", row.id).as_str().into();
            let turn = session.turn_up_to(end);
            let last_reply = turn.iter().rfind(|&&ix| session[ix].kind == Kind::Assistant);
            row.status = last_reply.and_then(|&reply| status(session[reply].flavor));
            row.cost = Some(turn.iter().map(|&ix| session[ix].cost).sum()).filter(|&cost| cost > 0.0);
        }
        let labels = steps.into_iter().flat_map(|steps| &steps.labelled).filter_map(|ix| session.labels.get(ix));
        row.turn = Some(TurnSummary {
            end_id: session[end].id.clone(),
            steps: self.shown_steps(head),
            open,
            has_position: session.position.is_some_and(|position| self.head(position) == Some(head)),
            branches: steps.map_or(0, |steps| steps.branches),
            labels: labels.take(SHOWN_LABELS).map(|label| one_line(label.text.chars(), 40)).collect(),
            files: 0,
            added: 0,
            removed: 0,
            git: None,
            no_checkpoint: None,
            marked: None,
            clock: time::clock(session[head].time),
            day: Some(time::day(session[head].time)),
        });
    }
}

/// Leaves each day on the first of its turns. `before` is the time of the turn above `rows`.
pub fn set_days_apart<'a>(rows: impl Iterator<Item = &'a mut TreeEntry>, before: Option<i64>) {
    let mut last = before.map(time::day);
    for turn in rows.filter_map(|row| row.turn.as_mut()) {
        if turn.day == last {
            turn.day = None;
        } else {
            last.clone_from(&turn.day);
        }
    }
}
