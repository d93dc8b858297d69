//! One conversation: its index, tree, context and rows. No I/O: bodies come through [`Bodies`].

mod adjustments;
pub mod attempts;
pub mod calls;
pub mod compare;
pub mod context;
mod context_edits;
pub mod copy;
pub mod cut;
mod header;
pub mod hidden;
mod index;
pub mod json;
pub mod line;
pub mod message;
pub mod new_entry;
pub mod outline;
pub mod preview;
pub mod query;
pub mod rows;
pub mod scan;
mod shape;
pub mod skill_block;
pub mod system;
#[cfg(test)]
mod tests;
pub mod time;
pub mod title;
pub mod transcript;
pub mod turns;
mod walker;

use std::{borrow::Borrow, fmt, io, sync::Arc};

use compact_str::CompactString;
use foldhash::HashMap;
pub use header::{FORMAT, Header};
use macro_rules_attribute::apply;
pub use message::Usage;
use serde_json::Value;

use crate::error::{Detail, ErrorKind, Result};

/// The `customType` of the entry that records a move.
pub const POSITION_TYPE: &str = "pitree.position";

/// The index of a session. It is cheap to share, and a holder never sees it change.
#[derive(Clone)]
pub struct Session {
    pub header: Header,
    /// In file order. A parent always comes before its children.
    pub nodes: Vec<Node>,
    /// Where the conversation stands; never a marker or a placeholder.
    pub position: Option<Ix>,
    pub name: Option<String>,
    pub labels: HashMap<Ix, Label>,
    pub totals: Totals,
    pub problems: Vec<Problem>,
    ids: HashMap<EntryId, Ix>,
    models: Vec<ModelRef>,
    thinking_levels: HashMap<Ix, String>,
    /// For each marker and placeholder, the entry that it stands for.
    anchors: HashMap<Ix, Option<Ix>>,
    attempt_ends: Vec<Ix>,
    calls: Vec<calls::IndexedCall>,
    /// By the hash of a call's id, its place in `calls`. Some providers reuse ids, so the latest counts.
    call_places: HashMap<u64, u32>,
    bodies: Arc<dyn Bodies>,
}

/// Where the stored bytes of entries come from.
pub trait Bodies: Send + Sync {
    fn read(&self, span: Span) -> io::Result<Vec<u8>>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub offset: u64,
    pub len: u32,
}

/// A node's place in [`Session::nodes`]. It holds only for the snapshot that it came from; keep an [`EntryId`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ix(u32);

