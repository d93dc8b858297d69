//! Where a session's files are.

use std::collections::BTreeMap;

use super::Timeline;
use crate::{
    checkpoint::{Change, FilesPlace, Stack, Update, Version},
    error::Result,
    session::{Ix, Session},
    store::SessionFile,
};

/// Joins changes that follow one another on a file, and drops those that come to nothing or are not known.
pub(super) fn condensed(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    let mut by_path = BTreeMap::<String, Vec<Change>>::new();
    for mut change in changes {
        let earlier = by_path.entry(change.path.clone()).or_default();
        if let Some(last) = earlier.pop_if(|last| last.after.is(change.before)) {
            change.before = last.before;
        }
        if change.before != change.after && change.before != Version::Unknown && change.after != Version::Unknown {
            earlier.push(change);
        }
    }
    by_path.into_values().flatten().collect()
}

impl Timeline<'_> {
    /// A place at `entry` that accounts for all entries so far.
    pub(super) fn place_at(&self, entry: Option<Ix>) -> FilesPlace {
        FilesPlace {
            entry: entry.map(|entry| self.key(entry)),
            entries: self.session.nodes.len(),
            session_file: self.session_file.map(|path| path.to_string_lossy().into()),
            ..FilesPlace::default()
        }
    }

    pub(super) fn entry_of(&self, place: &FilesPlace) -> Option<Ix> {
        self.find(place.entry.as_ref()?)
    }

    pub(super) fn place(&self) -> Result<FilesPlace> {
        let stored = match self.database().place(&self.session.header.id)? {
            Some(place) => Some(place),
            None => self.place_of_parent()?,
        };
        Ok(self.brought_up_to_date(stored.unwrap_or_default()))
    }

    /// A turn that was made without checkpoints has moved the files all the same.
    fn brought_up_to_date(&self, place: FilesPlace) -> FilesPlace {
        let mut later = self.session.all().rev().take_while(|entry| entry.at() >= place.entries);
        let is_accounted_for =
            |entry| self.checkpoint(entry).is_ok_and(|it| it.is_some_and(|it| it.notes.is_cut_short));
        match later
            .find(|&entry| self.is_step(entry) && !self.session[entry].is_of_attempt() && !is_accounted_for(entry))
        {
            Some(step) => self.place_at(Some(step)),
            None => FilesPlace { entries: self.session.nodes.len(), ..place },
        }
    }

    /// For a copy that Pi made.
    fn place_of_parent(&self) -> Result<Option<FilesPlace>> {
        let parent = self.session.header.parent_session.as_deref().filter(|path| path.is_file());
        let Some(Ok(file)) = parent.map(SessionFile::open) else { return Ok(None) };
        let session = file.session();
        let parent = Timeline::new(self.project, &session, None);
        let Some(place) = self.database().place(&session.header.id)? else { return Ok(None) };
        let mut inherited = self.inherited(&parent, parent.brought_up_to_date(place))?;
        inherited.entries =
            self.session.all().rev().find(|&it| parent.find(&self.key(it)).is_some()).map_or(0, |it| it.at() + 1);
        Ok(Some(inherited))
    }

    /// The copy may lack the entry. Its files are then exceptions to those of the nearest entry that it has.
    fn inherited(&self, parent: &Timeline, place: FilesPlace) -> Result<FilesPlace> {
        let entry = parent.entry_of(&place);
        let shared = parent.session.ancestry(entry).find(|&entry| self.find(&parent.key(entry)).is_some());
        Ok(FilesPlace {
            exceptions: parent.changes_to(&place, shared)?,
            ..self.place_at(shared.and_then(|entry| self.find(&parent.key(entry))))
        })
    }

    /// Gives a new copy the place that its parent has now and, in the same folder, its last restore to undo.
    pub fn inherit_place(&self, parent: &Session) -> Result<()> {
        if self.database().place(&parent.header.id)?.is_none() {
            return Ok(());
        }
        let parent = Timeline::new(self.project, parent, None);
        let (copy, mut update) = (&self.session.header.id, Update::default());
        if parent.session.header.cwd == self.session.header.cwd
            && let Some(mut restore) = self.database().last_restore(&parent.session.header.id, Stack::ToUndo)?
        {
            restore.place_before = self.inherited(&parent, restore.place_before)?;
            restore.place_after = self.inherited(&parent, restore.place_after)?;
            update.add_restore(copy, Stack::ToUndo, self.project, &restore)?;
        }
        update.set_place(copy, &self.inherited(&parent, parent.place()?)?)?;
        self.database().commit(update)?;
        self.follow_move()
    }

    /// What turns have changed from the files at `leaf` to those at `place`.
    pub(super) fn changes_to(&self, place: &FilesPlace, leaf: Option<Ix>) -> Result<Vec<Change>> {
        let entry = self.entry_of(place);
        let undone = self.changes_along(&self.session.only_on(leaf, entry))?.into_iter().rev().map(Change::reversed);
        let applied = self.changes_along(&self.session.only_on(entry, leaf))?;
        Ok(condensed(undone.chain(applied).chain(place.exceptions.iter().cloned())))
    }

    /// The entry whose files the project has, if those are not the position's.
    pub fn files_elsewhere(&self) -> Result<Option<Ix>> {
        let Some(stored) = self.database().place(&self.session.header.id)? else { return Ok(None) };
        let place = FilesPlace { exceptions: Vec::new(), ..self.brought_up_to_date(stored) };
        let differs = !self.changes_to(&place, self.session.position)?.is_empty();
        Ok(self.entry_of(&place).filter(|_| differs))
    }
}
