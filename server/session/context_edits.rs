//! The entries that omit, replace or restore others. A tool call and its results go together, since providers refuse a
//! result whose call they were not sent.

use super::{
    Ix, Kind,
    context::{Context, ContextStatus, replacement_content},
    new_entry::NewEntry,
};
use crate::error::Result;

impl Context<'_> {
    pub fn omit(&self, entries: &[Ix]) -> Vec<NewEntry> {
        let mut all = [entries, &self.results_of(entries)].concat();
        all.retain(|&ix| self.status(ix) != Some(ContextStatus::Omitted));
        all.sort_unstable();
        all.dedup();
        all.into_iter().map(|ix| NewEntry::context_edit(&self.session[ix].id, None)).collect()
    }

    /// A reply that is replaced by a text has no calls any more.
    pub fn replace(&self, entry: Ix, text: String) -> Result<Vec<NewEntry>> {
        let node = &self.session[entry];
        let mut edits = self.originals(self.caller_of(entry))?;
        edits.push(NewEntry::context_edit(&node.id, Some(replacement_content(node.kind, text.into()))));
        edits.extend(self.omit(&self.results_of(&[entry])));
        Ok(edits)
    }

    pub fn restore(&self, entries: &[Ix]) -> Result<Vec<NewEntry>> {
        let callers = entries.iter().filter_map(|&ix| self.caller_of(ix));
        let mut all: Vec<Ix> = entries.iter().copied().chain(callers).collect();
        // A result that was omitted before its call stays out.
        let went_with_call = |&result: &Ix| {
            let edit_of_call = self.caller_of(result).and_then(|caller| self.edit_of(caller));
            edit_of_call.is_some() && self.edit_of(result) > edit_of_call
        };
        all.extend(self.results_of(entries).into_iter().filter(went_with_call));
        all.sort_unstable();
        all.dedup();
        self.originals(all)
    }

    /// For a session in which another program has omitted a call alone.
    pub fn omit_results_without_call(&self) -> Vec<NewEntry> {
        let is_alone = |&ix: &Ix| {
            let lacks_call = self.caller_of(ix).is_some_and(|caller| self.status(caller).is_some());
            lacks_call && self.status(ix) != Some(ContextStatus::Omitted)
        };
        self.omit(&Vec::from_iter(self.entries.iter().copied().filter(is_alone)))
    }

    fn originals(&self, entries: impl IntoIterator<Item = Ix>) -> Result<Vec<NewEntry>> {
        let mut edits = Vec::new();
        for ix in entries.into_iter().filter(|&ix| self.status(ix).is_some()) {
            let original = self.session.messages_of(ix)?.pop();
            edits.extend(original.map(|it| NewEntry::restore(&self.session[ix].id, it["content"].clone())));
        }
        Ok(edits)
    }

    fn caller_of(&self, result: Ix) -> Option<Ix> {
        let call = self.session.call_of(result).filter(|_| self.session[result].kind == Kind::ToolResult)?;
        Some(call.caller).filter(|&caller| self.contains(caller))
    }

    fn results_of(&self, replies: &[Ix]) -> Vec<Ix> {
        let replies: foldhash::HashSet<_> = replies.iter().collect();
        let answers = |&ix: &Ix| self.caller_of(ix).is_some_and(|caller| replies.contains(&caller));
        self.entries.iter().copied().filter(answers).collect()
    }
}
