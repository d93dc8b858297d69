//! The lines of a copy: fork, clone, repair, export and the upgrade of an old file. Pi opens each of them whole.

use foldhash::{HashMap, HashSet};

use super::{
    EntryId, FORMAT, Ix, Kind, Session,
    json::{self, Patch},
    new_entry::NewEntry,
    time,
};
use crate::error::Result;

/// What to copy.
#[derive(Clone, Copy)]
pub enum Extent {
    Tree,
    Branch(Option<Ix>),
}

impl Session {
    /// Calls `write` with each line of the copy, but for its header.
    pub fn copy(&self, extent: Extent, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        match extent {
            Extent::Tree => self.copy_tree(write),
            Extent::Branch(leaf) => self.copy_branch(leaf, write),
        }
    }

    pub fn has_conversation_in(&self, extent: Extent) -> bool {
        match extent {
            Extent::Tree => self.has_conversation(),
            Extent::Branch(leaf) => self.ancestry(leaf).any(|ix| self[ix].kind.is_worth_a_file()),
        }
    }

    fn copy_tree(&self, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        for ix in self.all() {
            write(&json::line(&self.mended(ix)?))?;
        }
        if self.file_ends_at(self.position) {
            return Ok(());
        }
        write(&NewEntry::position().line(&self.fresh_id(), self.id(self.position).as_ref(), time::now()))
    }

    /// Labels, markers and placeholders leave the chain, and a boundary at one of them moves to the next entry.
    /// The labels that hold now come last.
    fn copy_branch(&self, leaf: Option<Ix>, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let (mut kept, mut dropped, mut successors) = (Vec::new(), Vec::new(), HashMap::default());
        for ix in self.branch(leaf) {
            if matches!(self[ix].kind, Kind::Label | Kind::Position | Kind::Damaged) {
                dropped.push(ix);
                continue;
            }
            successors.extend(dropped.drain(..).map(|gone| (gone, ix)));
            let link = self[ix].link.map(|link| successors.get(&link).copied().unwrap_or(link));
            write(&json::line(&self.relinked(ix, kept.last().copied(), link)?))?;
            kept.push(ix);
        }
        let mut parent = self.id(kept.last().copied());
        let mut used = HashSet::<EntryId>::default();
        for (ix, label) in kept.iter().filter_map(|ix| Some((*ix, self.labels.get(ix)?))) {
            let id = std::iter::repeat_with(|| self.fresh_id()).find(|id| used.insert(id.clone()));
            if let Some(id) = &id {
                write(&NewEntry::label(&self[ix].id, Some(&label.text)).line(id, parent.as_ref(), label.time))?;
            }
            parent = id;
        }
        Ok(())
    }

    pub(super) fn is_as_stored(&self, ix: Ix) -> bool {
        let node = &self[ix];
        let renamed = |other: Option<Ix>| other.is_some_and(|other| self[other].relinked);
        self.header.version == FORMAT
            && node.kind != Kind::Damaged
            && !(node.relinked || renamed(node.parent) || renamed(node.link))
    }

    /// The entry's JSON with the links that the index has for it.
    pub(super) fn mended(&self, ix: Ix) -> Result<String> {
        self.relinked(ix, self[ix].parent, self[ix].link)
    }

    fn relinked(&self, ix: Ix, parent: Option<Ix>, link: Option<Ix>) -> Result<String> {
        let node = &self[ix];
        let stored = String::from_utf8_lossy(&self.bytes(ix)?).into_owned();
        if self.is_as_stored(ix) && (parent, link) == (node.parent, node.link) {
            return Ok(stored);
        }
        if node.kind == Kind::Damaged {
            let remains = serde_json::json!({ "customType": "pitree.damaged", "data": { "text": stored } });
            let line = NewEntry::new("custom", remains).line(&node.id, self.id(parent).as_ref(), self.header.created);
            return Ok(line.trim_end().to_owned());
        }
        let patch = || {
            let mut entry = Patch::new(&stored)?;
            entry.set("id", &node.id)?;
            entry.set("parentId", &self.id(parent))?;
            match (node.kind, self.id(link)) {
                (Kind::Compaction, Some(first_kept)) => {
                    entry.remove("firstKeptEntryIndex");
                    entry.set("firstKeptEntryId", &first_kept)?;
                }
                (Kind::Label | Kind::ContextEdit, Some(target)) => entry.set("targetId", &target)?,
                (Kind::CustomMessage, _) => {
                    // Format 2 called the role `hookMessage`.
                    if let Some(mut message) = entry.get("message").map(Patch::new).transpose()? {
                        message.set("role", &"custom")?;
                        entry.set("message", &message.finish()?)?;
                    }
                }
                _ => {}
            }
            entry.finish()
        };
        patch().map(|raw| raw.get().to_owned()).map_err(|cause| self.unreadable(ix, &cause))
    }
}
