//! Keeping sessions in order without changing their files: pinning, archiving, and hiding branches.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{OpenSession, Request, Workspace};
use crate::{
    agent::Cause,
    api::*,
    data::{Marks, SessionMarks, Shelf},
    error::{Error, ErrorKind, Result},
    session::{Header, Session, hidden::Hidden},
    store::{folder::real, require_header},
    text::counted,
};

impl Workspace {
    /// Marks that cannot be read are as none, so that every session stays within reach.
    pub(crate) fn all_marks(&self) -> SessionMarks {
        SessionMarks::read(&self.env.data_folder()).unwrap_or_else(|error| {
            self.all_open().iter().for_each(|open| open.warn_of(Err(error.clone())));
            SessionMarks::default()
        })
    }

    pub(crate) fn marks(&self, open: &OpenSession, session: &Session) -> Marks {
        match &open.file.path {
            Some(path) => self.all_marks().of(&session.header.id, path).cloned().unwrap_or_default(),
            None => open.unstored_marks.lock().clone(),
        }
    }

    pub(crate) fn hidden(&self, open: &OpenSession, session: &Session) -> Hidden {
        session.hidden(&self.marks(open, session).hidden_ends)
    }

    pub(crate) fn change_marks(&self, open: &OpenSession, change: impl FnOnce(&mut Marks)) -> Result<()> {
        let id = open.file.session().header.id.clone();
        match &open.file.path {
            Some(path) => SessionMarks::change(&self.env.data_folder(), |all| change(all.of_mut(&id, path)))?,
            None => change(&mut open.unstored_marks.lock()),
        }
        open.runner.owner.announce(Cause::Changed);
        Ok(())
    }

    /// Fails unless a session's file is at `path`.
    pub(crate) fn saved_session(&self, path: &str, verb: &str) -> Result<(PathBuf, Header)> {
        let path = std::path::absolute(path).map_err(Error::io("find", Path::new(path)))?;
        if self.open_at(&path).is_some_and(|open| !open.file.is_on_disk()) {
            let why = format!("There is nothing to {verb}: a session has no file until its first message.");
            return Err(ErrorKind::NothingToDo.because(why));
        }
        Ok((path.clone(), require_header(&path, verb)?))
    }

    fn shelve(&self, params: ShelveParams, shelf: Shelf) -> Result<Shelved> {
        let undo = params.undo == Some(true);
        let (verb, done) = match (shelf, undo) {
            (Shelf::Pinned, false) => ("pin", "Pinned"),
            (Shelf::Pinned, true) => ("unpin", "Unpinned"),
            (Shelf::Archived, false) => ("archive", "Archived"),
            (Shelf::Archived, true) => ("bring back", "Brought back"),
        };
        let sessions = params.paths.iter().map(|path| self.saved_session(path, verb)).collect::<Result<Vec<_>>>()?;
        let changed = SessionMarks::change(&self.env.data_folder(), |all| {
            let mut changed = 0;
            for (path, header) in &sessions {
                let marks = all.of_mut(&header.id, &real(path));
                let wanted = if undo { marks.shelf.filter(|now| *now != shelf) } else { Some(shelf) };
                changed += usize::from(std::mem::replace(&mut marks.shelf, wanted) != wanted);
            }
            changed
        })?;
        self.wake.notify_one();
        let message = match changed {
            0 => format!("There was nothing to {verb}."),
            count => format!("{done} {}.", counted(count, "session", "sessions")),
        };
        Ok(Shelved { changed, message })
    }
}

impl Request {
    pub async fn pin(self, params: ShelveParams) -> Result<Shelved> {
        self.with(move |it| it.shelve(params, Shelf::Pinned)).await
    }

    pub async fn archive(self, params: ShelveParams) -> Result<Shelved> {
        self.with(move |it| it.shelve(params, Shelf::Archived)).await
    }

    pub async fn hide(self, params: HideParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let (session, undo) = (open.file.session(), params.undo == Some(true));
            let Some(entry) = params.entry_id.map(|id| session.find(&id)).transpose()? else {
                if !undo {
                    return Err(ErrorKind::InvalidParams.because("Name an entry of the branch to hide."));
                }
                it.change_marks(&open, |marks| marks.hidden_ends.clear())?;
                return Ok(open);
            };
            if !undo && session.ancestry(session.position).any(|ix| ix == entry) {
                let why = "That is on the active branch, which cannot be hidden. Go to another branch first.";
                return Err(ErrorKind::InvalidParams.because(why));
            }
            let ends: BTreeSet<_> =
                session.ends_below(entry).into_iter().map(|end| session[end].id.to_string()).collect();
            if ends.is_empty() {
                return Err(ErrorKind::NothingToDo.because("Nothing is said from that entry on, so it is no branch."));
            }
            it.change_marks(&open, |marks| match undo {
                true => marks.hidden_ends.retain(|end| !ends.contains(end)),
                false => marks.hidden_ends.extend(ends),
            })?;
            Ok(open)
        })
        .await
    }
}
