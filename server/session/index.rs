//! Grows the index by one entry at a time: resolves links, mends broken ones, and keeps the position and totals.

use std::sync::Arc;

use super::{
    Bodies, EntryId, Flavor, Header, Ix, Kind, Label, ModelRef, Node, Problem, Session, Span,
    calls::{IndexedCall, ProjectPath},
    scan::{Link, Parent, Record},
};
use crate::text::{one_line, stable_hash};

/// A file with more is damaged throughout, and the rest would say nothing new.
const MAX_PROBLEMS: usize = 1000;

impl Session {
    pub fn new(header: Header, bodies: Arc<dyn Bodies>) -> Self {
        Self {
            header,
            bodies,
            nodes: Vec::new(),
            position: None,
            name: None,
            labels: Default::default(),
            totals: Default::default(),
            problems: Vec::new(),
            ids: Default::default(),
            models: Vec::new(),
            thinking_levels: Default::default(),
            anchors: Default::default(),
            attempt_ends: Vec::new(),
            calls: Vec::new(),
            call_places: Default::default(),
        }
    }

    pub fn report(&mut self, line: u64, message: impl Into<String>) {
        match self.problems.len() {
            ..MAX_PROBLEMS => self.problems.push(Problem { line, message: message.into() }),
            MAX_PROBLEMS => self.problems.push(Problem { line, message: "More problems follow.".into() }),
            _ => {}
        }
    }

    pub fn push(&mut self, mut record: Record, span: Span, line: u64) {
        let ix = Ix(self.nodes.len() as u32);
        let twin = record.id.as_ref().and_then(|id| self.lookup(id));
        if twin.is_some_and(|twin| self.repeats(twin, &record, span)) {
            return self.report(line, "The line repeats an earlier entry.");
        }
        let (parent, bridged) = self.resolve_parent(&record, line);
        if let Some(twin) = twin {
            self.report(line, format!("An earlier entry has the id {} too; both were kept.", self[twin].id));
            self.rename(twin);
        }
        let relinked = bridged || record.id.is_none();
        if record.id.is_none() && self.header.version > 1 {
            self.report(line, "The entry has no id.");
        }
        let mut node = Node {
            id: record.id.take().unwrap_or_else(|| self.derived_id(ix)),
            parent,
            kind: record.kind,
            flavor: record.flavor,
            span,
            time: record.time.unwrap_or_default(),
            link: None,
            cost: record.usage.map_or(0.0, |usage| usage.cost.total),
            tokens: record.usage.map_or(0, |usage| u32::try_from(usage.context_tokens()).unwrap_or(u32::MAX)),
            model: record.model.as_ref().map(|(provider, id)| self.intern(provider, id)),
            attempt: record.attempt,
            call: None,
            relinked,
        };
        self.ids.insert(node.id.clone(), ix);
        node.link = match &record.link {
            Link::None => None,
            Link::Entry(id) => self.lookup(id),
            Link::Ordinal(ordinal) => ordinal.checked_sub(1).filter(|&at| at <= ix.at()).map(|at| Ix(at as u32)),
            Link::Call(hash) => self.call_places.get(hash).map(|&place| {
                node.call = Some(place);
                self.calls[place as usize].caller
            }),
        };
        self.nodes.push(node);
        self.count(&record);
        self.apply(ix, record);
    }

    fn repeats(&self, twin: Ix, record: &Record, span: Span) -> bool {
        let twin = &self[twin];
        let has_same_bytes = || self.bodies.read(span).is_ok_and(|new| self.bodies.read(twin.span).ok() == Some(new));
        record.kind == Kind::Damaged || (twin.span.len == span.len && has_same_bytes())
    }

    /// The parent, and whether it had to be guessed.
    fn resolve_parent(&mut self, record: &Record, line: u64) -> (Option<Ix>, bool) {
        match &record.parent {
            Parent::Root => return (None, false),
            Parent::Id(id) => match self.lookup(id) {
                Some(parent) => return (Some(parent), false),
                None => {
                    self.report(line, format!("Its parent {id} is on no earlier line; it follows the entry above."))
                }
            },
            Parent::Unstated if self.header.version > 1 && !self.nodes.is_empty() => {
                self.report(line, "The entry names no parent; it follows the entry above.");
            }
            Parent::Unstated => {}
        }
        (self.all().rev().find(|&ix| self[ix].kind != Kind::Damaged), true)
    }

