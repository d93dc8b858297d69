//! The lines of a copy: fork, clone, repair, export and the upgrade of an old file. Pi opens each of them whole.

use foldhash::{HashMap, HashSet};

use super::{
    EntryId, FORMAT, Ix, Kind, Session,
    hidden::Hidden,
    json::{self, Patch},
    new_entry::NewEntry,
    time,
};
use crate::error::Result;

/// What to copy.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Tree,
    TreeWithout(&'a Hidden),
    Branch(Option<Ix>),
    /// The same, with the session's name also if that was given on another branch.
    BranchWithName(Option<Ix>),
}

/// The end of a copy that has left entries out.
struct Copied {
    /// The last entry written.
    last: Option<Ix>,
    /// Those that were copied and have a label.
    labelled: Vec<Ix>,
}

impl Session {
    /// Calls `write` with each line of the copy, but for its header.
    pub fn copy(&self, extent: Extent, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        match extent {
            Extent::Tree => self.copy_tree(write),
            Extent::TreeWithout(hidden) => {
                let Copied { last, labelled } = self.copy_some(self.all().filter(|&ix| !hidden.contains(ix)), write)?;
                let leaf = self.kept_above(self.position);
                let mut notes = self.label_notes(&labelled);
                notes.extend(self.name_note(|ix| hidden.contains(ix)));
                if notes.is_empty() && last != leaf {
                    notes.push((NewEntry::position(), time::now()));
                }
                self.write_notes(leaf, notes, write)
            }
            Extent::Branch(leaf) | Extent::BranchWithName(leaf) => {
                let branch = self.branch(leaf);
                let Copied { last, labelled } = self.copy_some(branch.iter().copied(), write)?;
                let mut notes = self.label_notes(&labelled);
                if matches!(extent, Extent::BranchWithName(_)) {
                    notes.extend(self.name_note(|ix| !branch.contains(&ix)));
                }
                self.write_notes(last, notes, write)
            }
        }
    }

    pub fn has_conversation_in(&self, extent: Extent) -> bool {
        match extent {
            Extent::Tree => self.has_conversation(),
            Extent::TreeWithout(hidden) => self.all().any(|ix| self[ix].kind.is_worth_a_file() && !hidden.contains(ix)),
            Extent::Branch(leaf) | Extent::BranchWithName(leaf) => {
                self.ancestry(leaf).any(|ix| self[ix].kind.is_worth_a_file())
            }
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

    /// `entries` holds the parents of all that it holds. Labels, markers and placeholders leave their chains, and a
    /// boundary at one of them moves to the next entry.
    fn copy_some(
        &self,
        entries: impl Iterator<Item = Ix>,
        write: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Copied> {
        let mut copied = Copied { last: None, labelled: Vec::new() };
        let mut stand_ins = HashMap::<Ix, Option<Ix>>::default();
        for ix in entries {
            let parent = self[ix].parent.and_then(|parent| stand_ins.get(&parent).copied().unwrap_or(Some(parent)));
            if self.leaves_chain(ix) {
                stand_ins.insert(ix, parent);
                continue;
            }
            let successor = |gone: Ix| {
                let below = self.ancestry(Some(ix)).take_while(|&above| above > gone);
                below.filter(|&above| !self.leaves_chain(above)).last().unwrap_or(gone)
            };
            let link = self[ix].link.map(|link| if stand_ins.contains_key(&link) { successor(link) } else { link });
            write(&json::line(&self.relinked(ix, parent, link)?))?;
            copied.last = Some(ix);
            copied.labelled.extend(self.labels.contains_key(&ix).then_some(ix));
        }
        Ok(copied)
    }

    fn leaves_chain(&self, ix: Ix) -> bool {
        matches!(self[ix].kind, Kind::Label | Kind::Position | Kind::Damaged)
    }

    fn kept_above(&self, leaf: Option<Ix>) -> Option<Ix> {
        self.ancestry(leaf).find(|&ix| !self.leaves_chain(ix))
    }

    /// The labels that hold now, each with its time.
    fn label_notes(&self, labelled: &[Ix]) -> Vec<(NewEntry, i64)> {
        let note = |ix: &Ix| self.labels.get(ix).map(|it| (NewEntry::label(&self[*ix].id, Some(&it.text)), it.time));
        labelled.iter().filter_map(note).collect()
    }

    /// The session's name once more, if the entry that gave it is left out.
    fn name_note(&self, is_left_out: impl Fn(Ix) -> bool) -> Option<(NewEntry, i64)> {
        let named = self.all().rfind(|&ix| self[ix].kind == Kind::Name).filter(|&ix| is_left_out(ix))?;
        Some((NewEntry::name(self.name.as_deref().unwrap_or_default()), self[named].time))
    }

    fn write_notes(
        &self,
        leaf: Option<Ix>,
        notes: Vec<(NewEntry, i64)>,
        write: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let (mut parent, mut used) = (self.id(leaf), HashSet::<EntryId>::default());
        let ids = std::iter::repeat_with(|| self.fresh_id()).filter(|id| used.insert(id.clone()));
        for ((note, time), id) in notes.into_iter().zip(ids) {
            write(&note.line(&id, parent.as_ref(), time))?;
            parent = Some(id);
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
