//! The last thing that was done to the files, and the last that was undone, whichever kind each was.

use super::{Goal, RestoreRequest, Timeline};
use crate::{
    checkpoint::{Buffers, Progress, Stack},
    error::{ErrorKind, Result},
    session::{Ix, Kind},
};

/// What takes it back.
pub enum WayBack {
    Restore(RestoreRequest),
    /// It was an undo of pending changes.
    PutBack,
}

impl Timeline<'_> {
    fn time_of_top(&self, stack: Stack) -> Result<Option<i64>> {
        Ok(self.database().last_restore(&self.session.header.id, stack)?.map(|restore| restore.time))
    }

    fn time_of_undone_changes(&self) -> Result<Option<i64>> {
        Ok(self.latest_undo(&self.project.reviews()?)?.map(u64::cast_signed))
    }

    /// The last steps of the turns that have changed files since `time`, on the way to where the files are. Newest first.
    fn changing_turns_since(&self, time: Option<i64>) -> Result<impl Iterator<Item = Ix>> {
        let mut is_in_found_turn = false;
        let is_last_change = move |&entry: &Ix| {
            is_in_found_turn &= self.session[entry].kind != Kind::User;
            self.session[entry].kind.is_answer()
                && !is_in_found_turn
                && self.changes_of(entry).is_ok_and(|changes| !changes.is_empty())
                && !std::mem::replace(&mut is_in_found_turn, true)
        };
        let branch = self.session.ancestry(self.entry_of(&self.place()?));
        Ok(branch.take_while(move |&entry| Some(self.session[entry].time) > time).filter(is_last_change))
    }

    /// A turn whose changes are no longer in the files is passed over. The caller is in the store.
    pub fn to_undo(&self, buffers: &dyn Buffers, progress: &Progress) -> Result<Option<WayBack>> {
        let (restored, undone) = (self.time_of_top(Stack::ToUndo)?, self.time_of_undone_changes()?);
        for step in self.changing_turns_since(restored.max(undone))? {
            let revert =
                RestoreRequest { is_undo: true, ..RestoreRequest::new(Goal::Revert(self.session[step].id.clone())) };
            match self.prepare(&revert, buffers, progress) {
                Ok(prepared) if prepared.restore.plan.writes.is_empty() => {}
                Ok(_) => return Ok(Some(WayBack::Restore(revert))),
                Err(error) if error.kind == ErrorKind::NothingToDo => {}
                Err(error) => return Err(error),
            }
        }
        Ok(match undone > restored {
            true => Some(WayBack::PutBack),
            false => restored.map(|_| WayBack::Restore(RestoreRequest::new(Goal::Undo))),
        })
    }

    /// Pending changes can be put back at any time. Anything else only until the next turn changes files.
    pub fn to_redo(&self) -> Result<Option<WayBack>> {
        let (mut taken_back, undone) = (self.time_of_top(Stack::ToRedo)?, self.time_of_undone_changes()?);
        if taken_back.is_some() && self.changing_turns_since(taken_back)?.next().is_some() {
            taken_back = None;
        }
        Ok(match undone > taken_back {
            true => Some(WayBack::PutBack),
            false => taken_back.map(|_| WayBack::Restore(RestoreRequest::new(Goal::Redo))),
        })
    }
}