#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, ts_rs::TS)]
pub struct EntryId(#[ts(type = "string")] CompactString);

#[derive(Debug, Clone)]
pub struct Node {
    pub id: EntryId,
    pub parent: Option<Ix>,
    pub kind: Kind,
    pub flavor: Flavor,
    pub span: Span,
    pub time: i64,
    /// A compaction's first kept entry, an edit's or a label's target, or the reply that called a tool.
    pub link: Option<Ix>,
    pub cost: f64,
    /// All tokens of the request that made this entry.
    pub tokens: u32,
    /// The number of the attempt that made it, or 0.
    attempt: u16,
    model: Option<u32>,
    /// For a tool result, its call's place in the session's calls.
    call: Option<u32>,
    /// Its id or links are not the stored ones.
    relinked: bool,
}

#[apply(wire_enum)]
pub enum Kind {
    User,
    Assistant,
    ToolResult,
    Bash,
    CustomMessage,
    System,
    Compaction,
    BranchSummary,
    ModelChange,
    ThinkingChange,
    Label,
    Name,
    ContextEdit,
    Custom,
    Position,
    Usage,
    Unknown,
    Damaged,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flavor {
    Plain,
    OnlyCalls,
    Failed,
    Aborted,
    Omits,
    Restores,
    /// A note with `display: false`, which is for the model alone.
    Unshown,
    EndsAttempt,
}

#[derive(Debug, Clone)]
pub struct Label {
    pub text: String,
    pub time: i64,
}

#[apply(wire)]
#[derive(PartialEq)]
pub struct ModelRef {
    pub provider: String,
    pub model_id: String,
}

#[apply(wire)]
#[derive(PartialEq)]
pub struct Problem {
    /// From 1; 0 is the file as a whole.
    pub line: u64,
    pub message: String,
}

/// Sums over every branch, as Pi's `/session` has them.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    pub messages: u64,
    pub user_messages: u64,
    pub assistant_messages: u64,
    pub tool_calls: u64,
    pub tool_results: u64,
    pub usage: Usage,
}

impl Session {
    pub fn find(&self, id: &EntryId) -> Result<Ix> {
        let found = self.lookup(id).or_else(|| self.named_turn(id));
        found.ok_or_else(|| ErrorKind::NotFound.because(format!("This session has no entry \"{id}\".")))
    }

    pub fn lookup(&self, id: &EntryId) -> Option<Ix> {
        self.ids.get(id).copied()
    }

    pub fn id(&self, ix: Option<Ix>) -> Option<EntryId> {
        ix.map(|ix| self[ix].id.clone())
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = Ix> + use<> {
        (0..self.nodes.len() as u32).map(Ix)
    }

    /// From `leaf` up to its root.
    pub fn ancestry(&self, leaf: Option<Ix>) -> impl Iterator<Item = Ix> + Clone {
        std::iter::successors(leaf, |&ix| self[ix].parent)
    }

    /// From the root down to `leaf`.
    pub fn branch(&self, leaf: Option<Ix>) -> Vec<Ix> {
        let mut branch: Vec<Ix> = self.ancestry(leaf).collect();
        branch.reverse();
        branch
    }

    /// The entry that `ix` stands for. Markers stand for their parent, and Pi cannot follow a link to a torn line.
    pub fn anchor(&self, ix: Option<Ix>) -> Option<Ix> {
        self.anchors.get(&ix?).copied().unwrap_or(ix)
    }

    /// The leaf that a client names: `""` is the empty conversation, and none is the position.
    pub fn leaf(&self, id: Option<&EntryId>) -> Result<Option<Ix>> {
        match id {
            None => Ok(self.position),
            Some(id) if id.0.is_empty() => Ok(None),
            Some(id) => Ok(self.anchor(Some(self.find_end(id)?))),
        }
    }

    /// Where selecting `ix` leads: before a prompt, so that it can be sent anew, and otherwise to the entry itself.
    pub fn destination(&self, ix: Ix) -> Option<Ix> {
        self.with_adjustments(self.anchor(if self[ix].kind.is_prompt() { self[ix].parent } else { Some(ix) }))
    }

    pub fn common_ancestor(&self, mut a: Option<Ix>, mut b: Option<Ix>) -> Option<Ix> {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self[(*later)?].parent;
        }
        a
    }

    /// The entries that lead to `leaf` and not to `other`, oldest first.
    pub fn only_on(&self, leaf: Option<Ix>, other: Option<Ix>) -> Vec<Ix> {
        let shared = self.common_ancestor(leaf, other);
        let mut own: Vec<Ix> = self.ancestry(leaf).take_while(|&ix| Some(ix) != shared).collect();
        own.reverse();
        own
    }

    pub fn model_of(&self, ix: Ix) -> Option<&ModelRef> {
        self.models.get(self[ix].model? as usize)
    }

    pub fn model_at(&self, leaf: Option<Ix>) -> Option<&ModelRef> {
        self.ancestry(leaf).find_map(|ix| self.model_of(ix))
    }

    /// The model that was last chosen. If it is a virtual one, replies name the models that it passed them on to.
    pub fn model_selected_at(&self, leaf: Option<Ix>) -> Option<&ModelRef> {
        self.model_of(self.ancestry(leaf).find(|&ix| self[ix].kind == Kind::ModelChange)?)
    }

    pub fn thinking_at(&self, leaf: Option<Ix>) -> Option<&str> {
        let change = self.ancestry(leaf).find(|&ix| self[ix].kind == Kind::ThinkingChange)?;
        self.thinking_levels.get(&change).map(String::as_str)
    }

    pub fn has_conversation(&self) -> bool {
        self.all().any(|ix| self[ix].kind.is_worth_a_file())
    }

    /// The name, or else the gist of the first prompt that has one.
    pub fn title(&self) -> String {
        let prompts = || self.all().filter(|&ix| self[ix].kind == Kind::User).take(title::PROMPTS_TRIED);
        let gist = || prompts().find_map(|ix| self.gist(ix));
        let title = self.name.clone().or_else(gist).or_else(|| prompts().next().map(|ix| self.preview(ix)));
        crate::text::one_line(title.as_deref().unwrap_or("New session").chars(), 80)
    }

    /// What a message says, without what was pasted or attached.
    pub fn gist(&self, message: Ix) -> Option<String> {
        title::of_prompt(&self.bytes(message).ok()?)
    }

    /// Of every call that names a file, relative to the project where they lie inside it.
    pub fn touched_paths(&self) -> impl Iterator<Item = &str> {
        self.calls.iter().filter_map(|call| Some(call.path.as_ref()?.as_str()))
    }

    pub fn bytes(&self, ix: Ix) -> Result<Vec<u8>> {
        self.bodies.read(self[ix].span).map_err(|cause| self.unreadable(ix, &cause))
    }

    /// The entry as format 3 has it.
    pub fn entry(&self, ix: Ix) -> Result<Value> {
        let bytes = if self.is_as_stored(ix) { self.bytes(ix)? } else { self.mended(ix)?.into_bytes() };
        json::parse_entry(&bytes).map_err(|cause| self.unreadable(ix, &cause))
    }

    fn unreadable(&self, ix: Ix, cause: &dyn fmt::Display) -> crate::error::Error {
        let id = &self[ix].id;
        ErrorKind::Io
            .because(format!("Cannot read entry {id} ({cause}). If another program rewrote the file, try again."))
    }
}

impl ModelRef {
    pub fn as_fallback(&self) -> Detail {
        Detail::Fallback { provider: self.provider.clone(), model_id: self.model_id.clone() }
    }
}

impl Kind {
    pub fn is_prompt(self) -> bool {
        matches!(self, Self::User | Self::CustomMessage)
    }

    /// Whether it is part of what was said, as opposed to bookkeeping.
    pub fn is_conversation(self) -> bool {
        use Kind::*;
        matches!(self, User | Assistant | ToolResult | Bash | CustomMessage | Compaction | BranchSummary | Unknown)
    }

    /// Whether Pi lets a `context_edit` target it.
    pub fn is_editable(self) -> bool {
        matches!(self, Self::User | Self::Assistant | Self::ToolResult | Self::CustomMessage)
    }
}

impl std::ops::Index<Ix> for Session {
    type Output = Node;

    fn index(&self, ix: Ix) -> &Node {
        &self.nodes[ix.at()]
    }
}

impl Ix {
    pub fn at(self) -> usize {
        self.0 as usize
    }
}

impl From<&str> for EntryId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl From<String> for EntryId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

impl Borrow<str> for EntryId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.model_id)
    }
}
