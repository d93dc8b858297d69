//! The marks that keep sessions in order without changing their files, and pinning and archiving.

use std::path::{Path, PathBuf};

use crate::{
    agent::Cause,
    api::*,
    data::{ListMark, Marks, SessionMarks},
    error::{Error, ErrorKind, Result},
    session::{Header, Session, hidden::Hidden},
    store::{folder::real, require_header},
    text::counted,
    workspace::{OpenSession, Request, Workspace},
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

    fn pin_or_archive(&self, params: ShelveParams, list_mark: ListMark) -> Result<Shelved> {
        let undo = params.undo == Some(true);
        let (verb, done) = match (list_mark, undo) {
            (ListMark::Pinned, false) => ("pin", "Pinned"),
            (ListMark::Pinned, true) => ("unpin", "Unpinned"),
            (ListMark::Archived, false) => ("archive", "Archived"),
            (ListMark::Archived, true) => ("bring back", "Brought back"),
        };
        let sessions = params.paths.iter().map(|path| self.saved_session(path, verb)).collect::<Result<Vec<_>>>()?;
        let changed = SessionMarks::change(&self.env.data_folder(), |all| {
            let mut changed = 0;
            for (path, header) in &sessions {
                let marks = all.of_mut(&header.id, &real(path));
                let wanted = if undo { marks.list_mark.filter(|now| *now != list_mark) } else { Some(list_mark) };
                changed += usize::from(std::mem::replace(&mut marks.list_mark, wanted) != wanted);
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
        self.on_blocking_thread(move |it| it.pin_or_archive(params, ListMark::Pinned)).await
    }

    pub async fn archive(self, params: ShelveParams) -> Result<Shelved> {
        self.on_blocking_thread(move |it| it.pin_or_archive(params, ListMark::Archived)).await
    }
}