    /// Pi resolves a shared id to the later entry, so the earlier one gives it up.
    fn rename(&mut self, ix: Ix) {
        let id = self.derived_id(ix);
        self.ids.insert(id.clone(), ix);
        let node = &mut self.nodes[ix.at()];
        (node.id, node.relinked) = (id, true);
    }

    /// The same on every read, and different for each entry, because the multiplier is odd.
    fn derived_id(&self, ix: Ix) -> EntryId {
        let seed = stable_hash(self.header.id.as_bytes()) as u32;
        let mut id = format!("{:08x}", seed.wrapping_add(ix.0).wrapping_mul(0x9e37_79b1));
        while self.ids.contains_key(id.as_str()) {
            id.push('0');
        }
        id.as_str().into()
    }

    fn intern(&mut self, provider: &str, model_id: &str) -> u32 {
        // Only the latest are searched, so that a file with a new model on every line still opens in linear time.
        let mut recent = self.models.iter().enumerate().rev().take(32);
        let known = recent.find(|(_, model)| model.provider == provider && model.model_id == model_id);
        known.map(|(at, _)| at).unwrap_or_else(|| {
            self.models.push(ModelRef { provider: provider.into(), model_id: model_id.into() });
            self.models.len() - 1
        }) as u32
    }

    fn count(&mut self, record: &Record) {
        let totals = &mut self.totals;
        totals.messages += u64::from(record.is_message);
        totals.user_messages += u64::from(record.kind == Kind::User);
        totals.assistant_messages += u64::from(record.kind == Kind::Assistant);
        totals.tool_results += u64::from(record.kind == Kind::ToolResult);
        totals.tool_calls += if record.kind == Kind::Assistant { record.calls.len() as u64 } else { 0 };
        totals.usage += record.usage.unwrap_or_default();
    }

    fn apply(&mut self, ix: Ix, record: Record) {
        for call in record.calls {
            let path = call.path.map(|path| ProjectPath::new(&path, &self.header.cwd));
            if record.kind == Kind::Assistant {
                self.call_places.insert(stable_hash(call.id.as_bytes()), self.calls.len() as u32);
            }
            let span = Span { offset: self[ix].span.offset + call.range.start as u64, len: call.range.len() as u32 };
            self.calls.push(IndexedCall { id: call.id, caller: ix, kind: call.kind, path, span });
        }
        let Node { kind, link, time, parent, .. } = self[ix];
        match (kind, link, record.value) {
            (Kind::Name, _, name) => self.name = name,
            (Kind::ThinkingChange, _, Some(level)) => {
                drop(self.thinking_levels.insert(ix, one_line(level.chars(), 160)))
            }
            (Kind::Custom, ..) if record.flavor == Flavor::EndsAttempt => self.attempt_ends.push(ix),
            (Kind::Position | Kind::Damaged, ..) => drop(self.anchors.insert(ix, self.anchor(parent))),
            (Kind::Label, Some(target), Some(text)) => drop(self.labels.insert(target, Label { text, time })),
            (Kind::Label, Some(target), None) => drop(self.labels.remove(&target)),
            _ => {}
        }
        // An idle Pi records cache warming under the leaf that it last knew, which says nothing of where the user is.
        let stale = kind == Kind::Usage && self.anchor(parent) != self.position;
        if !stale && kind != Kind::Damaged {
            self.position = self.anchor(Some(ix));
        }
    }

    /// Whether Pi, which takes the last entry, would resume at `leaf`.
    pub fn file_ends_at(&self, leaf: Option<Ix>) -> bool {
        let last = self.all().next_back();
        last.is_none_or(|ix| self[ix].kind != Kind::Damaged) && self.anchor(last) == leaf
    }
}
